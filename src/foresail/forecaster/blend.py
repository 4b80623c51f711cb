"""Combining the models: a prior mix of their kinds, moved by the errors that have arrived."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from foresail.forecaster.calibration import Conditions, evidence
from foresail.models.base import Prediction, pinball_loss
from foresail.tensors import Tensors

_MOST_ERRORS = 20_000
_STRETCHES = 3
_PRIOR_PULL = 4.0  # over the count of independent errors, the cost of straying from the prior
_SEPARATE = 0.25  # the power of the count of independent steps that is believed
_MIN_WEIGHT = 0.03
_SERIES_RATE, _SERIES_PRIOR = 3.0, 4
_SPREAD_RATE = 15.0


@dataclass(frozen=True)
class Blend(Tensors):
    """Weights of M members."""

    members: tuple[str, ...]
    median: np.ndarray
    """[M, H] summing to 1 at each step."""
    mean: np.ndarray
    """[M, H] likewise; or [M, 0] where the mean is to be read off the quantiles."""
    spread: np.ndarray
    """[M] of the quantiles' distances from the median. Members that give only a point have none."""
    by_series: np.ndarray
    """[M, S] logarithms of factors on `median`, for series that suit a member better or worse than most."""

    @classmethod
    def fit(
        cls,
        predictions: Mapping[str, Prediction],
        prior: Mapping[str, float],
        conditions: Conditions,
        actual: np.ndarray,
        cost: np.ndarray,
        block: np.ndarray,
        series: int,
        with_mean: bool,
    ) -> Self:
        """`actual` [N, H] is NaN where it has not arrived, and `cost` is what a unit of error counts for there."""
        members, start = list(predictions.values()), np.array([prior[name] for name in predictions])
        owner = conditions.series[:, 0]
        if len(actual):
            start = start * [np.isfinite(each.median).any() for each in members] + 1e-9
        start = start / start.sum()

        def errors(mean: bool) -> np.ndarray:
            points = np.stack([each.point(mean) for each in members])
            if (missing := np.isnan(points)).any():  # there the others take its place
                points = np.where(
                    missing, _weighted(list(points), start[:, None, None], conditions.anchor), points
                )
            return (points - actual) * cost

        misses = errors(mean=False)
        median = _by_step(misses, start, block, owner, power=1)
        mean = (
            _by_step(errors(mean=True), start, block, owner, power=2)
            if with_mean
            else np.zeros((len(start), 0))
        )
        spread = _spread_weights(members, start, actual, cost, evidence(block, owner))
        by_series = (
            _by_series(np.abs(misses), block, owner, series) if series > 1 else np.zeros((len(start), 1))
        )
        used = median.any(axis=1) | mean.any(axis=1) | (spread > 0)
        return cls(
            tuple(np.array([*predictions])[used].tolist()),
            median[used],
            mean[used],
            spread[used],
            by_series[used],
        )

    def for_series(self, positions: np.ndarray) -> Self:
        """In another order of series, where -1 stands for a new one."""
        return replace(self, by_series=self.by_series[:, positions] * (positions >= 0))

    def scaled(self, factors: np.ndarray) -> Self:
        """With each member's weights multiplied by one of the [M] `factors`."""
        spread, column = self.spread * factors, factors[:, None]
        return replace(
            self, median=self.median * column, mean=self.mean * column, spread=spread / (spread.sum() or 1)
        )

    def weights(self, series: np.ndarray, mean: bool) -> np.ndarray:
        """[M, N, H] for the `series` [N] of some origins, not yet summing to 1."""
        factors = np.ones((len(self.members), len(series))) if mean else np.exp(self.by_series[:, series])
        return (self.mean if mean else self.median)[:, None] * factors[..., None]

    def apply(self, predictions: Mapping[str, Prediction], conditions: Conditions) -> Prediction:
        """The weight of a member with no forecast goes to the others."""
        members, series = [predictions[name] for name in self.members], conditions.series[:, 0]
        median, mean = (
            _weighted([each.point(mean) for each in members], self.weights(series, mean), conditions.anchor)
            if (self.mean if mean else self.median).size
            else None
            for mean in (False, True)
        )
        median, mean = (
            None if each is None else each + conditions.youth * (conditions.anchor - each)
            for each in (median, mean)
        )
        assert median is not None
        if not self.spread.any():
            return Prediction(median, None, mean)
        deviations = sum(
            weight * conditions.deviations(each)
            for each, weight in zip(members, self.spread.tolist(), strict=True)
            if weight
        )
        return Prediction(median, np.asarray(deviations, np.float32), mean)


