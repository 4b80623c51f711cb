"""Counting a file's last rows with a blank target, which a table, ending at the last value, lacks."""

import numpy as np

from foresail.data.reading.records import Records
from foresail.data.table import Schema
from foresail.data.times import instants, parse_bound

_MARKET_HOLIDAY_DAYS = 2


def count_unreported(records: Records, schema: Schema, end: str | None) -> dict[str, int]:
    """For each series that has any, its rows after the last target value and up to `end`.

    Rows that hold only `known` inputs are the future and do not count. Nor do a market's weekends, or as few
    days as a holiday would explain.
    """
    values, spacing = records.values, schema.spacing
    due = np.ones(len(values), bool)
    if end:
        due &= (records.times <= parse_bound(end, schema.timezone, end=True)).to_numpy()
    observed = due & values[schema.target].notna().to_numpy()
    times = instants(records.times).view(np.int64)
    last = np.full(len(records.names), np.iinfo(np.int64).min)
    np.maximum.at(last, records.codes[observed], times[observed])
    rows = np.flatnonzero(due & (times > last[records.codes]))
    filled = values.iloc[rows].notna()
    counted = np.ones(len(rows), bool)
    if schema.known:
        own_known = filled.filter(items=schema.known)
        is_future = own_known.any(axis=1) | own_known.columns.empty
        counted &= (filled.filter(items=schema.past).any(axis=1) | ~is_future).to_numpy()
    fewest = 0.0
    if spacing.keeps_own_rows:
        counted &= records.times.iloc[rows].dt.day_of_week.isin(spacing.weekdays).to_numpy()
        fewest = _MARKET_HOLIDAY_DAYS * spacing.steps_per_day
    counts = np.bincount(records.codes[rows[counted]], minlength=len(records.names))
    return {str(records.names[code]): int(counts[code]) for code in np.flatnonzero(counts > fewest)}
