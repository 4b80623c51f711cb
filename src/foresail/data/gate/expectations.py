"""The gate's suites of Great Expectations, run in memory and offline, and their results as sentences."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import ExpectColumnMaxToBeBetween
from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)

from foresail.data.gate.history import history_rows
from foresail.data.gate.result import Check, Measure
from foresail.data.gate.settings import ExpectationSettings
from foresail.data.reading.categories import spelled_out
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import parse_bound, spell, zone_of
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


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


class _Validator:
    """One context in memory, for any number of suites."""

    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
        )
        with _quiet():
            context = gx.get_context(project_config=config, mode="ephemeral")
            asset = context.data_sources.add_pandas("study").add_dataframe_asset("table")
            self._rows = asset.add_batch_definition_whole_dataframe("rows")

    def validate(
        self, frame: pd.DataFrame, suite: Sequence[Expectation]
    ) -> list[ExpectationValidationResult]:
        """The result of each expectation on `frame`, in the order given."""
        if not suite:
            return []
        with _quiet():
            # A suite returns its results in an order of its own.
            numbered = [each.copy(update={"meta": {"place": place}}) for place, each in enumerate(suite)]
            batch = self._rows.get_batch({"dataframe": frame})
            results = batch.validate(gx.ExpectationSuite("gate", numbered)).results
        return sorted(results, key=lambda result: result.expectation_config.meta["place"])  # type: ignore[union-attr]


def run_checks(table: Table, settings: DataSettings, measures: list[Measure]) -> tuple[Check, ...]:
    """Hold `measures` to their limits, and check the inputs and the user's own expectations."""
    validator, inputs = _Validator(), (*table.schema.past, *table.schema.known)
    checks = _check_measures(validator, measures)
    if inputs or settings.gate.expectations:
        is_history = history_rows(table)
        history, future = table.frame[is_history], table.frame[~is_history]
        checks += _check_inputs(validator, history, inputs)
        checks += _check_horizon(validator, future, table.schema.known)
    if settings.gate.expectations:
        text = {name: spelled_out(history[name], labels) for name, labels in table.schema.categories.items()}
        checks += _check_user_expectations(validator, history.assign(**text), settings)
    return tuple(checks)


def _check_measures(validator: _Validator, measures: list[Measure]) -> list[Check]:
    figures = pd.DataFrame({each.name: [float(each.value)] for each in measures})
    suite = [ExpectColumnMaxToBeBetween(column=each.name, max_value=each.limit) for each in measures]
    results = validator.validate(figures, suite)
    return [
        Check(name=each.name, column=each.column, passed=passed, severity=each.severity, message=each.message)
        for each, passed in zip(measures, (bool(result.success) for result in results), strict=True)
    ]


def _check_inputs(validator: _Validator, history: pd.DataFrame, inputs: tuple[str, ...]) -> list[Check]:
    suite = [Filled(column=name, min_value=0, strict_min=True) for name in inputs]
    checks = []
    for name, result in zip(inputs, validator.validate(history, suite), strict=True):
        message = (
            f"'{name}' has values in {result.result['observed_value']:.0%} of the history."
            if result.success
            else f"The input '{name}' is empty {_span(history['time'])}. Fill it in, or take it out of "
            "data.past or data.known."
        )
        checks.append(Check(name="input_present", column=name, passed=bool(result.success), message=message))
    return checks


def _check_horizon(validator: _Validator, future: pd.DataFrame, known: tuple[str, ...]) -> list[Check]:
    if future.empty:
        return []
    checks = []
    suite = [Filled(column=name, min_value=1) for name in known]
    for name, result in zip(known, validator.validate(future, suite), strict=True):
        message = f"'{name}' is known over the whole horizon."
        if not result.success:
            missing = future[future[name].isna()]
            message = (
                f"The known input '{name}' is missing at {len(missing):,} of the {len(future):,} steps to "
                f"forecast, {_span(missing['time'])}{_in_series(missing, future)}. Add rows for those "
                "times with the target left blank, shorten the horizon, or move it to data.past."
            )
        checks.append(Check(name="known_ahead", column=name, passed=bool(result.success), message=message))
    return checks


def _check_user_expectations(
    validator: _Validator, history: pd.DataFrame, settings: DataSettings
) -> list[Check]:
    own = settings.gate.expectations
    columns = {name: name for name in history.columns}
    columns |= {name: role for role, name in (("time", settings.time), ("series", settings.series)) if name}
    checks = []
    for place, each in enumerate(own):
        where = f"data.gate.expectations.{place}"
        (result,) = validator.validate(
            history, [_user_expectation(each, columns, zone_of(history["time"]), where)]
        )
        if error := _error_of(result):
            raise ForesailError(f"{where}: {each.type} could not be checked: {error}")
        arguments = ", ".join(f"{key}: {value}" for key, value in each.kwargs.items())
        message = f"Your {each.type} ({arguments}) {'holds' if result.success else 'does not hold'}"
        if not result.success:
            if rows := result.result.get("partial_unexpected_index_list"):
                first = history.loc[rows[:1]]
                message += (
                    f" in {result.result['unexpected_count']:,} of {len(history):,} rows, first at "
                    f"{spell(first['time'].iloc[0])}{_in_series(first, history)}"
                )
            elif "observed_value" in result.result:
                message += f": found {str(result.result['observed_value'])[:100]}"
            message += f". Fix the data or change {where}"
        column = each.kwargs.get("column")
        checks.append(
            Check(
                name=each.type,
                column=None if column is None else str(column),
                passed=bool(result.success),
                severity=each.severity,
                message=f"{message}.",
            )
        )
    return checks


def _span(times: pd.Series) -> str:
    first, last = spell(times.min()), spell(times.max())
    return f"at {first}" if first == last else f"from {first} to {last}"


def _in_series(rows: pd.DataFrame, among: pd.DataFrame) -> str:
    """Which series `rows` belong to, if there is more than one `among` all the rows."""
    if among["series"].iloc[0] == among["series"].iloc[-1]:
        return ""
    names = rows["series"].unique()
    return f" in series '{names[0]}'" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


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
