"""A panel with its folds, scalers and windows: all that a worker needs to fit any model on any fold."""

import time
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.errors import ForesailError
from foresail.evaluation.folds import Fold, Role
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled, View
from foresail.features.windows import Training, training_origins
from foresail.memo import remembered
from foresail.models.base import Model
from foresail.models.catalogue import build_model, slowest_first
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
        if not len(train):
            raise ForesailError(
                f"Too little history: no series has enough values up to {panel.timeline[fold.until]} to fill one "
                "training window. Add history, start the backtest later, or shorten the horizon, window or lags."
            )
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
    _trainings: dict[int, Training] = field(default_factory=dict)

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

    def training(self, number: int) -> Training:
        """Kept for the next job, because every model on a fold learns from the same examples."""
        if number not in self._trainings:
            while len(self._trainings) >= _FOLDS_KEPT:
                del self._trainings[next(iter(self._trainings))]
            data = Scaled(self.panel, self.scalers[number])
            self._trainings[number] = Training(data, self._rows[number, "train"], self.folds[number].until)
        return self._trainings[number]

    def view(self, number: int) -> View:
        """The origins that a fold forecasts from."""
        training = self.training(number)
        return remembered(training, "view", None, lambda: training.data.view(self._rows[number, "forecast"]))


class Job(NamedTuple):
    name: str
    settings: ModelSettings
    fold: int
    seed: int


class Outcome(NamedTuple):
    forecasts: np.ndarray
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
    started = time.perf_counter()
    model = fit_model(experiment, job)
    forecasts = model.forecast(experiment.view(job.fold))
    if not np.isfinite(forecasts).all():
        raise ForesailError(
            f"The model '{job.name}' diverged. Lower its learning_rate, or leave it out of `models`."
        )
    return Outcome(forecasts, model.curves, time.perf_counter() - started)
