"""A panel with its folds, scalers and windows: all that a worker needs to fit any model on any fold."""

import time
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.data.settings import DataSettings
from foresail.evaluation.folds import Fold, Role
from foresail.execution.workers import Workers
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled, View
from foresail.features.windows import Training, training_origins
from foresail.forecaster.ensemble import Ensemble
from foresail.forecaster.forecaster import Forecaster, Manifest
from foresail.forecaster.members import ask, attempt, no_forecast
from foresail.messages import Message
from foresail.models.base import Model, Prediction
from foresail.models.catalogue import Profile, build_model, slowest_first
from foresail.models.settings import ModelSettings

_FOLDS_KEPT = 2


def fit_scalers(panel: Panel, folds: tuple[Fold, ...]) -> list[Scalers]:
    return [Scalers.fit(panel, fold.training_rows(panel)) for fold in folds]


def index_windows(panel: Panel, folds: tuple[Fold, ...], scalers: list[Scalers]) -> pd.DataFrame:
    """The row at which each window ends, by `fold` and by `use`, which is "train" or "forecast"."""
    parts = []
    first_test = next(fold.until for fold in folds if fold.role != "validation")
    for number, (fold, fitted) in enumerate(zip(folds, scalers, strict=True)):
        train, forecast = training_origins(panel, fitted, fold.training_rows(panel)), fold.origin_rows(panel)
        if fold.role == "validation":
            # A series that skips days needs longer for its horizon, which must still end before the test.
            forecast = forecast[panel.tick[forecast + panel.task.horizon] <= first_test]
        for use, rows in (("train", train), ("forecast", forecast)):
            parts.append(pd.DataFrame({"fold": number, "use": use, "row": rows}))
    return pd.concat(parts, ignore_index=True)


@dataclass
class Experiment:
    """Folds are referred to by their position in `folds`."""

    panel: Panel
    folds: tuple[Fold, ...]
    scalers: list[Scalers]
    _rows: dict[tuple[int, str], np.ndarray]
    _kept: dict[int, tuple[Training, View]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, panel: Panel, folds: tuple[Fold, ...], scalers: list[Scalers], windows: pd.DataFrame
    ) -> "Experiment":
        return cls(
            panel,
            folds,
            scalers,
            {key: rows.to_numpy() for key, rows in windows.groupby(["fold", "use"])["row"]},
        )

    @classmethod
    def prepare(cls, panel: Panel, folds: tuple[Fold, ...]) -> "Experiment":
        """With scalers and windows made here, for a caller that does not store them."""
        scalers = fit_scalers(panel, folds)
        return cls.of(panel, folds, scalers, index_windows(panel, folds, scalers))

    def numbers(self, *roles: Role) -> list[int]:
        """The folds in these roles, less any from which no series can be forecast."""
        return [
            number
            for number, fold in enumerate(self.folds)
            if fold.role in roles and (fold.role == "final" or (number, "forecast") in self._rows)
        ]

    @cached_property
    def profile(self) -> Profile:
        first = next(number for number, fold in enumerate(self.folds) if fold.role != "validation")
        scalers, task = self.scalers[first], self.panel.task
        return Profile(
            steps_per_year=self.panel.schema.spacing.steps_per_year,
            years=scalers.years,
            horizon=task.horizon,
            horizons_held=self.training(first).horizons_held,
            origins=sum(len(self.origins(number)) for number in range(len(self.folds)))
            * self.panel.breadth
            // len(self.panel.names),
            walks=scalers.walks,
            noisy=scalers.noisy,
            skewed=task.skewed,
            known=bool(self.panel.schema.known),
            upper_origins=sum(
                int((~self.panel.is_bottom[self.panel.series[self.origins(number)]]).sum())
                for number in range(len(self.folds))
            ),
        )

    def origins(self, number: int, use: str = "forecast") -> np.ndarray:
        return self._rows.get((number, use), np.empty(0, dtype=int))

    def training(self, number: int) -> Training:
        return self._fold(number)[0]

    def view(self, number: int) -> View:
        """The origins that a fold forecasts from."""
        return self._fold(number)[1]

    def _fold(self, number: int) -> tuple[Training, View]:
        """Kept for the next job, because every model on a fold learns from the same examples."""
        if number not in self._kept:
            while len(self._kept) >= _FOLDS_KEPT:
                del self._kept[next(iter(self._kept))]
            data = Scaled(self.panel, self.scalers[number])
            training = Training(data, self.origins(number, "train"), self.folds[number].until)
            self._kept[number] = training, data.view(self.origins(number))
        return self._kept[number]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}


