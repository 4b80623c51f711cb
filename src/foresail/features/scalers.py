"""Everything about scale that is learned from a fold's training rows, and from nothing later."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from foresail.features.panel import Panel
from foresail.tensors import Tensors

_LOG_KNEE = 0.02  # as a share of the mean size; asinh(value / knee) is a logarithm well above the knee
_PROBE_ROWS = 50_000
_ANCHOR_CYCLES = (1, 4, 16, 64, 512)
_CLEAR_GAIN = 0.08  # in log error, which a mean of several cycles must make over the newest alone
_SKEWED = 0.9  # medians as a share of means
_CHANCE_SEASON = 16.0  # chi-squared on ten degrees of freedom passes this one time in ten
_SMALL_COUNT, _SLOW_MOVERS = 3, 0.08
MIN_TRAINING_VALUES = 4


@dataclass(frozen=True)
class Scalers(Tensors):
    """For S series and C columns: the target, then the past, known and static inputs."""

    names: tuple[str, ...]
    low: np.ndarray
    """[S, C] training minimum."""
    span: np.ndarray
    """[S, C] training maximum less minimum; 1 for a constant column."""
    knee: np.ndarray
    """[S, C] size below which `compress` is linear rather than logarithmic."""
    move: np.ndarray
    """[S, C] mean absolute compressed change from one step to the next."""
    unit: np.ndarray
    """[S] mean absolute compressed change from the anchor, over the horizon."""
    step_unit: np.ndarray
    """[horizon] how that change grows with the step, relative to `unit`."""
    learnable: np.ndarray
    """[S] whether the series had enough training values; a learner forecasts no other."""
    anchor_period: int
    """Changes are measured from the value this many steps before the time forecast; 1 is the last value."""
    years: float
    """Length of the training history."""
    anchor_cycles: int = 1
    """The anchor is the mean of this many such values: more than one where they are noisy."""
    yearly: bool = False
    """Whether the training rows show a yearly season that is unlikely to be chance."""

    @classmethod
    def fit(cls, panel: Panel, rows: np.ndarray) -> "Scalers":
        """Fit on `rows`, which are sorted and contiguous within each series."""
        own, series = _by_series(panel, rows), panel.series[rows]
        knee, learnable = own["knee"][:, 0], own["learnable"]
        period, cycles, unit, step_unit = _choose_anchor(panel, rows[learnable[series]], knee)
        return cls(
            names=tuple(panel.names),
            **own,
            unit=unit,
            step_unit=step_unit,
            anchor_period=period,
            anchor_cycles=cycles,
            yearly=_shows_yearly_season(panel, rows, compress(panel.observed[rows], knee[series])),
            years=float(np.bincount(series).max() / panel.schema.spacing.steps_per_year),
        )

    def refitted(self, panel: Panel, rows: np.ndarray) -> "Scalers":
        """For series other than the sample that these were fitted on. What holds for all series is kept."""
        own = _by_series(panel, rows)
        for name in ("low", "span"):
            static = slice(self.low.shape[1] - len(panel.schema.static), None)
            own[name][:, static] = getattr(self, name)[0, static]
        return replace(self, names=tuple(panel.names), unit=own["move"][:, 0], **own)

    @property
    def seasonal(self) -> bool:
        return self.anchor_period > 1

    @property
    def walks(self) -> bool:
        """Whether the last value is the best guide, as in a market."""
        return self.anchor_period == self.anchor_cycles == 1

    @property
    def noisy(self) -> bool:
        """Whether a long mean is the best guide."""
        return self.anchor_cycles > _ANCHOR_CYCLES[2]

    def for_series(self, names: np.ndarray) -> "Scalers":
        """These scalers in the order of `names`. A series they never saw is not learnable."""
        position = pd.Index(self.names).get_indexer(names)
        picked = {name: getattr(self, name)[position] for name in ("low", "span", "knee", "move", "unit")}
        return replace(
            self, names=tuple(names), learnable=self.learnable[position] & (position >= 0), **picked
        )


def _by_series(panel: Panel, rows: np.ndarray) -> dict[str, Any]:
    """The fields of `Scalers` that each series' own `rows` decide."""
    series = panel.series[rows]
    starts = np.flatnonzero(np.diff(series, prepend=-1))

    def each(reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        found = np.full((len(panel.names), len(values)), np.nan)
        found[series[starts]] = reduction.reduceat(values, starts, axis=1, dtype=float).T
        return found

    def mean(sizes: np.ndarray, counted: np.ndarray) -> np.ndarray:
        return each(np.add, np.where(counted, sizes, 0)) / np.maximum(each(np.add, counted), 1)

    values = np.array([column[rows] for column in (panel.observed, *panel.inputs.values())])
    low, high, sizes = each(np.fmin, values), each(np.fmax, values), np.abs(values)
    if static := len(panel.schema.static):  # constant in a series, so scaled across them
        low[:, -static:], high[:, -static:] = (
            np.fmin.reduce(low[:, -static:]),
            np.fmax.reduce(high[:, -static:]),
        )
    # Sized by the values that are not zero, or the step from no sale to one would count as a tenfold rise.
    knee = knee_for(low, mean(sizes, sizes > 0))
    moves = np.abs(np.diff(compress(values, knee.T.take(series, axis=1)), prepend=np.nan))
    moves[:, starts] = np.nan
    return {
        "low": np.nan_to_num(low),
        "span": _positive(high - low),
        "knee": knee,
        "move": _positive(mean(moves, np.isfinite(moves))),
        "learnable": each(np.add, np.isfinite(values[:1]))[:, 0] >= MIN_TRAINING_VALUES,
    }


def knee_for(lowest: np.ndarray, typical_size: np.ndarray) -> np.ndarray:
    """Positive series are taken in logarithms; those that reach zero stay nearly linear."""
    return _positive(np.where(lowest > 0, _LOG_KNEE, 1.0) * typical_size)


def compress(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """A logarithm that also takes zeros and negative values."""
    return np.arcsinh(values / knee)


def expand(compressed: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return np.sinh(compressed) * knee


def seasonal_offset(steps: np.ndarray, period: int) -> np.ndarray:
    """Offset from the origin, at most 0, of the latest time a whole number of periods before each step."""
    return -(-steps % period)


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, 1.0)


def _choose_anchor(
    panel: Panel, rows: np.ndarray, knee: np.ndarray
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """The period and cycles whose mean errs least in training, and its error by series and by step."""
    reach = panel.task.reach
    age = rows - panel.begins[panel.series[rows]]
    periods = [1, *(period for period in panel.calendar.periods if 1 < period <= age.max(initial=0) * 0.6)]
    rows, age = rows[age >= periods[-1]], age[age >= periods[-1]]
    # A random step for each row estimates the error over the horizon without visiting every pair.
    random = np.random.default_rng(0)
    probes = random.integers(len(rows), size=max(_PROBE_ROWS, 20 * len(knee))) if len(rows) else rows
    rows, steps = rows[probes], random.integers(1, np.minimum(reach, age[probes]) + 1)
    series = panel.series[rows]
    first, actual, errors = panel.begins[series], compress(panel.observed[rows], knee[series]), {}
    for period in periods:
        newest = np.maximum(rows - steps + seasonal_offset(steps, period), first)
        history = compress(panel.latest if period == 1 else panel.usual, knee[panel.series])
        sums = panel.cumulative(np.nan_to_num(history), period, by_clock=False)
        for cycles in _ANCHOR_CYCLES[: None if period == 1 else 3]:
            count = np.minimum(cycles, (newest - first) // period + 1)
            oldest = newest - (count - 1) * period
            errors[period, cycles] = actual - (sums[newest] - sums[oldest] + history[oldest]) / count
    # Judged by squares, because the last value of a rare event is usually right and yet a poor guide.
    losses = np.array([panel.per_series_mean(rows, error**2) for error in errors.values()])
    losses = losses[:, losses.sum(axis=0) > 0]
    relative = np.log(losses / losses.mean(axis=0) + 0.02).sum(axis=1) / max(2 * losses.shape[1], 1)
    best = [*errors][
        np.argmin(
            relative + [(_CLEAR_GAIN + 0.01 * (period > 1)) * (cycles > 1) for period, cycles in errors]
        )
    ]
    unit = np.fmax(panel.per_series_mean(rows, np.abs(errors[best])), 1e-6)
    by_step = pd.Series(np.abs(errors[best]) / unit[series]).groupby(steps).mean()
    by_step = (by_step / by_step.mean()).reindex(range(1, reach + 1)).ffill().fillna(1.0)
    by_step = by_step.rolling(1 + 2 * (reach // 50), center=True, min_periods=1).mean()
    return *best, unit, by_step.cummax().clip(lower=0.05).to_numpy()


def _shows_yearly_season(panel: Panel, rows: np.ndarray, compressed: np.ndarray) -> bool:
    """Whether five Fourier pairs explain the changes from fortnight to fortnight, by rank so that no crash decides."""
    lag = max(panel.calendar.year // 24, 1)
    ticks = panel.tick[rows[lag:]]
    kept = (panel.series[rows[lag:]] == panel.series[rows[:-lag]]) & (ticks % lag == 0)
    changes = pd.Series((compressed[lag:] - compressed[:-lag])[kept]).groupby(ticks[kept]).median().dropna()
    ranks = ((changes.rank() - 0.5) / len(changes) - 0.5).to_numpy() * 12**0.5
    waves = np.exp(
        2j * np.pi * panel.calendar.time_of_year[changes.index.to_numpy(int), None] * np.arange(1, 6)
    )
    return bool(2 * (np.abs(ranks @ waves) ** 2).sum() > _CHANCE_SEASON * len(changes))


def is_skewed(panel: Panel, rows: np.ndarray) -> bool:
    """Whether `rows` hold small counts, many slow movers, or local means well above their local medians."""
    rows = rows[rows < panel.first_negative[panel.series[rows]]]
    if not len(rows):
        return False
    rows = np.random.default_rng(0).choice(rows, 4000)
    first, ratios, sparse = panel.first[panel.series[rows], None], [], []
    for period in (1, *panel.calendar.periods):  # a pattern that repeats is no skew
        at = rows[:, None] - period * np.arange(9)
        windows = np.where(at >= first, panel.observed[np.maximum(at, first)], np.nan)
        windows = windows[np.isfinite(windows).all(axis=1)]
        if windows.sum() > 0:
            means, medians = windows.mean(axis=1), np.median(windows, axis=1)
            shares = np.mean(medians[means > 0] / means[means > 0])
            ratios.append(min(medians.sum() / means.sum(), shares + 0.15))  # by volume, or in most series
            sparse.append(np.mean((medians == 0) & (means > 0)))
    counts = rows < panel.first_fraction[panel.series[rows]]
    small = counts.all() and np.nanmean(panel.observed[rows]) < _SMALL_COUNT
    slow_movers = counts.all() and min(sparse, default=0) > _SLOW_MOVERS
    return bool(small or slow_movers or max(ratios, default=1) < _SKEWED)
