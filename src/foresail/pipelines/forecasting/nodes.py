"""Thin nodes over the library. None does any I/O but `tune`, which keeps a search's journals."""

from pathlib import Path

import pandas as pd

from foresail.data.assembly import build_table
from foresail.data.gate.result import GateResult
from foresail.data.gate.suite import check_table
from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.evaluation import backtest as backtesting
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.experiment import Experiment, fit_scalers, index_windows
from foresail.evaluation.final_fit import fit_forecaster
from foresail.evaluation.plan import Plan
from foresail.evaluation.predictions import Predictions, walk_forward
from foresail.features.scalers import Scalers
from foresail.forecaster.forecaster import Forecaster
from foresail.search.tuning import Tuning, tune_models
from foresail.study import Study


def ingest(source: Sources | pd.DataFrame, study: Study) -> Table:
    return build_table(Sources.of(source, study.data), study.data, study.horizon or study.season)


def validate(table: Table, study: Study) -> GateResult:
    return check_table(table, study.data)


def split(table: Table, checks: GateResult, study: Study) -> Plan:
    checks.raise_if_failed()  # here rather than in `validate`, so that failed checks are stored and tracked
    return study.plan(table)


def scale(table: Table, plan: Plan) -> list[Scalers]:
    return fit_scalers(plan.panel(table), plan.folds)


def window(table: Table, plan: Plan, scalers: list[Scalers]) -> pd.DataFrame:
    return index_windows(plan.panel(table), plan.folds, scalers)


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


def train(
    table: Table, plan: Plan, scalers: list[Scalers], windows: pd.DataFrame, tuning: Tuning, study: Study
) -> pd.DataFrame:
    experiment = Experiment.of(plan.panel(table), plan.folds, scalers, windows)
    return walk_forward(experiment, tuning.models, study.seed, study.executor()).to_frame()


def evaluate(table: Table, plan: Plan, predictions: pd.DataFrame) -> Backtest:
    return backtesting.evaluate(plan.panel(table), Predictions.from_frame(predictions))


def fit(
    table: Table,
    plan: Plan,
    scalers: list[Scalers],
    windows: pd.DataFrame,
    tuning: Tuning,
    backtest: Backtest,
    study: Study,
) -> Forecaster:
    experiment = Experiment.of(plan.panel(table), plan.folds, scalers, windows)
    return fit_forecaster(
        experiment, tuning.models, backtest.recipe, study.data, study.seed, study.executor()
    )
