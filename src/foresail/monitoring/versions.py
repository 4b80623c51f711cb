"""What is kept of each registered model, and how it came to be the champion."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.messages import Message, Worded
from foresail.monitoring.lines import Line
from foresail.options import Options
from foresail.search.tuning import Tuning

RELEASE = Message("promotion.release")
"""Among a card's `settings`, the one name that is not a key of the study."""


class Card(Options):
    """What a model was made from: enough to tell, without loading it, whether anything has changed since."""

    format: Literal[1] = 1
    line: Line
    fingerprint: str
    settings: dict[str, str]
    """A hash of each group of settings that shapes the model."""
    seed: int
    window: int | None
    trained_until: datetime
    searched_until: datetime

    def changes(self, settings: dict[str, str]) -> list[str]:
        names = [name for name, digest in settings.items() if self.settings.get(name) != digest]
        return [RELEASE if name == RELEASE else name for name in names]

    def repeats(self, other: "Card") -> bool:
        same_data = self.fingerprint == other.fingerprint and self.line.task == other.line.task
        return same_data and not self.changes(other.settings)


@dataclass(frozen=True)
class Candidate:
    """A model fitted on all the data, with the evidence for it."""

    card: Card
    forecaster: Forecaster
    backtest: Backtest
    tuning: Tuning


class Version(Protocol):
    """A registered candidate. Its backtest's forecasts are those of `selected` and the reference baseline."""

    @property
    def number(self) -> str: ...
    @property
    def card(self) -> Card: ...
    @property
    def model(self) -> Candidate: ...


class Comparison(Options):
    """Two models' errors, in the study's metric, from origins on which neither was trained."""

    metric: str
    challenger: float
    champion: float
    p_value: float | None
    """One-sided, for the challenger being worse. None with too few times to test."""
    origins: int
    since: datetime
    refitted: bool
    """Whether the champion's settings and weights were refitted, because it had seen those origins."""
    worse: bool


class Decision(Worded):
    format: Literal[1] = 1
    outcome: Literal["first", "new_line", "rewound", "promoted", "rejected", "unchanged"]
    incumbent: str | None = None
    """The version that the challenger was up against."""
    comparison: Comparison | None = None

    @property
    def promotes(self) -> bool:
        return self.outcome not in ("rejected", "unchanged")


@dataclass(frozen=True)
class Promotion:
    """What the registry is to do about a decision."""

    winner: Candidate | str | None
    """The champion from now on: a model to register, or the number of a version."""
    reason: str
    attempt: str
    """Stands for the data and settings, so that the same attempt is not made twice."""


@dataclass(frozen=True)
class ChampionHistory:
    """The champion, then those before it; and the last `Promotion.attempt`."""

    versions: tuple[Version, ...] = ()
    attempt: str | None = None
