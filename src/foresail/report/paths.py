"""Ranges for means and peaks, from the errors that whole forecast paths have made.

Errors within a path move together in part, so bounds can be neither summed nor treated as independent. Instead
the same stretch of steps is summed up in every earlier path, and the range is a quantile of those errors.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foresail.forecaster.intervals import LEVELS, Spread

Statistic = Literal["mean", "peak"]

_LEAST_PATHS = 3
_LEAST_SEEN = 0.75
_PASSING_SHARE = 0.5  # of the error in a path's level, the part that is not expected to recur


@dataclass(frozen=True)
class Paths:
    """N out-of-sample forecasts. `actual` and `forecast` are [N, horizon], and NaN together."""

    actual: np.ndarray
    forecast: np.ndarray
    spread: Spread

    def margins(self, steps: slice, statistic: Statistic) -> np.ndarray:
        """The scores that move a forecast's `statistic` over `steps` to its best value, then to each of BOUNDS.

        Only a peak's own value moves: a forecast is smoother than what happens, so its highest point is raised
        by as much as earlier ones fell short. Bounds are NaN with too few paths.
        """
        scores, shift = self._scores(steps, statistic), 0.0
        if len(scores) < _LEAST_PATHS:
            return np.array([shift, *np.full(2 * len(LEVELS), np.nan)])
        if statistic == "peak":
            shift = max(float(np.median(scores - _PASSING_SHARE * self._scores(steps, "mean"))), 0)
        radii = _radii(np.abs(scores - shift))
        return shift + np.array([0, *(side * radius for radius in radii for side in (-1, 1))])

    def _scores(self, steps: slice, statistic: Statistic) -> np.ndarray:
        actual, forecast = self.actual[:, steps], self.forecast[:, steps]
        usable = (~np.isnan(actual)).mean(axis=1) >= _LEAST_SEEN
        reduce = np.nanmean if statistic == "mean" else np.nanmax
        happened, expected = (reduce(values[usable], axis=1, keepdims=True) for values in (actual, forecast))
        return self.spread.take(usable).scores(happened, expected)[:, 0]


def _radii(sizes: np.ndarray) -> np.ndarray:
    """For each level, the error at the finite-sample rank, or Student's t where there are too few to rank."""
    from scipy.special import stdtrit  # slow to import

    count, ordered = len(sizes), np.sort(sizes)
    radii = []
    for level in LEVELS:
        rank = math.ceil((count + 1) * level / 100)
        by_t = stdtrit(count, 0.5 + level / 200) * np.sqrt(np.mean(sizes**2))
        radii.append(ordered[rank - 1] if rank < count else by_t)
    return np.maximum.accumulate(radii)
