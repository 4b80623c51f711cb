"""The fit on all the data that becomes the forecaster."""

from collections import defaultdict

from foresail.data.settings import DataSettings
from foresail.evaluation.experiment import Experiment, fit_model, jobs_for
from foresail.execution.workers import Workers
from foresail.forecaster.forecaster import Forecaster, Manifest
from foresail.forecaster.recipe import Recipe
from foresail.models.settings import ModelSettings


def fit_forecaster(
    experiment: Experiment,
    models: dict[str, ModelSettings],
    recipe: Recipe,
    data: DataSettings,
    seed: int,
    workers: Workers,
) -> Forecaster:
    """Fit the models that have weight in `recipe` on the experiment's last fold."""
    panel, fold = experiment.panel, len(experiment.folds) - 1
    jobs = jobs_for({name: models[name] for name in recipe.weights}, [fold], seed)
    with workers.sharing(experiment) as pool:
        fitted = pool.map(fit_model, jobs, "Fitting on all data")
    members = defaultdict(list)
    for job, model in zip(jobs, fitted, strict=True):
        members[job.name].append(model)
    manifest = Manifest(
        data=data,
        columns=panel.schema,
        task=panel.task,
        models=models,
        recipe=recipe,
        trained_until=panel.timeline[experiment.folds[fold].until].to_pydatetime(),
        fingerprint=panel.fingerprint,
    )
    return Forecaster(manifest, experiment.scalers[fold], dict(members))
