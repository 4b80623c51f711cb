"""Levels: logarithms of a series' values with the weekly (for monthly data, yearly) pattern taken out.

A fault of reporting or units is then a step, whatever the size and season of the series.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foresail.data.gate.recent import Recent, in_blocks, median, quantile

_PATTERN_PERIODS = 13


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
    def of(cls, recent: Recent, ignored: np.ndarray) -> Self:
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
        return replace(
            self,
            logs=self.logs[rows],
            times=self.times[rows],
            values=self.values[rows],
            noise=self.noise[rows],
        )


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


def lost_pattern(recent: Recent) -> np.ndarray:
    """Whether a series with a marked seasonal pattern shows almost none of it in its last two periods."""
    periods = in_blocks(_logarithms(recent.values), recent.period)[:, -2 * _PATTERN_PERIODS :]
    if recent.period == 1 or periods.shape[1] < _PATTERN_PERIODS:
        return np.zeros(len(periods), bool)
    shapes = periods - median(periods)[:, :, None]
    usual = np.nan_to_num(median(shapes[:, :-2].swapaxes(1, 2)))[:, None]
    kept = np.nansum(shapes * usual, axis=2) / np.maximum((usual**2).sum(axis=2), 1e-9)
    return (quantile(kept[:, :-4], 0.2) > 0.6) & (kept[:, -2:].max(axis=1) < 0.1)
