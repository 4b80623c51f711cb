"""Where the bars are cut: a validation stretch, the walk-forward test, then one fit on everything."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np

from foresail.errors import ForesailError
from foresail.evaluation.folds import Role
from foresail.options import Options
from foresail.trading.bars import Bars
from foresail.trading.settings import WalkSettings

MIN_TRAINING_DAYS = 200
MIN_TEST_DAYS = 60
_VALIDATION_SHARE = 0.25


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
    def plan(cls, bars: Bars, settings: WalkSettings) -> Self:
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
