"""Whether to train again, and whether the new model becomes the champion."""

import hashlib
from dataclasses import replace

import pandas as pd

from foresail import __version__
from foresail.data.settings import parse_delay
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.lines import Line
from foresail.monitoring.promotion import decide, has_seen_beyond, incumbent_for, unchanged
from foresail.monitoring.versions import (
    RELEASE,
    Candidate,
    Card,
    ChampionHistory,
    Decision,
    Promotion,
    Version,
)
from foresail.search.tuning import Tuning
from foresail.study import Study
from foresail.workflows.steps import Steps
from foresail.workflows.train import Retraining

_SHAPING = (
    "season",
    "metric",
    "quantiles",
    "above",
    "features",
    "models",
    "search",
    "seed",
    "backtest",
    "validation",
)
_NOT_SHAPING = {"path", "sql", "start", "end", "gate", "unit", "labels"}
"""Keys of `data` that either leave the model alone or show in the table's fingerprint."""


def assess(table: Table, champions: ChampionHistory, study: Study) -> Retraining:
    """Nothing is needed if the data and settings are those of the champion, or of the last attempt to replace it."""
    incumbent = _incumbent(table, champions, study)
    if incumbent is None:
        return Retraining(needed=True)
    card = incumbent.card
    same_settings = not card.changes(_settings(study))
    tried = champions.attempt == _attempt(table, study) and not has_seen_beyond(incumbent, table)
    if tried or (same_settings and card.fingerprint == table.fingerprint()):
        return Retraining(needed=False)
    age = table.newest - pd.Timestamp(card.searched_until)
    if same_settings and pd.Timedelta(0) <= age < parse_delay(study.retrain.search_every):
        return Retraining(needed=True, tuning=incumbent.model.tuning, searched_until=card.searched_until)
    return Retraining(needed=True)


def challenge(
    table: Table,
    forecaster: Forecaster,
    backtest: Backtest,
    tuning: Tuning,
    champions: ChampionHistory,
    study: Study,
    retraining: Retraining | None = None,
) -> Candidate:
    incumbent, newest = _incumbent(table, champions, study), table.newest.to_pydatetime()
    card = Card(
        line=Line.of(table, forecaster.manifest.task, incumbent.card.line if incumbent else None),
        fingerprint=table.fingerprint(),
        settings=_settings(study),
        seed=study.seed,
        window=study.backtest.window,
        trained_until=newest,
        searched_until=(retraining.searched_until if retraining else None) or newest,
    )
    return Candidate(card, forecaster, backtest, tuning)


def judge(
    table: Table, champions: ChampionHistory, study: Study, challenger: Candidate | None = None
) -> Decision:
    if challenger:
        return decide(table, challenger, champions, study.retrain, study.executor())
    incumbent = _incumbent(table, champions, study)
    assert incumbent, "training is skipped only when there is a champion"
    return unchanged(incumbent, champions)


def register(
    table: Table,
    champions: ChampionHistory,
    decision: Decision,
    study: Study,
    challenger: Candidate | None = None,
) -> tuple[list[Backtest], Promotion]:
    """A promoted model's backtest waits for a report, which is a later run's if this one is cut short."""
    promotion = Promotion(decision.incumbent, decision.message, _attempt(table, study))
    if not (challenger and decision.promotes):
        return [], promotion
    champion = next(iter(champions.versions), None)
    if champion and champion.number != decision.incumbent and champion.card.repeats(challenger.card):
        return [], replace(promotion, winner=champion.number)  # a stored decision, already carried out
    return [challenger.backtest], replace(promotion, winner=challenger)


ASSESSING: Steps = {assess: "retraining"}
PROMOTING: Steps = {challenge: "challenger", judge: "decision", register: ["unreported", "champion"]}


def _incumbent(table: Table, champions: ChampionHistory, study: Study) -> Version | None:
    return incumbent_for(table, study.task(table.schema.spacing), champions)


def _settings(study: Study) -> dict[str, str]:
    groups = {name: study.model_dump_json(include={name}) for name in _SHAPING}
    groups |= {"data": study.data.model_dump_json(exclude=_NOT_SHAPING), RELEASE: __version__}
    return {name: _digest(text) for name, text in groups.items()}


def _attempt(table: Table, study: Study) -> str:
    return _digest(f"{table.fingerprint()} {study.extent} {_settings(study)} {study.retrain.promote}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
