"""What was known at a set of origins. Models read values through its methods, never from `panel`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foresail.features.panel import Panel
from foresail.features.scalers import Scalers, compress, seasonal_offset

ORIGIN = np.zeros(1, dtype=int)
"""The offsets of the origin alone."""


@dataclass(frozen=True)
class Scaled:
    """A panel under one fold's scalers. Arrays are [R], compressed on first use."""

    panel: Panel
    scalers: Scalers

    @cached_property
    def latest(self) -> np.ndarray:
        return self._compress(self.panel.latest, 0)

    @cached_property
    def usual(self) -> np.ndarray:
        return self._compress(self.panel.usual, 0)

    @cached_property
    def inputs(self) -> dict[str, np.ndarray]:
        return {name: self._compress(v, self.column(name)) for name, v in self.panel.inputs.items()}

    def column(self, name: str) -> int:
        """Position of an input among the scalers' columns."""
        return 1 + list(self.panel.inputs).index(name)

    def view(self, origins: np.ndarray) -> "View":
        return View(self, origins)

    def _compress(self, values: np.ndarray, column: int) -> np.ndarray:
        return compress(values, self.scalers.knee[self.panel.series, column])


@dataclass(frozen=True)
class View:
    """N origins, each the row of the last time seen.

    Offsets count steps from the origin and are [K] or [N, K]; results are [N, K]. An offset before the start of
    a series gives its first value. An offset that would reach past what was known gives the newest known value,
    so no feature can leak, however it is written.
    """

    data: Scaled
    origins: np.ndarray
    drafts: np.ndarray | None = None
    """[N, D] forecasts already made, which a recursive forecast treats as history."""

    @property
    def panel(self) -> Panel:
        return self.data.panel

    @property
    def scalers(self) -> Scalers:
        return self.data.scalers

    @cached_property
    def series(self) -> np.ndarray:
        return self.panel.series[self.origins]

    @cached_property
    def age(self) -> np.ndarray:
        """[N, 1] steps of history before the origin."""
        return self.origins[:, None] - self._first + self._drafted

    @property
    def learnable(self) -> np.ndarray:
        """[N, 1] whether there is history enough for a learner; if not, it forecasts the `anchor`."""
        return self.scalers.learnable[self.series, None] & (self.age >= self.scalers.anchor_period - 1)

    @property
    def anchor(self) -> np.ndarray:
        """[N, horizon] the naive forecast from which changes are measured."""
        return self.seasonal_naive(self.scalers.anchor_period, usual=self.scalers.seasonal)

    @property
    def steps(self) -> np.ndarray:
        return np.arange(1, self.panel.task.horizon + 1)

    @property
    def floor(self) -> np.ndarray:
        """[N, 1] the least a forecast may be: 0 for a series that has never been negative."""
        return np.where(self.panel.lowest[self.origins] < 0, -np.inf, 0.0)[:, None]

    def scaler(self, values: np.ndarray, column: int = 0) -> np.ndarray:
        """[N, 1] each origin's entry in one of the scalers' arrays."""
        return values.reshape(len(values), -1)[:, column][self.series, None]

    def target(self, offsets: np.ndarray, usual: bool = False) -> np.ndarray:
        """The target with gaps filled from the past, and with `usual` its holidays too."""
        values = self.past(self.panel.usual if usual else self.panel.latest, offsets)
        return self._with_drafts(values, self.drafts, offsets)

    def compressed(self, offsets: np.ndarray, usual: bool = False) -> np.ndarray:
        values = self.past(self.data.usual if usual else self.data.latest, offsets)
        drafts = None if self.drafts is None else compress(self.drafts, self.scaler(self.scalers.knee))
        return self._with_drafts(values, drafts, offsets)

    def seasonal_naive(self, period: int, usual: bool = False) -> np.ndarray:
        """[N, horizon] the value a period earlier, or the last value where the history is shorter than that."""
        offsets = seasonal_offset(self.steps, period)
        return self.target(np.where(-offsets <= self.age, offsets, 0), usual)

    def past(self, column: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return column[self._rows(offsets, 0)]

    def known(self, column: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return column[self._rows(offsets, self.panel.task.horizon)]

    def ticks(self, offsets: np.ndarray) -> np.ndarray:
        """Positions on the timeline, for indexing the calendar."""
        return self.known(self.panel.tick, offsets)

    def take(self, which: np.ndarray | slice) -> "View":
        return View(self.data, self.origins[which], None if self.drafts is None else self.drafts[which])

    def advanced(self, drafts: np.ndarray) -> "View":
        return replace(self, drafts=drafts)

    @cached_property
    def _first(self) -> np.ndarray:
        return self.panel.first[self.series, None]

    @property
    def _drafted(self) -> int:
        return 0 if self.drafts is None else self.drafts.shape[1]

    def _rows(self, offsets: np.ndarray, furthest: int) -> np.ndarray:
        rows = self.origins[:, None] + np.minimum(offsets + self._drafted, furthest)
        return np.maximum(rows, self._first, out=rows)

    def _with_drafts(self, values: np.ndarray, drafts: np.ndarray | None, offsets: np.ndarray) -> np.ndarray:
        if drafts is None:
            return values
        position = np.broadcast_to(np.minimum(offsets, 0) + self._drafted - 1, values.shape)
        return np.where(position >= 0, np.take_along_axis(drafts, np.maximum(position, 0), axis=1), values)
