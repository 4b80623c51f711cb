"""Level shifts: whether a series' newest values have left the level before them, judged by its own history.

A level is the logarithm of a value with the weekly (for monthly data, yearly) pattern taken out. A fault of
reporting or units is then a step, whatever the size and season of the series.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from foresail.data.gate.history import History, in_blocks, median, quantile
from foresail.data.times import DAY

_PATTERN_PERIODS = 13
_BASE_STEPS = 7
_FEWEST_PRECEDENTS = 10
_SMOOTHED_FROM = 5
_ACCEPTED_SLACK = np.timedelta64(3, "D")
_MOVABLE_FEAST_DAYS = 32
_SUSTAINED_FACTOR = 1.5
_NOISE_MULTIPLE = 2.5
_HABIT_SHARE = 0.125
_FEWEST_FOR_A_HABIT = 3
_MOST_PEERS = 200
_NEAR_ZERO = 0.2  # of its usual size


@dataclass(frozen=True)
class Levels:
    """[series, steps] `logs` without their seasonal pattern, their `times`, and the raw `values`.

    Steps that say nothing about the level (gaps, holidays, hours when the series is always zero) are taken
    out and the rest moved up to the end, so NaN occurs only in front. `noise` is the size of a large
    ordinary move from one step to the next, for each series.
    """

    logs: np.ndarray
    times: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    period: int
    step_days: float

    @classmethod
    def of(cls, recent: History, ignored: np.ndarray) -> Self:
        """The levels of `recent`, leaving out the days in `ignored` (datetime64[D])."""
        values = np.where(recent.falls_on(ignored), np.nan, recent.values) if len(ignored) else recent.values
        logs = _logarithms(values)
        period = recent.period if values.shape[1] >= 3 * recent.period else 1
        if period > 1:
            logs -= _pattern(logs, values == 0, period)
        order = np.argsort(~np.isnan(logs), axis=1, kind="stable")
        order += logs.shape[1] * np.arange(len(logs))[:, None]
        logs, times, values = (each.take(order) for each in (logs, recent.times, values))
        moves = np.abs(np.diff(logs, axis=1, prepend=np.float32(np.nan)))
        moves[:, -1] = np.nan
        noise = np.nan_to_num(quantile(np.where(moves > 1e-6, moves, np.nan), 0.9))
        return cls(logs, times, values, noise, period, recent.step_days)

    def only(self, rows: np.ndarray) -> Self:
        logs, times, values, noise = (each[rows] for each in (self.logs, self.times, self.values, self.noise))
        return replace(self, logs=logs, times=times, values=values, noise=noise)


def _logarithms(values: np.ndarray) -> np.ndarray:
    """Zero counts as a half among whole numbers, and otherwise as far below the usual size."""
    sizes = np.abs(values)
    usual = np.nan_to_num(median(np.where(sizes > 0, sizes, np.nan)), nan=1)[:, None]
    # A series that changes sign passes close to zero without that being an event.
    deepest = np.fmax.reduce(-values, axis=1, keepdims=True, initial=0)
    sizes += 3 * np.minimum(usual, deepest) * (sizes > 0)
    counts = ~(values > np.floor(values)).any(axis=1, keepdims=True)
    return np.log(np.where(sizes == 0, np.where(counts, 0.5, usual / 1e4), sizes)).astype(np.float32)


def _pattern(logs: np.ndarray, zero: np.ndarray, period: int) -> np.ndarray:
    """Each step's usual distance from its period's middle, a quarter at a time; NaN if usually zero."""
    periods = in_blocks(np.where(zero, np.nan, logs), period)
    middles = np.repeat(median(periods), period, axis=1)[:, -logs.shape[1] :]

    def usual(matrix: np.ndarray) -> np.ndarray:
        quarters = in_blocks(matrix, _PATTERN_PERIODS * period).reshape(
            len(logs), -1, _PATTERN_PERIODS, period
        )
        medians = median(quarters.swapaxes(2, 3))[:, :, None]
        return np.broadcast_to(medians, quarters.shape).reshape(len(logs), -1)[:, -logs.shape[1] :]

    # Periods that are zero throughout have no middle, so a long outage is not learnt as a pattern.
    distances = logs - middles
    closed = usual(np.where(np.isnan(distances), np.nan, zero).astype(np.float32)) >= 0.5
    return np.where(closed, np.nan, np.nan_to_num(usual(distances)))


def lost_pattern(recent: History) -> np.ndarray:
    """Whether a series with a marked seasonal pattern shows almost none of it in its last two periods."""
    periods = in_blocks(_logarithms(recent.values), recent.period)[:, -2 * _PATTERN_PERIODS :]
    if recent.period == 1 or periods.shape[1] < _PATTERN_PERIODS:
        return np.zeros(len(periods), bool)
    shapes = periods - median(periods)[:, :, None]
    usual = np.nan_to_num(median(shapes[:, :-2].swapaxes(1, 2)))[:, None]
    kept = np.nansum(shapes * usual, axis=2) / np.maximum((usual**2).sum(axis=2), 1e-9)
    return (quantile(kept[:, :-4], 0.2) > 0.6) & (kept[:, -2:].max(axis=1) < 0.1)


@dataclass(frozen=True)
class Shifts:
    """For each series, the `factor` by which its level moved at `start`; NaN and NaT if it did not."""

    factor: np.ndarray
    start: np.ndarray

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), np.full(count, None, "datetime64[m]"))

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.factor)

    def where(self, kept: np.ndarray) -> Self:
        return type(self)(np.where(kept, self.factor, np.nan), self.start)

    def otherwise(self, other: Self) -> Self:
        """These shifts, and `other` for the series that have none."""
        found = self.found
        return type(self)(
            np.where(found, self.factor, other.factor), np.where(found, self.start, other.start)
        )


def accepted_between(days: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether one of the accepted `days` lies in each stretch, or just before it."""
    return ((days >= start[:, None] - _ACCEPTED_SLACK) & (days <= end[:, None])).any(axis=1)


