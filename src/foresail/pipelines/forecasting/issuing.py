"""Nodes that forecast with the champion, keep the ledger and report."""

from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.monitoring.ledger import Issue, Stamp, with_actuals
from foresail.monitoring.lines import newest_time
from foresail.monitoring.promotion import require_fit_to_forecast
from foresail.monitoring.review import Review
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision, Version
from foresail.pipelines.forecasting.retraining import Challenger
from foresail.report.console import leaderboard_text
from foresail.report.findings import Findings
from foresail.report.outputs import Outputs
from foresail.report.page import build_outputs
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
    return _outputs(_findings(table, checks, champion, issue, status, study), ledger, issue)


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
    findings = _findings(table, checks, champion, issue, status, study)
    if challenger.trained and decision.promotes:
        findings = replace(findings, backtest=challenger.trained.candidate.backtest, trained=True)
    return _outputs(findings, ledger, issue)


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
    findings = _findings(table, checks, champion, issue, status, study)
    if decision.outcome != "rejected":
        return _outputs(replace(findings, backtest=backtest, trained=True), ledger, issue)
    outputs = _outputs(findings, ledger, issue)
    tested = {"backtest.csv": backtest.forecasts, "leaderboard.csv": backtest.leaderboard}
    board = leaderboard_text(backtest.leaderboard, study.metric)
    return replace(
        outputs,
        files=outputs.files | tested | {"by_step.csv": backtest.by_step},
        summary=f"{board}\n\nThose models were not promoted. From version {champion.number}:\n{outputs.summary}",
    )


def _findings(
    table: Table, checks: GateResult, champion: Version, issue: Issue, status: Status, study: Study
) -> Findings:
    model = champion.model
    return Findings(
        study.name,
        study.report,
        table,
        checks,
        model.forecaster,
        issue.forecast,
        model.backtest,
        model.tuning,
        status,
        trained=False,
    )


def _outputs(findings: Findings, ledger: list[Issue], issue: Issue) -> Outputs:
    outputs = build_outputs(findings)
    rows = with_actuals(Review(findings.table, ledger, issue).issues, findings.table)
    return replace(outputs, files=outputs.files | {"ledger.csv": rows})
