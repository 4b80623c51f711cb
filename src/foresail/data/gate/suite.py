"""The data gate: every check of a table, before any model sees it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from foresail.data.gate.history import History, history_rows
from foresail.data.gate.leakage import measure_leakage
from foresail.data.gate.precedent import Precedent
from foresail.data.gate.result import Check, GateResult, Measure
from foresail.data.gate.target import measure_latest, measure_missing, measure_wild, scan_latest
from foresail.data.settings import DataSettings
from foresail.data.shards import over_shards, sample_of, whole_history
from foresail.data.table import Table
from foresail.messages import Message

if TYPE_CHECKING:
    from foresail.execution.workers import Workers


def check_table(
    table: Table,
    settings: DataSettings,
    precedent: Precedent | None = None,
    training: bool = True,
    workers: "Workers | None" = None,
) -> GateResult:
    """Check a table. Bad data is reported in the result; only a mistake in the settings raises."""
    target = table.schema.target
    if not np.isfinite(table.frame[target]).any():
        message = Message("gate.target_empty", target=target)
        return GateResult(
            checks=(Check(name="target_missing", column=target, passed=False, message=message),)
        )
    # Great Expectations takes seconds to import.
    from foresail.data.gate.changes import check_changes
    from foresail.data.gate.own import check_own

    bottom = np.arange(len(table.names)) >= len({name for each in table.parents.values() for name in each})
    scans = over_shards(_scan, settings, table, workers, "Checking the data", bottom)
    found, sample = pd.concat([scan for scan, _ in scans]).sort_index(), sample_of(table)
    sample = sample.only(sample.names.isin(table.names[bottom])) if table.parents else sample
    recent = History.of(sample)
    measures = [
        measure_missing(recent, target),
        *measure_latest(found, recent, target, settings),
        *measure_wild(table, found, recent),
    ]
    measures += measure_leakage(sample, settings.gate.trust_known) if training else []
    checks = _check_measures(measures)
    if precedent and str(table.newest.date()) not in settings.gate.accept_shifts:
        # A late series is named once.
        said = any(
            each.name == "newest_blank" and not each.passed and each.severity == "stop" for each in checks
        )
        changes = check_changes(table.bottom(), sample, precedent)
        checks = [each for each in changes if not (said and each.name == "series_on_time")] + checks
    checks += _worst([checked for _, checked in scans])
    if settings.gate.expectations:  # any of them may count or add up the whole of a column
        whole = whole_history(table, bottom)
        checks += check_own(whole, history_rows(whole), settings)
    return GateResult(checks=tuple(checks))


def _scan(settings: DataSettings, shard: Table) -> tuple[pd.DataFrame, list[Check]]:
    """What must be looked for in every series: at the end of the target, and in the inputs."""
    shard, checks = shard.bottom(), []
    if shard.schema.past or shard.schema.known:
        from foresail.data.gate.inputs import check_inputs

        accepted = np.array(settings.gate.accept_shifts, "datetime64[D]")
        checks += check_inputs(shard, history_rows(shard), accepted)
    return scan_latest(shard, History.of(shard), settings), checks


def _worst(by_shard: list[list[Check]]) -> list[Check]:
    """Each check of the inputs as the first shard that failed it saw it."""
    found: dict[tuple[str, str | None], Check] = {}
    for check in (check for checks in by_shard for check in checks):
        if found.setdefault((check.name, check.column), check).passed and not check.passed:
            found[check.name, check.column] = check
    return [*found.values()]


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
    failed = [] if found.success else found.result["partial_unexpected_index_list"]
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
