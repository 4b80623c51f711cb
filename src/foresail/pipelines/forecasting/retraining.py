"""Nodes that put a challenger to the promotion gate."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from foresail import __version__
from foresail.data.gate.result import GateResult
from foresail.data.settings import parse_delay
from foresail.data.table import Table
from foresail.data.times import parse_bound
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.plan import Plan
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.lines import Line, newest_time
from foresail.monitoring.promotion import decide, has_seen_beyond, incumbent_for, unchanged
from foresail.monitoring.versions import Candidate, Card, Decision, Nomination, Succession, Version
from foresail.pipelines.forecasting import nodes
from foresail.search.tuning import Tuning
from foresail.study import Study

_SHAPING = ("season", "metric", "features", "models", "search", "seed", "backtest", "validation")
_NOT_SHAPING = {"path", "start", "end", "gate"}  # of `data`: the fingerprint tells what these change


@dataclass(frozen=True)
class Trained:
    """What retraining made. `curves` are the losses by model."""

    candidate: Candidate
    curves: dict[str, dict[str, list[float]]]
    searched: bool


@dataclass(frozen=True)
class Challenger:
    trained: Trained | None
    """None if the data and settings are those of the champion, or of the last attempt to replace it."""


def judge(
    table: Table,
    forecaster: Forecaster,
    backtest: Backtest,
    tuning: Tuning,
    succession: Succession,
    study: Study,
) -> Decision:
    challenger = Candidate(_card(table, succession, study), forecaster, backtest, tuning)
    return decide(table, challenger, succession, study.retrain, study.executor())


def register(
    table: Table,
    forecaster: Forecaster,
    backtest: Backtest,
    tuning: Tuning,
    succession: Succession,
    decision: Decision,
    study: Study,
) -> Nomination:
    challenger = Candidate(_card(table, succession, study), forecaster, backtest, tuning)
    return Nomination(decision, challenger, _attempt(table, study))


def challenge(
    table: Table, checks: GateResult, succession: Succession, study: Study, search_folder: Path | None = None
) -> Challenger:
    """The training nodes in one, since Kedro cannot skip nodes when there turns out to be nothing to do."""
    checks.raise_if_failed()
    incumbent = _incumbent(table, succession, study)
    if incumbent and _nothing_new(table, incumbent, succession, study):
        return Challenger(None)
    plan = _recent_plan(table, checks, study)
    scalers = nodes.scale(table, plan)
    windows = nodes.window(table, plan, scalers)
    tuned = incumbent if incumbent and _tuning_holds(table, incumbent, study) else None
    tuning = tuned.model.tuning if tuned else nodes.tune(table, plan, scalers, windows, study, search_folder)
    predictions = nodes.train(table, plan, scalers, windows, tuning, study)
    backtest = nodes.evaluate(table, plan, predictions)
    forecaster = nodes.fit(table, plan, scalers, windows, tuning, backtest, study)
    card = _card(table, succession, study, tuned.card.searched_until if tuned else None)
    candidate = Candidate(card, forecaster, backtest, tuning)
    return Challenger(Trained(candidate, predictions.attrs["curves"], searched=not tuned))


def judge_challenger(table: Table, challenger: Challenger, succession: Succession, study: Study) -> Decision:
    if challenger.trained:
        return decide(table, challenger.trained.candidate, succession, study.retrain, study.executor())
    incumbent = _incumbent(table, succession, study)
    assert incumbent, "training is skipped only when there is a champion"
    return unchanged(incumbent, succession)


def register_challenger(table: Table, challenger: Challenger, decision: Decision, study: Study) -> Nomination:
    return Nomination(
        decision, challenger.trained.candidate if challenger.trained else None, _attempt(table, study)
    )


def _incumbent(table: Table, succession: Succession, study: Study) -> Version | None:
    return incumbent_for(table, study.task(table.schema.spacing).horizon, succession)


def _nothing_new(table: Table, incumbent: Version, succession: Succession, study: Study) -> bool:
    if succession.attempt == _attempt(table, study) and not has_seen_beyond(incumbent, table):
        return True
    return incumbent.card.fingerprint == table.fingerprint() and not incumbent.card.changes(_settings(study))


def _tuning_holds(table: Table, incumbent: Version, study: Study) -> bool:
    age = newest_time(table) - pd.Timestamp(incumbent.card.searched_until)
    fresh = pd.Timedelta(0) <= age < parse_delay(study.retrain.search_every)
    return fresh and not incumbent.card.changes(_settings(study))


def _recent_plan(table: Table, checks: GateResult, study: Study) -> Plan:
    """The default, recent backtest in place of one whose fixed start has fallen further behind."""
    rolling = study.model_copy(update={"backtest": study.backtest.model_copy(update={"start": None})})
    plan = nodes.split(table, checks, rolling)
    if study.backtest.start:
        timeline, tests = plan.panel(table).timeline, [fold for fold in plan.folds if fold.role == "test"]
        start = parse_bound(study.backtest.start, table.schema.timezone, end=False)
        if timeline[tests[0].until] < start <= timeline[tests[-1].origins[-1] + 1]:
            return nodes.split(table, checks, study)
    return plan


def _card(table: Table, succession: Succession, study: Study, searched_until: datetime | None = None) -> Card:
    incumbent, newest = _incumbent(table, succession, study), newest_time(table).to_pydatetime()
    return Card(
        line=Line.of(
            table, study.task(table.schema.spacing).horizon, incumbent.card.line if incumbent else None
        ),
        fingerprint=table.fingerprint(),
        settings=_settings(study),
        seed=study.seed,
        window=study.backtest.window,
        trained_until=newest,
        searched_until=searched_until or newest,
    )


def _settings(study: Study) -> dict[str, str]:
    groups = {name: study.model_dump_json(include={name}) for name in _SHAPING}
    groups |= {"data": study.data.model_dump_json(exclude=_NOT_SHAPING), "Foresail's version": __version__}
    return {name: _digest(text) for name, text in groups.items()}


def _attempt(table: Table, study: Study) -> str:
    return _digest(f"{table.fingerprint()} {study.horizon} {_settings(study)} {study.retrain.promote}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
