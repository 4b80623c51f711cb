"""Search for each model's settings on the validation folds."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Experiment, Job, fit_model, jobs_for
from foresail.evaluation.metrics import Truth
from foresail.execution.workers import Workers
from foresail.features.view import View
from foresail.forecaster.members import ask, attempt
from foresail.models.base import Model
from foresail.models.catalogue import Models, suited
from foresail.models.importances import Importances
from foresail.models.settings import ModelSettings, TreeSettings
from foresail.options import Options
from foresail.search.history import History
from foresail.search.problem import Problem
from foresail.search.settings import SearchSettings
from foresail.search.spaces import settings_at, spaces_for

_FOLDS_HELD = 10  # with more than this, a worker makes each fold's examples again rather than keep them all


class Tuning(Options):
    """Every model's settings after the search, and how they were found."""

    format: Literal[1] = 1
    models: Models
    searches: dict[str, History] = Field(default_factory=dict)
    importances: dict[str, Importances] = Field(default_factory=dict)
    """Of each XGBoost model that was searched or selects its features, fitted on the data before the test."""


def tune_models(
    experiment: Experiment,
    models: dict[str, ModelSettings],
    search: SearchSettings,
    seed: int,
    workers: Workers,
    folder: Path | None = None,
) -> Tuning:
    """With a `folder` for its journals, a search that was killed or is run again fits nothing twice."""
    spaces, models = spaces_for(models, search), suited(models, experiment.profile)
    spaces = {name: space for name, space in spaces.items() if name in models}
    trees = [
        name
        for name, settings in models.items()
        if isinstance(settings, TreeSettings) and (name in spaces or settings.top_features)
    ]
    if not (spaces or trees):
        return Tuning(models=models)
    from foresail.search.optimise import optimise  # a study without a search need not import Optuna

    panel, numbers = experiment.panel, experiment.numbers("validation")
    if spaces and not numbers:
        raise ForesailError(
            "The history is too short for a search, which needs a validation period before the backtest. "
            "Leave `search` out, or shorten the horizon."
        )
    held = len(numbers) <= _FOLDS_HELD
    folds = [_Fold(replace(experiment, _kept={}) if held else experiment, number) for number in numbers]
    with_training = search.method == "grid"
    problems = {
        name: Problem(
            models[name],
            space,
            partial(_score, seed=seed, with_training=with_training),
            folds=len(folds),
            metric=panel.task.metric,
            maximise=panel.task.metric == "r2",
            identity=repr((panel.fingerprint, panel.schema, panel.task, experiment.folds, with_training)),
        )
        for name, space in spaces.items()
    }
    with workers.sharing((experiment, folds)) as pool:
        searches = optimise(problems, pool, search, seed, folder)
        tuned = models | {name: settings_at(models[name], each.best_point) for name, each in searches.items()}
        before_test = experiment.numbers("test")[:1]
        jobs = [job for name in trees for job in jobs_for({name: tuned[name]}, before_test, seed)[:1]]
        importances = dict(zip((job.name for job in jobs), pool.map(_importances, jobs), strict=True))
    return Tuning(models=tuned, searches=searches, importances=importances)


@dataclass(frozen=True)
class _Fold:
    """A validation fold, with what every trial on it shares."""

    experiment: Experiment
    number: int

    @cached_property
    def validation(self) -> tuple[View, Truth]:
        return self._with_truth(self.experiment.view(self.number))

    @cached_property
    def training(self) -> tuple[View, Truth]:
        """As many origins as the fold has for validation, drawn from those whose whole horizon was trained on."""
        training = self.experiment.training(self.number)
        whole = np.flatnonzero(training.room >= training.task.horizon)
        count = min(len(whole), len(self.validation[0]))
        return self._with_truth(
            training.view.take(np.random.default_rng(0).choice(whole, count, replace=False))
        )

    def _with_truth(self, view: View) -> tuple[View, Truth]:
        return view, Truth.after(
            self.experiment.panel, view.origins, self.experiment.folds[self.number].until
        )


def _score(
    shared: tuple[Experiment, list[_Fold]],
    settings: ModelSettings,
    position: int,
    seed: int,
    with_training: bool,
) -> tuple[float, float | None]:
    """The study's metric on one fold. The seeds are those of the backtest, which so repeats the best trial."""
    fold = shared[1][position]
    jobs = jobs_for({settings.kind: settings}, [fold.number], seed)
    fitted, failure = attempt(lambda: [fit_model(fold.experiment, job) for job in jobs])
    if not fitted:
        raise ForesailError(f"The model failed: {failure}")
    return _metric(fitted, *fold.validation), _metric(fitted, *fold.training) if with_training else None


def _metric(fitted: list[Model], view: View, truth: Truth) -> float:
    if not len(view):
        return np.nan
    prediction, failure = ask(fitted, view)
    if np.isnan(prediction.median).any():
        raise ForesailError(f"The model failed: {failure}" if failure else "The model diverged.")
    with np.errstate(over="ignore", invalid="ignore"):
        return truth.score(view.task.metric, prediction.judged(view.task))


def _importances(shared: tuple[Experiment, list[_Fold]], job: Job) -> Importances:
    return fit_model(shared[0], job).importances  # type: ignore[attr-defined]
