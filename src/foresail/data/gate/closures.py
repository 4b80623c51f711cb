"""Closures that a known input announces, such as a shop's `open` flag."""

import numpy as np
import pandas as pd

from foresail.data.gate.recent import Recent, history_rows, series_starts
from foresail.data.gate.verdict import GROSS_DAYS
from foresail.data.table import Table
from foresail.data.times import DAY, instants

_FEWEST_PRECEDENTS = 5
_ALWAYS = 0.98
_SHORTEST_DAYS = 3


def closed_at_the_end(table: Table, recent: Recent) -> tuple[np.ndarray, np.ndarray]:
    """For each series of `recent`, whether it was closed on its last days, and whether on the next ones.

    It takes more than a weekend, since a closed Sunday says nothing about the rest of the week.
    """
    closed = _closed_rows(table)
    if not closed.any():
        return np.zeros(len(recent.names), bool), np.zeros(len(recent.names), bool)
    starts = np.flatnonzero(series_starts(table.frame))
    chosen = pd.Index(table.frame["series"].iloc[starts]).get_indexer(pd.Index(recent.names))
    firsts, ends = starts[chosen, None], np.append(starts[1:], len(closed))[chosen, None]
    nexts = firsts + np.add.reduceat(history_rows(table), starts, dtype=int)[chosen, None]
    steps = np.arange(recent.steps(_SHORTEST_DAYS))
    before, after = (
        (closed.take(rows, mode="clip") & (rows >= firsts) & (rows < ends)).all(axis=1)
        for rows in (nexts - 1 - steps, nexts + steps)
    )
    return before, after


def _closed_rows(table: Table) -> np.ndarray:
    """The rows where a known input has a value at which the target, before its newest stretch, was zero."""
    frame, schema = table.frame, table.schema
    target, times = frame[schema.target].to_numpy(), instants(frame["time"])
    seen = ~np.isnan(target)
    earlier = seen & (times < times[seen].max() - GROSS_DAYS * DAY)
    zero, closed = target == 0, np.zeros(len(frame), bool)
    # Where the target is mostly zero anyway, any flag would seem to be the cause.
    if not _FEWEST_PRECEDENTS <= (zero & earlier).sum() <= earlier.sum() / 2:
        return closed
    for name in schema.known:
        column = frame[name].to_numpy()
        for value in pd.unique(column[zero & earlier]) if name in schema.categories else (0, 1):
            marked = column == value
            outcomes = zero[marked & earlier]
            if len(outcomes) >= _FEWEST_PRECEDENTS and outcomes.mean() >= _ALWAYS:
                closed |= marked
    return closed
