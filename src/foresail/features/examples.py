"""The inputs that every learner receives, and the way back from its output to the target's units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from foresail.features.scalers import compress, expand

Columns = dict[str, np.ndarray]

_CELLS_IN_CACHE = 100_000


@dataclass(frozen=True)
class Examples:
    """Inputs for N origins and K steps of each."""

    window: np.ndarray
    """[N, L, C] the recent past, oldest first."""
    summary: np.ndarray
    """[N, D] the state at the origin."""
    ahead: np.ndarray
    """[N, K, F] what is known about each time forecast."""
    steps: np.ndarray
    """[N, K] which steps ahead these are, counted from 1. In training they may differ between origins."""
    anchor: np.ndarray
    """[N, K] what an output of 0 stands for, compressed if there is a `knee`."""
    unit: np.ndarray
    """[N, K] what an output of 1 adds to it."""
    knee: np.ndarray | None
    """[N, 1] the size below which compression is nearly linear, or None if the target is not compressed."""
    names: tuple[str, ...]
    """The names of the columns of `rows()`."""
    linear: tuple[np.ndarray, np.ndarray] | None = None
    """[N, K] an anchor and a unit without compression, in which a mean is learned; if the metric needs one."""
    limit: np.ndarray | float = 50.0
    """[N, K] the compressed size beyond which a forecast grows in a straight line, and no longer exponentially."""

    def rows(self) -> np.ndarray:
        """[N * K, columns] one row for each origin and step, in the order of `Targets.values.ravel()`.

        A row holds `summary`, or the whole `window` if there is no summary, and then `ahead`.
        """
        count, steps, _ = self.ahead.shape
        if not (self.summary.size or self.window.size):
            return self.ahead.reshape(count * steps, -1)
        state = self.summary if self.summary.shape[1] else self.window.reshape(count, -1)
        repeated = np.broadcast_to(state[:, None], (count, steps, state.shape[1]))
        return np.concatenate([repeated, self.ahead], axis=2).reshape(count * steps, -1)

    def ranges(self) -> np.ndarray:
        """[2, D + F] a little beyond the lowest and highest of each column of `summary` and `ahead`."""
        low, high = (
            np.append(end(self.summary, axis=0), end(self.ahead, axis=(0, 1))) for end in (np.min, np.max)
        )
        return np.array([low - (high - low) / 10, high + (high - low) / 10])

    def within(self, ranges: np.ndarray) -> "Examples":
        """The same examples, with `summary` and `ahead` clipped to `ranges`."""
        summary, ahead = np.split(ranges, [self.summary.shape[1]], axis=1)
        return replace(self, summary=self.summary.clip(*summary), ahead=self.ahead.clip(*ahead))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Convert [N, K] values from the target's units to the scale on which a learner works."""
        return ((values if self.knee is None else compress(values, self.knee)) - self.anchor) / self.unit

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Convert `outputs` back to the target's units. They are [N, K], or several such stacked in front."""
        values = self.anchor + outputs * self.unit
        if self.knee is None:
            return values
        near = values.clip(-self.limit, self.limit)
        return expand(near, self.knee) + (values - near) * np.cosh(self.limit) * self.knee


def stack(columns: Columns, shape: tuple[int, ...], limit: float = np.inf) -> np.ndarray:
    """[*shape, len(columns)] in float32, with a missing value as 0 and sizes held within `limit`."""
    stacked = np.empty((*shape, len(columns)), dtype=np.float32)
    whole = [np.broadcast_to(values, shape) for values in columns.values()]
    size = max(_CELLS_IN_CACHE // max(math.prod(stacked.shape[1:]), 1), 1)
    for start in range(0, shape[0] if whole else 0, size):
        block = np.array([values[start : start + size] for values in whole], dtype=np.float32)
        block[np.isnan(block)] = 0
        stacked[start : start + size] = np.moveaxis(np.clip(block, -limit, limit, out=block), 0, -1)
    return stacked
