"""Steps at which a known input says that nothing can happen, as `open: 0` does of a shop."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from foresail.data.table import Table

_FEWEST_PRECEDENTS = 5
_ALWAYS = 0.98
_CHANCE = 1e-4


def closing_values(table: Table, among: np.ndarray) -> tuple[tuple[str, float], ...]:
    """The known inputs, each with a value, at which the target has been zero in the rows marked `among`."""
    frame, schema = table.frame, table.schema
    target = frame[schema.target].to_numpy()
    among = among & ~np.isnan(target)
    zero, found = target == 0, []
    if not (zero & among).any():
        return ()
    for name in schema.known:
        column = frame[name].to_numpy()
        for value in pd.unique(column[zero & among]) if name in schema.categories else (0, 1):
            outcomes = zero[among & (column == value)]
            # Where the target is often zero anyway, any flag would seem to be the cause.
            telling = len(outcomes) >= _FEWEST_PRECEDENTS and zero[among].mean() ** len(outcomes) < _CHANCE
            if telling and outcomes.mean() >= _ALWAYS:
                found.append((name, float(value)))
    return tuple(found)


def closed_rows(table: Table, closing: Iterable[tuple[str, float]]) -> np.ndarray:
    closed = np.zeros(len(table.frame), bool)
    for name, value in closing:
        closed |= table.frame[name].to_numpy() == value
    return closed
