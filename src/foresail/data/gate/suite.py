"""The data gate: suites of expectations built from a study, and their results as plain sentences."""

import numpy as np
import pandas as pd

from foresail.data.gate.blanks import measure_missing
from foresail.data.gate.disguise import measure_disguise
from foresail.data.gate.measure import Measure
from foresail.data.gate.newest import measure_newest
from foresail.data.gate.recent import Recent, history_rows
from foresail.data.gate.result import Check, GateResult
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import spell, zone_of
from foresail.errors import ForesailError


def check_table(table: Table, settings: DataSettings) -> GateResult:
    """Check a table. Bad data is reported in the result; only a mistake in the settings raises."""
    target = table.schema.target
    if not np.isfinite(table.frame[target]).any():
        message = f"The target '{target}' is empty. Check data.target, data.start and data.end."
        return GateResult(
            checks=(Check(name="target_missing", column=target, passed=False, message=message),)
        )
    is_history = history_rows(table)
    history, future = table.frame[is_history], table.frame[~is_history]
    measures = [
        measure_missing(Recent.of(table), target),
        *measure_newest(table, settings),
        *measure_disguise(table, settings.gate.trust_known),
    ]
    checks = (
        *_check_measures(measures),
        *_check_inputs(history, (*table.schema.past, *table.schema.known)),
        *_check_horizon(future, table.schema.known),
        *_check_own_expectations(history, settings),
    )
    return GateResult(checks=checks)


def _check_measures(measures: list[Measure]) -> list[Check]:
    from great_expectations.expectations import ExpectColumnMaxToBeBetween

    from foresail.data.gate.expectations import validate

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
        for each, result in zip(measures, validate(figures, suite), strict=True)
    ]


def _check_inputs(history: pd.DataFrame, inputs: tuple[str, ...]) -> list[Check]:
    from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled

    from foresail.data.gate.expectations import validate

    suite = [Filled(column=name, min_value=0, strict_min=True) for name in inputs]
    checks = []
    for name, result in zip(inputs, validate(history, suite), strict=True):
        message = (
            f"'{name}' has values in {result.result['observed_value']:.0%} of the history."
            if result.success
            else f"The input '{name}' is empty {_span(history['time'])}. Fill it in, or take it out of "
            "data.past or data.known."
        )
        checks.append(Check(name="input_present", column=name, passed=bool(result.success), message=message))
    return checks


def _check_horizon(future: pd.DataFrame, known: tuple[str, ...]) -> list[Check]:
    from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled

    from foresail.data.gate.expectations import validate

    if future.empty:
        return []
    checks = []
    suite = [Filled(column=name, min_value=1) for name in known]
    for name, result in zip(known, validate(future, suite), strict=True):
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


def _check_own_expectations(history: pd.DataFrame, settings: DataSettings) -> list[Check]:
    from foresail.data.gate.expectations import build, error_of, validate

    own = settings.gate.expectations
    columns = {name: name for name in history.columns}
    columns |= {name: role for role, name in (("time", settings.time), ("series", settings.series)) if name}
    checks = []
    for place, each in enumerate(own):
        where = f"data.gate.expectations.{place}"
        (result,) = validate(history, [build(each, columns, zone_of(history["time"]), where)])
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
