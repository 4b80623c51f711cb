"""The last years of every series as one matrix, and the holidays and closures that explain odd values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.closed import closed_rows, closing_values
from foresail.data.holidays import public_holidays
from foresail.data.settings import DataSettings
from foresail.data.table import EXCLUDED, Table
from foresail.data.times import DAY, instants, wall_clock

GROSS_DAYS = 91
"""How far back a gross fault, such as other units, is looked for."""

_YEARS = 3.2
_FEWEST_STEPS = 120
_FEWEST_HOLIDAYS = 5
_MOST_SERIES = 100
_SHORTEST_DAYS = 3


def history_rows(table: Table) -> np.ndarray:
    """Which rows of the frame lie at or before their series' last target value, or last excluded step."""
    observed = table.frame[table.schema.target].notna().to_numpy() | _excluded(table)
    return np.arange(len(observed)) <= _last_rows(table, observed).repeat(table.sizes)


def _excluded(table: Table) -> np.ndarray:
    return (
        table.frame[EXCLUDED].to_numpy() == 1 if EXCLUDED in table.frame else np.zeros(len(table.frame), bool)
    )


def excluded_at_the_end(table: Table) -> np.ndarray:
    """The names of the series whose newest step is excluded."""
    return table.frame["series"].iloc[table.origins[_excluded(table)[table.origins]]].to_numpy()


def _last_rows(table: Table, observed: np.ndarray) -> np.ndarray:
    """Each series' last row with a value, or -1 if it has none."""
    return np.maximum.reduceat(np.where(observed, np.arange(len(observed)), -1), table.starts)


@dataclass(frozen=True)
class History:
    """`values` and local `times` are [series, steps], aligned so that each series' last value is in the last
    column. Before a series starts, and at excluded steps, they hold NaN and NaT. `period` is the steps in the
    pattern that repeats, and `step_days` the length of a step in days on which the series is open.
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
        starts, lasts = table.starts, _last_rows(table, np.isfinite(target))
        starts, lasts = starts[lasts >= 0], lasts[lasts >= 0]
        # One long series among many short ones must not set the size of the matrix.
        affordable = 4 * len(frame) // len(starts)
        wanted = max(round(_YEARS * spacing.steps_per_year), _FEWEST_STEPS)
        rows = lasts[:, None] + np.arange(1 - min(wanted, affordable, (lasts - starts).max() + 1), 1)
        begun = rows >= starts[:, None]
        rows[~begun] = 0
        values = np.where(begun & np.isfinite(target)[rows], target[rows], np.nan)
        times = np.where(
            begun & ~_excluded(table)[rows],
            wall_clock(frame["time"]).astype("datetime64[m]")[rows],
            np.datetime64("NaT"),
        )
        names = frame["series"].iloc[starts].to_numpy()
        return cls(names, values, times, spacing.cycle, 1 / spacing.steps_per_day, spacing.keeps_own_rows)

    def steps(self, days: float) -> int:
        """The whole steps in so many days, at least one."""
        return max(round(days / self.step_days), 1)

    def only(self, rows: np.ndarray) -> Self:
        if rows.dtype == bool and rows.all():
            return self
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


@dataclass(frozen=True)
class SpecialDays:
    """Arrays of datetime64[D]: public holidays, the user's own, and the starts of accepted shifts."""

    public: np.ndarray
    extra: np.ndarray
    accepted: np.ndarray

    @classmethod
    def of(cls, recent: History, settings: DataSettings) -> Self:
        """Steps longer than a day have no holidays. Without `data.holidays`, Korea's are used if the series
        plainly keep them, since Seollal and Chuseok vary too much in date and length to be learnt.
        """
        extra = np.array([day[:10] for day in settings.extra_holidays], "datetime64[D]")
        resumed = np.array([each.end[:10] for each in settings.exclude if each.end], "datetime64[D]") + DAY
        accepted = np.append(np.array(settings.gate.accept_shifts, "datetime64[D]"), resumed)
        if recent.step_days > 1:
            return cls(extra[:0], extra[:0], accepted)
        year = pd.Timestamp(recent.times[:, -1].max()).year
        public = np.array(
            list(public_holidays(settings.holidays or "KR", range(year - 4, year + 2))), "datetime64[D]"
        )
        return cls(public if settings.holidays or _stand_out(recent, public) else public[:0], extra, accepted)

    @property
    def around_holidays(self) -> np.ndarray:
        days = np.concatenate([self.public, self.extra])
        return np.concatenate([days - DAY, days, days + DAY])


def _stand_out(recent: History, days: np.ndarray) -> bool:
    """Whether `days` typically differ from the week before by several times what other days do."""
    daily = recent.only(np.arange(0, len(recent.names), 1 + len(recent.names) // _MOST_SERIES)).by_day()
    now, before = daily.values[:, 7:], daily.values[:, :-7]
    size = np.abs(now) + np.abs(before)
    change = np.abs(now - before) / np.where(size > 0, size, np.nan)
    chosen, known = daily.falls_on(days)[:, 7:], ~np.isnan(change)
    if min((chosen & known).sum(), (~chosen & known).sum()) < _FEWEST_HOLIDAYS * len(change):
        return False
    return bool(np.median(change[chosen & known]) > 2.5 * np.median(change[~chosen & known]))


def closed_at_the_end(table: Table, recent: History) -> tuple[np.ndarray, np.ndarray]:
    """For each series of `recent`, whether it was closed on its last days, and whether on the next ones.

    It takes more than a weekend, since a closed Sunday says nothing about the rest of the week.
    """
    if not table.schema.known:
        return np.zeros(len(recent.names), bool), np.zeros(len(recent.names), bool)
    times = instants(table.frame["time"])
    earlier = times < times[history_rows(table)].max() - GROSS_DAYS * DAY
    closed = closed_rows(table, closing_values(table, earlier))
    starts, chosen = table.starts, table.names.get_indexer(pd.Index(recent.names))
    firsts, ends = starts[chosen, None], np.append(starts[1:], len(closed))[chosen, None]
    nexts = firsts + np.add.reduceat(history_rows(table), starts, dtype=int)[chosen, None]
    steps = np.arange(recent.steps(_SHORTEST_DAYS))
    before, after = (
        (closed.take(rows, mode="clip") & (rows >= firsts) & (rows < ends)).all(axis=1)
        for rows in (nexts - 1 - steps, nexts + steps)
    )
    return before, after
