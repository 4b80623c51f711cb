"""Telling someone, by chat, email or a plain webhook. An address is a secret, so no message repeats it."""

import logging
import re
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from foresail.data.gate.result import GateResult
from foresail.messages import Language, Message
from foresail.monitoring.status import Alert

if TYPE_CHECKING:
    import apprise

_SECONDS = 10
_MOST_ALERTS = 10
# Apprise knows many more web addresses, but those may be waiting for the plain webhook's JSON.
_CHAT = re.compile(
    r"https://(hooks\.slack(-gov)?\.com/services|discord(app)?\.com/api/webhooks|chat\.googleapis\.com"
    r"|[\w.-]+\.(logic\.azure|powerplatform)\.[\w.]+(:\d+)?)/[^#]*"
)
_UNSEEN = "\N{ZERO WIDTH SPACE}"
_MARKUP = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=\])(?=\()")  # within @everyone, http://host and [text](link)
_DOMAIN = re.compile(r"(?<=\w\.)(?=[^\W\d_]{2,}\b)(?!csv|xlsx|yml|parquet)")  # within example.com


def failure_alert(pipeline: str, cause: str, checks: GateResult) -> Alert:
    """An error is in English, but if it is the gate's, the `checks` can say it in any language."""
    if stops := [check.message for check in checks.failures if check.message in cause]:
        cause = reduce(
            lambda first, second: Message("notifications.then", first=first, second=second),
            stops,
            Message("notifications.gate"),
        )
    return Alert(kind="failed", message=Message("notifications.failed", pipeline=pipeline, cause=cause))


def notify(addresses: Sequence[str], study: str, alerts: Sequence[Alert], language: Language) -> list[str]:
    """Send `alerts` to every address. Returns a sentence for each that failed.

    Alerts quote the user's data, so what a service would make a mention or a link of is broken up invisibly.
    """
    lines = [_MARKUP.sub(_UNSEEN, f"{study}: {alert.message.say(language)}") for alert in alerts]
    failures = []
    for number, address in enumerate(addresses if alerts else (), 1):
        if address.startswith(("http://", "https://")) and not _is_chat(address):
            failure = _post(address, study, alerts, "\n".join(lines))
        else:
            more = [Message("notifications.more", count=len(lines) - _MOST_ALERTS).say(language)]
            body = "\n".join(lines[:_MOST_ALERTS] + (more if len(lines) > _MOST_ALERTS else []))
            failure = _send(address, Message("notifications.title", study=study).say(language), body)
        if failure:
            failures.append(f"The alerts of {study} did not reach address {number}: {failure}.")
    return failures


def _is_chat(address: str) -> bool:
    return bool(_CHAT.fullmatch(address) and _service_at(address))


def _service_at(address: str) -> "apprise.NotifyBase | None":
    import apprise

    logging.getLogger("apprise").disabled = True  # it logs parts of an address that it cannot use
    asset = apprise.AppriseAsset(app_id="Foresail", app_desc="Foresail", image_url_mask="", image_url_logo="")
    return apprise.Apprise.instantiate(address, asset)


def _send(address: str, title: str, body: str) -> str | None:
    import apprise

    if (service := _service_at(address)) is None:
        return "it is not an address that Apprise can use"
    service.overflow_mode = apprise.OverflowMode.SPLIT  # Discord refuses a long message
    body = _DOMAIN.sub(_UNSEEN, re.sub(r"<(?=\S)", "\N{FULLWIDTH LESS-THAN SIGN}", body))
    sent = apprise.Apprise(service).notify(body, title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT)
    return None if sent else f"{service.service_name} refused the message or could not be reached"


def _post(address: str, study: str, alerts: Sequence[Alert], text: str) -> str | None:
    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each address
    body = {
        "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),  # as Slack's kin expect
        "study": study,
        "alerts": [{"kind": alert.kind, "message": str(alert.message)} for alert in alerts],
    }
    try:
        response = httpx.post(address, json=body, timeout=_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"the webhook could not be reached ({type(error).__name__})"
    return None if response.is_success else f"the webhook answered {response.status_code}"
