"""The `retrain`, `monitor` and `schedule` blocks of a study."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from foresail.data.settings import FileSettings, parse_delay
from foresail.errors import ForesailError
from foresail.options import Many, Options, Text


def _duration(value: Any) -> str:
    parse_delay(str(value))
    return str(value)


def _address(value: Any) -> Any:
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if not (isinstance(text, str) and re.match(r"\w+://", text)):
        raise ValueError("an address starts with its kind and ://, as in https:// or mailtos:// for email.")
    return value


def _zone(name: str) -> str | None:
    try:
        return FileSettings.parse({"timezone": name}).timezone
    except ForesailError as error:
        raise ValueError(error.message.removeprefix("timezone: ")) from None


Duration = Annotated[str, BeforeValidator(_duration)]


class RetrainSettings(Options):
    """`search_every` is counted in the data's time. `promote: always` skips the comparison with the champion."""

    search_every: Duration = "13W"
    promote: Literal["earned", "always"] = "earned"


class MonitorSettings(Options):
    """`stale_after` is the greatest age of the newest value, by the clock.

    Alerts go to each address in `webhook`, and to those in the `webhook` of the Kedro `credentials` of this name.
    """

    stale_after: Duration | None = None
    webhook: Many[Annotated[SecretStr, BeforeValidator(_address)]] | None = None
    credentials: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None

    def addresses(self, credentials: Mapping[str, Any]) -> list[str]:
        """Given all of the project's credentials. Without any of its own, those in FORESAIL_WEBHOOK."""
        secrets = self.webhook or ()
        if self.credentials:
            entry = credentials.get(self.credentials)
            if not (isinstance(entry, Mapping) and entry.get("webhook")):
                raise ForesailError(
                    "monitor.credentials names no entry with an address. In conf/local/credentials.yml, "
                    f"write {self.credentials}: {{webhook: ADDRESS}}."
                )
            where = f"The credentials of monitor: {self.credentials}"
            secrets += self.parse({"webhook": entry["webhook"]}, where).webhook or ()
        return [each.get_secret_value() for each in secrets] or os.environ.get("FORESAIL_WEBHOOK", "").split()


class ScheduleSettings(Options):
    """`run` is one of the study's routines, by default its first, or `all` for the whole study."""

    cron: Text
    timezone: Annotated[Text, AfterValidator(_zone)] | None = None
    run: Text | None = None
