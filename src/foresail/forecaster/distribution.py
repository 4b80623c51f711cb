"""A forecast as a distribution for each origin and step, from which every figure is read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from foresail.features.settings import Task
from foresail.models.base import LEVELS, interpolation, normal_scores

RANGES = (80, 95)
BOUNDS = {"lo80": 0.1, "hi80": 0.9, "lo95": 0.025, "hi95": 0.975}
DECILES = np.arange(1, 10) / 10
KNOTS = np.array([0.001, 0.01, LEVELS[0], 0.05, *LEVELS[1:-1], 0.95, LEVELS[-1], 0.99, 0.999])
"""The levels at which a distribution is held. Between and beyond them it is straight against normal scores."""
SCORES = normal_scores(KNOTS)

_CELLS_AT_ONCE = 50_000
_MEAN_WEIGHTS = interpolation(SCORES, normal_scores((np.arange(4000) + 0.5) / 4000)).mean(axis=1)


@dataclass(frozen=True)
class Distribution:
    """For N origins and H steps."""

    knots: np.ndarray
    """[N, H, KNOTS] quantiles, rising."""
    whole: np.ndarray
    """[N, 1] whether values are rounded, as counts."""
    estimated_mean: np.ndarray
    """[N, H] the models' own mean, which for rare events is surer than the quantiles'; NaN if there is none."""

    @property
    def implied_mean(self) -> np.ndarray:
        return np.concatenate([each.rounded(each.knots) @ _MEAN_WEIGHTS for each in self._batches()])

    @property
    def mean(self) -> np.ndarray:
        missing = np.isnan(self.estimated_mean)
        return (
            np.where(missing, self.implied_mean, self.estimated_mean)
            if missing.any()
            else self.estimated_mean
        )

    @property
    def deviation(self) -> np.ndarray:
        """[N] the standard deviation, as a root mean square over the steps."""
        centred = self.knots - (self.knots @ _MEAN_WEIGHTS)[..., None]
        return np.sqrt((centred**2 @ _MEAN_WEIGHTS).mean(axis=1))

    def point(self, task: Task) -> np.ndarray:
        """What suits the metric."""
        return self.mean if task.gives_mean else self.rounded(self.knots[..., len(KNOTS) // 2])

    def quantiles(self, levels: Sequence[float] | np.ndarray) -> np.ndarray:
        """[N, H, len(levels)]"""
        return np.concatenate([each.at(normal_scores(levels)[None, None]) for each in self._batches()])

    def at(self, scores: np.ndarray) -> np.ndarray:
        """[N, H, P] values at normal scores of that shape, which make sample paths if they are random."""
        return self.rounded(along(SCORES, self.knots, scores.clip(SCORES[0], SCORES[-1])))

    def chance_above(self, level: float) -> np.ndarray:
        from scipy.special import ndtr  # slow to import

        edge = np.where(self.whole, np.floor(level) + 0.5, level) + np.zeros(self.knots.shape[:2])
        chance = ndtr(-score_of(edge, SCORES, self.knots))
        return np.select([self.knots[..., -1] <= edge, self.knots[..., 0] > edge], [0, 1], chance)

    def columns(self, task: Task) -> dict[str, np.ndarray]:
        """[N, H] the numbers of forecast.csv."""
        return columns(task, self.point(task), self.mean, self.quantiles, self.chance_above)

    @classmethod
    def joined(cls, parts: Sequence["Distribution"]) -> "Distribution":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @classmethod
    def interleaved(cls, parts: Iterable["Distribution"], owners: np.ndarray) -> "Distribution":
        """With the origins of part k where `owners` [N] is k. No part is held once it is in place."""
        arrays: list[np.ndarray] = []
        for number, part in enumerate(parts):
            arrays = arrays or [
                np.empty((len(owners), *each.shape[1:]), each.dtype) for each in vars(part).values()
            ]
            for array, values in zip(arrays, vars(part).values(), strict=True):
                array[owners == number] = values
        return cls(*arrays)

    def take(self, which: np.ndarray | slice) -> "Distribution":
        return Distribution(self.knots[which], self.whole[which], self.estimated_mean[which])

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """`values` [N, ...] as whole numbers, for the series that are counts."""
        whole = self.whole.reshape(-1, *[1] * (values.ndim - 1))
        return np.where(whole, values.round() + 0.0, values) if whole.any() else values

    def _batches(self) -> list["Distribution"]:
        """The working arrays of a large forecast would be several times its size."""
        size = max(_CELLS_AT_ONCE // self.knots.shape[1], 1)
        return [self.take(slice(at, at + size)) for at in range(0, max(len(self.knots), 1), size)]


def columns(
    task: Task,
    point: np.ndarray,
    mean: np.ndarray,
    quantiles: Callable[[list[float]], np.ndarray],
    chance_above: Callable[[float], np.ndarray],
) -> dict[str, np.ndarray]:
    """The figures that every table gives, under their names. `quantiles` has the levels on its last axis."""
    asked = {f"q{100 * level:g}": level for level in task.quantiles}
    values = dict(
        zip(
            [*BOUNDS, *asked], np.moveaxis(quantiles([*BOUNDS.values(), *asked.values()]), -1, 0), strict=True
        )
    )
    return (
        {"forecast": point, **{name: values[name] for name in BOUNDS}, "mean": mean}
        | {name: values[name] for name in asked}
        | {f"above_{level:.15g}": chance_above(level) for level in task.above}
    )


def along(grid: np.ndarray, knots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[..., P] values at `scores` of the lines through `knots` [..., len(grid)], which stand at the scores `grid`."""
    left = np.zeros(scores.shape, dtype=np.int8)
    for inner in grid[1:-1]:  # quicker than a search, for so few
        left += scores >= inner
    share, at = (
        scores - grid.take(left),
        left + len(grid) * np.arange(knots[..., 0].size).reshape(*knots.shape[:-1], 1),
    )
    if scores.shape[-1] < len(grid):
        low = knots.take(at)
        return low + share / np.diff(grid).take(left) * (knots.take(at + 1) - low)
    slopes = np.diff(knots, append=0) / np.diff(grid, append=np.inf)
    return knots.take(at) + share * slopes.take(at)


def score_of(values: np.ndarray, grid: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The inverse of `along` for one value in each cell: the highest score that gives it."""
    left = (knots[..., 1:-1] <= values[..., None]).sum(axis=-1, keepdims=True)
    low, high = (np.take_along_axis(knots, at, -1)[..., 0] for at in (left, left + 1))
    return grid[left[..., 0]] + (values - low) / np.maximum(high - low, 1e-300) * np.diff(grid)[left[..., 0]]
