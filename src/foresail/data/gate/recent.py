"""The last years of every series as one matrix, which the statistical checks work on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.table import Table
from foresail.data.times import wall_clock

_YEARS = 3.2
_FEWEST_STEPS = 120


def history_rows(table: Table) -> np.ndarray:
    """Which rows of the frame lie at or before their series' last target value."""
    observed = table.frame[table.schema.target].notna().to_numpy()
    starts, lasts = _extents(table.frame, observed)
    return np.arange(len(observed)) <= np.repeat(lasts, np.diff(starts, append=len(observed)))


def series_starts(frame: pd.DataFrame) -> np.ndarray:
    """Whether each row is the first of its series."""
    names = frame["series"].array
    return np.concatenate([[True], np.asarray(names[1:] != names[:-1])])[: len(frame)]


def _extents(frame: pd.DataFrame, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' first row, and its last row with a value (-1 if it has none)."""
    starts = np.flatnonzero(series_starts(frame))
    return starts, np.maximum.reduceat(np.where(observed, np.arange(len(frame)), -1), starts)


@dataclass(frozen=True)
class Recent:
    """`values` and local `times` are [series, steps], aligned so that each series' last value is in the last
    column. Before a series starts they hold NaN and NaT. `period` is the steps in the pattern that repeats,
    and `step_days` the length of a step in days on which the series is open.
    """

    names: np.ndarray
    values: np.ndarray
    times: np.ndarray
    period: int
    step_days: float
    is_market: bool

    @classmethod
    def of(cls, table: Table) -> Self:
        """The target of a table that has at least one finite value."""
        frame, spacing = table.frame, table.schema.spacing
        target = frame[table.schema.target].to_numpy()
        starts, lasts = _extents(frame, np.isfinite(target))
        starts, lasts = starts[lasts >= 0], lasts[lasts >= 0]
        # One long series among many short ones must not set the size of the matrix.
        affordable = 4 * len(frame) // len(starts)
        wanted = max(round(_YEARS * spacing.steps_per_year), _FEWEST_STEPS)
        rows = lasts[:, None] + np.arange(1 - min(wanted, affordable, (lasts - starts).max() + 1), 1)
        begun = rows >= starts[:, None]
        rows[~begun] = 0
        values = np.where(begun & np.isfinite(target)[rows], target[rows], np.nan)
        times = np.where(begun, wall_clock(frame["time"]).astype("datetime64[m]")[rows], np.datetime64("NaT"))
        if spacing.unit == "month":
            period = spacing.season
        else:
            period = round(spacing.steps_per_day * (1 if spacing.keeps_own_rows else 7))
        names = frame["series"].iloc[starts].to_numpy()
        return cls(names, values, times, max(period, 1), 1 / spacing.steps_per_day, spacing.keeps_own_rows)

    def steps(self, days: float) -> int:
        """The whole steps in so many days, at least one."""
        return max(round(days / self.step_days), 1)

    def only(self, rows: np.ndarray) -> Self:
        return replace(self, names=self.names[rows], values=self.values[rows], times=self.times[rows])

    def by_day(self) -> Self:
        """Means over 24 hours, counted back from the end. A day that lacks a fifth of its values is NaN."""
        width = self.steps(1)
        if width == 1:
            return self
        days = in_blocks(self.values, width)
        counts = (~np.isnan(days)).sum(axis=2)
        whole = counts >= np.maximum(0.8 * np.quantile(counts, 0.9, axis=1, keepdims=True), 1)
        means = np.where(whole, np.nansum(days, axis=2) / np.maximum(counts, 1), np.nan)
        times = in_blocks(self.times, width)[:, :, 0]
        return replace(
            self, values=means, times=times, period=max(round(self.period / width), 1), step_days=1
        )

    def falls_on(self, days: np.ndarray) -> np.ndarray:
        """Whether each step starts on one of `days` (datetime64[D])."""
        return np.isin(self.times.astype("datetime64[D]").view(np.int64), days.view(np.int64))


def in_blocks(matrix: np.ndarray, width: int) -> np.ndarray:
    """[series, steps] as [series, blocks, width], with NaN or NaT in front to fill the first block."""
    filler = np.full((len(matrix), -matrix.shape[1] % width), None, matrix.dtype)
    return np.hstack([filler, matrix]).reshape(len(matrix), -1, width)


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, ignoring NaN. `np.nanquantile` loops over rows in Python, and warns."""
    ordered = np.sort(values, axis=-1)
    place = share * np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, end(place).astype(int), -1) for end in (np.floor, np.ceil))
    return (below + (above - below) * (place % 1))[..., 0]


def median(values: np.ndarray) -> np.ndarray:
    return quantile(values, 0.5)
