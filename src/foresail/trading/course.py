"""A study's bars, folds and scalers together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foresail.errors import ForesailError
from foresail.evaluation.folds import Role
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.trading.bars import Bars
from foresail.trading.exchange import Exchange
from foresail.trading.folds import Folds
from foresail.trading.inputs import moves_of
from foresail.trading.settings import TradingSettings

TRADED: tuple[Role, ...] = ("test", "validation")


def fit_fold_scalers(bars: Bars, folds: Folds) -> list[Scalers]:
    """Each from its fold's training days alone."""
    moves = moves_of(bars)
    return [Scalers.fit(moves, np.arange(fold.until + 1)) for fold in folds.all]


@dataclass(frozen=True)
class Course:
    """Everything that a worker needs: the bars, their folds, and each fold's scalers."""

    bars: Bars
    folds: Folds
    scalers: Sequence[Scalers]
    settings: TradingSettings

    def __post_init__(self) -> None:
        opening = {fold.role: fold.until for fold in reversed(self.folds.all) if fold.role in TRADED}
        price = self.bars.close[list(opening.values())].max()
        if self.settings.capital < 2 * price:
            raise ForesailError(
                f"capital ({self.settings.capital:,}) is too little for a share that costs {price:,.0f}. "
                "Raise it to many times that, since only whole shares are traded."
            )

    @cached_property
    def exchange(self) -> Exchange:
        return Exchange(self.bars, self.settings.costs)

    @cached_property
    def moves(self) -> Panel:
        return moves_of(self.bars)
