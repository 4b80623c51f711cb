"""Every model's out-of-sample forecasts on the validation and test folds."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Experiment, fit_and_forecast, jobs_for
from foresail.execution.workers import Workers
from foresail.forecaster.intervals import Spread
from foresail.models.catalogue import build_model
from foresail.models.settings import ModelSettings

_MODEL = "model:"


@dataclass(frozen=True)
class Predictions:
    """N origins in time order, validation first."""

    origins: np.ndarray
    """[N] rows of the panel."""
    in_test: np.ndarray
    """[N]"""
    spread: Spread
    forecasts: dict[str, np.ndarray]
    """[N, horizon] by model, averaged over seeds."""
    seconds: dict[str, float]
    curves: dict[str, dict[str, list[float]]]
    """By model, from its first test fit."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each origin and step."""
        horizon = next(iter(self.forecasts.values())).shape[1]
        by_origin = {"row": self.origins, "in_test": self.in_test, **vars(self.spread)}
        frame = pd.DataFrame(
            {name: np.repeat(values, horizon) for name, values in by_origin.items()}
            | {_MODEL + name: values.ravel() for name, values in self.forecasts.items()}
        )
        frame.attrs = {"horizon": horizon, "seconds": self.seconds, "curves": self.curves}
        return frame

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Predictions":
        grid = {name: frame[name].to_numpy().reshape(-1, frame.attrs["horizon"]) for name in frame}
        return cls(
            origins=grid["row"][:, 0],
            in_test=grid["in_test"][:, 0],
            spread=Spread(*(grid[name][:, :1] for name in ("knee", "scale", "floor"))),
            forecasts={name: grid[_MODEL + name] for name in frame.attrs["seconds"]},
            seconds=frame.attrs["seconds"],
            curves=frame.attrs["curves"],
        )


def walk_forward(
    experiment: Experiment, models: dict[str, ModelSettings], seed: int, workers: Workers
) -> Predictions:
    """Send every (model, fold, seed) to the workers."""
    tests, folds = experiment.numbers("test"), experiment.numbers("validation", "test")
    if not tests or len(tests) == len(folds):
        raise ForesailError(
            f"No series has a whole horizon of values in the {'validation period' if tests else 'backtest'}. "
            "Move backtest.start or shorten the horizon."
        )
    jobs = jobs_for(models, folds, seed)
    with workers.sharing(experiment) as pool:
        # This process will need the models' libraries too, and would later import them with every other core idle.
        outcomes = pool.map(
            fit_and_forecast, jobs, "Training", meanwhile=lambda: [*map(build_model, models.values())]
        )
    by_fit = defaultdict(list)
    for job, outcome in zip(jobs, outcomes, strict=True):
        by_fit[job.name, job.fold].append(outcome)
    origins, in_test, spreads = [], [], []
    for fold in folds:
        view = experiment.view(fold)
        origins.append(view.origins)
        in_test.append(np.full(len(view.origins), fold in tests))
        spreads.append(vars(Spread.at(view)).values())
    return Predictions(
        origins=np.concatenate(origins),
        in_test=np.concatenate(in_test),
        spread=Spread(*map(np.concatenate, zip(*spreads, strict=True))),
        forecasts={
            name: np.concatenate(
                [np.mean([o.forecasts for o in by_fit[name, fold]], axis=0) for fold in folds]
            )
            for name in models
        },
        seconds={name: sum(o.seconds for fold in folds for o in by_fit[name, fold]) for name in models},
        curves={name: by_fit[name, tests[0]][0].curves for name in models},
    )
