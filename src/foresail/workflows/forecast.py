"""Forecasting with the champion, keeping the ledger, and reporting."""

from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.aggregates import Aggregates, aggregate
from foresail.monitoring.alerts import status_of
from foresail.monitoring.ledger import Issue, Ledger, Stamp, issues_up_to
from foresail.monitoring.promotion import require_fit_to_forecast
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision, Version
from foresail.report.findings import Findings
from foresail.report.outputs import Outputs
from foresail.report.publication import build_outputs
from foresail.study import Study
from foresail.workflows.steps import Steps
from foresail.workflows.train import Retraining


def forecast(
    table: Table, checks: GateResult, champion: Version, ledger: Ledger, study: Study
) -> tuple[pd.DataFrame, Aggregates]:
    """With the quantiles and chances that the study now asks for. Notes on failed members go in the `attrs`."""
    checks.raise_if_failed()
    require_fit_to_forecast(champion, table, study.task(table.schema.spacing))
    issued = champion.model.forecaster.asking(study.quantiles, study.above).issue(
        table, workers=study.executor()
    )
    issued = replace(issued, overrides=ledger.standing(champion.card.line.id))
    issued.frame.attrs["notes"] = [note.dump() for note in issued.notes]
    return issued.frame, aggregate(issued)


def monitor(
    table: Table,
    checks: GateResult,
    champion: Version,
    forecasts: pd.DataFrame,
    ledger: Ledger,
    study: Study,
    decision: Decision | None = None,
) -> tuple[Issue, Status]:
    stamp = Stamp(
        line=champion.card.line.id,
        version=champion.number,
        fingerprint=table.fingerprint(),
        origin=table.newest.to_pydatetime(),
        issued=datetime.now(UTC).replace(microsecond=0),
        overrides=len(ledger.overrides),
    )
    issue = Issue(stamp, forecasts)
    return issue, status_of(issue, ledger, table, champion.model, checks, decision, study.data, study.monitor)


def report(
    table: Table,
    checks: GateResult,
    champion: Version,
    issue: Issue,
    forecasts: pd.DataFrame,
    aggregates: Aggregates,
    ledger: Ledger,
    status: Status,
    unreported: list[Backtest],
    study: Study,
    backtest: Backtest | None = None,
    decision: Decision | None = None,
    retraining: Retraining | None = None,
) -> Outputs:
    """The page is about the champion. The backtest's files are a whole run's own, or else a new champion's."""
    model = champion.model
    tested: Backtest | None
    if backtest and decision and not retraining:
        tested, champions_own = backtest, decision.outcome != "rejected"
    else:  # a backtest may also be waiting from a promotion that failed or was rolled back
        ours = [each for each in unreported if each.leaderboard.equals(model.backtest.leaderboard)]
        tested, champions_own = next(iter(ours), None), True
    findings = Findings(
        name=study.name,
        settings=study.report,
        data=study.data,
        table=table,
        checks=checks,
        forecaster=model.forecaster,
        forecast=forecasts,
        aggregates=aggregates,
        backtest=tested if tested and champions_own else model.backtest,
        tuning=model.tuning,
        status=status,
        issues=issues_up_to(issue, ledger.issues),
        tested=tested,
    )
    return build_outputs(findings)


FORECASTING: Steps = {forecast: ["forecasts", "aggregates"], monitor: ["issue", "status"], report: "outputs"}
