"""A table as flat arrays, so that any window of any series is one indexing operation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.data.closed import closed_rows
from foresail.data.table import Schema, Table
from foresail.features.calendar import Calendar
from foresail.features.settings import Task


@dataclass(frozen=True)
class Panel:
    """S series laid end to end in R rows, on a shared timeline of T times.

    Every derived array is causal: its value in a row depends on that row and earlier ones only.
    """

    task: Task
    schema: Schema
    fingerprint: str
    names: np.ndarray
    """[S]"""
    first: np.ndarray
    """[S] row on which each series starts."""
    begins: np.ndarray
    """[S] row of each series' first observed value, which is later if it starts closed."""
    last: np.ndarray
    """[S] row of each series' newest target value."""
    series: np.ndarray
    """[R] position in `names`."""
    timeline: pd.DatetimeIndex
    tick: np.ndarray
    """[R] position on the timeline."""
    calendar: Calendar
    target: np.ndarray
    """[R] NaN where missing and in future rows."""
    closed: np.ndarray
    """[R] whether a known input says that the target is zero."""
    observed: np.ndarray
    """[R] the target that models learn from: NaN too where it is closed, which says nothing of other steps."""
    latest: np.ndarray
    """[R] the newest target value so far."""
    usual: np.ndarray
    """[R] the target with holidays and gaps replaced by the same time a cycle earlier."""
    first_negative: np.ndarray
    """[S] row of each series' first value below zero; R if it has none."""
    first_fraction: np.ndarray
    """[S] likewise of its first value that is not a whole number."""
    first_open: np.ndarray
    """[S] likewise of its first closed step that is not zero after all."""
    inputs: dict[str, np.ndarray]
    """[R] for each past, known and static input."""

    @classmethod
    def of(cls, table: Table, task: Task) -> "Panel":
        frame, schema = table.frame, table.schema
        series, names = pd.factorize(frame["series"])
        tick, timeline = pd.factorize(frame["time"], sort=True)
        calendar = Calendar.of(timeline, schema.spacing, task)
        target = frame[schema.target].to_numpy()
        closed, rows = closed_rows(table, task.closed_when), np.arange(len(target))
        observed = np.where(closed & (target == 0), np.nan, target) if task.closed_when else target
        first = np.searchsorted(series, np.arange(len(names)))
        begins = np.minimum.reduceat(np.where(np.isnan(observed), len(rows), rows), first)
        newest = np.maximum.accumulate(np.where(np.isnan(observed), first[series], rows))
        replaced = np.isnan(observed) | calendar.unusual[tick]
        stand_in = _stand_ins(replaced, begins[series], calendar.periods[-1])
        return cls(
            task=task,
            schema=schema,
            fingerprint=table.fingerprint(),
            names=np.asarray(names, dtype=object),
            first=first,
            begins=begins,
            last=np.maximum.reduceat(np.where(np.isnan(target), 0, rows), first),
            series=series,
            timeline=timeline,
            tick=tick,
            calendar=calendar,
            target=target,
            closed=closed,
            observed=observed,
            latest=target[newest],
            usual=target[newest[stand_in]],
            first_negative=np.minimum.reduceat(np.where(target < 0, rows, len(rows)), first),
            first_fraction=np.minimum.reduceat(np.where(target % 1 > 0, rows, len(rows)), first),
            first_open=np.minimum.reduceat(np.where(closed & ~np.isnan(observed), rows, len(rows)), first),
            inputs={name: frame[name].to_numpy() for name in (*schema.past, *schema.known, *schema.static)},
        )

    def times(self, rows: np.ndarray) -> pd.DatetimeIndex:
        return self.timeline[self.tick[rows]]

    def ahead(self, origins: np.ndarray) -> np.ndarray:
        """[N, horizon] rows that follow each origin."""
        return origins[:, None] + np.arange(1, self.task.horizon + 1)

    def long_frame(self, origins: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """One row for each origin and step: series, origin, time, step, then the [N, horizon] `columns`."""
        horizon = self.task.horizon
        repeated = np.repeat(origins, horizon)
        keys = {
            "series": pd.array(self.names, dtype="str").take(self.series[repeated]),
            "origin": self.times(repeated),
            "time": self.times(self.ahead(origins).ravel()),
            "step": np.tile(np.arange(1, horizon + 1), len(origins)),
        }
        return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

    def per_series_mean(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[S] mean of the finite `values`, which belong to `rows`; NaN for a series with none."""
        finite = np.isfinite(values)
        series, size = self.series[rows[finite]], len(self.names)
        with np.errstate(invalid="ignore"):
            return np.bincount(series, values[finite], size) / np.bincount(series, minlength=size)

    def naive_error(self, rows: np.ndarray, lag: int, power: int = 1) -> np.ndarray:
        """[S] mean absolute change over `lag` steps into `rows`, or with a `power` of 2 the root mean square."""
        rows = rows[rows - lag >= self.first[self.series[rows]]]
        return self.per_series_mean(rows, np.abs(self.target[rows] - self.target[rows - lag]) ** power) ** (
            1 / power
        )


def _stand_ins(replaced: np.ndarray, first: np.ndarray, cycle: int) -> np.ndarray:
    """For each row, the nearest row a whole number of cycles back that is not itself replaced."""
    rows = np.arange(len(replaced))
    source = np.where(replaced & (rows - cycle >= first), rows - cycle, rows)
    while not np.array_equal(further := source[source], source):
        source = further
    return source
