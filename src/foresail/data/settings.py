"""The `data` block of a study."""

import codecs
import datetime as dt
import re
import zoneinfo
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from foresail.data.gate.settings import GateSettings
from foresail.data.spacing import Market, Spacing
from foresail.errors import ForesailError, suggest
from foresail.options import Many, Options, Text, require_text

_PERIODS = {
    "15min": ("minute", 15),
    "30min": ("minute", 30),
    "1h": ("minute", 60),
    "1D": ("day", 1),
    "1W": ("week", 1),
    "1M": ("month", 1),
    "1Q": ("month", 3),
    "1Y": ("month", 12),
}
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


def _lone_or_several(value: Any) -> Any:
    names = tuple(map(require_text, value if isinstance(value, list | tuple) else [value]))
    return names if len(names) > 1 else next(iter(names), None)


def _period(value: Any) -> str:
    spellings = {name.lower(): name for name in _PERIODS}
    if (found := spellings.get(re.sub(r"^(?=\D)", "1", str(value).lower().replace(" ", "")))) is None:
        raise ValueError(f"'{value}' is not one of {', '.join(_PERIODS)}.")
    return found


OneOrMany = Annotated[str | tuple[str, ...] | None, BeforeValidator(_lone_or_several)]
"""A column's name, or the names of several."""

Levels = tuple[Many[Text], ...]


