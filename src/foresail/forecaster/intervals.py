"""Conformal intervals: each step's range is a quantile of recent out-of-sample errors at that step."""

import math
from dataclasses import dataclass

import numpy as np

from foresail.features.scalers import compress, expand, knee_for
from foresail.features.view import View

LEVELS = (80, 95)
BOUNDS = ("lo80", "hi80", "lo95", "hi95")

_ENOUGH_ERRORS = 100
_ORIGINS_REMEMBERED = 250
_NORMAL_RATIO = 1.53  # a normal distribution's 95% range over its 80% range
_UNKNOWN_SCALE = 0.2


@dataclass(frozen=True)
class Spread:
    """How unsteady each series was at N origins, so that errors of all series and times can be pooled.

    Arrays are [N, 1]. An error's score is its size in compressed units over `scale`.
    """

    knee: np.ndarray
    scale: np.ndarray
    floor: np.ndarray

    @classmethod
    def at(cls, view: View) -> "Spread":
        period = view.scalers.anchor_period
        short, long = max(period, 20), max(8 * period, 250)
        offsets = np.arange(1 - long - period, 1)
        history = view.target(offsets, usual=view.scalers.seasonal)
        knee = knee_of(history)
        compressed = compress(history, knee)
        changes = np.abs(compressed[:, period:] - compressed[:, :-period])
        seen = offsets[period:] > -view.age + np.where(view.age > 2 * period, period - 1, 0)
        slow, fast = (_mean(changes[:, -span:], seen[:, -span:]) for span in (long, short))
        scale = np.sqrt(slow * (0.8 * fast + 0.2 * slow))
        return cls(knee, np.where(scale > 0, scale, _UNKNOWN_SCALE), view.floor)

    def take(self, which: np.ndarray) -> "Spread":
        return Spread(self.knee[which], self.scale[which], self.floor[which])

    def scores(self, actual: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """Signed: positive where the forecast was too low."""
        return (compress(actual, self.knee) - compress(forecast, self.knee)) / self.scale

    def shifted(self, forecast: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The values that would give `forecast` these scores."""
        moved = np.clip(compress(forecast, self.knee) + scores * self.scale, -50, 50)
        return np.maximum(expand(moved, self.knee), self.floor)

    def bounds(self, forecast: np.ndarray, radii: np.ndarray) -> dict[str, np.ndarray]:
        """The columns in BOUNDS, from `radii` [levels, N or 1, horizon]."""
        bounds = {}
        for level, radius in zip(LEVELS, radii, strict=True):
            bounds[f"lo{level}"] = np.minimum(self.shifted(forecast, -radius), forecast)
            bounds[f"hi{level}"] = np.maximum(self.shifted(forecast, radius), forecast)
        return bounds


def knee_of(history: np.ndarray) -> np.ndarray:
    """[N, 1] from [N, T] values, sized by those that are not zero.

    Under a lower knee, the step from no sale to one would count as a tenfold rise, and widen every range so.
    """
    active = np.maximum((history != 0).mean(axis=1, keepdims=True), 1 / history.shape[1])
    size = np.abs(history).mean(axis=1, keepdims=True) / active.astype(history.dtype)
    return knee_for(history.min(axis=1, keepdims=True), size)


class Calibration:
    """The scores [M, N, H] of M models at N origins, asked for the radii that were known at any time.

    `issued` [N], which is sorted, and `due` [N, H] are the timeline positions of the origins and of the times
    forecast. Errors count for `memory` positions, or for the last 250 origin times if that is longer.
    """

    def __init__(self, scores: np.ndarray, issued: np.ndarray, due: np.ndarray, memory: int) -> None:
        self.sizes = np.abs(scores).astype(np.float32)
        self.issued, self.memory = issued, memory
        self.times = np.unique(issued)
        self.due = np.where(np.isnan(scores[0]), np.iinfo(due.dtype).max, due)

    def radii(self, now: int) -> np.ndarray:
        """[M, levels, H] from the errors whose actual had arrived by `now`."""
        models, _, horizon = self.sizes.shape
        earlier = self.times[self.times < now]
        oldest = min(earlier[-_ORIGINS_REMEMBERED:][0], earlier[-1] - self.memory) - horizon
        recent = slice(*np.searchsorted(self.issued, [oldest, now]))
        sizes, arrived = self.sizes[:, recent], self.due[recent] <= now
        before = np.concatenate([[0], arrived.sum(axis=0).cumsum()])
        radii = np.empty((models, len(LEVELS), horizon))
        start = 0
        while start < horizon:
            # Neighbouring steps are pooled: a fifth further each time, and more where errors are few.
            stop = min(start + 1 + start // 5, horizon)
            low, high = start, stop
            while before[high] - before[low] < _ENOUGH_ERRORS and high - low < horizon:
                low, high = max(low - 1, 0), min(high + 1, horizon)
            radii[:, :, start:stop] = _quantiles(sizes[:, :, low:high][:, arrived[:, low:high]])[:, :, None]
            start = stop
        return radii


def _quantiles(sizes: np.ndarray) -> np.ndarray:
    """[M, levels] at the finite-sample rank. With too few errors for 95%, the 80% radius is stretched."""
    count = sizes.shape[1]
    ranks = [math.ceil((count + 1) * level / 100) - 1 for level in LEVELS]
    held = np.minimum(ranks, count - 1)
    radii = np.sort(sizes)[:, held]  # vectorised, which a partition at two ranks is not
    if ranks[-1] >= count:
        radii[:, -1] = np.maximum(radii[:, -1], _NORMAL_RATIO * radii[:, 0])
    return radii


def _mean(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return (values * seen).sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
