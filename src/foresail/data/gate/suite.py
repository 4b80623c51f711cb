"""The data gate: every check of a table, before any model sees it."""

import numpy as np

from foresail.data.gate.history import History
from foresail.data.gate.leakage import measure_leakage
from foresail.data.gate.result import Check, GateResult
from foresail.data.gate.target import measure_latest, measure_missing
from foresail.data.settings import DataSettings
from foresail.data.table import Table


def check_table(table: Table, settings: DataSettings) -> GateResult:
    """Check a table. Bad data is reported in the result; only a mistake in the settings raises."""
    target = table.schema.target
    if not np.isfinite(table.frame[target]).any():
        message = f"The target '{target}' is empty. Check data.target, data.start and data.end."
        return GateResult(
            checks=(Check(name="target_missing", column=target, passed=False, message=message),)
        )
    from foresail.data.gate.expectations import run_checks  # Great Expectations takes seconds to import.

    measures = [
        measure_missing(History.of(table), target),
        *measure_latest(table, settings),
        *measure_leakage(table, settings.gate.trust_known),
    ]
    return GateResult(checks=run_checks(table, settings, measures))
