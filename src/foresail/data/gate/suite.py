"""The data gate: every check of a table, before any model sees it."""

import numpy as np
import pandas as pd

from foresail.data.gate.history import History, history_rows
from foresail.data.gate.leakage import measure_leakage
from foresail.data.gate.precedent import Precedent
from foresail.data.gate.result import Check, GateResult, Measure
from foresail.data.gate.target import measure_latest, measure_missing, measure_wild
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.messages import Message


def check_table(
    table: Table, settings: DataSettings, precedent: Precedent | None = None, training: bool = True
) -> GateResult:
    """Check a table. Bad data is reported in the result; only a mistake in the settings raises."""
    table, target = table.bottom(), table.schema.target
    if not np.isfinite(table.frame[target]).any():
        message = Message("gate.target_empty", target=target)
        return GateResult(
            checks=(Check(name="target_missing", column=target, passed=False, message=message),)
        )
    # Great Expectations takes seconds to import.
    from foresail.data.gate.changes import check_changes
    from foresail.data.gate.inputs import check_inputs
    from foresail.data.gate.own import check_own

    recent, is_history = History.of(table), history_rows(table)
    measures = [
        measure_missing(recent, target),
        *measure_latest(table, settings),
        *measure_wild(table, recent),
    ]
    measures += measure_leakage(table, settings.gate.trust_known) if training else []
    accepted, checks = np.array(settings.gate.accept_shifts, "datetime64[D]"), _check_measures(measures)
    if precedent and str(table.newest.date()) not in settings.gate.accept_shifts:
        # A late series is named once.
        said = any(
            each.name == "newest_blank" and not each.passed and each.severity == "stop" for each in checks
        )
        changes = check_changes(table, is_history, precedent)
        checks = [each for each in changes if not (said and each.name == "series_on_time")] + checks
    if table.schema.past or table.schema.known:
        checks += check_inputs(table, is_history, accepted)
    if settings.gate.expectations:
        checks += check_own(table, is_history, settings)
    return GateResult(checks=tuple(checks))


def _check_measures(measures: list[Measure]) -> list[Check]:
    """No expectation on a column can find a shift or a disguise, so those are held to a limit once measured."""
    from great_expectations.expectations import ExpectColumnPairValuesAToBeGreaterThanB

    from foresail.data.gate.validator import validate

    figures = pd.DataFrame(
        [(each.value, each.limit) for each in measures], columns=["value", "limit"], dtype=float
    )
    (found,) = validate(
        figures, [ExpectColumnPairValuesAToBeGreaterThanB(column_A="limit", column_B="value", or_equal=True)]
    )
    failed = found.result["partial_unexpected_index_list"]
    return [
        Check(
            name=each.name,
            column=each.column,
            passed=at not in failed,
            severity=each.severity,
            message=each.message,
        )
        for at, each in enumerate(measures)
    ]
