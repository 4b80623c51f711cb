"""Thin nodes over the library. Only `tune` and `paper` do I/O of their own, since a journal cannot wait."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.features.scalers import Scalers
from foresail.pipelines.trading.study import TradingStudy
from foresail.report.outputs import Outputs
from foresail.report.text import Text
from foresail.trading.bars import Bars, check_bars, read_bars
from foresail.trading.folds import Experiment, Folds, fit_fold_scalers
from foresail.trading.performance import score
from foresail.trading.tuning import AgentTuning, tune_agents

# Every pipeline of a project imports this module, so whatever needs torch is imported by the node that uses it.
if TYPE_CHECKING:
    from foresail.trading.agent import Agent


def ingest(source: Sources | pd.DataFrame, study: TradingStudy) -> Table:
    return read_bars(Sources.of(source, study.data), study)


def validate(table: Table, study: TradingStudy) -> GateResult:
    return check_bars(table, study.data, study.splits)


def split(table: Table, checks: GateResult, study: TradingStudy) -> Folds:
    checks.raise_if_failed()
    return Folds.plan(Bars.of(table), study.backtest)


def scale(table: Table, folds: Folds) -> list[Scalers]:
    return fit_fold_scalers(Bars.of(table), folds)


def tune(
    table: Table, folds: Folds, scalers: list[Scalers], study: TradingStudy, search_folder: Path
) -> AgentTuning:
    experiment = Experiment(Bars.of(table), folds, scalers, study)
    return tune_agents(experiment, study.seed, study.executor(), table.fingerprint(), search_folder)


def train(
    table: Table, folds: Folds, scalers: list[Scalers], agent_tuning: AgentTuning, study: TradingStudy
) -> pd.DataFrame:
    from foresail.trading.walk_forward import walk_forward

    return walk_forward(
        Experiment(Bars.of(table), folds, scalers, study), agent_tuning.agents, study.seed, study.executor()
    )


def evaluate(ledgers: pd.DataFrame, study: TradingStudy) -> pd.DataFrame:
    return score(ledgers, study.capital)


def fit(
    table: Table,
    folds: Folds,
    scalers: list[Scalers],
    agent_tuning: AgentTuning,
    scores: pd.DataFrame,
    study: TradingStudy,
) -> "Agent":
    from foresail.trading.walk_forward import fit_selected

    return fit_selected(
        Experiment(Bars.of(table), folds, scalers, study), agent_tuning.agents, scores, study.seed
    )


def report(
    table: Table,
    checks: GateResult,
    agent_tuning: AgentTuning,
    ledgers: pd.DataFrame,
    scores: pd.DataFrame,
    agent: "Agent",
    study: TradingStudy,
) -> Outputs:
    from foresail.report.trading.findings import Findings
    from foresail.report.trading.page import build_outputs

    findings = Findings(study.name, study, table, checks, agent_tuning.searches, ledgers, scores, agent)
    return build_outputs(findings, study.report)


def paper(
    source: Sources | pd.DataFrame,
    agent: "Agent",
    paper_folder: Path,
    credentials: dict[str, Any],
    study: TradingStudy,
) -> Outputs:
    from foresail.report.trading.page import paper_outputs
    from foresail.trading.paper import trade_on_paper

    day = trade_on_paper(paper_folder, agent, Sources.of(source, study.data), study, credentials)
    return paper_outputs(day, agent.manifest.design.name, study.paper.broker, Text(study.report.language))
