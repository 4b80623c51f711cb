"""From a study's data to a tested forecaster. Only `ingest` and `tune` write: shards, and a search's journals."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from foresail.data.assembly import build_table
from foresail.data.gate.result import GateResult
from foresail.data.gate.suite import check_table
from foresail.data.sources import Sources
from foresail.data.splitting import build_in_shards
from foresail.data.table import Table
from foresail.data.times import parse_bound
from foresail.evaluation import backtest as backtesting
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.experiment import Experiment, fit_forecaster, fit_scalers, index_windows
from foresail.evaluation.folds import Plan
from foresail.evaluation.predictions import Predictions, walk_forward
from foresail.evaluation.whole_panel import backtest_whole_panel
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.ledger import Ledger
from foresail.monitoring.precedent import check_same_history, precedent_for
from foresail.monitoring.versions import ChampionHistory
from foresail.search.tuning import Tuning, tune_models
from foresail.study import Study
from foresail.workflows.steps import Steps


@dataclass(frozen=True)
class Retraining:
    """How much of the training has to be done again."""

    needed: bool
    tuning: Tuning | None = None
    """The champion's, while it still holds."""
    searched_until: datetime | None = None
    """The end of the data on which `tuning` was searched."""


def ingest(source: Sources | pd.DataFrame, shard_folder: Path | None, study: Study) -> Table:
    """Without a folder for its shards, even a large table is kept in memory."""
    if shard_folder is None:
        return build_table(Sources.of(source, study.data), study.data, study.extent, levels=study.hierarchy)
    sources = source if isinstance(source, Sources) else Sources.from_frame(source, study.data)
    return build_in_shards(sources, study.data, study.extent, study.hierarchy, shard_folder, study.executor())


def validate(
    table: Table,
    champions: ChampionHistory,
    ledger: Ledger,
    study: Study,
    retraining: Retraining | None = None,
) -> GateResult:
    """The table by itself, and against what the champion was trained on and the last run saw."""
    task, data = study.task(table.schema.spacing), study.data
    precedent = precedent_for(table, task, data, champions, ledger.issues)
    checks = check_table(table, data, precedent, workers=study.executor()).checks
    return GateResult(
        checks=(*check_same_history(table, task, data, champions, unattended=bool(retraining)), *checks)
    )


def split(
    table: Table, checks: GateResult, study: Study, retraining: Retraining | None = None
) -> Plan | None:
    """Retraining takes the default, recent backtest in place of one whose fixed start has fallen further behind."""
    checks.raise_if_failed()  # here rather than in `validate`, so that failed checks are stored and tracked
    if retraining and not retraining.needed:
        return None
    if retraining and study.backtest.start:
        rolling = study.model_copy(update={"backtest": study.backtest.model_copy(update={"start": None})})
        recent = split(table, checks, rolling)
        if recent and not _tests_cover(study.backtest.start, table, recent):
            return recent
    return study.plan(table)


def stack(table: Table, plan: Plan) -> Panel:
    return plan.panel(table)


def scale(panel: Panel, plan: Plan) -> list[Scalers]:
    return fit_scalers(panel, plan.folds)


def window(panel: Panel, plan: Plan, scalers: list[Scalers]) -> pd.DataFrame:
    return index_windows(panel, plan.folds, scalers)


def tune(
    panel: Panel,
    plan: Plan,
    scalers: list[Scalers],
    windows: pd.DataFrame,
    search_folder: Path | None,
    study: Study,
    retraining: Retraining | None = None,
) -> Tuning:
    if retraining and retraining.tuning:
        return retraining.tuning
    experiment = _experiment(panel, plan, scalers, windows)
    return tune_models(experiment, study.models, study.search, study.seed, study.executor(), search_folder)


def train(
    panel: Panel, plan: Plan, scalers: list[Scalers], windows: pd.DataFrame, tuning: Tuning, study: Study
) -> Predictions:
    experiment = _experiment(panel, plan, scalers, windows)
    return walk_forward(experiment, tuning.models, study.seed, study.executor())


def evaluate(
    table: Table,
    panel: Panel,
    plan: Plan,
    scalers: list[Scalers],
    windows: pd.DataFrame,
    tuning: Tuning,
    predictions: Predictions,
    study: Study,
) -> Backtest:
    if not plan.task.sampled_from:
        return backtesting.evaluate(panel, predictions)
    experiment = _experiment(panel, plan, scalers, windows)
    test = partial(backtest_whole_panel, table, experiment, tuning.models, study.seed, study.executor())
    return backtesting.evaluate(panel, predictions, test)


def fit(
    panel: Panel,
    plan: Plan,
    scalers: list[Scalers],
    windows: pd.DataFrame,
    tuning: Tuning,
    backtest: Backtest,
    study: Study,
) -> Forecaster:
    experiment = _experiment(panel, plan, scalers, windows)
    return fit_forecaster(
        experiment, tuning.models, backtest.ensemble, study.data, study.seed, study.executor()
    )


READING: Steps = {ingest: "table", validate: "checks"}
BACKTESTING: Steps = {
    split: "plan",
    stack: "panel",
    scale: "scalers",
    window: "windows",
    tune: "tuning",
    train: "predictions",
    evaluate: "backtest",
}
TRAINING: Steps = BACKTESTING | {fit: "forecaster"}


def _experiment(panel: Panel, plan: Plan, scalers: list[Scalers], windows: pd.DataFrame) -> Experiment:
    """Each step has its own, so that the examples that it caches are freed when the step ends."""
    return Experiment.of(panel, plan.folds, scalers, windows)


def _tests_cover(start: str, table: Table, plan: Plan) -> bool:
    timeline, tests = stack(table, plan).timeline, [fold for fold in plan.folds if fold.role == "test"]
    moment = parse_bound(start, table.schema.timezone, end=False)
    return timeline[tests[0].until] < moment <= timeline[tests[-1].origins[-1] + plan.task.lead + 1]
