"""Search for each model's settings on the validation folds."""

from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution

from foresail.evaluation.experiment import Experiment, fit_and_forecast, jobs_for
from foresail.evaluation.metrics import Truth, mean
from foresail.models.catalogue import Models
from foresail.models.settings import ModelSettings
from foresail.options import Options
from foresail.parallel import Workers
from foresail.search.settings import SearchSettings

_BATCH = 4  # fixed, so that the trials do not depend on the number of workers
_NETWORK = {
    "units": IntDistribution(16, 96, step=16),
    "learning_rate": FloatDistribution(0.001, 0.01, log=True),
}
_SPACES: dict[str, Any] = {
    "linear": {"alpha": FloatDistribution(1, 1000, log=True)},
    "xgboost": {"max_depth": IntDistribution(3, 8), "learning_rate": FloatDistribution(0.03, 0.2, log=True)},
    **dict.fromkeys(("mlp", "rnn", "lstm", "gru"), _NETWORK),
}


class Tuning(Options):
    """Every model's settings after the search."""

    models: Models


def tune_models(
    experiment: Experiment,
    models: dict[str, ModelSettings],
    search: SearchSettings,
    seed: int,
    workers: Workers,
) -> Tuning:
    if search.method == "none":
        return Tuning(models=models)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuned = dict(models)
    with workers.sharing(experiment) as crew:
        for name, settings in models.items():
            if space := _SPACES.get(settings.kind):
                sampler = (
                    optuna.samplers.TPESampler
                    if search.method == "bayesian"
                    else optuna.samplers.RandomSampler
                )
                study = optuna.create_study(sampler=sampler(seed=seed))
                study.enqueue_trial(settings.model_dump(include=set(space)))
                for done in range(0, search.trials, _BATCH):
                    trials = [study.ask(space) for _ in range(min(_BATCH, search.trials - done))]
                    points = [(settings.model_copy(update=trial.params), seed) for trial in trials]
                    for trial, loss in zip(trials, crew.map(_validation_loss, points), strict=True):
                        study.tell(trial, loss)
                tuned[name] = settings.model_copy(update=study.best_params)
    return Tuning(models=tuned)


def _validation_loss(experiment: Experiment, point: tuple[ModelSettings, int]) -> float:
    settings, seed = point
    losses = []
    for job in jobs_for({settings.kind: settings}, experiment.numbers("validation"), seed):
        truth = Truth.after(
            experiment.panel, experiment.view(job.fold).origins, experiment.folds[job.fold].until
        )
        losses.append(truth.losses(experiment.panel.task.metric, fit_and_forecast(experiment, job).forecasts))
    return mean(np.concatenate(losses))
