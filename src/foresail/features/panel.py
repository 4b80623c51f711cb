"""A table as flat arrays, so that any window of any series is one indexing operation."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from foresail.data.closed import closed_rows
from foresail.data.hierarchy import Parents, summing_matrix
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
    fingerprint: str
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
        latest, usual, earlier = newest, newest[stand_in], rows
        if EXCLUDED in frame:
            # Weeks into an excluded period, the same time of an ordinary year is a better guide than its eve.
            deep = (frame[EXCLUDED].to_numpy() == 1) & (
                rows - newest >= _LONG_EXCLUSION * schema.spacing.steps_per_day
            )
            earlier = _stand_ins(deep, begins[series], calendar.year)
            latest, usual = latest[earlier], usual[earlier]
        return cls(
            task=task,
            schema=schema,
            fingerprint=table.fingerprint(),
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
            latest=target[latest],
            usual=target[usual],
            first_negative=np.minimum.reduceat(np.where(target < 0, rows, len(rows)), first),
            first_fraction=np.minimum.reduceat(np.where(target % 1 > 0, rows, len(rows)), first),
            first_open=np.minimum.reduceat(np.where(closed & ~np.isnan(observed), rows, len(rows)), first),
            inputs={name: frame[name].to_numpy() for name in (*schema.past, *schema.known, *schema.static)},
            vintages={
                name: _vintages(table, name, task.horizon) for name in schema.issued if f"{name}@1" in frame
            },
        )

    @cached_property
    def summing(self) -> "csr_array":
        """[upper series, bottom series] of its hierarchy."""
        return summing_matrix(self.parents, self.names)

    @property
    def is_bottom(self) -> np.ndarray:
        """[S] whether the series is no sum of others."""
        return np.arange(len(self.names)) >= (self.summing.shape[0] if self.parents else 0)

    def wanted(self, origins: np.ndarray) -> np.ndarray:
        """[N, horizon] the steps that are issued and scored: not those of the lead, or beyond a span."""
        ticks = self.tick[origins[:, None] + np.arange(self.task.horizon + 1)]
        return self.task.extent.wanted(self.timeline.tz_localize(None).to_numpy()[ticks], self.schema.spacing)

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


def _vintages(table: Table, name: str, horizon: int) -> np.ndarray:
    """The newest origins see the future rows, which a what-if may have changed."""
    vintages = np.column_stack([table.frame[f"{name}@{step}"] for step in range(1, horizon + 1)])
    vintages[table.origins] = table.frame[name].to_numpy()[table.origins[:, None] + np.arange(1, horizon + 1)]
    return vintages


def _stand_ins(replaced: np.ndarray, first: np.ndarray, cycle: int) -> np.ndarray:
    """For each row, the nearest row a whole number of cycles back that is not itself replaced."""
    rows = np.arange(len(replaced))
    source = np.where(replaced & (rows - cycle >= first), rows - cycle, rows)
    while not np.array_equal(further := source[source], source):
        source = further
    return source
