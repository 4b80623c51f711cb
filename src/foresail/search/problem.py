"""What a search optimises, and one trial of it. A worker imports this, and so needs no Optuna."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from foresail.errors import ForesailError
from foresail.options import Options
from foresail.search.history import Trial, mean_score
from foresail.search.settings import Point, Space
from foresail.search.spaces import settings_at


@dataclass(frozen=True)
class Problem:
    """`objective(data, settings, fold)` runs on a worker, and gives a score, or that and a training score.

    A trial's score is the mean over its folds. If the objective raises `ForesailError` that trial fails and the
    search goes on. `identity` must change with anything but `settings` that the scores depend on, such as the data
    or what is bound into the objective: problems that are described alike share a journal.
    """

    settings: Options
    space: Space
    objective: Callable[[Any, Any, int], float | tuple[float, float | None]]
    folds: int = 1
    metric: str = "loss"
    maximise: bool = False
    identity: str = ""

    def describe(self) -> str:
        return repr((self.identity, self.settings.model_dump_json(), self.space, self.folds, self.metric))

    def loss(self, scores: tuple[float | None, ...]) -> float:
        score = mean_score(scores)
        return math.inf if score is None else -score if self.maximise else score


class TrialJob(NamedTuple):
    problem: Problem
    point: Point
    limits: dict[int, float]
    """By folds done, the mean loss above which the trial stops there."""


def run_trial(data: Any, job: TrialJob) -> Trial:
    problem, point, limits = job
    started, state, error = time.perf_counter(), "complete", ""
    scores: tuple[float | None, ...] = ()
    training: tuple[float | None, ...] = ()
    try:
        settings = settings_at(problem.settings, point)
        for fold in range(problem.folds):
            if fold in limits and problem.loss(scores) > limits[fold]:
                state = "pruned"
                break
            found = problem.objective(data, settings, fold)
            validation, fitted = found if isinstance(found, tuple) else (found, None)
            scores += (_defined(validation),)
            training += () if fitted is None else (_defined(fitted),)
    except ForesailError as failure:
        state, error = "failed", failure.message
    seconds = time.perf_counter() - started
    return Trial(
        point=point, state=state, scores=scores, training_scores=training, seconds=seconds, error=error
    )


def _defined(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
