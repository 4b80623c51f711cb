"""Whether a study's data has grown stale."""

from datetime import datetime, timedelta

import pandas as pd

from foresail.data.settings import DataSettings, parse_delay
from foresail.data.table import Schema
from foresail.data.times import spell
from foresail.messages import Message
from foresail.monitoring.settings import MonitorSettings
from foresail.monitoring.status import Alert

_PATIENCE = timedelta(days=10)
_PATIENCE_STEPS = 2


def staleness(
    newest: pd.Timestamp,
    first_used: datetime,
    now: datetime,
    schema: Schema,
    data: DataSettings,
    settings: MonitorSettings,
) -> list[Alert]:
    """Without `stale_after`, old data is not stale, but data that has stopped arriving since `first_used` is."""
    if settings.stale_after:
        stale = now - newest.to_pydatetime().astimezone() > parse_delay(settings.stale_after)
        message = Message("alerts.too_old", time=spell(newest), limit=settings.stale_after)
    else:
        age, steps = now - first_used, timedelta(days=_PATIENCE_STEPS / schema.spacing.steps_per_day)
        stale = age > max(_PATIENCE, steps) and not (data.end or schema.simulated)
        message = Message("alerts.not_updated", time=spell(newest), days=age.days)
    return [Alert(kind="stale", message=message)] if stale else []
