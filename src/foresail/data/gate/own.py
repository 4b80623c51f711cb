"""The user's own expectations, and their results as sentences."""

from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)

from foresail.data.gate.result import Check
from foresail.data.gate.settings import ExpectationSettings
from foresail.data.gate.validator import first_unexpected, in_series, validate
from foresail.data.reading.categories import spelled_out
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import parse_bound, spell, zone_of
from foresail.errors import ForesailError, suggest
from foresail.messages import Message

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


def check_own(table: Table, is_history: np.ndarray, settings: DataSettings) -> list[Check]:
    own, history = settings.gate.expectations, table.frame[is_history]
    history = history.assign(
        **{name: spelled_out(history[name], labels) for name, labels in table.schema.categories.items()}
    )
    columns = {name: name for name in history.columns}
    columns |= {name: role for role, name in (("time", settings.time), ("series", settings.id)) if name}
    checks = []
    for place, each in enumerate(own):
        where = f"data.gate.expectations.{place}"
        (result,) = validate(history, [_user_expectation(each, columns, zone_of(history["time"]), where)])
        if error := _error_of(result):
            raise ForesailError(f"{where}: {each.type} could not be checked: {error}")
        asked = {"type": each.type, "arguments": [f"{key}: {value}" for key, value in each.kwargs.items()]}
        message = (
            Message("gate.own_holds", **asked)
            if result.success
            else Message("gate.own_broken", **asked, detail=_detail(result.result, history), setting=where)
        )
        column = each.kwargs.get("column")
        checks.append(
            Check(
                name=each.type,
                column=None if column is None else str(column),
                passed=bool(result.success),
                severity=each.severity,
                message=message,
            )
        )
    return checks


def _detail(result: dict[str, Any], history: pd.DataFrame) -> str:
    """A clause on what an expectation found, if it says."""
    if result.get("partial_unexpected_index_list"):
        first = first_unexpected(history, result)
        return Message(
            "gate.own_rows",
            count=result["unexpected_count"],
            total=len(history),
            time=spell(first["time"].iloc[0]),
            series=in_series(first, history),
        )
    if "observed_value" in result:
        return Message("gate.own_found", value=str(result["observed_value"])[:100])
    return ""


def _user_expectation(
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


def _error_of(result: ExpectationValidationResult) -> str | None:
    """Why an expectation could not be evaluated, if it could not."""
    info = result.exception_info or {}
    for each in [info] if "raised_exception" in info else info.values():
        if each["raised_exception"]:
            return " ".join(str(each["exception_message"]).split())[:300]
    return None