def abrupt_shifts(levels: Levels, longest: int, least_factor: float, accepted: np.ndarray) -> Shifts:
    """Newest stretches of up to `longest` steps that lie wholly `least_factor` times above or below the steps
    before them, and further than the series has been seen to jump. Stretches in `accepted` are passed over.
    """
    shifts = Shifts.none(len(levels.logs))
    longest = min(longest, levels.logs.shape[1] - _BASE_STEPS - _FEWEST_PRECEDENTS)
    if longest < 1:
        return shifts
    least = np.full(longest, np.log(least_factor))
    least[0] *= 1.4  # one odd step is weaker evidence than a run of them
    lengths = np.minimum(np.arange(1, longest + 1), 9)
    least = np.maximum(least, _NOISE_MULTIPLE * levels.noise[:, None] / np.sqrt(lengths))
    best_fit = np.zeros(len(levels.logs))
    for sign in (1, -1):
        newest = _newest_rises(sign * levels.logs[:, -longest - _BASE_STEPS :], levels.period)
        for length in (1 + np.flatnonzero((newest > least).any(axis=0))).tolist():
            rows = np.flatnonzero(newest[:, length - 1] > least[:, length - 1])
            # A first sale is not a multiple of anything.
            rows = rows[median(levels.values[rows, -length - _BASE_STEPS : -length]) != 0]
            rows = rows[~accepted_between(accepted, levels.times[rows, -length], levels.times[rows, -1])]
            rows = rows[_unprecedented(levels.only(rows), sign, length, newest[rows, length - 1])]
            logs = levels.logs[rows, -length - _BASE_STEPS :]
            base = median(logs[:, :_BASE_STEPS])
            size = median(logs[:, _BASE_STEPS:]) - base
            # Of the lengths that qualify, report the one at which a step describes the values best.
            fit = (sign * (logs[:, _BASE_STEPS:] - (base + size / 2)[:, None])).sum(axis=1) * np.abs(size)
            better = fit > best_fit[rows]
            rows, size = rows[better], size[better]
            best_fit[rows] = fit[better]
            shifts.factor[rows] = np.where(median(levels.values[rows, -length:]) == 0, 0, np.exp(size))
            shifts.start[rows] = levels.times[rows, -length]
    return shifts


