"""A person's figures in place of the model's: reading them, and the `final` column that they make."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.hierarchy import Parents, summing_matrix
from foresail.data.reading.columns import Wanted
from foresail.data.reading.records import read_records
from foresail.data.reading.sheet import Sheet
from foresail.data.settings import DataSettings, FileSettings
from foresail.data.table import Schema
from foresail.data.times import spell
from foresail.errors import ForesailError, suggest

KEYS = ["series", "time"]


def read_overrides(
    sheets: Sequence[Sheet],
    forecast: pd.DataFrame,
    data: DataSettings,
    schema: Schema,
    withdrawing: bool = False,
) -> pd.DataFrame:
    """The columns series, time and final, for rows of `forecast`. When `withdrawing`, the file needs no figures."""

    def first_of(*names: str | None) -> str | None:
        return next((name for name in names if name and sheets[0].find(name)), None)

    if withdrawing:
        sheets = [replace(sheet, cells=sheet.cells.assign(final=0.0)) for sheet in sheets]
    value, names = first_of("final", "override", schema.target, "forecast"), forecast["series"].unique()
    has_ids = bool(data.ids) and all(map(first_of, data.ids))
    series, time = data.series if has_ids else first_of("series", "unique_id"), first_of("time", data.time)
    settings = FileSettings(
        series=series,
        time=time,
        date_order=data.date_order,
        stamps="start" if time == "time" else data.stamps,
    )
    # In a copy of forecast.csv, only the figures that were changed are a person's.
    models = ("forecast",) if value == "final" and first_of("forecast") and not withdrawing else ()
    if series is None and len(names) > 1:
        raise ForesailError(
            f"{sheets[0].source} has no column 'series' to say which series each figure is for."
        )
    records = read_records(sheets, settings, Wanted(value, models), schema)
    given = pd.DataFrame(
        {"series": records.names.take(records.codes) if series else names[0], "time": records.times}
    )
    given["final"] = records.values.iloc[:, 0]
    if models:
        given["final"] = given["final"].mask(
            np.isclose(given["final"], records.values["forecast"], rtol=1e-9)
        )
    given = given.dropna(subset="final")
    if given.empty:
        raise ForesailError(f"{sheets[0].source} has no figure of its own. Write yours in a column `final`.")
    if schema.spacing.unit == "month":  # any day stands for its month
        times = pd.DatetimeIndex(forecast["time"].unique())
        of_month = dict(zip(times.strftime("%Y-%m"), times, strict=True))
        given["time"] = [of_month.get(f"{time:%Y-%m}", time) for time in given["time"]]
    if withdrawing:  # the file that made the overrides may reach into what is now the past
        given = given[given["time"] >= forecast["time"].min()]
    for row, name, time, _ in given[~_among(given, forecast)].itertuples():
        if name not in names:
            raise ForesailError(
                f"{records.where(row)}: the forecast has no series '{name}'. {suggest(name, names)}"
            )
        times = forecast.loc[forecast["series"] == name, "time"]
        raise ForesailError(
            f"{records.where(row)}: {spell(time)} is not a step of the forecast, which is "
            f"{schema.spacing.describe()} from {spell(times.min())} to {spell(times.max())}."
        )
    return given.assign(final=np.nan) if withdrawing else given


def with_final(
    forecast: pd.DataFrame, overrides: pd.DataFrame, parents: Parents, names: np.ndarray
) -> pd.DataFrame:
    """`forecast` with the columns `final` and `reason`. `names` are all the series of the hierarchy of `parents`."""
    found = forecast[KEYS].merge(
        overrides[_among(overrides, forecast)].astype(forecast[KEYS].dtypes), how="left", on=KEYS
    )
    final = found["final"].to_numpy(float, copy=True)
    if parents and np.isfinite(final).any():
        series, (step, times) = (
            pd.Index(names).get_indexer(forecast["series"]),
            pd.factorize(forecast["time"]),
        )
        model, given = np.zeros((len(names), len(times))), np.full((len(names), len(times)), np.nan)
        model[series, step], given[series, step] = forecast["forecast"], final
        final = _carried(model, given, parents, names, np.isin(np.arange(len(names)), series), times)[
            series, step
        ]
    reason = found["reason"].where(found["final"].notna(), "")
    return forecast.assign(
        final=np.where(np.isnan(final), forecast["forecast"], final), reason=reason.to_numpy()
    )


def _among(rows: pd.DataFrame, forecast: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[KEYS]).isin(pd.MultiIndex.from_frame(forecast[KEYS]))


def _carried(
    model: np.ndarray,
    given: np.ndarray,
    parents: Parents,
    names: np.ndarray,
    live: np.ndarray,
    times: pd.Index,
) -> np.ndarray:
    """[series, steps] A parent's figure is shared out among its children that have none, and all are summed again."""
    summing = summing_matrix(parents, names)
    uppers = summing.shape[0]
    free = np.isnan(given[uppers:]) & live[uppers:, None]
    bottom = np.where(np.isnan(given[uppers:]), model[uppers:], given[uppers:])
    overridden = np.flatnonzero(np.isfinite(given[:uppers]).any(axis=1))
    for upper in overridden[np.argsort(summing.sum(axis=1)[overridden], kind="stable")]:  # the smallest first
        children = summing[[upper]].indices
        for step in np.flatnonzero(np.isfinite(given[upper])):
            movable = children[free[children, step]]
            gap, sizes = given[upper, step] - bottom[children, step].sum(), np.abs(bottom[movable, step])
            is_short = (
                bottom[movable, step].min(initial=0) >= 0 <= given[upper, step] and sizes.sum() + gap < -1e-9
            )
            if (not len(movable) or is_short) and not np.isclose(gap, 0, atol=1e-9 * abs(given[upper, step])):
                raise ForesailError(
                    f"The override of '{names[upper]}' at {spell(times[step])} contradicts those of its parts. "
                    "Withdraw one of them."
                )
            bottom[movable, step] += gap * (sizes / sizes.sum() if sizes.any() else 1 / max(len(movable), 1))
            free[movable, step] = False
    final = np.vstack([summing @ bottom, bottom])
    return np.where(
        np.isfinite(given), given, np.where(np.isclose(final, model, rtol=1e-10, atol=0), model, final)
    )
