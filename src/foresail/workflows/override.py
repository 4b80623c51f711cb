"""Entering and withdrawing a person's figures."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from foresail.data.reading.files import read_sheets
from foresail.data.settings import FileSettings
from foresail.data.table import Schema
from foresail.errors import ForesailError
from foresail.forecaster.overrides import KEYS, read_overrides
from foresail.monitoring.ledger import Entry, Ledger, Override
from foresail.study import Study


def override(
    ledger: Ledger, schema: Schema, study: Study, file: Path | None, reason: str, withdraw: bool
) -> Override:
    """The entry for the ledger, of steps of its latest forecast. Without a `file`, all of them are withdrawn."""
    if not ledger.issues:
        raise ForesailError(f"'{study.name}' has no forecast to override. Run the study first.")
    latest = ledger.issues[-1]
    rows = latest.forecast[KEYS].assign(final=float("nan"))
    if file:
        sheets = read_sheets(FileSettings(path=(str(file),)))
        rows = read_overrides(sheets, latest.forecast, study.data, schema, withdraw)
    if withdraw:
        standing = ledger.standing(latest.stamp.line)
        rows = rows[:0] if standing is None else pd.merge(rows, standing.dropna(subset="final")[KEYS])
        if rows.empty:
            raise ForesailError(
                f"There is no override to withdraw{f' at the times in {file}' if file else ''}."
            )
    return Override(
        Entry(line=latest.stamp.line, reason=reason, entered=datetime.now(UTC).replace(microsecond=0)), rows
    )
