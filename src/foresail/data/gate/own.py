"""The user's own expectations, from their settings."""

from typing import Any

import great_expectations as gx
from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)

from foresail.data.gate.settings import ExpectationSettings
from foresail.data.times import parse_bound
from foresail.errors import ForesailError, suggest

_COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")
_RESERVED = (
    "id",
    "meta",
    "notes",
    "rendered_content",
    "batch_id",
    "result_format",
    "catch_exceptions",
    "windows",
)


def build(
    settings: ExpectationSettings, columns: dict[str, str], timezone: str | None, where: str
) -> Expectation:
    """The user's expectation. `columns` maps each name a user may write to the frame's column."""
    names = list_registered_expectation_implementations()
    if settings.type not in names:
        raise ForesailError(
            f"{where}: there is no expectation '{settings.type}'. {suggest(settings.type, names)}"
        )
    kind = get_expectation_impl(settings.type)
    allowed = [name for name in kind.__fields__ if name not in _RESERVED]
    arguments: dict[str, Any] = dict(settings.kwargs)
    for key, value in arguments.items():
        if key not in allowed:
            raise ForesailError(f"{where}: {settings.type} has no argument '{key}'. {suggest(key, allowed)}")
        if key in _COLUMN_ARGUMENTS:
            found = [
                _column(name, columns, where) for name in (value if isinstance(value, list) else [value])
            ]
            arguments[key] = found if isinstance(value, list) else found[0]
    try:
        if arguments.get("column") == "time":
            for key in arguments.keys() & {"min_value", "max_value"}:
                bound = parse_bound(str(arguments[key]), timezone, end=key == "max_value")
                arguments[key] = bound.to_pydatetime(warn=False)
        return kind(**arguments)
    except (ValueError, gx.exceptions.GreatExpectationsError) as error:
        raise ForesailError(f"{where}: {' '.join(str(error).split())[:300]}") from None


def _column(name: Any, columns: dict[str, str], where: str) -> str:
    for written, column in columns.items():
        if written.strip().casefold() == str(name).strip().casefold():
            return column
    raise ForesailError(f"{where}: the study has no column '{name}'. {suggest(str(name), columns)}")


def error_of(result: ExpectationValidationResult) -> str | None:
    """Why an expectation could not be evaluated, if it could not."""
    info = result.exception_info or {}
    for each in [info] if "raised_exception" in info else info.values():
        if each["raised_exception"]:
            return " ".join(str(each["exception_message"]).split())[:300]
    return None