def _bases(logs: np.ndarray, period: int) -> np.ndarray:
    """The level from which a rise at each step from `_BASE_STEPS` on is measured."""
    bases = np.sort(sliding_window_view(logs[:, :-1], _BASE_STEPS, axis=1), axis=2)[:, :, _BASE_STEPS // 2]
    bases[np.isnan(logs[:, :-_BASE_STEPS])] = np.nan
    # A series without a season may trend steeply, so the step just before counts too.
    return np.maximum(bases, logs[:, _BASE_STEPS - 1 : -1]) if period == 1 else bases


def _without_spikes(logs: np.ndarray) -> np.ndarray:
    """The median of each step and its neighbours, which removes a lone odd day and leaves a jump in place."""
    before, after = np.hstack([logs[:, :1], logs[:, :-1]]), np.hstack([logs[:, 1:], logs[:, -3:-2]])
    return np.clip(logs, np.minimum(before, after), np.maximum(before, after))


def _newest_rises(logs: np.ndarray, period: int) -> np.ndarray:
    """[series, lengths]: how far the lowest of the last 1, 2, ... steps lies above the level before them."""
    lowest, smoothed = (
        np.minimum.accumulate(each[:, : _BASE_STEPS - 1 : -1], axis=1)
        for each in (logs, _without_spikes(logs))
    )
    lowest[:, _SMOOTHED_FROM - 1 :] = smoothed[:, _SMOOTHED_FROM - 1 :]
    return lowest - _bases(logs, period)[:, ::-1]


def _unprecedented(levels: Levels, sign: int, length: int, rise: np.ndarray) -> np.ndarray:
    """Whether each newest `rise` over `length` steps is clearly beyond the same measure at earlier times."""
    logs = sign * levels.logs
    earlier = logs[:, :-length]
    starts = earlier.shape[1] - length + 1 - _BASE_STEPS
    if starts < _FEWEST_PRECEDENTS or not len(logs):
        return np.zeros(len(logs), bool)
    bases = _bases(logs[:, : earlier.shape[1] + 1], levels.period)
    stretches = _without_spikes(earlier) if length >= _SMOOTHED_FROM else earlier
    lowest = pd.Series(stretches.ravel()).rolling(length).min().to_numpy().reshape(earlier.shape)
    rises = lowest[:, -starts:] - bases[:, :starts]
    days_ago = (levels.times[:, [-length]] - levels.times[:, _BASE_STEPS:][:, :starts]) / DAY
    # Lunar and Easter holidays move by up to a month, and a new weekly closure should stop one run, not ten.
    alike = (days_ago > 300) & ((days_ago + _MOVABLE_FEAST_DAYS) % 365.25 <= 2 * _MOVABLE_FEAST_DAYS)
    # Among weeks or months, one jump a year must not count as usual all year round.
    seen = quantile(rises, 0.99 if levels.step_days < 7 else 0.96)
    if length < levels.period / 2:
        alike |= np.round(days_ago) == 7
        # A quiet weekday, such as a clinic's Sunday, swings more than the others, in both directions.
        seen = np.fmax(seen, quantile(np.where(np.round(days_ago) % 7 == 0, np.abs(rises), np.nan), 0.98))
    seen = np.fmax(seen, np.fmax.reduce(np.where(alike, rises, np.nan), axis=1))
    count = (~np.isnan(rises)).sum(axis=1)
    margin = 1.25 + _FEWEST_PRECEDENTS / np.maximum(count, 1)
    beyond = (count >= _FEWEST_PRECEDENTS) & (rise > margin * seen)
    return beyond & ~_is_recovery(bases, median(logs[:, -length:]), rise)


def _is_recovery(bases: np.ndarray, level: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """Whether the rise only undoes as sudden a fall of the last weeks, as when a plant reopens."""
    bases = bases[:, -8 * _BASE_STEPS :]
    before, after = bases[:, :-4], bases[:, 4:]
    fell = before - after > 0.6 * rise[:, None]
    return (fell & (np.abs(before - level[:, None]) < rise[:, None] / 2)).any(axis=1)


def is_recurring(levels: Levels, shifts: Shifts, least_factor: float, gross_factor: float) -> np.ndarray:
    """Whether each shift is one more among many: the series, or the bulk of its panel, has jumped by
    `least_factor` in many earlier fortnights. Other units are no habit, nor is a zero where none was near.
    """
    habit = np.zeros(len(shifts.factor), bool)
    if not shifts.found.any() or levels.logs.shape[1] <= _BASE_STEPS:
        return habit
    sizes = np.nan_to_num(median(np.abs(levels.values)))
    rows = np.union1d(np.flatnonzero(shifts.found), np.argsort(-sizes)[:_MOST_PEERS])
    levels, factor, sizes = levels.only(rows), shifts.factor[rows], sizes[rows]
    before = ~(levels.times >= shifts.start[rows, None]) | np.isnan(factor)[:, None]
    logs = _without_spikes(np.where(before, levels.logs, np.nan))
    jumps = np.abs(logs[:, _BASE_STEPS:] - median(sliding_window_view(logs[:, :-1], _BASE_STEPS, axis=1)))
    # A jump lies far from the median for some steps, and counts once.
    jumps[:, 1:][jumps[:, :-1] > np.log(least_factor)] = 0
    largest = np.fmax.reduce(in_blocks(jumps, max(round(14 / levels.step_days), 1)), axis=2)
    needed = np.maximum(_HABIT_SHARE * (~np.isnan(largest)).sum(axis=1), _FEWEST_FOR_A_HABIT)
    often = (largest > np.log(least_factor)).sum(axis=1) >= needed
    often |= sizes[often].sum() > sizes.sum() / 2
    was_zero = (before & (levels.values <= _NEAR_ZERO * sizes[:, None])).any(axis=1)
    modest = (factor < gross_factor) & (factor > 1 / gross_factor)
    habit[rows] = often & np.where(factor == 0, was_zero, modest)
    return habit


def sustained_shifts(levels: Levels, width: int) -> Shifts:
    """Series whose level over the last `width` steps has moved further, in four times that long, than it ever
    did before. The move may have been gradual; `start` is when it was half done.
    """
    shifts = Shifts.none(len(levels.logs))
    blocks = median(in_blocks(levels.logs, width))
    moves = blocks[:, 4:] - blocks[:, :-4]
    if moves.shape[1] < 4 + _FEWEST_PRECEDENTS:
        return shifts
    newest, earlier = moves[:, -1], moves[:, :-4]
    seen = np.fmax.reduce(np.sign(newest)[:, None] * earlier, axis=1)
    count = (~np.isnan(earlier)).sum(axis=1)
    margin = 1.25 + 3 / np.maximum(count, 1)
    far = np.abs(newest) > np.maximum(
        margin * seen, np.maximum(1.5 * levels.noise, np.log(_SUSTAINED_FACTOR))
    )
    rows = np.flatnonzero(far & (count >= _FEWEST_PRECEDENTS))
    halfway = (blocks[rows, -1] - newest[rows] / 2)[:, None]
    beyond = np.sign(newest[rows, None]) * (levels.logs[rows, : -5 * width - 1 : -1] - halfway)
    shifts.factor[rows] = np.where(median(levels.values[rows, -width:]) == 0, 0, np.exp(newest[rows]))
    shifts.start[rows] = levels.times[rows, -1 - np.cumsum(beyond, axis=1).argmax(axis=1)]
    return shifts
