"""Whether a challenger becomes the champion, and whether the champion may forecast."""

import numpy as np

from foresail.data.shards import sample_of
from foresail.data.table import Table
from foresail.data.times import spell
from foresail.errors import ForesailError
from foresail.execution.workers import Workers
from foresail.features.settings import Task
from foresail.forecaster.distribution import BOUNDS
from foresail.messages import Message
from foresail.monitoring.contest import compare
from foresail.monitoring.lines import observed
from foresail.monitoring.score import spell_score
from foresail.monitoring.settings import RetrainSettings
from foresail.monitoring.versions import Candidate, ChampionHistory, Comparison, Decision, Version

_PLAUSIBLE_RANGES = 3


def incumbent_for(table: Table, task: Task, champions: ChampionHistory) -> Version | None:
    """The latest champion of the line that `table` is on."""
    return next((each for each in champions.versions if not each.card.line.difference(table, task)), None)


def has_seen_beyond(version: Version, table: Table) -> bool:
    return version.card.trained_until > table.newest


def require_fit_to_forecast(champion: Version, table: Table, task: Task) -> None:
    if difference := champion.card.line.difference(table, task):
        raise ForesailError(
            f"The champion (version {champion.number}) no longer fits the study: {difference}. "
            "Run or retrain the study first."
        )
    if has_seen_beyond(champion, table):
        raise ForesailError(
            f"{_seen_beyond(champion, table)}, so it has seen what it would forecast. "
            "Check the file and data.end, or retrain."
        )


def decide(
    table: Table,
    challenger: Candidate,
    champions: ChampionHistory,
    settings: RetrainSettings,
    workers: Workers,
) -> Decision:
    task = challenger.forecaster.manifest.task
    incumbent = incumbent_for(table, task, champions)
    if incumbent is None or has_seen_beyond(incumbent, table):
        if fault := _fault(challenger, table, check_range=False):
            raise ForesailError(f"The new model was not registered: {fault}. Check the settings of `models`.")
        return _unopposed(table, task, champions, incumbent)

    def ruling(outcome: str, message: Message, comparison: Comparison | None = None) -> Decision:
        return Decision.model_validate(
            {"outcome": outcome, "message": message, "incumbent": incumbent.number, "comparison": comparison}
        )

    changes = incumbent.card.changes(challenger.card.settings)
    if not changes and _same_model(challenger, incumbent.model):
        return unchanged(incumbent, champions)
    subject = (
        Message("promotion.changed_model", groups=changes) if changes else Message("promotion.new_model")
    )
    version, stays = incumbent.number, _stays(incumbent, champions)
    if fault := _fault(challenger, table, check_range=settings.promote == "earned"):
        return ruling("rejected", Message("promotion.faulty", subject=subject, fault=fault, stays=stays))
    if settings.promote == "always":
        return ruling("promoted", Message("promotion.always", subject=subject, version=version))
    if not (compared := compare(table, challenger, incumbent.model, workers)):
        return ruling("promoted", Message("promotion.uncompared", subject=subject, version=version))
    comparison, reason = compared
    facts = {"subject": subject, "reason": reason, "figures": _figures(comparison)}
    if not comparison.worse:
        return ruling("promoted", Message("promotion.promoted", **facts, version=version), comparison)
    message = Message("promotion.rejected", **facts, stays=stays)
    return ruling(
        "rejected", Message("promotion.overrule", decision=message) if changes else message, comparison
    )


def unchanged(incumbent: Version, champions: ChampionHistory) -> Decision:
    message = Message("promotion.unchanged", stays=_stays(incumbent, champions))
    return Decision(outcome="unchanged", message=message, incumbent=incumbent.number)


def _stays(incumbent: Version, champions: ChampionHistory) -> Message:
    current = incumbent.number == champions.versions[0].number
    return Message("promotion.stays" if current else "promotion.returns", version=incumbent.number)


def _unopposed(table: Table, task: Task, champions: ChampionHistory, incumbent: Version | None) -> Decision:
    if incumbent:
        message = Message("promotion.rewound", seen_beyond=_seen_beyond(incumbent, table))
        return Decision(outcome="rewound", message=message, incumbent=incumbent.number)
    if not champions.versions:
        return Decision(outcome="first", message=Message("promotion.first"))
    champion = champions.versions[0]
    difference = champion.card.line.difference(table, task)
    message = Message("promotion.new_line", version=champion.number, difference=difference)
    return Decision(outcome="new_line", message=message)


def _seen_beyond(version: Version, table: Table) -> Message:
    trained, newest = spell(version.card.trained_until), spell(table.newest)
    return Message("promotion.seen_beyond", version=version.number, trained=trained, newest=newest)


def _same_model(ours: Candidate, theirs: Candidate) -> bool:
    return all(
        getattr(ours.forecaster.manifest, part) == getattr(theirs.forecaster.manifest, part)
        for part in ("fingerprint", "models", "task")
    )


def _fault(challenger: Candidate, table: Table, check_range: bool) -> Message | None:
    """What is plainly wrong with the forecast that the challenger would issue."""
    table = sample_of(table)
    forecast = challenger.forecaster.issue(table).frame
    if not np.isfinite(forecast[["forecast", *BOUNDS]].to_numpy()).all():
        return Message("promotion.not_finite")
    seen = observed(table).groupby("series")["actual"].agg(["min", "max"]).loc[forecast["series"]]
    low, high = seen["min"].to_numpy(), seen["max"].to_numpy()
    margin = _PLAUSIBLE_RANGES * np.maximum(high - low, np.abs(high) / 4)
    wild = forecast[~forecast["forecast"].between(low - margin, high + margin) & (high > low)]
    if check_range and len(wild) and wild["series"].nunique() >= 0.02 * forecast["series"].nunique():
        first = wild.iloc[0]
        return Message("promotion.wild", value=first["forecast"], series=first["series"])
    return None


def _figures(comparison: Comparison) -> Message:
    return Message(
        "promotion.figures",
        metric=comparison.metric.upper(),
        challenger=spell_score(comparison.metric, comparison.challenger),
        champion=spell_score(comparison.metric, comparison.champion),
        rival=Message("promotion.refitted" if comparison.refitted else "promotion.champion"),
        origins=comparison.origins,
        since=spell(comparison.since),
    )
