"""Whether a challenger becomes the champion, and whether the champion may forecast."""

import numpy as np

from foresail.data.table import Table
from foresail.data.times import spell
from foresail.errors import ForesailError
from foresail.execution.workers import Workers
from foresail.features.settings import Task
from foresail.forecaster.distribution import BOUNDS
from foresail.monitoring.contest import compare
from foresail.monitoring.lines import observed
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

    def ruling(outcome: str, message: str, comparison: Comparison | None = None) -> Decision:
        return Decision.model_validate(
            {"outcome": outcome, "message": message, "incumbent": incumbent.number, "comparison": comparison}
        )

    stays = f"{_stays(incumbent, champions)} and made this forecast"
    changes = incumbent.card.changes(challenger.card.settings)
    if not changes and _same_model(challenger, incumbent.model):
        return unchanged(incumbent, champions)
    subject = f"The new model, with other settings ({', '.join(changes)})," if changes else "The new model"
    if fault := _fault(challenger, table, check_range=settings.promote == "earned"):
        return ruling("rejected", f"{subject} was not promoted, because {fault}; {stays}.")
    replaces = f"{subject} replaces version {incumbent.number} as the champion"
    if settings.promote == "always":
        return ruling("promoted", f"{replaces} without a comparison, because retrain.promote is 'always'.")
    comparison = compare(table, challenger, incumbent.model, workers)
    if comparison is None:
        return ruling("promoted", f"{replaces}; there is no origin on which the two can be compared.")
    if comparison.worse:
        advice = " To promote it regardless, set retrain.promote to 'always'." if changes else ""
        message = f"{subject} was not promoted, because it was worse: {_figures(comparison)}. So {stays}."
        return ruling("rejected", message + advice, comparison)
    return ruling(
        "promoted", f"{replaces}, as it was not measurably worse: {_figures(comparison)}.", comparison
    )


def unchanged(incumbent: Version, champions: ChampionHistory) -> Decision:
    message = f"The data and settings are unchanged, so there is nothing to retrain; {_stays(incumbent, champions)}."
    return Decision(outcome="unchanged", message=message, incumbent=incumbent.number)


def _stays(incumbent: Version, champions: ChampionHistory) -> str:
    current = incumbent.number == champions.versions[0].number
    return f"version {incumbent.number} {'stays the champion' if current else 'of this line is the champion again'}"


def _unopposed(table: Table, task: Task, champions: ChampionHistory, incumbent: Version | None) -> Decision:
    if incumbent:
        message = f"{_seen_beyond(incumbent, table)}, so the new model replaces it without a comparison."
        return Decision(outcome="rewound", message=message, incumbent=incumbent.number)
    if not champions.versions:
        return Decision(outcome="first", message="This is the study's first model, and so its champion.")
    champion = champions.versions[0]
    return Decision(
        outcome="new_line",
        message=f"The new model starts a new line and replaces version {champion.number} as the champion, "
        f"because {champion.card.line.difference(table, task)}.",
    )


def _seen_beyond(version: Version, table: Table) -> str:
    return (
        f"Version {version.number} was trained up to {spell(version.card.trained_until)} "
        f"and the data now ends at {spell(table.newest)}"
    )


def _same_model(ours: Candidate, theirs: Candidate) -> bool:
    return all(
        getattr(ours.forecaster.manifest, part) == getattr(theirs.forecaster.manifest, part)
        for part in ("fingerprint", "models", "task")
    )


def _fault(challenger: Candidate, table: Table, check_range: bool) -> str | None:
    """What is plainly wrong with the forecast that the challenger would issue."""
    forecast = challenger.forecaster.issue(table).frame
    if not np.isfinite(forecast[["forecast", *BOUNDS]].to_numpy()).all():
        return "its forecast is not finite"
    seen = observed(table).groupby("series")["actual"].agg(["min", "max"]).loc[forecast["series"]]
    low, high = seen["min"].to_numpy(), seen["max"].to_numpy()
    margin = _PLAUSIBLE_RANGES * np.maximum(high - low, np.abs(high) / 4)
    wild = forecast[~forecast["forecast"].between(low - margin, high + margin) & (high > low)]
    if check_range and len(wild) and wild["series"].nunique() >= 0.02 * forecast["series"].nunique():
        first = wild.iloc[0]
        return f"it forecasts {first['forecast']:.4g} for '{first['series']}', far outside all history"
    return None


def _figures(comparison: Comparison) -> str:
    test = "" if comparison.p_value is None else f" (p = {comparison.p_value:.3f})"
    rival = "the champion's settings refitted to the same date" if comparison.refitted else "the champion"
    return (
        f"{comparison.metric.upper()} {comparison.challenger:.4g} against {comparison.champion:.4g} for {rival}"
        f"{test}, over {comparison.origins} origins from {spell(comparison.since)} "
        "that neither was trained on"
    )
