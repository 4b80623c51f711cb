"""The `retrain`, `monitor` and `schedule` blocks of a study."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, SecretStr

from foresail.data.settings import FileSettings, parse_delay
from foresail.errors import ForesailError
from foresail.options import Options, Text


def _duration(value: Any) -> str:
    parse_delay(str(value))
    return str(value)


def _address(value: Any) -> Any:
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if not (isinstance(text, str) and text.startswith(("http://", "https://"))):
        raise ValueError("a webhook is an address that starts with https:// or http://.")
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
    """`stale_after` is the greatest age of the newest value, by the clock."""

    stale_after: Duration | None = None
    webhook: Annotated[SecretStr, BeforeValidator(_address)] | None = None


class ScheduleSettings(Options):
    """`run` is one of the study's routines, by default its first, or `all` for the whole study."""

    cron: Text
    timezone: Annotated[Text, AfterValidator(_zone)] | None = None
    run: Text | None = None
