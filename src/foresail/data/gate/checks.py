"""The gate's suites of expectations, and their results as plain sentences."""

import pandas as pd
from great_expectations.expectations import ExpectColumnMaxToBeBetween
from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled

from foresail.data.gate.expectations import Validator
from foresail.data.gate.measure import Measure
from foresail.data.gate.own import build, error_of
from foresail.data.gate.recent import history_rows
from foresail.data.gate.result import Check
from foresail.data.reading.labels import spelled_out
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import spell, zone_of
from foresail.errors import ForesailError


def run_checks(table: Table, settings: DataSettings, measures: list[Measure]) -> tuple[Check, ...]:
    """Hold `measures` to their limits, and check the inputs and the user's own expectations."""
    validator, inputs = Validator(), (*table.schema.past, *table.schema.known)
    checks = _check_measures(validator, measures)
    if inputs or settings.gate.expectations:
        is_history = history_rows(table)
        history, future = table.frame[is_history], table.frame[~is_history]
        checks += _check_inputs(validator, history, inputs)
        checks += _check_horizon(validator, future, table.schema.known)
    if settings.gate.expectations:
        text = {name: spelled_out(history[name], labels) for name, labels in table.schema.categories.items()}
        checks += _check_own_expectations(validator, history.assign(**text), settings)
    return tuple(checks)


def _check_measures(validator: Validator, measures: list[Measure]) -> list[Check]:
    figures = pd.DataFrame({each.name: [float(each.value)] for each in measures})
    suite = [ExpectColumnMaxToBeBetween(column=each.name, max_value=each.limit) for each in measures]
    return [
        Check(
            name=each.name,
            column=each.column,
            passed=bool(result.success),
            severity=each.severity,
            message=each.message,
        )
        for each, result in zip(measures, validator.validate(figures, suite), strict=True)
    ]


def _check_inputs(validator: Validator, history: pd.DataFrame, inputs: tuple[str, ...]) -> list[Check]:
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


def _check_horizon(validator: Validator, future: pd.DataFrame, known: tuple[str, ...]) -> list[Check]:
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


def _check_own_expectations(
    validator: Validator, history: pd.DataFrame, settings: DataSettings
) -> list[Check]:
    own = settings.gate.expectations
    columns = {name: name for name in history.columns}
    columns |= {name: role for role, name in (("time", settings.time), ("series", settings.series)) if name}
    checks = []
    for place, each in enumerate(own):
        where = f"data.gate.expectations.{place}"
        (result,) = validator.validate(history, [build(each, columns, zone_of(history["time"]), where)])
        if error := error_of(result):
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
