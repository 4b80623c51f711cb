"""Scoring the ledger, and gathering every alert."""

from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.settings import DataSettings, parse_delay
from foresail.data.table import Table
from foresail.data.times import spell
from foresail.monitoring.accuracy import judge_accuracy
from foresail.monitoring.drift import drift_alerts
from foresail.monitoring.ledger import Issue, with_actuals
from foresail.monitoring.settings import MonitorSettings
from foresail.monitoring.status import Alert, Status
from foresail.monitoring.versions import Candidate, Decision

_PATIENCE = timedelta(days=10)
_PATIENCE_STEPS = 2


@dataclass(frozen=True)
class Review:
    """A run's forecast, `issue`, in the light of the `ledger` as it was before."""

    table: Table
    ledger: list[Issue]
    issue: Issue

    @property
    def issues(self) -> list[Issue]:
        """Those of this line, in the order of issue and ending with this one. None saw more than `table` holds."""
        ours = self.issue.stamp
        earlier = [
            each for each in self.ledger if each.stamp.line == ours.line and each.stamp.origin <= ours.origin
        ]
        return earlier if earlier and earlier[-1].repeats(self.issue) else [*earlier, self.issue]

    def status(
        self,
        champion: Candidate,
        checks: GateResult,
        decision: Decision | None,
        data: DataSettings,
        settings: MonitorSettings,
    ) -> Status:
        """Of several forecasts from one origin, the last is the one that is scored."""
        stamp = self.issue.stamp
        standing = {each.stamp.origin: each for each in self.issues}
        rows = with_actuals([standing[origin] for origin in sorted(standing)], self.table)
        rows = rows.drop_duplicates(["series", "origin", "time"], keep="last")
        scored = rows.dropna(subset="actual").drop(columns=["fingerprint", "issued"]).reset_index(drop=True)
        before = max(standing.keys() - {stamp.origin}, default=None)
        figures, inaccurate = judge_accuracy(scored, champion.backtest, self.table.schema.spacing)
        alerts = (
            *inaccurate,
            *self._staleness(data, settings),
            *_of_decision(decision, data),
            *(Alert(kind=check.name, message=check.message) for check in checks.alerts),
            *drift_alerts(self.table, pd.Timestamp(champion.card.trained_until)),
        )
        previous = standing[before].forecast if before else self.issue.forecast.iloc[:0]
        return Status(
            stamp.version, previous, scored, alerts, decision.message if decision else None, figures
        )

    def _staleness(self, data: DataSettings, settings: MonitorSettings) -> list[Alert]:
        """Without `stale_after`, old data is not stale, but data that has stopped arriving is."""
        origin, now = pd.Timestamp(self.issue.stamp.origin), self.issue.stamp.issued
        if settings.stale_after:
            age = now.astimezone() - origin.to_pydatetime().astimezone()
            stale = age > parse_delay(settings.stale_after)
            cause = f"is older than monitor.stale_after ({settings.stale_after})"
        else:
            age = now - next(each.stamp.issued for each in self.issues if each.stamp.origin == origin)
            steps = timedelta(days=_PATIENCE_STEPS / self.table.schema.spacing.steps_per_day)
            stale = age > max(_PATIENCE, steps) and not (data.end or self.table.schema.simulated)
            cause = f"was already the newest {age.days} days ago"
        message = f"The data is stale: its newest value, for {spell(origin)}, {cause}. Check the export."
        return [Alert(kind="stale", message=message)] if stale else []


def _of_decision(decision: Decision | None, data: DataSettings) -> list[Alert]:
    if decision and decision.outcome == "rewound" and not data.end:
        return [Alert(kind="stale", message="The data ends earlier than it did before. Check the export.")]
    return []
