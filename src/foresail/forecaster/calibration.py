"""From a model's point or quantiles to a distribution that out-of-sample errors bear out.

An error's score is where the actual fell among the model's own quantiles, as a normal score. A model that gives only
a point is first lent quantiles from how unsteady its series has been. If the scores are wider than normal at some
steps, hours, kinds of day or series, or on one side, the quantiles there are stretched to match.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from foresail.features.calendar import DAY_KINDS
from foresail.features.scalers import compress, expand, knee_for, seasonal_offset
from foresail.features.view import View
from foresail.forecaster.distribution import KNOTS, SCORES, Distribution, along, score_of
from foresail.forecaster.newcomers import borrowed
from foresail.models.base import LEVELS, Prediction, normal_scores
from foresail.tensors import Tensors

_LEVEL_SCORES = normal_scores(LEVELS)
_GRID = np.append(_LEVEL_SCORES, _LEVEL_SCORES[-1] + 1)
_PRIOR = 1.1 * SCORES * (1 + 0.02 * SCORES**2)  # a little wider than the model's own, with heavier tails
_UPPER = (SCORES > 0).astype(int)
# One upheaval in the record belongs in the tails, and must not blow up the deciles of a model that has its own.
_WIDEST = np.where(np.abs(KNOTS - 0.5) < 0.41, 2 * np.abs(_PRIOR), np.inf)
_UNKNOWN_SCALE = 0.2
_FURTHEST = 5.0  # that a lent quantile lies from its point, in logarithms
_LEAST_SPREAD = 0.01  # as a share of the series' unsteadiness, so that no two quantiles are equal
_RARE_EVENT_SLOPE = 0.7
_MOST_ERRORS = 30_000
_NEWEST, _REPEATS = 0.8, 3
_LUCK = 12  # about two and a half standard errors, squared, and doubled because origins overlap
_BOLDNESS = np.arange(-2, 5, 0.15)
_STEP_BINS = 24
_WIDTH_PRIOR, _SKEW_PRIOR = 8, 40  # independent errors at which the evidence and no adjustment count the same
_ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Conditions(Tensors):
    """What was known at N origins about the values to come. Arrays are [N, 1] or [N, H]."""

    series: np.ndarray
    anchor: np.ndarray
    """The forecast if every model fails."""
    knee: np.ndarray
    scale: np.ndarray
    """How unsteady the series was, in compressed units, grown with the step."""
    floor: np.ndarray
    ceiling: np.ndarray
    whole: np.ndarray
    has_zeros: np.ndarray
    idle: np.ndarray
    """Whether it is closed, or this time of day or week has long been zero, as sunshine is at night."""
    hour: np.ndarray
    day_kind: np.ndarray
    youth: np.ndarray
    """The share of a new series' forecast that is the `anchor`, which it has borrowed from its kind."""

    @classmethod
    def at(cls, view: View) -> Self:
        size = max(_ROWS_AT_ONCE // max(9 * view.scalers.anchor_period, 250), 1)
        found = cls.joined([cls._at(view.take(slice(at, at + size))) for at in range(0, len(view), size)])
        forecast, youth = borrowed(view)
        return replace(found, anchor=np.where(youth > 0, forecast * ~view.closed, found.anchor), youth=youth)

    @classmethod
    def _at(cls, view: View) -> Self:
        period = view.scalers.anchor_period
        short, long = max(period, 20), max(8 * period, 250)
        offsets = np.arange(1 - long - period, 1)
        history, observed = view.target(offsets, usual=view.scalers.seasonal), view.observed(offsets)
        active = np.maximum((history != 0).mean(axis=1, keepdims=True), 1 / len(offsets))
        knee = knee_for(
            history.min(axis=1, keepdims=True), np.abs(history).mean(axis=1, keepdims=True) / active
        )
        compressed = compress(history, knee)
        changes = np.abs(compressed[:, period:] - compressed[:, :-period])
        seen = offsets[period:] > -view.age + np.where(view.age > 2 * period, period - 1, 0)
        if "running_scale" in view.task.inputs:  # a gap is no calm spell
            seen &= np.isfinite(observed[:, period:] - observed[:, :-period])
        slow = _mean(changes[:, -long:], seen[:, -long:], 0)
        scale = np.sqrt(slow * (0.8 * _mean(changes[:, -short:], seen[:, -short:], slow) + 0.2 * slow))
        steps = view.local(view.steps)
        ticks, has_zeros = view.ticks(steps), (observed == 0).any(axis=1, keepdims=True) & (view.floor == 0)
        return cls(
            series=view.series[:, None],
            anchor=np.maximum(view.anchor, view.floor) * ~view.closed,
            knee=knee,
            scale=np.where(scale > 0, scale, _UNKNOWN_SCALE)
            * growth(view.steps, period, view.scalers.anchor_cycles),
            floor=view.floor,
            ceiling=_ceiling(observed),
            whole=view.whole,
            has_zeros=has_zeros,
            idle=_idle(view, steps, bool(has_zeros.any())) & has_zeros | view.closed,
            hour=(view.calendar.plain["hour"][ticks] - 1).astype(np.int8)
            * np.int8(view.schema.spacing.steps_per_day > 1),
            day_kind=view.calendar.day_kind[ticks],
            youth=np.zeros(knee.shape),
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def take(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))

    def completed(self, prediction: Prediction) -> Prediction:
        """A member on its own falls back on the anchor."""
        return replace(
            prediction, median=np.where(np.isnan(prediction.median), self.anchor, prediction.median)
        )

    def deviations(self, prediction: Prediction) -> np.ndarray:
        """[N, H, LEVELS] a prediction's own, and lent ones wherever it has none."""
        own = prediction.deviations
        if own is not None and np.isfinite(own).all():
            return own
        median, knee = (
            np.where(np.isnan(prediction.median), self.anchor, prediction.median)[..., None],
            self.knee[..., None],
        )
        lent = expand(compress(median, knee) + self.scale[..., None] * _LEVEL_SCORES, knee) - median
        return lent if own is None else np.where(np.isnan(own), lent, own)

    def _values(self, prediction: Prediction, scores: np.ndarray) -> np.ndarray:
        """[N, H, K] the prediction's quantiles at normal `scores` of that shape."""
        if prediction.deviations is not None:
            return prediction.median[..., None] + along(_GRID, self._knots(prediction), scores)
        moved = compress(prediction.median, self.knee)[..., None] + (self.scale[..., None] * scores).clip(
            -_FURTHEST, _FURTHEST
        )
        return expand(moved, self.knee[..., None])

    def _scores(self, prediction: Prediction, values: np.ndarray) -> np.ndarray:
        """The inverse of `_values`, for [K, N, H]."""
        if prediction.deviations is not None:
            knots = self._knots(prediction)
            return np.array([score_of(each - prediction.median, _GRID, knots) for each in values])
        return (compress(values, self.knee) - compress(prediction.median, self.knee)) / self.scale

    def _knots(self, prediction: Prediction) -> np.ndarray:
        """The deviations at _GRID, whose last sets the slope of the upper tail."""
        least = _LEAST_SPREAD * self.scale * np.hypot(prediction.median, self.knee)
        knots = self.deviations(prediction) + least[..., None] * _LEVEL_SCORES
        slope = (knots[..., -1] - knots[..., -2]) / (_GRID[-2] - _GRID[-3])
        # All the quantiles of a rare event may be zero, yet when it comes it has the usual size.
        slope = np.maximum(
            slope, _RARE_EVENT_SLOPE * self.knee * (self.has_zeros & (prediction.median < 0.25 * self.knee))
        )
        return np.concatenate([knots, (knots[..., -1] + slope)[..., None]], axis=2)

    def boldness(self, prediction: Prediction) -> np.ndarray:
        """[N, H] the logarithm of how much narrower than lent ones a prediction's own quantiles are."""
        if prediction.deviations is None:
            return np.zeros(self.scale.shape)
        own = np.diff(self.deviations(prediction)[..., [1, -2]])[..., 0] / np.hypot(
            prediction.median, self.knee
        )
        return -np.log(own / (2.56 * self.scale) + 1e-6)

    def _asleep(self, prediction: Prediction) -> np.ndarray:
        """Idle steps, unless the model expects something, as when a shop plans to open on a Sunday."""
        return self.idle & (prediction.median < 0.1 * self.knee)

    def scores(self, prediction: Prediction, actual: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """[N, H] NaN where there is nothing to learn. `chance` places a tie, such as a count, within its interval."""
        from scipy.special import ndtr, ndtri  # slow to import

        scores = self._scores(prediction, actual[None])[0]
        bounded = (actual == self.floor) & self.has_zeros, actual == self.ceiling
        if (tied := (self.whole & (actual < 100)) | bounded[0] | bounded[1]).any():
            margin = np.where(self.whole, 0.5, 0.02 * self.knee)
            low, high = ndtr(self._scores(prediction, np.array([actual - margin, actual + margin])))
            low, high = np.where(bounded[0], 0, low), np.where(bounded[1], 1, high)
            drawn = ndtri(low + chance * (high - low))
            scores = np.where(tied & (np.abs(drawn) < 6), drawn, scores)
        return np.where(self._asleep(prediction), np.nan, scores.clip(-100, 100))


class Errors(NamedTuple):
    """Out-of-sample forecasts from N origins, beside the actuals that have arrived."""

    conditions: Conditions
    scores: np.ndarray
    """[N, H]"""
    boldness: np.ndarray
    """[N, H]"""
    block: np.ndarray
    """[N] stretches of time, each a horizon long, within which errors are too alike to count as separate."""


def evidence(block: np.ndarray, series: np.ndarray) -> float:
    """How many independent errors these amount to. Series share some of their luck, so they count for less."""
    times = len(np.unique(block))
    return float(np.sqrt(times * len(np.unique(block * (series.max(initial=0) + 1) + series))))


@dataclass(frozen=True)
class Calibration(Tensors):
    """The scores at which a model's quantiles are read. Stretches are logarithms, for the lower side and the upper."""

    by_step: np.ndarray
    """[H, KNOTS] scores."""
    by_hour: np.ndarray
    """[24, 2] stretches."""
    by_day_kind: np.ndarray
    """[DAY_KINDS, 2]"""
    by_boldness: np.ndarray
    """[_BOLDNESS, 2] for a model whose narrowest ranges are too narrow, as they are when it has overfitted."""
    by_series: np.ndarray
    """[S, 2]"""
    mean_ratio: float = 1.0
    """What the mean of skewed data must be multiplied by, for totals to come out right."""
    keeps_to_support: bool = True
    """Whether counts are rounded, and idle times and ceilings kept to."""

    @classmethod
    def prior(cls, horizon: int, series: int) -> Self:
        hours, days, boldness, each = (np.zeros((n, 2)) for n in (24, DAY_KINDS, len(_BOLDNESS), series))
        return cls(np.tile(_PRIOR, (horizon, 1)), hours, days, boldness, each)

    @classmethod
    def fit(cls, errors: Errors, series: int) -> Self:
        conditions, horizon = errors.conditions, errors.scores.shape[1]
        origin, step = np.nonzero(np.isfinite(errors.scores))
        if len(origin) < 3:
            return cls.prior(horizon, series)
        # Errors drift with the seasons and as a model ages, so the newest count several times.
        repeats = np.where(errors.block[origin] >= np.quantile(errors.block[origin], _NEWEST), _REPEATS, 1)
        kept = np.random.default_rng(0).permutation(np.repeat(np.arange(len(origin)), repeats))[
            : max(_MOST_ERRORS, 10 * series)
        ]
        origin, step = origin[kept], step[kept]
        scores, block, owner = errors.scores[origin, step], errors.block[origin], conditions.series[origin, 0]
        bins = np.linspace(0, np.log(horizon), min(horizon, _STEP_BINS))
        hours = np.abs(np.subtract.outer(np.arange(24), np.arange(24)))
        times = len(np.unique(block))  # series share their surprises, so only time can show a lasting skew
        drivers: list[tuple[np.ndarray, np.ndarray | int]] = [
            (_nearest(np.log(step + 1), bins), _kernel(np.subtract.outer(bins, bins) / 0.4)),
            (conditions.hour[origin, step], _kernel(np.minimum(hours, 24 - hours) / 0.8)),
            (conditions.day_kind[origin, step], DAY_KINDS),
            (
                _nearest(errors.boldness[origin, step], _BOLDNESS),
                _kernel(np.subtract.outer(_BOLDNESS, _BOLDNESS) / 0.2),
            ),
            (owner, series),
        ]
        # Near steps are over sooner, so a block holds several independent errors of each.
        blocks = [block * series + owner] * len(drivers)
        blocks[0] = blocks[0] * horizon + origin // series % (horizon // (step + 1))
        (by_bin, *others), rest = _stretches(scores, drivers, blocks, times)
        by_step = _between(np.log(np.arange(horizon) + 1), bins, by_bin)
        shape = _shape(rest, evidence(block, owner), times)
        return cls(shape * np.exp(by_step[:, _UPPER]), *others)  # type: ignore[arg-type]

    def for_series(self, positions: np.ndarray) -> Self:
        """In another order of series, where -1 stands for a new one."""
        return replace(self, by_series=self.by_series[positions] * (positions >= 0)[:, None])

    def apply(self, prediction: Prediction, conditions: Conditions) -> Distribution:
        scores = self.by_step * self._stretch(conditions, conditions.boldness(prediction))[..., _UPPER]
        if prediction.deviations is not None:
            scores = scores.clip(-_WIDEST, _WIDEST)
        values = conditions._values(prediction, scores)
        median = prediction.median[..., None]
        values = np.where(_UPPER, np.maximum(values, median), np.minimum(values, median))
        values[..., len(KNOTS) // 2] = prediction.median
        mean = np.full(median.shape[:2], np.nan) if prediction.mean is None else prediction.mean
        ceiling = (
            np.where(conditions._asleep(prediction), 0, conditions.ceiling)
            if self.keeps_to_support
            else np.array(np.inf)
        )
        found = Distribution(
            values.clip(conditions.floor[..., None], ceiling[..., None]),
            conditions.whole & self.keeps_to_support,
            mean,
        )
        mean = mean if self.mean_ratio == 1 else found.mean * self.mean_ratio
        return replace(found, estimated_mean=np.minimum(mean, ceiling))

    def normalised(self, errors: Errors) -> np.ndarray:
        """[N, H] the scores as calibrated: standard normal, if the calibration holds."""
        upper, stretch = errors.scores > 0, self._stretch(errors.conditions, errors.boldness)
        scores = errors.scores / np.where(upper, stretch[..., 1], stretch[..., 0])
        return score_of(scores, SCORES, np.broadcast_to(self.by_step, (*scores.shape, len(SCORES)))).clip(
            -3.5, 3.5
        )

    def _stretch(self, conditions: Conditions, boldness: np.ndarray) -> np.ndarray:
        return np.exp(
            self.by_hour[conditions.hour]
            + self.by_day_kind[conditions.day_kind]
            + _between(boldness, _BOLDNESS, self.by_boldness)
            + self.by_series[conditions.series]
        )


def growth(steps: np.ndarray, period: int, cycles: int) -> np.ndarray:
    """How a naive forecast's error grows with the step. That of a long mean does not."""
    return np.sqrt(-(-steps // period)) if cycles == 1 else np.ones(len(steps))


def mean_ratio(mean: np.ndarray, actual: np.ndarray, block: np.ndarray) -> float:
    """Actual over forecast totals, or 1 while the difference may be luck."""
    seen = np.isfinite(actual)
    totals = (
        pd.DataFrame({"gap": np.where(seen, actual - mean, 0).sum(axis=1), "mean": (mean * seen).sum(axis=1)})
        .groupby(block)
        .sum()
    )
    if len(totals) < 2 or not totals["mean"].sum() > 0:
        return 1.0
    bias = totals["gap"].sum() / totals["mean"].sum()
    luck = (totals["gap"] - bias * totals["mean"]).var() * len(totals) / totals["mean"].sum() ** 2
    return float(
        np.clip(1 + bias * max(1 - _LUCK * luck * (1 + 20 / len(totals)) / (bias**2 + 1e-12), 0), 0.2, 5)
    )


def _nearest(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.interp(values, bins, np.arange(len(bins))).round().astype(int)


def _between(values: np.ndarray, bins: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(values, bins, side) for side in stretches.T], axis=-1)


def _kernel(distances: np.ndarray) -> np.ndarray:
    return np.exp(-(distances**2) / 2)


def _stretches(
    scores: np.ndarray,
    drivers: list[tuple[np.ndarray, np.ndarray | int]],
    blocks: list[np.ndarray],
    times: int,
) -> tuple[list[np.ndarray], np.ndarray]:
    """[G, 2] for each driver, by backfitting, and the scores without them.

    A driver is each score's group, and either the number of groups or a [G, G] kernel that smooths them.
    """
    upper, sizes = (scores > 0).astype(int), np.abs(scores)
    counts = [kernel if isinstance(kernel, int) else len(kernel) for _, kernel in drivers]
    stretches = [np.zeros((count, 2)) for count in counts]
    independent = [
        np.bincount(np.unique(block * count + group) % count, minlength=count)
        for (group, _), count, block in zip(drivers, counts, blocks, strict=True)
    ]
    for _ in range(3):
        for at, ((group, kernel), count) in enumerate(zip(drivers, counts, strict=True)):
            if np.count_nonzero(independent[at]) < 2:
                continue
            body = np.minimum(sizes, np.quantile(sizes, 0.97))
            sums = np.bincount(2 * group.astype(int) + upper, body, 2 * count).reshape(count, 2)
            expected = np.bincount(group, minlength=count)[:, None] * sums.sum(axis=0) / len(sizes)
            worth = independent[at].astype(float)
            if not isinstance(kernel, int):
                sums, expected, worth = kernel @ sums, kernel @ expected, ((kernel * worth).max(axis=1))
            slack = 0.1 * expected.mean(axis=1, keepdims=True) + 1e-9
            old = stretches[at]
            width = old.mean(axis=1) + np.log((sums + slack).sum(axis=1) / (expected + slack).sum(axis=1))
            # A side's mean also rises with how often it is missed on, so a quantile moves by less than the mean.
            skew = np.diff(old + 0.65 * np.log((sums + slack) / (expected + slack)))[:, 0] / 2
            width, skew = (
                width * worth / (worth + _WIDTH_PRIOR),
                skew / (1 + _SKEW_PRIOR / worth.clip(1e-9, times)),
            )
            stretches[at] = np.column_stack([width - skew, width + skew])
            sizes = sizes * np.exp(old - stretches[at])[group, upper]
    return stretches, np.copysign(sizes, scores)


def _shape(scores: np.ndarray, worth: float, times: int) -> np.ndarray:
    """[KNOTS] the quantiles of `scores`, drawn towards the prior. Their width is trusted sooner than their skew."""
    found = np.quantile(scores, KNOTS, method="weibull")  # the finite-sample rank
    found = found - found[len(KNOTS) // 2] * np.maximum(1 - np.abs(SCORES) / 1.28, 0)
    sizes = np.quantile(np.abs(scores), np.abs(2 * KNOTS - 1), method="weibull") * np.sign(SCORES)
    body = (KNOTS >= 0.7) & (KNOTS <= 0.9)
    width = max(sizes[body].sum() / _PRIOR[body].sum(), 1e-9)
    beyond = np.sqrt(worth * len(scores)) * 2 * np.minimum(KNOTS, 1 - KNOTS)
    trust = beyond / (beyond + 4)
    # Where errors are too few to say, a level is as much wider than the prior as the level inside it.
    ratios = [width]
    for at in np.flatnonzero(_UPPER):
        ratios.append(
            trust[at] * sizes[at] / _PRIOR[at] + (1 - trust[at]) * (width if KNOTS[at] <= 0.9 else ratios[-1])
        )
    even = np.array(ratios[:0:-1] + ratios) * _PRIOR
    shape = even + (found - sizes) * trust * times / (times + _SKEW_PRIOR / 2)
    shape = np.where(_UPPER, np.maximum(shape, 0.2 * even), np.minimum(shape, 0.2 * even)) * (SCORES != 0)
    # A short record may have been a quiet one, so it narrows the ranges less readily than it widens them.
    return (
        np.sort(shape)
        * max(width, 0.3) ** (-1 / (worth + 1) * (1 if width < 1 else 0.5))
        * (1 + 1 / (worth + 1)) ** 0.5
    )


def _idle(view: View, steps: np.ndarray, has_zeros: bool) -> np.ndarray:
    idle = np.zeros((len(view), steps.shape[-1]), dtype=bool)
    for period in (period for period in view.calendar.periods if period > 1 and has_zeros):
        for cycles in (6, 12, 28):
            usual = view.average("active", cycles * period)
            # Too long to be chance, for a series that is this often active.
            telling = ((1 - usual) ** cycles < 0.002) & (view.age >= cycles * period)
            idle |= telling & (view.average("active", cycles, period, seasonal_offset(steps, period)) == 0)
    return idle


def _ceiling(observed: np.ndarray) -> np.ndarray:
    """[N, 1] a highest value that has been reached again and again, such as a capacity or 100%."""
    highest = np.fmax.reduce(observed, axis=1, keepdims=True)
    at_top = observed == highest
    visits = (at_top[:, 1:] & (observed[:, :-1] < highest)).sum(axis=1, keepdims=True)
    below = (observed > 0) & (observed < highest)
    # The highest of a few small counts recurs by chance, but less often than those just under it.
    nearly = (below & (observed >= np.minimum(0.95 * highest, highest - 1))).sum(axis=1, keepdims=True)
    return np.where(
        (visits >= 4) & ((at_top.sum(axis=1, keepdims=True) > np.maximum(nearly, 7)) | (highest == 100)),
        highest,
        np.inf,
    )


def _mean(values: np.ndarray, seen: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    count = seen.sum(axis=1, keepdims=True)
    return np.where(count > 0, (values * seen).sum(axis=1, keepdims=True) / np.maximum(count, 1), otherwise)
