"""The tune node, and its record in MLflow."""

from typing import TYPE_CHECKING

import pandas as pd

from foresail.data.table import Table
from foresail.evaluation.experiment import Experiment
from foresail.evaluation.plan import Plan
from foresail.features.scalers import Scalers
from foresail.search.tuning import Tuning, tune_models
from foresail.study import Study

if TYPE_CHECKING:
    from foresail.tracking.runs import Run


def tune(table: Table, plan: Plan, scalers: list[Scalers], windows: pd.DataFrame, study: Study) -> Tuning:
    experiment = Experiment.of(plan.panel(table), plan.folds, scalers, windows)
    return tune_models(experiment, study.models, study.search, study.seed, study.executor())


def record_search(run: "Run", tuning: Tuning) -> None:
    run.log(params={"tuned": {name: settings.model_dump() for name, settings in tuning.models.items()}})
