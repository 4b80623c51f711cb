"""What one fit may learn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.trading.exchange import Exchange
from foresail.trading.inputs import windows_of


@dataclass(frozen=True)
class Lesson:
    """The bars up to and including the day `until`, with scalers fitted on them and windows `length` long."""

    exchange: Exchange
    moves: Panel
    scalers: Scalers
    until: int
    length: int

    @cached_property
    def windows(self) -> np.ndarray:
        """[N, L, C] of every day, so that the later ones can be traded on."""
        return windows_of(self.moves, self.scalers, self.length)

    @cached_property
    def unit(self) -> float:
        """The size of a day's move, in which rewards and values are measured."""
        return max(float(self.moves.target[: self.until + 1].std()), 1e-4)
