"""The steps that `data.exclude` keeps from being learned or scored."""

import numpy as np
import pandas as pd

from foresail.data.grid import Grid
from foresail.data.reading.categories import are_unset
from foresail.data.reading.sheet import table_name
from foresail.data.settings import DataSettings
from foresail.data.times import moved, parse_bound, zone_of
from foresail.errors import ForesailError
from foresail.messages import Message


def exclude(
    target: np.ndarray,
    columns: dict[str, np.ndarray],
    labels: dict[str, pd.Index],
    grid: Grid,
    settings: DataSettings,
) -> tuple[np.ndarray, list[Message]]:
    """Blank the excluded steps of `target` in place. Returns them, and notes."""
    excluded, zone = np.zeros(len(target), bool), zone_of(grid.times)
    for each in settings.exclude:
        rows = ~grid.future
        if each.start:
            start = parse_bound(each.start, zone, end=False)
            # A sum that holds any excluded step is spoiled.
            rows &= (
                moved(grid.times, settings.resample.spacing, 1) > start
                if settings.resample
                else grid.times >= start
            ).to_numpy()
        if each.end:
            rows &= (grid.times <= parse_bound(each.end, zone, end=True)).to_numpy()
        if each.when:
            flag, words = np.nan_to_num(columns[name := table_name(each.when)], nan=-1), labels.get(name)
            rows &= flag > 0 if words is None else (flag >= 0) & ~np.isin(flag, are_unset(words))
        excluded |= rows
    left = np.bincount(grid.codes, ~excluded & ~np.isnan(target)) > 0
    if not left.any():
        raise ForesailError("data.exclude leaves no value to learn from. Check its dates and flags.")
    excluded &= left[grid.codes]
    target[excluded] = np.nan
    notes = [Message("assembly.excluded", count=excluded.sum())]
    if not left.all():
        notes.append(Message("assembly.not_excluded", count=(~left).sum()))
    return excluded, notes
