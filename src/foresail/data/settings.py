"""The `data` block of a study."""

import codecs
import datetime as dt
import re
import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from foresail.data.gate.settings import GateSettings
from foresail.data.spacing import Market
from foresail.errors import suggest
from foresail.options import Many, Options, Text

_DELAY = re.compile(r"(\d{1,5}) ?(min|minutes?|h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_DELAY_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _iso_moment(value: Any) -> str:
    text = value.isoformat() if isinstance(value, dt.date) else str(value).strip()
    if parts := re.fullmatch(r"(\d{4})[-./] ?(\d\d?)[-./] ?(\d\d?)\.?([ T].+)?", text):
        text = f"{parts[1]}-{parts[2]:0>2}-{parts[3]:0>2}{parts[4] or ''}"
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or not 1700 <= moment.year <= 2200:
        raise ValueError(f"'{text}' is not a date. Write it as 2014-01-31 or 2014-01-31 09:00.")
    return moment.date().isoformat() if len(text) <= 10 else moment.isoformat()


def _zone(name: str) -> str:
    if re.fullmatch(r"UTC[+-](0\d|1[0-4]):[0-5]\d", name):
        return name
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        by_city = [zone for key, zone in zones.items() if key.endswith(f"/{name.lower()}")]
        advice = suggest(by_city[0] if by_city else name, ["Asia/Seoul", "UTC", *sorted(zones.values())])
        raise ValueError(f"'{name}' is not a time zone. {advice}") from None
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding such as utf-8, cp949, cp1252 or gb18030.") from None
    return codecs.lookup(name).name


def _date_format(text: str) -> str:
    if not re.search("%[YyG]", text) or "%" in re.sub("%[aAbBdfGHIjmMpqSuUVwWyYz%]", "", text):
        raise ValueError(f"'{text}' is not a date format with a year, such as '%d/%m/%Y' or '%G-%V'.")
    return text


def _is_unset(value: Any) -> bool:
    return value is None


def parse_delay(text: str) -> dt.timedelta:
    """The length of a delay such as `3D`, `36h` or `2W`."""
    parts = _DELAY.fullmatch(text)
    if parts is None:
        raise ValueError(f"'{text}' is not a delay. Write it with a unit, as in 3D, 36h, 90min or 2W.")
    return dt.timedelta(**{_DELAY_UNITS[parts[2][0].lower()]: int(parts[1])})


def _delay(value: Any) -> str:
    text = "0D" if str(value) == "0" else str(value).strip()
    parse_delay(text)
    return text


def _as_text_path(value: Any) -> Any:
    return value.__fspath__() if hasattr(value, "__fspath__") else value


def _named_columns(value: Any) -> Any:
    if isinstance(value, str):
        return {value: value}
    return {name: name for name in value} if isinstance(value, list | tuple) else value


Moment = Annotated[str, BeforeValidator(_iso_moment)]
"""A date, or a date and time, kept as ISO 8601 text."""


class FileSettings(Options):
    """Where some files are and how to read their times and numbers."""

    path: Many[Annotated[Text, BeforeValidator(_as_text_path)]] = ()
    sheet: Text | None = None
    time: Text | None = None
    series: Text | None = None
    timezone: Annotated[Text, AfterValidator(_zone)] | None = None
    stamps: Literal["start", "end"] = "start"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    # Left out of dumps when unset, because ledgers hold hashes of those.
    date_format: Annotated[Text, AfterValidator(_date_format)] | None = Field(
        default=None, exclude_if=_is_unset
    )
    missing: Many[Annotated[str, BeforeValidator(str)]] | None = Field(default=None, exclude_if=_is_unset)
    encoding: Annotated[Text, AfterValidator(_encoding)] | None = Field(default=None, exclude_if=_is_unset)


class JoinedColumn(Options):
    """An input made from a joined file: the sum of some columns, or that sum's change from the row before."""

    sum: Many[Text] = Field(min_length=1)
    change: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_lone_name(cls, values: Any) -> Any:
        return {"sum": values} if isinstance(values, str | int | float) else values


class JoinSettings(FileSettings):
    """More files on a calendar of their own. `delay` runs from a row's stamp to its publication."""

    columns: Annotated[dict[Text, JoinedColumn], BeforeValidator(_named_columns)] = Field(min_length=1)
    delay: Annotated[str, BeforeValidator(_delay)] | None = None

    @model_validator(mode="after")
    def _require_path(self) -> Self:
        if not self.path:
            raise ValueError("a joined file needs its path.")
        return self


class DataSettings(FileSettings):
    """Where a study's data is and what its columns mean."""

    target: Text | None = None
    past: Many[Text] = ()
    known: Many[Text] = ()
    # Left out of dumps when empty, because ledgers hold hashes of those.
    static: Many[Text] = Field(default=(), exclude_if=lambda names: not names)
    holidays: Text | None = None
    extra_holidays: Many[Moment] = ()
    market: Market | Literal["none"] | None = None
    closures: Many[Moment] = ()
    start: Moment | None = None
    end: Moment | None = None
    join: Many[JoinSettings] = ()
    simulated: bool = False
    gate: GateSettings = GateSettings()

    @property
    def joined(self) -> list[str]:
        """The columns that come from other files."""
        return [name for join in self.join for name in join.columns]

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        series = None if self.series in self.static else self.series
        inputs = (*self.past, *self.known, *self.static)
        named = [name for name in (self.time, series, self.target, *inputs) if name]
        if repeated := [name for name in named if named.count(name) > 1]:
            raise ValueError(
                f"'{repeated[0]}' is named twice among time, series, target, past, known and static. "
                "A column has one role, and the target's own past is used without being listed."
            )
        for name in self.joined:
            if self.joined.count(name) > 1 or name == self.target:
                raise ValueError(f"the joined column '{name}' needs a name that no other column has.")
            if name in self.static:
                raise ValueError(f"the static input '{name}' cannot be joined. Put it in the main data.")
        if self.start and self.end and self.start[:10] > self.end[:10]:
            raise ValueError(f"start ({self.start}) is after end ({self.end}).")
        return self
