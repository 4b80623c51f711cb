"""Nodes that forecast with the champion, keep the ledger and report."""

from datetime import UTC, datetime

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.monitoring.ledger import Issue, Stamp
from foresail.monitoring.lines import newest_time
from foresail.monitoring.promotion import require_fit_to_forecast
from foresail.monitoring.review import Review
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision, Version
from foresail.pipelines.forecasting.retraining import Challenger
from foresail.report.findings import Findings
from foresail.report.outputs import Outputs
from foresail.report.publication import build_outputs
from foresail.study import Study


def forecast(table: Table, checks: GateResult, champion: Version, study: Study) -> pd.DataFrame:
    checks.raise_if_failed()
    require_fit_to_forecast(champion, table, study.task(table.schema.spacing).horizon)
    return champion.model.forecaster.forecast(table)


def monitor(
    table: Table,
    checks: GateResult,
    champion: Version,
    forecasts: pd.DataFrame,
    ledger: list[Issue],
    decision: Decision | None,
    study: Study,
) -> tuple[Issue, Status]:
    stamp = Stamp(
        line=champion.card.line.id,
        version=champion.number,
        fingerprint=table.fingerprint(),
        origin=newest_time(table).to_pydatetime(),
        issued=datetime.now(UTC).replace(microsecond=0),
    )
    review = Review(table, ledger, Issue(stamp, forecasts))
    return review.issue, review.status(champion.model, checks, decision, study.data, study.monitor)


def monitor_forecast(
    table: Table,
    checks: GateResult,
    champion: Version,
    forecasts: pd.DataFrame,
    ledger: list[Issue],
    study: Study,
) -> tuple[Issue, Status]:
    return monitor(table, checks, champion, forecasts, ledger, None, study)


def report_forecast(
    table: Table,
    checks: GateResult,
    champion: Version,
    issue: Issue,
    ledger: list[Issue],
    status: Status,
    study: Study,
) -> Outputs:
    return _outputs(Review(table, ledger, issue), checks, champion, status, study)


def report_retraining(
    table: Table,
    checks: GateResult,
    champion: Version,
    issue: Issue,
    ledger: list[Issue],
    status: Status,
    challenger: Challenger,
    decision: Decision,
    study: Study,
) -> Outputs:
    tested = challenger.trained.candidate.backtest if challenger.trained and decision.promotes else None
    return _outputs(Review(table, ledger, issue), checks, champion, status, study, tested)


def report(
    table: Table,
    checks: GateResult,
    champion: Version,
    issue: Issue,
    ledger: list[Issue],
    status: Status,
    backtest: Backtest,
    decision: Decision,
    study: Study,
) -> Outputs:
    """The backtest's files are this run's. The page is about the champion, even when that is an earlier model."""
    rejected = decision.outcome == "rejected"
    return _outputs(Review(table, ledger, issue), checks, champion, status, study, backtest, rejected)


def _outputs(
    review: Review,
    checks: GateResult,
    champion: Version,
    status: Status,
    study: Study,
    tested: Backtest | None = None,
    rejected: bool = False,
) -> Outputs:
    model = champion.model
    findings = Findings(
        name=study.name,
        settings=study.report,
        table=review.table,
        checks=checks,
        forecaster=model.forecaster,
        forecast=review.issue.forecast,
        backtest=tested if tested and not rejected else model.backtest,
        tuning=model.tuning,
        status=status,
        issues=review.issues,
        tested=tested,
    )
    return build_outputs(findings)
