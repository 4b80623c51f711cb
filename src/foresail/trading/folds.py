"""Where the bars are cut, and what each fold may learn from.

A validation stretch comes first, then the walk-forward test, then one fit on everything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from foresail.errors import ForesailError
from foresail.evaluation.folds import Role
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.options import Options
from foresail.trading.bars import Bars
from foresail.trading.exchange import Exchange
from foresail.trading.inputs import moves_of, windows_of
from foresail.trading.settings import TradingSettings, WalkForwardSettings

MIN_TRAINING_DAYS = 200
MIN_TEST_DAYS = 60
_VALIDATION_SHARE = 0.25
TRADED: tuple[Role, ...] = ("test", "validation")


class Fold(Options):
    """One fit on the days up to `until`, which then decides at each close from `until` to the day before `stop`."""

    role: Role
    until: int
    stop: int

    @property
    def days(self) -> range:
        return range(self.until, self.stop)


class Folds(Options):
    """In time order. They depend on the dates of the bars and never on their prices."""

    format: Literal[1] = 1
    all: tuple[Fold, ...]

    @classmethod
    def plan(cls, bars: Bars, settings: WalkForwardSettings) -> Self:
        last = len(bars) - 1
        earliest, latest = MIN_TRAINING_DAYS - 1, last - MIN_TEST_DAYS
        if latest < earliest:
            raise ForesailError(
                f"Too little history: the data has {len(bars)} days, and a trading study needs at least "
                f"{MIN_TRAINING_DAYS + MIN_TEST_DAYS} to train and test."
            )
        first = bars.find(settings.start) - 1 if settings.start else max(last // 2, earliest)
        if not earliest <= first <= latest:
            raise ForesailError(
                f"backtest.start ({settings.start}) must leave {MIN_TRAINING_DAYS} days to train on and "
                f"{MIN_TEST_DAYS} to test. With this data it can be from {bars.dates[earliest + 1]} to "
                f"{bars.dates[latest + 1]}."
            )
        cuts = np.unique(np.linspace(first, last, settings.folds + 1).round().astype(int)).tolist()
        return cls(
            all=(
                Fold(role="validation", until=round(first * (1 - _VALIDATION_SHARE)), stop=first),
                *(Fold(role="test", until=until, stop=stop) for until, stop in pairwise(cuts)),
                Fold(role="final", until=last, stop=last),
            )
        )

    def numbers(self, role: Role) -> list[int]:
        return [number for number, fold in enumerate(self.all) if fold.role == role]


@dataclass(frozen=True)
class TrainingSet:
    """What one fit may learn from: the bars up to and including the day `until`, with scalers fitted on them
    and windows `length` long."""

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


def fit_fold_scalers(bars: Bars, folds: Folds) -> list[Scalers]:
    """Each from its fold's training days alone."""
    moves = moves_of(bars)
    return [Scalers.fit(moves, np.arange(fold.until + 1)) for fold in folds.all]


@dataclass(frozen=True)
class Experiment:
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
