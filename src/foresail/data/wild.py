"""Wild values: short stretches that lie far outside all that their series does, such as a slipped decimal point."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.data.grid import Grid
from foresail.data.holidays import public_holidays
from foresail.data.reading.records import Records
from foresail.data.settings import DataSettings
from foresail.data.spacing import Spacing
from foresail.data.table import Schema, Wild
from foresail.data.times import wall_clock
from foresail.messages import Message

_LEAST_FACTORS = {
    1: 8,
    4: 4,
    12: 2,
    52: 2,
    250: 1.5,
}  # by steps in a year, since a long step holds more real events
_MARGIN, _GROSS_FACTOR = 2.5, 8  # beyond the series' own surprises: in their logarithm, or as a factor
_MOST_FAULTS, _BLOCKS_A_FAULT = 3, 12
_LEAST_COUNT = 10  # below which a count may be zero, or several times its usual size, by chance
_FEWEST_BLOCKS = 6
_UNHEARD_OF = 3  # times its usual extreme, for a series that reaches zero
_INPUT_RANGES = 20
_ROWS_AT_ONCE = 2_000_000


class Stretch(NamedTuple):
    """Rows of a grid, and what the values around them would have led one to expect at the first."""

    start: int
    stop: int
    expected: float


def set_aside(
    columns: dict[str, np.ndarray],
    labels: dict[str, pd.Index],
    records: Records,
    grid: Grid,
    schema: Schema,
    settings: DataSettings,
) -> tuple[Wild, ...]:
    """Blank the wild values of the target and the inputs, in place, but for those on accepted days."""
    days, spacing = wall_clock(grid.times).astype("datetime64[D]"), schema.spacing
    years = range(days.min().item().year, days.max().item().year + 1)
    holidays = [
        *(public_holidays(settings.holidays, years) if settings.holidays else ()),
        *(day[:10] for day in settings.extra_holidays),
    ]
    around = np.array(holidays, days.dtype)[:, None] + np.arange(-1, 2)
    explained = np.isin(days, around) & (spacing.steps_per_day >= 1)
    for name in schema.known:
        # It seldom changes, and is not what it was in the last cycles.
        earlier, earliest = (np.roll(columns[name], lag * max(spacing.cycle, 2)) for lag in (1, 2))
        explained |= (earlier == earliest) & (columns[name] != earlier)
    stretches = [
        (schema.target, each) for each in _in_target(columns[schema.target], grid, spacing, explained)
    ]
    for name in (name for name in (*schema.past, *schema.known) if name not in labels):
        stretches += [(name, each) for each in _in_input(columns[name], grid)]
    found, accepted = [], np.array(settings.gate.accept_shifts, days.dtype)
    for name, (start, stop, expected) in stretches:
        if not np.isin(days[start:stop], accepted).any():
            where = (
                records.where(grid.rows[start]) if name in records.values else Message("reading.joined_file")
            )
            series, time = records.names[grid.codes[start]], grid.times.iloc[start].to_pydatetime()
            found.append(
                Wild(
                    column=name,
                    series=series,
                    time=time,
                    steps=stop - start,
                    value=columns[name][start],
                    expected=expected,
                    where=where,
                )
            )
            columns[name][start:stop] = np.nan
    return tuple(found)


def _in_target(target: np.ndarray, grid: Grid, spacing: Spacing, explained: np.ndarray) -> list[Stretch]:
    """Stretches of up to a month after which the series went back to normal.

    A holiday or promotion, marked in `explained`, accounts for anything but a gross rise. A stretch that lasts to the
    end may be a real change, which is for the gate to judge.
    """
    rows = np.flatnonzero(~_are_tame(target, grid.codes, spacing)[grid.codes])
    codes = np.cumsum(np.diff(grid.codes[rows], prepend=-1) != 0)
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    edges = np.append(starts[np.unique(starts // _ROWS_AT_ONCE, return_index=True)[1]], len(rows))
    return [
        Stretch(int(rows[start + each.start]), int(rows[start + each.stop - 1]) + 1, each.expected)
        for start, stop in pairwise(edges)
        for each in _Surprises(
            target[rows[start:stop]], codes[start:stop], explained[rows[start:stop]], spacing
        ).wild()
    ]


def _are_tame(target: np.ndarray, codes: np.ndarray, spacing: Spacing) -> np.ndarray:
    """[series] those that come and go, and often come near their highest. Most of a shop's do, and none can be wild."""
    starts, zero = np.flatnonzero(np.diff(codes, prepend=-1)), target == 0
    lowest, highest = (end.reduceat(target, starts) for end in (np.fmin, np.fmax))

    def often(marked: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(marked)
        apart = rows[np.diff(rows // spacing.cycle, prepend=-1) > 0]
        return np.bincount(codes[apart], minlength=len(starts)) > 4 * _MOST_FAULTS + 2

    return (lowest == 0) & often(zero & ~np.roll(zero, 1)) & often(_UNHEARD_OF * target >= highest[codes])


def _in_input(values: np.ndarray, grid: Grid) -> list[Stretch]:
    """The past stretches in which an input lies many times its usual range outside that range."""
    past = np.where(grid.future, np.nan, values)
    bounds = pd.Series(past).groupby(grid.codes).quantile(np.array([0.02, 0.98])).to_numpy().reshape(-1, 2)
    low, high = bounds.T
    margin = _INPUT_RANGES * np.where(high > low, high - low, np.inf)
    beyond = (past < (low - margin)[grid.codes]) | (past > (high + margin)[grid.codes])
    return [
        Stretch(start, stop, float(bounds[grid.codes[start]].mean()))
        for start, stop in _runs(beyond).tolist()
    ]


def _runs(marked: np.ndarray) -> np.ndarray:
    """[runs, 2] where each begins and stops."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


class _Surprises:
    """How far each value lies above, and below, the same time of the cycles before it and of those after it."""

    def __init__(
        self, values: np.ndarray, codes: np.ndarray, explained: np.ndarray, spacing: Spacing
    ) -> None:
        self.values, self.codes, self.explained, self.spacing = (
            values.copy(),
            codes - codes[0],
            explained,
            spacing,
        )
        self.first = np.flatnonzero(np.diff(codes, prepend=-1))
        self.last = np.maximum.reduceat(np.where(np.isnan(values), 0, np.arange(len(values))), self.first)
        self.age = np.arange(len(values)) - self.first[self.codes]
        self.block = 1 if spacing.unit == "month" else spacing.cycle
        self.blocks = np.flatnonzero(self.age % self.block == 0)
        typical = np.nan_to_num(
            self._precedent(np.where(values != 0, np.abs(values), np.nan), share=0.5), nan=1
        )
        self.least_count = _LEAST_COUNT * ~np.logical_or.reduceat(values % 1 > 0, self.first)
        self.outages = self._outages(typical)
        for start, stop, _ in self.outages:
            self.values[start:stop] = np.nan
        self.lowest, self.highest = -self._precedent(-self.values), self._precedent(self.values)
        # Nearly straight for small values, so that a quiet Sunday's swings do not set the standard for the week.
        self.knee = np.maximum(np.where(self.lowest > 0, 0.15, 1) * typical, self.least_count)[self.codes]
        self.logs = np.arcsinh(self.values / self.knee).astype(np.float32)

    def wild(self) -> list[Stretch]:
        """Outages and short stretches; and long ones that are gross, such as a month in other units."""
        lag, year = max(self.spacing.cycle, 2), self.spacing.steps_per_year
        least = np.interp(year, list(_LEAST_FACTORS), list(_LEAST_FACTORS.values()))
        telling = (self.last - self.first >= _FEWEST_BLOCKS * self.block) & (self.lowest > 0)
        found = self._stretches(lag, np.where(telling, least, _GROSS_FACTOR))
        ranges = np.fmax.reduceat(self.logs, self.first) - np.fmin.reduceat(self.logs, self.first)
        if year > 50 and (telling & (ranges > np.log(_GROSS_FACTOR))).any():
            long = self._stretches(lag * math.ceil(year / 20 / lag), np.where(telling, _GROSS_FACTOR, np.inf))
            found = [*{each.start: each for each in (*found, *long)}.values()]
        ordered = sorted([*self.outages, *found])
        return [
            each
            for each, before in zip(ordered, [None, *ordered], strict=False)
            if not before or each.stop > before.stop
        ]

    def _outages(self, typical: np.ndarray) -> list[Stretch]:
        """Runs of zeros in a series that has hardly had any, and whose other values are not near zero."""
        zero, year = (self.values == 0) & (self.age > 0), self.spacing.steps_per_year
        runs = _runs(zero)
        owner, (start, stop) = self.codes[runs[:, 0]], runs.T
        lowest = -self._precedent(np.where(zero, np.nan, -self.values))
        most = np.clip((self.last - self.first) // (4 * _FEWEST_BLOCKS), 0, _MOST_FAULTS)
        rare = (np.bincount(owner, minlength=len(most)) <= most) & (
            lowest > np.maximum(typical / 250, self.least_count)
        )
        planned = self.explained[start] & (self.explained[start].sum() > 1)
        passing = (
            (stop <= self.last[owner]) & (stop - start <= max(year / 12, 1)) & (self.values[start - 1] != 0)
        )
        return [
            Stretch(start, stop, float(typical[self.codes[start]]))
            for start, stop in runs[rare[owner] & passing & ~planned].tolist()
            if not self._is_yearly(zero, start, stop)
        ]

    def _stretches(self, lag: int, least_factor: np.ndarray) -> list[Stretch]:
        found, gross, closed = [], np.log(_GROSS_FACTOR), (self.values == 0) & (self.lowest > 0)[self.codes]
        ordinary = np.where(self.explained | closed, np.nan, self.logs)
        before, after = self._reference(ordinary, -lag), self._reference(ordinary, lag)
        for sign, expected in ((1, np.fmax(before, after)), (-1, np.fmin(before, after))):
            excess = sign * (self.logs - expected)
            unexplained = np.where(self.explained, np.nan, excess)
            usual = np.fmax(self._precedent(unexplained, longest=2 * lag), 0)
            limit = np.maximum(np.minimum(_MARGIN * usual, usual + gross), np.log(least_factor))[self.codes]
            # A series that reaches zero comes and goes, so only a size that it has never had is wild.
            unheard_of = (
                self.values > _UNHEARD_OF * self.highest[self.codes]
                if sign > 0
                else self.values < _UNHEARD_OF * self.lowest[self.codes]
            )
            beyond = (excess > limit) & ((self.lowest > 0)[self.codes] | unheard_of)
            runs = _runs(beyond | (excess > limit / 2))
            for start, stop in runs[
                np.unique(np.searchsorted(runs[:, 0], np.flatnonzero(beyond), "right") - 1)
            ]:
                is_gross = sign > 0 and np.median(excess[start:stop]) > usual[self.codes[start]] + gross
                has_cause = self.explained[start:stop].mean() > 0.5 or self._is_yearly(
                    unexplained, start, stop
                )
                is_short = stop - start <= (3 if self.spacing.unit == "month" else 2 * lag)
                if (
                    is_short
                    and (is_gross or not has_cause)
                    and self._is_passing(excess, start, stop, is_gross)
                ):
                    found.append(
                        Stretch(int(start), int(stop), float(np.sinh(expected[start]) * self.knee[start]))
                    )
        return found

    def _reference(self, logs: np.ndarray, lag: int) -> np.ndarray:
        """The median of three earlier, or later, cycles, so far apart that one fault spoils only one of them."""
        room = self.age if lag < 0 else self.last[self.codes] - np.arange(len(logs))
        near, middle, far = (
            np.where(room >= k * abs(lag), np.roll(logs, -k * lag), np.nan) for k in (1, 2, 4)
        )
        median = np.maximum(np.minimum(near, middle), np.minimum(np.maximum(near, middle), far))
        return np.where(np.isnan(median), np.where(np.isnan(middle), far, middle), median)

    def _precedent(self, values: np.ndarray, share: float = 0, longest: int = 0) -> np.ndarray:
        """[series] the highest in any block, but for the few highest, or that `share`, which may be the faults."""
        highest, owner = np.fmax.reduceat(values, self.blocks), self.codes[self.blocks]
        counts = np.bincount(owner, ~np.isnan(highest)).astype(int)
        faults = np.clip(counts // _BLOCKS_A_FAULT, 1, _MOST_FAULTS * (1 + (self.block == 1)))
        faults = np.maximum(faults, (longest > 2 * max(self.spacing.cycle, 2)) * (longest // self.block + 2))
        rank = np.minimum(np.maximum(faults, share * counts), np.maximum(counts - 1, 0)).astype(int)
        return highest[np.lexsort((-highest, owner))][np.searchsorted(owner, np.arange(len(counts))) + rank]

    def _is_passing(self, excess: np.ndarray, start: int, stop: int, is_gross: bool) -> bool:
        """Whether it begins and ends abruptly, unlike a wave or a shift that noise has broken up."""
        code, width = self.codes[start], max(self.spacing.cycle // 2, 2)
        if stop > self.last[code]:
            return False
        if start == self.first[code]:  # a launch looks like anything else
            return is_gross
        size = np.nanmedian(excess[start:stop])
        if (excess[[start, stop - 1]] - excess[[start - 1, stop]] < 0.6 * size).any():
            return False
        sides = (
            excess[max(start - width, self.first[code]) : start],
            excess[stop : min(stop + width, self.last[code] + 1)],
        )
        return all(2 * (side > size / 3).sum() <= len(side) for side in sides)

    def _is_yearly(self, excess: np.ndarray, start: int, stop: int) -> bool:
        """Whether something like it happened a year before or after, give or take a movable feast."""
        code, year = self.codes[start], round(self.spacing.steps_per_year)
        slack, size = year // 12, np.nanmax(excess[start:stop])
        for at in (start - year, start + year) if year > 1 else ():
            rows = np.arange(max(at - slack, self.first[code]), min(at + slack + 1, self.last[code] + 1))
            if (excess[rows] > size / 2).any():
                return True
        return False
