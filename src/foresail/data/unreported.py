"""Counting a file's last rows with a blank target, which a table, ending at the last value, lacks."""

import numpy as np

from foresail.data.reading.labels import BLANK
from foresail.data.reading.records import Records
from foresail.data.table import Schema
from foresail.data.times import wall_clock, weekday_of

_MARKET_HOLIDAY_DAYS = 2


def count_unreported(records: Records, schema: Schema, end: str | None) -> dict[str, int]:
    """For each series that has any, its rows after the last target value and up to `end`.

    Rows that hold only `known` inputs are the future and do not count. Nor do a market's weekends, or as few
    days as a holiday would explain.
    """
    spacing, codes, due = schema.spacing, records.codes, records.up_to(end)
    filled = {name: ~np.isnan(column.to_numpy()) for name, column in records.values.items()}
    for name in records.labels.keys() & set(schema.past):
        # A blank is what a future row has in a `past` column.
        filled[name] &= ~records.values[name].isin(np.flatnonzero(records.labels[name] == BLANK)).to_numpy()
    seen = np.flatnonzero(due & filled[schema.target])
    last = np.full(len(records.names), -1)
    np.maximum.at(last, codes[seen], seen)
    due = due & (np.arange(len(codes)) > last[codes])
    if schema.known:
        known, past = (
            [filled[name] for name in names if name in filled] for names in (schema.known, schema.past)
        )
        is_future = np.any(known, axis=0) if known else np.True_
        due &= np.any(past, axis=0) | ~is_future
    fewest = 0.0
    if spacing.keeps_own_rows:
        due[due] = np.isin(weekday_of(wall_clock(records.times)[due]), spacing.weekdays)
        fewest = _MARKET_HOLIDAY_DAYS * spacing.steps_per_day
    counts = np.bincount(codes[due], minlength=len(records.names))
    return {str(records.names[code]): int(counts[code]) for code in np.flatnonzero(counts > fewest)}
