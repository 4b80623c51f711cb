"""Every model's out-of-sample forecasts on the validation and test folds."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Experiment, fit_and_forecast, jobs_for
from foresail.execution.workers import Workers
from foresail.forecaster.calibration import Conditions
from foresail.forecaster.members import averaged, fallback_note
from foresail.messages import Message
from foresail.models.base import Prediction
from foresail.models.catalogue import build_model, prior_weights, suited
from foresail.models.settings import ModelSettings

_ARRAYS, _WORDS = ("origins", "in_test", "scored"), ("prior", "seconds", "curves")


@dataclass(frozen=True)
class Predictions:
    """N origins in time order, validation first."""

    origins: np.ndarray
    """[N] rows of the panel."""
    in_test: np.ndarray
    scored: np.ndarray
    """[N] whether the origin counts towards a score, and does not only teach the blend and the calibration."""
    conditions: Conditions
    forecasts: dict[str, Prediction]
    """By model, averaged over seeds."""
    prior: dict[str, float]
    """Each model's weight before any error is known."""
    seconds: dict[str, float]
    curves: dict[str, dict[str, list[float]]]
    """By model, from its first test fit."""
    notes: list[Message]

    def save(self, folder: Path) -> None:
        arrays = {
            f"{name}/{part}": v
            for name, each in self.forecasts.items()
            for part, v in vars(each).items()
            if v is not None
        }
        arrays |= {name: getattr(self, name) for name in _ARRAYS}
        save_file(
            {name: np.ascontiguousarray(v) for name, v in arrays.items()}, folder / "forecasts.safetensors"
        )
        self.conditions.save(folder / "conditions.safetensors")
        words = {name: getattr(self, name) for name in _WORDS} | {
            "notes": [each.dump() for each in self.notes]
        }
        (folder / "words.json").write_text(json.dumps(words))

    @classmethod
    def load(cls, folder: Path) -> "Predictions":
        arrays, words = (
            load_file(folder / "forecasts.safetensors"),
            json.loads((folder / "words.json").read_bytes()),
        )
        return cls(
            **{name: (arrays | words)[name] for name in (*_ARRAYS, *_WORDS)},
            notes=[Message.load(each) for each in words["notes"]],
            conditions=Conditions.load(folder / "conditions.safetensors"),
            forecasts={
                name: Prediction(
                    arrays[f"{name}/median"], arrays.get(f"{name}/deviations"), arrays.get(f"{name}/mean")
                )
                for name in words["prior"]
            },
        )


def walk_forward(
    experiment: Experiment, models: dict[str, ModelSettings], seed: int, workers: Workers
) -> Predictions:
    """Send every (model, fold, seed) to the workers."""
    models = suited(models, experiment.profile)
    panel, tests, folds = (
        experiment.panel,
        experiment.numbers("test"),
        experiment.numbers("validation", "test"),
    )
    origins = [experiment.origins(fold) for fold in folds]
    scored = [experiment.folds[fold].scores(panel, rows) for fold, rows in zip(folds, origins, strict=True)]
    if not any(each.any() for fold, each in zip(folds, scored, strict=True) if fold in tests):
        raise ForesailError(
            "No series has a whole horizon of values in the backtest. Move backtest.start or shorten the horizon."
        )
    jobs, conditions, covered = jobs_for(models, folds, seed), list[Conditions](), dict[str, np.ndarray]()

    def meanwhile() -> None:
        """This process will need the models' libraries too, and would later import them with every other core idle."""
        conditions.extend(Conditions.at(experiment.view(fold)) for fold in folds)
        for name, settings in models.items():
            covered[name] = np.concatenate(
                [build_model(settings).covers(experiment.view(fold)) for fold in folds]
            )

    with workers.sharing(experiment) as pool:
        outcomes = pool.map(fit_and_forecast, jobs, "Training", meanwhile=meanwhile)
    by_model, by_fit = defaultdict(list), defaultdict(list)
    for job, outcome in zip(jobs, outcomes, strict=True):
        by_model[job.name].append(outcome)
        by_fit[job.name, job.fold].append(outcome)
    forecasts = {
        name: Prediction.combined(
            [averaged([each.prediction for each in by_fit[name, fold]]) for fold in folds]
        )
        for name in models
    }
    return Predictions(
        origins=np.concatenate(origins),
        in_test=np.repeat(np.isin(folds, tests), [len(rows) for rows in origins]),
        scored=np.concatenate(scored),
        conditions=Conditions.joined(conditions),
        forecasts=forecasts,
        prior=prior_weights(models, experiment.profile),
        seconds={name: sum(each.seconds for each in by_model[name]) for name in models},
        curves={name: by_fit[name, tests[0]][0].curves for name in models},
        notes=[
            note
            for name in models
            for note in fallback_note(
                name, forecasts[name], max(each.failure for each in by_model[name]), covered[name]
            )
        ],
    )
