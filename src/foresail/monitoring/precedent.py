"""What a study's champion and ledger say that its next file should be like."""

from dataclasses import replace

from foresail.data.gate.precedent import Precedent
from foresail.data.gate.result import Check
from foresail.data.hierarchy import is_upper
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.features.settings import Task
from foresail.messages import Message
from foresail.monitoring.ledger import Issue
from foresail.monitoring.promotion import incumbent_for
from foresail.monitoring.versions import ChampionHistory

_ENOUGH_YEARS, _ENOUGH_STEPS = 3, 100


def precedent_for(
    table: Table, task: Task, data: DataSettings, champions: ChampionHistory, issues: list[Issue]
) -> Precedent | None:
    """None for a new line, unless that is only because the spacing has changed under the same settings."""
    version = incumbent_for(table, task, champions)
    if version is None:
        version = next(iter(champions.versions), None)
        if not (version and version.card.line.respaced(table) and version.model.forecaster.reads_like(data)):
            return None
    forecaster = version.model.forecaster
    precedent, trained_on = forecaster.precedent(), forecaster.manifest.data
    if (trained_on.start, trained_on.end) != (data.start, data.end):
        return replace(precedent, fewest_steps=0, steps=0)  # another period was asked for
    enough = max(round(_ENOUGH_YEARS * precedent.spacing.steps_per_year), _ENOUGH_STEPS)
    precedent = replace(precedent, fewest_steps=min(precedent.steps // 2, enough))
    earlier = [
        each
        for each in issues
        if each.stamp.line == version.card.line.id and each.stamp.origin <= table.newest
    ]
    if not earlier:
        return precedent
    rows = earlier[-1].forecast
    rows = rows[(rows["origin"] == rows["origin"].max()) & ~is_upper(rows["series"], table.schema.levels)]
    return replace(precedent, sizes=rows["forecast"].abs().groupby(rows["series"]).mean())


def check_same_history(
    table: Table, task: Task, data: DataSettings, champions: ChampionHistory, unattended: bool
) -> list[Check]:
    """Under the same settings, another history is more likely a wrong file than a new beginning."""
    champion, newest = next(iter(champions.versions), None), table.newest
    if not champion or incumbent_for(table, task, champions) or champion.card.line.other_task(table, task):
        return []
    accepted = str(newest.date()) in data.gate.accept_shifts
    if accepted or not champion.model.forecaster.reads_like(data):
        return []
    how = champion.card.line.difference(table, task)
    message = Message("alerts.other_history", version=champion.number, difference=how)
    return [
        Check(
            name="same_history",
            passed=False,
            severity="stop" if unattended else "alert",
            message=Message("alerts.start_afresh", finding=message) if unattended else message,
        )
    ]
