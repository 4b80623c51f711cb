"""Telling someone. The address is a secret, so no message repeats it."""

import logging
import os
from collections.abc import Sequence

from foresail.monitoring.settings import MonitorSettings
from foresail.monitoring.status import Alert

_SECONDS = 10


def notify(settings: MonitorSettings, study: str, alerts: Sequence[Alert]) -> str | None:
    """Post `alerts` to the webhook, if there is one. Returns a sentence if that failed."""
    address = settings.webhook.get_secret_value() if settings.webhook else os.environ.get("FORESAIL_WEBHOOK")
    if not (address and alerts):
        return None
    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each address
    text = "\n".join(f"{study}: {alert.message}" for alert in alerts)
    body = {
        # Chat services show `text`, and would read <...> in a column's name as a link or a mention.
        "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        "study": study,
        "alerts": [alert.model_dump() for alert in alerts],
    }
    try:
        response = httpx.post(address, json=body, timeout=_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The webhook could not be reached ({type(error).__name__})."
    return None if response.is_success else f"The webhook answered {response.status_code}."
