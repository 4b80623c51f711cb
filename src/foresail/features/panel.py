"""A table as flat arrays, so that any window of any series is one indexing operation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from foresail.data.closed import closed_rows
from foresail.data.hierarchy import Parents, is_upper, summing_matrix
from foresail.data.table import EXCLUDED, Schema, Table
from foresail.features.calendar import Calendar
from foresail.features.settings import Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LONG_EXCLUSION = 28  # days


@dataclass(frozen=True)
class Panel:
    """S series laid end to end in R rows, on a shared timeline of T times.

    Every derived array is causal: its value in a row depends on that row and earlier ones only.
    """

    task: Task
    schema: Schema
    names: np.ndarray
    """[S]"""
    first: np.ndarray
    """[S] row on which each series starts."""
    begins: np.ndarray
    """[S] row of each series' first observed value, which is later if it starts closed."""
    last: np.ndarray
    """[S] row from which each series is forecast: that of its newest value, unless later steps lack one."""
    ended: np.ndarray
    """[S] whether the series was discontinued."""
    parents: Parents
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
    from_last_year: np.ndarray
    """[R] whether the step lies so deep in an excluded period that `latest` and `usual` are those of a year before."""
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
    vintages: dict[str, np.ndarray]
    """[R, horizon] for a known input that is itself a forecast: the steps ahead, as they were expected at each row."""
    fingerprint: str = ""
    """That of the table for which a plan was made."""

    @classmethod
    def of(cls, table: Table, task: Task) -> "Panel":
        frame, schema = table.frame, table.schema
        names, first, series = table.names, table.starts, np.arange(len(table.names)).repeat(table.sizes)
        tick, timeline = pd.factorize(frame["time"], sort=True)
        calendar = Calendar.of(timeline, schema.spacing, task)
        target = frame[schema.target].to_numpy()
        closed, rows = closed_rows(table, task.closed_when), np.arange(len(target))
        observed = np.where(closed & (target == 0), np.nan, target) if task.closed_when else target
        begins = _first_rows(~np.isnan(observed), first)
        newest = np.where(np.isnan(observed), first.repeat(table.sizes), rows)
        np.maximum.accumulate(newest, out=newest)
        replaced = np.isnan(observed) | calendar.unusual[tick]
        latest, earlier = target[newest], rows
        usual = latest[_stand_ins(replaced, begins, series, calendar.periods[-1])]
        if EXCLUDED in frame:
            # Weeks into an excluded period, the same time of an ordinary year is a better guide than its eve.
            deep = (frame[EXCLUDED].to_numpy() == 1) & (
                rows - newest >= _LONG_EXCLUSION * schema.spacing.steps_per_day
            )
            earlier = _stand_ins(deep, begins, series, calendar.year)
            latest, usual = latest[earlier], usual[earlier]
        return cls(
            task=task,
            schema=schema,
            names=np.asarray(names, dtype=object),
            first=first,
            begins=begins,
            last=table.origins,
            ended=names.isin(table.ended),
            parents=table.parents,
            series=series,
            timeline=timeline,
            tick=tick,
            calendar=calendar,
            target=target,
            closed=closed,
            observed=observed,
            from_last_year=earlier != rows,
            latest=latest,
            usual=usual,
            first_negative=_first_rows(target < 0, first),
            first_fraction=_first_rows(target > np.floor(target), first),
            first_open=_first_rows(closed & ~np.isnan(observed), first),
            inputs={name: frame[name].to_numpy() for name in (*schema.past, *schema.known, *schema.static)},
            vintages={
                name: _vintages(table, name, task.horizon) for name in schema.issued if f"{name}@1" in frame
            },
        )

    @cached_property
    def summing(self) -> "csr_array":
        """[upper series, bottom series] of its hierarchy."""
        return summing_matrix(self.parents, self.names)

    @cached_property
    def is_bottom(self) -> np.ndarray:
        """[S] whether the series is no sum of others."""
        if self.parents:
            return np.arange(len(self.names)) >= self.summing.shape[0]
        return ~is_upper(pd.Series(self.names, dtype="str"), self.schema.levels).to_numpy()

    @property
    def breadth(self) -> int:
        """The number of series, with those that a sample leaves out."""
        return self.task.sampled_from or len(self.names)

    def wanted(self, origins: np.ndarray) -> np.ndarray:
        """[N, horizon] the steps that are issued and scored: not those of the lead, or beyond a span."""
        ticks = self.tick[origins[:, None] + np.arange(self.task.horizon + 1)]
        return self.task.extent.wanted(self.timeline.tz_localize(None).to_numpy()[ticks], self.schema.spacing)

    def history_until(self, tick: int, since: int = 0) -> np.ndarray:
        """The rows of those times, less any that lie in a series' future."""
        rows = np.flatnonzero((self.tick >= since) & (self.tick <= tick))
        return rows[rows <= self.last[self.series[rows]]]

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
        return pd.DataFrame(keys | {name: values.flatten() for name, values in columns.items()}, copy=False)

    def cumulative(self, values: np.ndarray, period: int, by_clock: bool = True) -> np.ndarray:
        """[R] the sum of `values` over each row and those of its series that lie whole periods before it."""
        if by_clock and period > 1 and self.calendar.clock_shift.any():
            clock = np.arange(len(values)) + self.calendar.clock_shift[self.tick]
            return (
                pd.Series(values)
                .groupby(self.series * period + clock % period, sort=False)
                .cumsum()
                .to_numpy()
            )
        # Neighbouring series of one length are a matrix, which is several times quicker than grouping.
        sizes, found = np.diff(self.first, append=len(values)), np.empty_like(values)
        for start, stop in pairwise([*np.flatnonzero(np.diff(sizes, prepend=0)).tolist(), len(sizes)]):
            count, size = stop - start, int(sizes[start])
            rows = slice(self.first[start], self.first[start] + count * size)
            matrix = np.zeros((count, size + -size % period), values.dtype)
            matrix[:, :size] = values[rows].reshape(count, size)
            np.cumsum(cycles := matrix.reshape(count, -1, period), axis=1, out=cycles)
            found[rows].reshape(count, size)[:] = matrix[:, :size]
        return found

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


def _first_rows(marked: np.ndarray, first: np.ndarray) -> np.ndarray:
    """[S] each series' first marked row, or R."""
    rows = np.append(np.flatnonzero(marked), len(marked))
    found = rows[np.searchsorted(rows, first)]
    return np.where(found < np.append(first[1:], len(marked)), found, len(marked))


def _vintages(table: Table, name: str, horizon: int) -> np.ndarray:
    """The newest origins see the future rows, which a what-if may have changed."""
    vintages = np.column_stack([table.frame[f"{name}@{step}"] for step in range(1, horizon + 1)])
    vintages[table.origins] = table.frame[name].to_numpy()[table.origins[:, None] + np.arange(1, horizon + 1)]
    return vintages


def _stand_ins(replaced: np.ndarray, begins: np.ndarray, series: np.ndarray, cycle: int) -> np.ndarray:
    """For each row, the nearest row a whole number of cycles back that is not itself replaced."""
    source, rows = np.arange(len(replaced)), np.flatnonzero(replaced)
    rows = rows[rows - cycle >= begins[series[rows]]]
    source[rows] -= cycle
    while not np.array_equal(further := source[source[rows]], source[rows]):
        source[rows] = further
    return source
