"""The tune node, and its record in MLflow."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from kedro.io import AbstractDataset

from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.evaluation.experiment import Experiment
from foresail.evaluation.plan import Plan
from foresail.features.scalers import Scalers
from foresail.search.tuning import Tuning, tune_models
from foresail.study import Study

if TYPE_CHECKING:
    from foresail.tracking.runs import Run


class SearchFolder(AbstractDataset[None, Path]):
    """Where a search keeps its journals. They grow trial by trial, so they cannot wait to be a node's output."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def load(self) -> Path:
        return self.path

    def save(self, data: None) -> None:
        raise ForesailError("Only a search writes to its folder.")

    def _describe(self) -> dict[str, Any]:
        return {"path": str(self.path)}


def tune(
    table: Table,
    plan: Plan,
    scalers: list[Scalers],
    windows: pd.DataFrame,
    study: Study,
    search_folder: Path | None = None,
) -> Tuning:
    experiment = Experiment.of(plan.panel(table), plan.folds, scalers, windows)
    return tune_models(experiment, study.models, study.search, study.seed, study.executor(), search_folder)


def record_search(run: "Run", tuning: Tuning) -> None:
    from foresail.tracking.trials import log_trials

    run.log(params={"tuned": {name: settings.model_dump() for name, settings in tuning.models.items()}})
    log_trials(run, tuning.searches)
    for name, importances in tuning.importances.items():
        run.log_text(importances.model_dump_json(indent=1), f"importances_{name}.json")