def _weighted(points: list[np.ndarray], weights: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    weights = (weights + 1e-300) * np.isfinite(points)
    total = weights.sum(axis=0)
    return np.where(
        total > 0, (np.nan_to_num(points) * (weights / np.where(total > 0, total, 1))).sum(axis=0), otherwise
    )


def _by_step(
    errors: np.ndarray, prior: np.ndarray, block: np.ndarray, series: np.ndarray, power: int
) -> np.ndarray:
    """[M, H] from the [M, N, H] errors. Near, middle and far steps each get weights, and those between them a mix."""
    horizon = errors.shape[2]
    count = _STRETCHES if horizon > _STRETCHES else 1
    stops = np.unique(np.round(horizon ** (np.arange(1, count + 1) / count))).astype(int)  # 3, 9 and 28 of 28
    middles, found = [], list[np.ndarray]()
    for start, stop in pairwise((0, *stops)):
        origin, step = np.nonzero(np.isfinite(errors[0, :, start:stop]))
        if found and not len(origin):  # steps that no test has reached keep the weights of those before
            break
        kept = np.random.default_rng(0).permutation(len(origin))[:_MOST_ERRORS]
        # Near steps are over sooner, so more of them are independent, as far as there are origins.
        worth = min(evidence(block[origin], series[origin]) * horizon / stop, len(np.unique(origin)))
        worth *= _separate_steps(np.tensordot(prior, errors[:, :, start:stop], 1)) ** _SEPARATE
        found.append(_weights(errors[:, origin[kept], start + step[kept]], origin[kept], prior, worth, power))
        middles.append(np.log((start + 1) * stop) / 2)
    weights = np.array(
        [np.interp(np.log(np.arange(horizon) + 1), middles, each) for each in np.transpose(found)]
    )
    weights[weights.max(axis=1) < min(_MIN_WEIGHT, weights.max(axis=0).min())] = 0
    return weights / weights.sum(axis=0)


def _separate_steps(errors: np.ndarray) -> float:
    """How many independent ones the [N, K] errors of an origin are worth: K if they are noise, and 1 if they last."""
    signs = np.nan_to_num(np.sign(errors))
    return max(
        np.abs(signs).sum()
        / max((signs.sum(axis=1) ** 2).sum(), np.abs(signs).sum() / signs.shape[1], 1)
        * signs.shape[1],
        1,
    )


def _weights(
    errors: np.ndarray, origin: np.ndarray, prior: np.ndarray, worth: float, power: int
) -> np.ndarray:
    """[M] summing to 1, that minimise the loss of the [M, cells] `errors` plus a pull towards the `prior`."""
    from scipy.optimize import nnls  # slow to import

    if not errors.any():
        return prior
    # One wild stretch of one series would otherwise choose for all.
    sizes = np.bincount(origin, np.median(np.abs(errors), axis=0)) / np.maximum(np.bincount(origin), 1)
    errors = errors / np.sqrt(np.maximum(sizes / (sizes[origin].mean() or 1), 1))[origin]
    losses = (np.abs(errors) ** power).mean(axis=1) ** (1 / power)
    best = max(losses.min(), 1e-9 * np.median(losses), 1e-300)
    errors, pull = (errors / best).clip(-1e6, 1e6), np.sqrt(_PRIOR_PULL / worth)
    prior = prior * np.exp(
        -np.minimum((losses / best - 1).clip(max=1e6) ** 2 * worth, 30)
    )  # of a model far behind
    weights = prior = prior / prior.sum()
    for _ in range(6 if power == 1 else 1):  # absolute error by reweighted least squares
        emphasis = 1 / np.maximum(np.abs(weights @ errors), 0.1) if power == 1 else 1
        values, vectors = np.linalg.eigh((errors * emphasis) @ errors.T / (2 * errors.shape[1]))
        system = np.vstack(
            [(vectors * np.sqrt(values.clip(0))).T, pull * np.eye(len(prior)), 100 + 0 * prior]
        )
        weights = nnls(system, np.concatenate([0 * prior, pull * prior, [100]]))[0]
        weights /= weights.sum()
    return weights


def _by_series(sizes: np.ndarray, block: np.ndarray, owner: np.ndarray, series: int) -> np.ndarray:
    """[M, S] how much less each member has erred in a series than is usual for it, drawn towards 0."""
    losses = np.array([np.bincount(owner, np.nansum(each, axis=1), series) for each in sizes])
    typical = np.median(losses, axis=0)
    seen = typical > 0
    relative = np.zeros(losses.shape)
    if seen.any():
        relative[:, seen] = np.log(0.2 + losses[:, seen] / typical[seen]).clip(max=3)
        relative[:, seen] -= relative[:, seen].mean(axis=1, keepdims=True)
    blocks = np.bincount(np.unique(block * series + owner) % series, minlength=series)
    return -_SERIES_RATE * relative * blocks / (blocks + _SERIES_PRIOR)


def _spread_weights(
    members: list[Prediction], prior: np.ndarray, actual: np.ndarray, cost: np.ndarray, worth: float
) -> np.ndarray:
    """[M] for the members with quantiles, falling with their pinball loss."""
    origin, step = np.nonzero(np.isfinite(actual))
    kept = np.random.default_rng(0).permutation(len(origin))[:_MOST_ERRORS]
    cells, losses = (origin[kept], step[kept]), np.full(len(members), np.inf)
    for at, each in enumerate(members):
        if each.deviations is not None and prior[at] > 1e-6:
            pinball = pinball_loss(actual[cells] - each.median[cells], each.deviations[cells])
            losses[at] = np.nansum(pinball * cost[cells]) + 1e-300
    if np.isinf(losses).all():
        return np.zeros(len(members))
    weights = prior * (losses.min() / losses) ** (1e-3 + _SPREAD_RATE * worth / (worth + 10))
    return weights * (weights >= 0.1 * weights.max()) / weights[weights >= 0.1 * weights.max()].sum()