class Job(NamedTuple):
    name: str
    settings: ModelSettings
    fold: int
    seed: int


class Outcome(NamedTuple):
    prediction: Prediction
    failure: str
    curves: dict[str, list[float]]
    seconds: float


def jobs_for(models: dict[str, ModelSettings], folds: list[int], seed: int) -> list[Job]:
    """Fold by fold, so that workers reuse examples, and slowest first, so that they finish together.

    Each kind of model draws its own seed, and so holds out other rows, which makes the ensemble more diverse.
    """
    return [
        Job(name, settings, fold, zlib.crc32(f"{seed} {settings.kind} {repeat}".encode()) >> 1)
        for fold in folds
        for name, settings in slowest_first(models)
        for repeat in range(settings.seeds)
    ]


def fit_model(experiment: Experiment, job: Job) -> Model:
    model = build_model(job.settings)
    model.fit(experiment.training(job.fold), job.seed)
    return model


def fit_and_forecast(experiment: Experiment, job: Job) -> Outcome:
    """One fit, and all of its fold's origins in one batch."""
    started, view = time.perf_counter(), experiment.view(job.fold)
    model, failure = _attempt_fit(experiment, job)
    prediction, failure = ask([model], view) if model else (no_forecast(view), failure)
    return Outcome(prediction, failure, model.curves if model else {}, time.perf_counter() - started)


class Fitted(NamedTuple):
    members: dict[str, list[Model]]
    """Each model once for every seed, or not at all if any of them failed."""
    failures: dict[str, str]


def fit_members(
    experiment: Experiment, models: dict[str, ModelSettings], folds: list[int], seed: int, workers: Workers
) -> dict[int, Fitted]:
    jobs, found = jobs_for(models, folds, seed), {fold: Fitted({}, {}) for fold in folds}
    with workers.sharing(experiment) as pool:
        fitted = pool.map(_attempt_fit, jobs, "Fitting")
    for job, (model, failure) in zip(jobs, fitted, strict=True):
        members, failures = found[job.fold]
        failures |= {} if model else {job.name: failure}
        members[job.name] = [*members.get(job.name, ()), model] if model and job.name not in failures else []
    return found


def fit_forecaster(
    experiment: Experiment,
    models: dict[str, ModelSettings],
    ensemble: Ensemble,
    data: DataSettings,
    seed: int,
    workers: Workers,
) -> Forecaster:
    """Fit the members of the `ensemble` on the experiment's last fold."""
    panel, fold = experiment.panel, len(experiment.folds) - 1
    blended = {name: models[name] for name in ensemble.blend.members}
    members, failures = fit_members(experiment, blended, [fold], seed, workers)[fold]
    notes = [Message("models.unfitted", name=name, cause=cause) for name, cause in failures.items()]
    manifest = Manifest(
        data=data,
        columns=panel.schema,
        task=panel.task,
        models=models,
        trained_until=panel.timeline[experiment.folds[fold].until].to_pydatetime(),
        fingerprint=panel.fingerprint,
        failed=tuple(failures),
    )
    whole = {name: seeds for name, seeds in members.items() if seeds}
    return Forecaster(
        manifest,
        experiment.scalers[fold],
        whole,
        replace(ensemble, notes=(*ensemble.notes, *notes)),
    )


def _attempt_fit(experiment: Experiment, job: Job) -> tuple[Model | None, str]:
    return attempt(lambda: fit_model(experiment, job))
