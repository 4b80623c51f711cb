"""What a search tried and found."""

from typing import Literal

from foresail.options import Options
from foresail.search.settings import Method, Point, Space


class Trial(Options):
    """One point and its score on each fold that it reached. A score is None where the metric is undefined."""

    point: Point
    state: Literal["complete", "pruned", "failed"]
    scores: tuple[float | None, ...] = ()
    training_scores: tuple[float | None, ...] = ()
    seconds: float = 0.0
    error: str = ""

    @property
    def score(self) -> float | None:
        return mean_score(self.scores)

    @property
    def training_score(self) -> float | None:
        return mean_score(self.training_scores)


class History(Options):
    """The trials in the order in which they were asked for. The first is the settings as given."""

    method: Method
    metric: str
    maximise: bool = False
    space: Space
    trials: tuple[Trial, ...]
    importance: dict[str, float] = {}  # noqa: RUF012
    """Each setting's share in what sets the best trials apart; empty when there are too few to tell."""

    @property
    def best(self) -> Trial | None:
        """The earliest of the best complete trials."""
        sign = -1 if self.maximise else 1
        scored = [trial for trial in self.trials if trial.state == "complete" and trial.score is not None]
        return min(scored, key=lambda trial: sign * (trial.score or 0), default=None)

    @property
    def best_point(self) -> Point:
        """Empty, so that nothing changes, if no trial finished."""
        return best.point if (best := self.best) else {}


def mean_score(scores: tuple[float | None, ...]) -> float | None:
    defined = [score for score in scores if score is not None]
    return sum(defined) / len(defined) if defined else None
