"""Totals, means and peaks by calendar period, each with its own range."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.data.spacing import Spacing
from foresail.data.times import wall_clock
from foresail.forecaster.intervals import BOUNDS, Spread
from foresail.report.paths import Paths, Statistic
from foresail.report.periods import Period, continues, period_start, periods_for

VALUES = ["forecast", *BOUNDS]
COLUMNS = [
    "series",
    "period",
    "start",
    "end",
    "statistic",
    *VALUES,
    "steps",
    "actual_steps",
    "partial",
    "peak_time",
]


@dataclass(frozen=True)
class Subject:
    """S series to be summed up, with frames as in `Outlook`, the `spread` at their origins, and earlier paths."""

    history: pd.DataFrame
    forecast: pd.DataFrame
    spread: Spread
    paths: Paths


def aggregate(subject: Subject, spacing: Spacing) -> pd.DataFrame:
    """One row of COLUMNS for each series, period and statistic (total, mean and peak).

    `start` and `end` are the first and last times counted. A period that has begun is completed from its
    `actual_steps`. It is `partial` if the horizon ends inside it or some of its actuals are missing.
    """
    horizon = int(subject.forecast["step"].max())
    peaks = np.full(len(subject.forecast), -np.inf)
    tables = [_by_period(subject, period, spacing, peaks) for period in periods_for(spacing, horizon)]
    return pd.concat(tables).sort_values("position", kind="stable", ignore_index=True)[COLUMNS]


def _by_period(subject: Subject, period: Period, spacing: Spacing, peaks: np.ndarray) -> pd.DataFrame:
    """`peaks` holds those of shorter periods at their rows of the forecast, and gains this period's."""
    ahead = subject.forecast.assign(position=pd.factorize(subject.forecast["series"])[0], inner_peak=peaks)
    ahead["key"] = 0 if period == "horizon" else period_start(wall_clock(ahead["time"]), period)
    rows = ahead.groupby(["position", "key"], as_index=False).agg(
        series=("series", "first"),
        start=("time", "first"),
        end=("time", "last"),
        first=("step", "first"),
        last=("step", "last"),
        mean=("forecast", "mean"),
        peak=("forecast", "max"),
        peak_row=("forecast", "idxmax"),
        inner_peak=("inner_peak", "max"),
    )
    rows["peak_time"] = ahead["time"].array[rows["peak_row"].to_numpy()]
    done = _elapsed(subject.history, rows, period)
    ahead_steps, actual_steps = rows["last"] - rows["first"] + 1, done["count"].fillna(0).astype(int)
    start = done["start"].fillna(rows["start"])
    partial = done["gaps"].gt(0)
    if period != "horizon":
        partial |= continues(wall_clock(rows["end"]), period, spacing, 1) & (
            rows["last"] == rows["last"].max()
        )
        partial |= continues(wall_clock(start), period, spacing, -1) & done["opens"].eq(1)
    common = rows[["position", "series", "end"]].assign(
        period=period,
        start=start,
        steps=ahead_steps + actual_steps,
        actual_steps=actual_steps,
        partial=partial,
    )

    mean = _ranged(subject, rows, "mean")
    total = mean.mul(ahead_steps, axis=0).add(done["total"].fillna(0), axis=0)
    peak = _ranged(subject, rows, "peak").clip(lower=mean)
    upper = [name for name in VALUES if not name.startswith("lo")]
    peak[upper] = peak[upper].clip(lower=rows["inner_peak"], axis=0)  # a week's is never below its days'
    peaks[rows["peak_row"]] = peak["forecast"]
    peak_time = rows["peak_time"].mask(done["peak"] >= peak["forecast"], done["peak_time"])
    statistics = {
        "total": total,
        "mean": total.div(common["steps"], axis=0),
        "peak": peak.clip(lower=done["peak"].fillna(-np.inf), axis=0),
    }
    tables = [
        common.join(values).assign(
            statistic=name, peak_time=peak_time.where(np.full(len(rows), name == "peak"))
        )
        for name, values in statistics.items()
    ]
    return pd.concat(tables).sort_index(kind="stable")


def _elapsed(history: pd.DataFrame, rows: pd.DataFrame, period: Period) -> pd.DataFrame:
    """For each of `rows`, what has already happened in its period; NaN where nothing has."""
    opens = history["series"].ne(history["series"].shift())
    past = history.assign(opens=opens, gaps=~history["whole"])
    if period == "horizon":
        past = past[:0].assign(key=0)
    else:
        past = past[wall_clock(past["time"]) >= rows["key"].min().to_datetime64()]
        past["key"] = period_start(wall_clock(past["time"]), period)
    past = past.sort_values("actual", ascending=False, kind="stable")
    done = past.groupby(["series", "key"]).agg(
        start=("time", "min"),
        count=("actual", "count"),
        total=("actual", "sum"),
        peak=("actual", "first"),
        peak_time=("time", "first"),
        gaps=("gaps", "sum"),
        opens=("opens", "sum"),
    )
    return rows[["series", "key"]].join(done, on=["series", "key"])


def _ranged(subject: Subject, rows: pd.DataFrame, statistic: Statistic) -> pd.DataFrame:
    """VALUES for the part of each period that is still ahead. A lone step keeps the range that it has."""
    stretches, which = np.unique(rows[["first", "last"]].to_numpy(), axis=0, return_inverse=True)
    margins = np.array(
        [subject.paths.margins(slice(first - 1, last), statistic) for first, last in stretches]
    )
    point, scores = rows[[statistic]].to_numpy(), margins[which.ravel()]
    moved = subject.spread.take(rows["position"].to_numpy()).shifted(point, scores)
    own = subject.forecast[VALUES].to_numpy()[rows["peak_row"]]
    lone_step = (rows["first"] == rows["last"]).to_numpy()[:, None]
    return pd.DataFrame(np.select([lone_step, scores == 0], [own, point], moved), columns=VALUES)