def _names(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


class FileSettings(Options):
    """Where some files are and how to read their times and numbers."""

    path: Many[Annotated[Text, BeforeValidator(_as_text_path)]] = ()
    sheet: Text | None = None
    time: Text | None = None
    series: OneOrMany = None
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

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns that tell series apart."""
        return _names(self.series)

    @property
    def id(self) -> str | None:
        """The one column that does, once several have been joined."""
        return "/".join(self.ids) or None


class ResampleSettings(Options):
    every: Annotated[str, BeforeValidator(_period)]
    how: Literal["sum", "mean", "last", "max"] = "sum"

    @property
    def spacing(self) -> Spacing:
        return Spacing.model_validate(dict(zip(("unit", "count"), _PERIODS[self.every], strict=True)))


class Exclusion(Options):
    """The steps `from` one time `to` another, or those `when` a column is set, or both at once."""

    model_config = ConfigDict(serialize_by_alias=True)

    start: Moment | None = Field(default=None, alias="from")
    end: Moment | None = Field(default=None, alias="to")
    when: Text | None = None

    @property
    def bounds(self) -> tuple[str, str]:
        """As text that sorts like the times."""
        return self.start or "0", f"{self.end or 9}~"

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if not (self.start or self.end or self.when):
            raise ValueError("give `from` and `to`, or a column under `when`.")
        if self.bounds[0] > self.bounds[1]:
            raise ValueError(f"from ({self.start}) is after to ({self.end}).")
        return self


class JoinedColumn(Options):
    """An input made from a joined file: the sum of some columns, or that sum's change from the row before."""

    sum: Many[Text] = Field(min_length=1)
    change: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_lone_name(cls, values: Any) -> Any:
        return {"sum": values} if isinstance(values, str | int | float) else values


class JoinSettings(FileSettings):
    """More files on a calendar of their own. `delay` runs from a row's stamp to its publication.

    `issued` is the column that says when each row, itself a forecast, was issued.
    """

    columns: Annotated[dict[Text, JoinedColumn], BeforeValidator(_named_columns)] = Field(min_length=1)
    delay: Annotated[str, BeforeValidator(_delay)] | None = None
    issued: Text | None = Field(default=None, exclude_if=_is_unset)

    @model_validator(mode="after")
    def _require_path(self) -> Self:
        if not self.path:
            raise ValueError("a joined file needs its path.")
        if self.issued and any(column.change for column in self.columns.values()):
            raise ValueError("`change` cannot be taken of forecasts that have `issued`.")
        return self


class SqlSettings(Options):
    """A `table` or a `query`, in the database whose connection string is in the Kedro `credentials` of this name."""

    credentials: Text
    table: Text | None = None
    query: Text | None = None
    _connection_string: SecretStr | None = None  # private, so that it is in no dump

    @model_validator(mode="before")
    @classmethod
    def _refuse_secrets(cls, values: Any) -> Any:
        """Before any other check can quote one."""
        name = values.get("credentials", "") if isinstance(values, Mapping) else None
        if not (isinstance(name, str) and re.fullmatch(r"[\w.-]*", name)):
            raise ValueError(
                "write it as {credentials: NAME, table: TABLE}, and put the connection string under NAME in "
                "conf/local/credentials.yml."
            )
        return values

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give either `table` or `query`.")
        return self

    @property
    def connection_string(self) -> str:
        if self._connection_string is None:
            raise ForesailError(
                f"data.sql: there are no credentials '{self.credentials}' with a connection string. In "
                f"conf/local/credentials.yml, write {self.credentials}: {{con: CONNECTION_STRING}}."
            )
        return self._connection_string.get_secret_value()

    def with_credentials(self, credentials: Mapping[str, Any]) -> Self:
        entry, copy = credentials.get(self.credentials), self.model_copy()
        if isinstance(entry, Mapping) and entry.get("con"):
            copy._connection_string = SecretStr(str(entry["con"]))
        return copy


class DataSettings(FileSettings):
    """Where a study's data is and what its columns mean."""

    sql: SqlSettings | None = Field(default=None, exclude_if=_is_unset)
    target: OneOrMany = None
    past: Many[Text] = ()
    known: Many[Text] = ()
    # Left out of dumps when empty, because ledgers hold hashes of those.
    static: Many[Text] = Field(default=(), exclude_if=lambda names: not names)
    resample: ResampleSettings | None = Field(default=None, exclude_if=_is_unset)
    absent: Literal["zero", "missing"] | None = Field(default=None, exclude_if=_is_unset)
    exclude: Many[Exclusion] = Field(default=(), exclude_if=lambda each: not each)
    unit: Text | None = Field(default=None, exclude_if=_is_unset)
    labels: dict[Annotated[str, BeforeValidator(str)], Text] = Field(
        default={}, exclude_if=lambda each: not each
    )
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

    @property
    def targets(self) -> tuple[str, ...]:
        return _names(self.target)

    @property
    def statics(self) -> tuple[str, ...]:
        """Each of several ids says what kind of series one is, as a static input does."""
        return (*(name for name in self.ids if len(self.ids) > 1 and name not in self.static), *self.static)

    @property
    def flags(self) -> tuple[str, ...]:
        """The columns that are read only to exclude steps."""
        named = dict.fromkeys(each.when for each in self.exclude)
        return tuple(name for name in named if name and name not in (*self.past, *self.known))

    def with_credentials(self, credentials: Mapping[str, Any]) -> Self:
        """A copy that can be read, given all of the project's credentials."""
        return self.model_copy(update={"sql": self.sql and self.sql.with_credentials(credentials)})

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if self.path and self.sql:
            raise ValueError("give either `path` or `sql`, not both.")
        return self

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        periods = sorted((each for each in self.exclude if not each.when), key=lambda each: each.bounds)
        for earlier, later in pairwise(periods):
            if later.bounds[0] <= earlier.bounds[1]:
                raise ValueError(
                    f"exclude: the period from {later.start or 'the start'} overlaps the one to "
                    f"{earlier.end or 'the end'}. Write them as one."
                )
        return self

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        ids = (name for name in self.ids if name not in self.static)
        named = [
            name for name in (self.time, *ids, *self.targets, *self.past, *self.known, *self.static) if name
        ]
        if repeated := [name for name in named if named.count(name) > 1]:
            raise ValueError(
                f"'{repeated[0]}' is named twice among time, series, target, past, known and static. "
                "A column has one role, and the target's own past is used without being listed."
            )
        for name in self.joined:
            if self.joined.count(name) > 1 or name in self.targets:
                raise ValueError(f"the joined column '{name}' needs a name that no other column has.")
            if name in self.static:
                raise ValueError(f"the static input '{name}' cannot be joined. Put it in the main data.")
        if self.start and self.end and self.start[:10] > self.end[:10]:
            raise ValueError(f"start ({self.start}) is after end ({self.end}).")
        return self
