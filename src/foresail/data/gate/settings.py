"""The `data.gate` block of a study."""

import datetime as dt
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from foresail.options import Many, Options, Text

Severity = Literal["stop", "alert", "note"]
"""What follows when a check fails: the run stops, or goes on with an alert or a line in the report."""


def _iso_day(value: Any) -> str:
    try:
        return dt.datetime.fromisoformat(str(value)).date().isoformat()
    except ValueError:
        raise ValueError(f"'{value}' is not a date. Write it as 2020-02-24.") from None


class ExpectationSettings(Options):
    """One of Great Expectations' expectations. Its arguments stand beside `type`, or under `kwargs`."""

    type: Text
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    severity: Severity = "stop"

    @model_validator(mode="wrap")
    @classmethod
    def _gather_arguments(cls, values: Any, validate: Any) -> Any:
        if not isinstance(values, Mapping) or not isinstance(values.get("kwargs", {}), Mapping):
            return validate(values)
        own = {key: value for key, value in values.items() if key in cls.model_fields}
        given = {**values.get("kwargs", {}), **{key: values[key] for key in values if key not in own}}
        kwargs = {key: str(value) if isinstance(value, dt.date) else value for key, value in given.items()}
        return validate({**own, "kwargs": kwargs})


class GateSettings(Options):
    """What the data gate lets through, and the user's own expectations.

    `accept_shifts` are the dates on which a real jump or gap began. `trust_known` are inputs that really are
    known ahead, however closely they follow the target. `set_aside` takes wild values as missing.
    """

    accept_shifts: Many[Annotated[str, BeforeValidator(_iso_day)]] = ()
    set_aside: bool = True
    trust_known: Many[Text] = ()
    expectations: Many[ExpectationSettings] = ()
