"""Scoring the ledger, and gathering every alert."""

import numpy as np
import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.settings import DataSettings
from foresail.data.shards import sample_of
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.significance import outcome
from foresail.messages import Message
from foresail.models.catalogue import SELECTED
from foresail.monitoring.accuracy import judge_accuracy, score_overrides, window_steps
from foresail.monitoring.freshness import staleness
from foresail.monitoring.ledger import Issue, Ledger, issues_up_to, with_actuals
from foresail.monitoring.settings import MonitorSettings
from foresail.monitoring.status import Alert, Status
from foresail.monitoring.versions import Candidate, Decision

_MIN_WINDOWS = 12
_BEYOND_RANGE = 0.5
_BEYOND_JUMP = 2.0


def status_of(
    issue: Issue,
    ledger: Ledger,
    table: Table,
    champion: Candidate,
    checks: GateResult,
    decision: Decision | None,
    data: DataSettings,
    settings: MonitorSettings,
) -> Status:
    """`issue` in the light of the earlier `ledger`. Of several forecasts from one origin, the last is scored."""
    stamp, issues = issue.stamp, issues_up_to(issue, ledger.issues)
    standing = {each.stamp.origin: each for each in issues}
    rows = with_actuals([standing[origin] for origin in sorted(standing)], table)
    rows = rows.drop_duplicates(["series", "origin", "time"], keep="last")
    scored = rows.dropna(subset="actual").drop(columns=["fingerprint", "issued"]).reset_index(drop=True)
    before = max(standing.keys() - {stamp.origin}, default=None)
    figures, inaccurate = judge_accuracy(scored, champion.backtest, table.schema.spacing)
    first_used = next(each.stamp.issued for each in issues if each.stamp.origin == stamp.origin)
    alerts = (
        *inaccurate,
        *(Alert(kind="fallback", message=note) for note in issue.forecast.attrs.get("notes", ())),
        *(Alert(kind="ledger", message=message) for message in ledger.set_aside),
        *_of_skill(champion.backtest),
        *staleness(pd.Timestamp(stamp.origin), first_used, stamp.issued, table.schema, data, settings),
        *_of_decision(decision, data),
        *(Alert(kind=check.name, message=check.message) for check in checks.alerts),
        *drift_alerts(sample_of(table), pd.Timestamp(champion.card.trained_until)),
    )
    previous = standing[before].forecast if before else issue.forecast.iloc[:0]
    return Status(
        stamp.version,
        previous,
        scored,
        alerts,
        decision.message if decision else None,
        figures | score_overrides(scored),
    )


def _of_skill(backtest: Backtest) -> list[Alert]:
    score = backtest.leaderboard.set_index("model").loc[SELECTED]
    message = Message("alerts.skill", excess=-score["skill"], baseline=backtest.ensemble.reference)
    return (
        [Alert(kind="skill", message=message)] if outcome(score["skill"], score["p_value"]) == "worse" else []
    )


def _of_decision(decision: Decision | None, data: DataSettings) -> list[Alert]:
    if decision and decision.outcome == "rewound" and not data.end:
        return [Alert(kind="stale", message=Message("alerts.rewound"))]
    return []


def drift_alerts(table: Table, trained_until: pd.Timestamp) -> list[Alert]:
    """Each input's mean over the series, in the last week, against its earlier history."""
    schema, frame, steps = table.schema, table.frame, window_steps(table.schema.spacing)
    inputs = [
        name for name in (*schema.past, *schema.known) if name not in (*schema.categories, *schema.targets)
    ]
    if not inputs:
        return []
    means = frame[frame[schema.target].notna()].groupby("time")[inputs].mean()
    found = (_drift(means[name].dropna(), steps, trained_until, name in schema.past) for name in inputs)
    return [Alert(kind="drift", message=message) for message in found if message]


def _drift(values: pd.Series, steps: int, trained_until: pd.Timestamp, measured: bool) -> Message | None:
    if len(values) < _MIN_WINDOWS * steps:
        return None
    earlier, level = values.iloc[:-steps], values.iloc[-steps:].mean()
    learned = earlier[earlier.index <= trained_until]
    low, high = learned.min(), learned.max()
    if level < low - _BEYOND_RANGE * (high - low) or level > high + _BEYOND_RANGE * (high - low):
        return Message("alerts.beyond_range", column=values.name, level=level, low=low, high=high)
    levels = earlier.rolling(steps).mean()
    if abs(level - levels.iloc[-1]) > _BEYOND_JUMP * levels.diff(steps).abs().max() > 0:
        return Message("alerts.jumped", column=values.name, before=levels.iloc[-1], level=level)
    runs = np.bincount((values.diff() != 0).cumsum())
    if measured and runs[-1] >= max(2 * steps, 2 * runs[:-1].max()) and len(runs) > 2:
        return Message("alerts.stuck", column=values.name, value=values.iloc[-1], steps=runs[-1])
    return None
