"""A forecast with what is derived from it: the total over its series, and the figures for each period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.features.panel import Panel
from foresail.features.view import Scaled
from foresail.forecaster.intervals import BOUNDS, Spread, knee_of
from foresail.report.aggregates import Subject, aggregate
from foresail.report.paths import Paths

_MOST_PATHS = 3000
_SAME_TOTAL = 0.02  # a publisher's total may hold a small remainder that no series has
_KEYS = ["series", "origin", "time", "step"]


@dataclass(frozen=True)
class Outlook:
    """In every table the total, if there is one, is one more series and comes first."""

    history: pd.DataFrame
    """series, time, actual, and whether that value is `whole`, which a total is not where a series has a gap."""
    forecast: pd.DataFrame
    """series, origin, time, step, forecast and the bounds."""
    aggregates: pd.DataFrame
    total: str | None
    """The name of the total; None for a lone series, or if the data has a series that is the total."""
    summed: pd.Index
    """The series in the total: those with the commonest origin."""

    @classmethod
    def of(cls, scaled: Scaled, forecast: pd.DataFrame, record: pd.DataFrame) -> "Outlook":
        """`record` holds earlier forecasts beside their actuals. No value after a series' origin is read."""
        panel = scaled.panel
        forecast = forecast[[*_KEYS, "forecast", *BOUNDS]].reset_index(drop=True)
        record = record.dropna(subset="actual")
        starts = forecast[forecast["step"] == 1]
        origins = _rows(panel, starts["series"], starts["origin"])
        history = _history(panel, origins)
        subjects = [Subject(history, forecast, Spread.at(scaled.view(origins)), _paths(scaled, record))]
        in_step = starts["origin"] == starts["origin"].mode().iloc[-1]
        summed, total = pd.Index(starts.loc[in_step, "series"]), None
        if len(summed) > 1 and own_total(history[history["series"].isin(summed)], "actual") is None:
            total = "(total)"
            while total in panel.names:
                total = f"({total})"
            parts = (frame[frame["series"].isin(summed)] for frame in (history, forecast, record))
            subjects.insert(0, _total(total, *parts))
        return cls(
            history=pd.concat([subject.history for subject in subjects], ignore_index=True),
            forecast=pd.concat([subject.forecast for subject in subjects], ignore_index=True),
            aggregates=pd.concat(
                [aggregate(each, panel.schema.spacing) for each in subjects], ignore_index=True
            ),
            total=total,
            summed=summed,
        )


def _rows(panel: Panel, series: pd.Series, times: pd.Series) -> np.ndarray:
    """The panel's row for each series and time; the series' newest for a time that the data no longer holds."""
    position, tick = pd.Index(panel.names).get_indexer(series), panel.timeline.get_indexer(times)
    width = len(panel.timeline)
    rows = np.searchsorted(panel.series * width + panel.tick, position * width + tick)
    rows = np.minimum(rows, panel.last[position])
    return np.where((panel.series[rows] == position) & (panel.tick[rows] == tick), rows, panel.last[position])


def _history(panel: Panel, origins: np.ndarray) -> pd.DataFrame:
    until = np.full(len(panel.names), -1)
    until[panel.series[origins]] = origins
    rows = np.flatnonzero(np.arange(len(panel.series)) <= until[panel.series])
    return pd.DataFrame(
        {
            "series": pd.array(panel.names, dtype="str").take(panel.series[rows]),
            "time": panel.times(rows),
            "actual": panel.target[rows],
            "whole": ~np.isnan(panel.target[rows]),
        }
    )


def own_total(rows: pd.DataFrame, column: str) -> str | None:
    """The series whose `column` is the sum of several others', as a nation's is among its provinces."""
    sizes = rows[column].abs().groupby(rows["series"]).sum()
    if len(sizes) < 3:
        return None
    largest = rows["series"] == sizes.idxmax()
    whole, parts = (rows[which].groupby("time")[column].sum(min_count=1) for which in (largest, ~largest))
    return sizes.idxmax() if (whole - parts).abs().median() < _SAME_TOTAL * whole.abs().median() else None


def _paths(scaled: Scaled, record: pd.DataFrame) -> Paths:
    """The newest paths of all series, each scaled by how unsteady its series then was."""
    record = record[record["series"].isin(scaled.panel.names)]
    starts, actual, forecast = _by_origin(record, scaled.panel.task.horizon)
    origins = _rows(scaled.panel, starts["series"], starts["origin"])
    return Paths(actual, forecast, Spread.at(scaled.view(origins)))


def _by_origin(record: pd.DataFrame, horizon: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The series and origin of N paths, and their [N, horizon] actuals and forecasts."""
    grouped = record.groupby(["origin", "series"])
    values = np.full((2, grouped.ngroups, horizon), np.nan)
    values[:, grouped.ngroup(), record["step"] - 1] = record[["actual", "forecast"]].to_numpy().T
    newest = slice(-_MOST_PATHS, None)
    return grouped.size().index.to_frame(index=False)[newest], values[0, newest], values[1, newest]


def _total(name: str, history: pd.DataFrame, forecast: pd.DataFrame, record: pd.DataFrame) -> Subject:
    """Series are summed within each earlier path, so that errors which they share stay shared."""
    by_time = history.groupby("time")
    past = pd.DataFrame({"actual": by_time["actual"].sum(min_count=1), "whole": by_time["whole"].all()})
    ahead = forecast.groupby("step", as_index=False).agg(
        origin=("origin", "first"), time=("time", "first"), forecast=("forecast", "sum")
    )
    sums = record.groupby(["origin", "step"], as_index=False)[["actual", "forecast"]].sum()
    _, actual, expected = _by_origin(sums.assign(series=name), len(ahead))

    totals = past["actual"].dropna().to_numpy()[None]
    spread = Spread(knee_of(totals), np.ones((1, 1)), np.array([[-np.inf if totals.min() < 0 else 0.0]]))
    paths = Paths(actual, expected, spread.take(np.zeros(len(actual), dtype=int)))
    margins = np.array([paths.margins(slice(step, step + 1), "mean")[1:] for step in range(len(ahead))])
    ahead[list(BOUNDS)] = spread.shifted(ahead[["forecast"]].to_numpy(), margins)
    return Subject(
        past.reset_index().assign(series=name), ahead.assign(series=name)[forecast.columns], spread, paths
    )
