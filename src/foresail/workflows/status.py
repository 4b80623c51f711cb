"""Where a study stands, from what its runs left behind. Its data is not read, and nothing is changed."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Schema
from foresail.errors import ForesailError
from foresail.messages import Message
from foresail.monitoring.freshness import staleness
from foresail.monitoring.ledger import first_from_last_origin
from foresail.monitoring.notifications import failure_alert
from foresail.monitoring.score import Score
from foresail.monitoring.status import Alert, Status
from foresail.report.overview import Standing
from foresail.report.text import with_zone
from foresail.study import BaseStudy
from foresail.tracking.latest import LatestRun, latest_run
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store
from foresail.trading.settings import BUY_AND_HOLD

_GRACE = timedelta(hours=1)  # a scheduled run may wait its turn
_LEDGER = ["series", "origin", "time", "actual", "forecast", "lo80", "hi80"]


def unreadable(name: str, error: ForesailError) -> Standing:
    return Standing(name, (Alert(kind="unreadable", message=error.message),))


def standing_of(study: BaseStudy, store: Store, now: datetime, running: bool) -> Standing:
    """`running` is whether a run holds the study's lock."""
    try:
        with store.failing_plainly():
            return _Records(study, store, now).standing(running)
    except ForesailError as error:
        return unreadable(study.name, error)
    except (OSError, ValueError, LookupError) as error:  # an output may have been edited by hand
        cause = Message("status.damaged", cause=str(error).partition("\n")[0][:200])
        return Standing(study.name, (Alert(kind="unreadable", message=cause),))


@dataclass(frozen=True)
class _Records:
    study: BaseStudy
    store: Store
    now: datetime

    def standing(self, running: bool) -> Standing:
        name, tracked = self.study.name, self.store.server or self.store.database.exists()
        run = latest_run(self.store, name) if tracked else None
        if self.study.kind == "trading":
            found = self._of_trading()
        else:
            found = self._of_forecasting(
                run, Registry(self.store, name).champion_version() if tracked else None
            )
        concerns = [] if running or not run else [*self._of_failure(run), *self._of_lateness(run)]
        if not (found.champion or running or concerns):
            concerns.append(Alert(kind="never_run", message=Message("status.never_run")))
        return replace(
            found,
            concerns=(*concerns, *found.concerns),
            running=running,
            has_report=self._path("08_reporting", "report.html").exists(),
            last_run=run.started if run else None,
            next_run=self._due_after(self.now),
        )

    def _of_forecasting(self, run: LatestRun | None, version: str | None) -> Standing:
        champion = Message("status.version", number=version) if version else None
        # The dates come from the ledger itself, because a large study's ledger.csv has only the scored rows.
        stamp = first_from_last_origin(self._path("09_ledger"))
        path = self._path("08_reporting", "ledger.csv")
        if stamp is None or not path.exists():
            return Standing(self.study.name, champion=champion)
        ledger = pd.read_csv(path, usecols=_LEDGER, dtype={"series": "category"})
        if (status := self._path("07_model_output", "status")).exists():
            alerts = list(Status.load(status).alerts)
        else:
            alerts = [Alert(kind=kind, message=text) for kind, text in (run.alerts if run else {}).items()]
        newest, schema = pd.Timestamp(stamp.origin), self._table()[1]
        if not any(alert.kind == "stale" for alert in alerts):
            alerts += self._of_staleness(newest, stamp.issued, schema)
        return Standing(
            self.study.name,
            tuple(alerts),
            simulated=schema.simulated,
            newest=newest,
            champion=champion,
            score=Score.of_last_forecast(ledger),
        )

    def _of_trading(self) -> Standing:
        if not (path := self._path("08_reporting", "leaderboard.csv")).exists():
            return Standing(self.study.name)
        board, (times, schema) = pd.read_csv(path, index_col="strategy"), self._table()
        agent, returns, newest = (
            board["selected"].idxmax(),
            board["total_return"],
            times.max().tz_localize(None),
        )
        score = Score(
            Message("status.backtest", change=returns[agent]),
            Message("status.backtest_against", change=returns[agent], held=returns[BUY_AND_HOLD]),
        )
        if (path := self._path("08_reporting", "paper.csv")).exists():
            days = pd.read_csv(path)
            change, newest = (
                100 * (days["equity"].iloc[-1] / days["equity"][0] - 1),
                max(newest, pd.Timestamp(days["date"].iloc[-1])),
            )
            score = Score(
                Message("status.paper", change=change),
                Message("status.paper_since", change=change, date=days["date"][0]),
            )
        alerts = [Alert(kind=check.name, message=check.message) for check in self._checks().alerts]
        alerts += self._of_staleness(newest, self.now, schema)
        return Standing(
            self.study.name,
            tuple(alerts),
            simulated=schema.simulated,
            newest=newest,
            champion=agent,
            score=score,
        )

    def _of_staleness(self, newest: pd.Timestamp, first_used: datetime, schema: Schema) -> list[Alert]:
        return staleness(newest, first_used, self.now, schema, self.study.data, self.study.monitor)

    def _of_failure(self, run: LatestRun) -> list[Alert]:
        if run.status == "FAILED":
            return [failure_alert(run.pipeline, run.error, self._checks())]
        cut_short = Alert(kind="failed", message=Message("status.cut_short", pipeline=run.pipeline))
        return [] if run.status == "FINISHED" else [cut_short]

    def _of_lateness(self, run: LatestRun) -> list[Alert]:
        """Any run counts, so it holds as well for cron or Airflow as for `foresail schedule`."""
        due = self._due_after(run.started)
        if due and self.now - due > _GRACE:
            return [Alert(kind="overdue", message=Message("status.overdue", due=with_zone(due)))]
        return []

    def _due_after(self, moment: datetime) -> datetime | None:
        crons = map(self.study.cron_of, self.study.schedule)
        return min((due.astimezone(cron.zone) for cron in crons if (due := cron.after(moment))), default=None)

    def _table(self) -> tuple[pd.Series, Schema]:
        frame = pd.read_parquet(self._path("02_intermediate", "table.parquet"), columns=["time"])
        return frame["time"], Schema.model_validate(frame.attrs["schema"])

    def _checks(self) -> GateResult:
        path = self._path("03_primary", "checks.json")
        return GateResult.model_validate_json(path.read_bytes()) if path.exists() else GateResult()

    def _path(self, layer: str, name: str = "") -> Path:
        return self.store.root / "data" / layer / self.study.name / name
