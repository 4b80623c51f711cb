"""How errors move together over steps and series, which turns a forecast's distributions into joint paths."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foresail.tensors import Tensors

_MEMORIES = (2.0, 8.0, 32.0, 128.0)
_MOMENTUM = 0.7
_PRIOR = np.array([0.3, 0.2, 0.3, 0.0, 0.0, 0.2, 0.0, 0.0, 0.0])
"""Shares of variance that are: new at each step, the same throughout, a random walk, one with momentum, the same at
each time of the season, and fading over each of _MEMORIES steps."""
_ROUGH = [0, 5]  # the shares that show from one step to the next, and so are known after few forecasts
_PRIOR_SHARED = 0.3
_MOST_STEPS, _MOST_PATHS, _MOST_COLUMNS = 200, 5000, 2000
_FACTORS = 4


@dataclass(frozen=True)
class Copula(Tensors):
    """A Gaussian copula: a part common to all series, a few factors, and each series' own part."""

    season: int
    own: np.ndarray
    """[kernels] the shares of _PRIOR."""
    common: np.ndarray
    """[kernels] likewise for the common part."""
    shared: float
    """The common part's share of the variance: the mean correlation between series."""
    loadings: np.ndarray
    """[S, factors] for series that move with or against each other beyond that."""

    @classmethod
    def fit(
        cls, scores: np.ndarray, series: np.ndarray, issued: np.ndarray, size: np.ndarray, season: int
    ) -> Self:
        """From the [N, H] normal `scores` of errors, with NaN for none, of `series` [N] at times `issued` [N].

        `size` [S] is each series' weight in their total.
        """
        count, horizon = len(size), scores.shape[1]
        seen = np.isfinite(scores).any(axis=1)
        scores, series = scores[seen], series[seen]
        times, time = np.unique(issued[seen], return_inverse=True)
        windows = len(np.unique(times // horizon))
        own = _kernel_shares(scores[-_MOST_PATHS:], season, windows * len(np.unique(series)))
        if count == 1 or len(scores) == len(times):
            return cls(season, own, own, _PRIOR_SHARED * (count > 1), np.zeros((count, 0)))
        filled, weight = np.nan_to_num(scores), np.isfinite(scores) * size[series, None]

        def by_time(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, np.searchsorted(time, np.arange(len(times))))

        sums, weights = by_time(filled * weight), by_time(weight)
        pairs = (weights**2 - by_time(weight**2)).sum()
        correlation = (
            (sums**2 - by_time((filled * weight) ** 2)).sum()
            / max(pairs, 1e-300)
            / max(np.nanmean(scores**2), 1e-9)
        )
        shared = float(np.clip(correlation, 0, 0.999))
        means = sums / np.where(weights > 0, weights, np.nan)
        rest = filled - np.isfinite(scores) * np.nan_to_num(means)[time] * (shared > 0)
        columns = min(len(times), max(_MOST_COLUMNS // horizon, 1), max(10**7 // (count * horizon), 1))
        matrix, recent = np.zeros((count, columns, horizon)), time >= len(times) - columns
        matrix[series[recent], time[recent] - len(times) + columns] = rest[recent]
        independent = min(windows, columns) / np.mean(
            (_kernels(np.arange(1, horizon + 1)[:_MOST_STEPS], season).T @ own) ** 2
        )
        loadings = _loadings(matrix.reshape(count, -1), independent)
        return cls(season, own, _kernel_shares(means, season, windows), shared, loadings)

    def for_series(self, positions: np.ndarray) -> Self:
        """In another order of series, where -1 stands for a new one."""
        return replace(self, loadings=self.loadings[positions] * (positions >= 0)[:, None])

    def sampler(self, most: int, horizon: int, paths: int) -> Callable[[np.ndarray, int], np.ndarray]:
        """Gives [series, horizon, paths] standard normal scores for numbered batches of at `most` so many series.

        All are parts of one joint draw. Drawing costs more than all that follows, so each batch after the first has
        the same paths in another order, which are as good as new ones.
        """
        random = np.random.default_rng(0)
        common = _draw(self.common, self.season, (1, horizon, paths), random) * self.shared**0.5
        factors = _draw(self.own, self.season, (self.loadings.shape[1], horizon, paths), random)
        own = _draw(self.own, self.season, (most, horizon, paths), random)

        def sample(series: np.ndarray, number: int) -> np.ndarray:
            scores, loadings = own[: len(series)], self.loadings[series].astype(np.float32)
            scores = (
                scores.take(np.random.default_rng(number).permutation(paths), axis=2) if number else scores
            )
            if loadings.any():
                scores = scores * np.sqrt(1 - (loadings**2).sum(axis=1))[:, None, None]
                scores += np.tensordot(loadings, factors, 1)
            return scores * (1 - self.shared) ** 0.5 + common

        return sample


def _kernels(steps: np.ndarray, season: int) -> np.ndarray:
    """[kernels, K, K] the correlation between `steps` under each part of _PRIOR."""
    apart = np.abs(np.subtract.outer(steps, steps))
    earlier = np.minimum.outer(steps, steps)
    walk, trend = (
        each / np.sqrt(np.outer(each.diagonal(), each.diagonal()))
        for each in (earlier, _trend_covariance(earlier, apart))
    )
    fading = (np.exp(-apart / each) for each in _MEMORIES)
    return np.array([apart == 0, apart >= 0, walk, trend, apart % season == 0, *fading])


def _trend_covariance(step: np.ndarray, later_by: np.ndarray | int) -> np.ndarray:
    """Of a walk in which the effect of a shock after k steps has built up to 1 - _MOMENTUM**k."""
    once, twice = (each * (1 - each**step) / (1 - each) for each in (_MOMENTUM, _MOMENTUM**2))
    return step - once - (once - twice) * _MOMENTUM**later_by


def _kernel_shares(scores: np.ndarray, season: int, worth: float) -> np.ndarray:
    """The mix of kernels nearest to the variogram of the [N, H] `scores`. A bias counts as an error that lasts."""
    from scipy.optimize import nnls  # slow to import

    steps = np.sort(np.random.default_rng(0).permutation(scores.shape[1])[:_MOST_STEPS])
    filled, seen = np.nan_to_num(scores[:, steps]), np.isfinite(scores[:, steps]).astype(float)
    if not filled.any():
        return _PRIOR
    pairs, squares = seen.T @ seen, (filled**2).T @ seen
    variogram = (squares + squares.T - 2 * filled.T @ filled) / np.maximum(2 * pairs, 1)
    variogram /= (filled**2).sum() / seen.sum()
    # Neighbours are few among the pairs and differ little, yet decide the peak and range of every short period.
    apart = np.abs(np.subtract.outer(steps, steps)).ravel()
    typical = np.bincount(apart, (variogram * pairs).ravel()) / np.maximum(
        np.bincount(apart, pairs.ravel()), 1
    )
    emphasis = np.sqrt(pairs.ravel() / pairs.sum() / (1 + apart) ** 0.5) / (typical[apart] + 0.02)
    system = (1 - _kernels(steps + 1, season).reshape(len(_PRIOR), -1)) * emphasis
    shares = nnls(np.vstack([system.T, 100 + 0 * _PRIOR]), np.append(variogram.ravel() * emphasis, 100))[0]
    prior = _PRIOR.copy()
    prior[_ROUGH] /= 1 + pairs.diagonal(1).sum() / 20
    shares = worth * shares + prior
    return shares / shares.sum()


def _loadings(rows: np.ndarray, independent: float) -> np.ndarray:
    """[S, factors] of the principal components of `rows` that are larger than noise would make them."""
    count, norms = len(rows), np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(norms > 0, norms, 1)
    if count <= rows.shape[1]:
        values, vectors = np.linalg.eigh(rows @ rows.T)
    else:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        vectors = rows @ vectors[:, -_FACTORS:] / np.sqrt(values[-_FACTORS:].clip(1e-12))
    values, vectors = values[-_FACTORS:], vectors[:, -_FACTORS:]
    # Marchenko and Pastur's edge. Taking out the common part leaves one dimension fewer to share the variance.
    edge = (1 + np.sqrt(count / independent)) ** 2
    real = (values > edge) & (values > 0)
    noise = max(count - values[real].sum(), 0) / max(count - real.sum(), 1)
    loadings = vectors[:, real] * np.sqrt((values[real] - noise * (1 + count / independent)).clip(0))
    return loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True) / 0.999, 1)


def _draw(
    shares: np.ndarray, season: int, shape: tuple[int, int, int], random: np.random.Generator
) -> np.ndarray:
    """[series, horizon, paths] standard normal, correlated over the steps. Half of the paths mirror the others."""
    count, horizon, half = shape[0], shape[1], shape[2] // 2
    steps, (new, same, walk, trend, seasonal, *fading) = np.arange(1, horizon + 1), np.sqrt(shares).tolist()

    def noise(length: int) -> np.ndarray:
        return random.standard_normal((count, length, half), dtype=np.float32)

    scores = (
        new * noise(horizon)
        + same * noise(1)
        + seasonal * noise(min(season, horizon))[:, (steps - 1) % season]
    )
    scores += walk * noise(horizon).cumsum(axis=1) / np.sqrt(steps, dtype=np.float32)[:, None]
    for size, memory in zip(fading, _MEMORIES, strict=True):
        if size:
            kept = float(np.exp(-1 / memory))
            values = noise(horizon)
            values[:, 1:] *= (1 - kept**2) ** 0.5
            scores += size * _carried(values, kept)
    if trend:
        moves = _carried(noise(horizon), _MOMENTUM) * (1 - _MOMENTUM)
        scores += (
            trend * moves.cumsum(axis=1) / np.sqrt(_trend_covariance(steps, 0), dtype=np.float32)[:, None]
        )
    return np.concatenate([scores, -scores], axis=2)


def _carried(values: np.ndarray, kept: float) -> np.ndarray:
    """[series, steps, paths] in place, with each step keeping a share of the one before."""
    for step in range(1, values.shape[1]):
        values[:, step] += kept * values[:, step - 1]
    return values
