"""The inputs of a table: static values, the codes of text, and the filling of gaps."""

import numpy as np
import pandas as pd

from foresail.data.grid import Grid
from foresail.data.reading.categories import BLANK, folded
from foresail.data.reading.records import Records
from foresail.data.reading.sheet import quoted
from foresail.data.table import UNSEEN
from foresail.data.times import instants, spell
from foresail.errors import ForesailError
from foresail.messages import Message


def fill_from_past(values: np.ndarray, name: str, grid: Grid, bygone: np.ndarray) -> list[Message]:
    """Carry each series' last value into the gaps among its `bygone` rows, in place."""
    missing = np.isnan(values)
    gaps = np.flatnonzero(missing & bygone)
    if not len(gaps):
        return []
    latest = np.maximum.accumulate(np.where(missing, -1, np.arange(len(values))))[gaps]
    fillable = (latest >= 0) & (grid.codes[latest] == grid.codes[gaps])
    gaps, latest = gaps[fillable], latest[fillable]
    if not len(gaps):
        return []
    values[gaps] = values[latest]
    longest = (gaps - latest).argmax()
    steps, end = gaps[longest] - latest[longest], spell(grid.times.iloc[gaps[longest]])
    return [Message("assembly.filled_gaps", count=len(gaps), column=name, steps=steps, time=end)]


def static_values(records: Records, name: str, end: str | None) -> tuple[np.ndarray, list[Message]]:
    """Each series' value of a static input, which any of its rows up to `end` may give, and notes."""
    column, labels = records.values[name].to_numpy(), records.labels.get(name)
    rows = np.flatnonzero(~np.isnan(column) & records.up_to(end))
    codes, given = records.codes[rows], column[rows]
    if (changes := (codes[1:] == codes[:-1]) & (given[1:] != given[:-1])).any():
        pair = rows[changes.argmax() :][:2]
        old, new = (f"{each:.12g}" if labels is None else repr(labels[int(each)]) for each in column[pair])
        raise ForesailError(
            f"The static input '{name}' changes from {old} to {new} at {spell(records.times.iloc[pair[1]])} "
            f"in series '{records.names[records.codes[pair[1]]]}' ({records.where(pair[1])}). Give each series one "
            "value, or move it to data.known or data.past."
        )
    values = np.full(len(records.names), np.nan)
    values[codes] = given
    if len(lacking := records.names[np.isnan(values)]):
        return values, [Message("assembly.static_gaps", column=name, count=len(lacking), series=lacking[0])]
    return values, []


def encode(
    values: np.ndarray, name: str, labels: pd.Index, grid: Grid, stored: tuple[str, ...] | None
) -> tuple[np.ndarray, tuple[str, ...], list[Message]]:
    """Positions in `labels`, one for each row of `grid`, as codes; the categories they index; and notes.

    Without `stored` categories, they are in order of first appearance, so that later rows change no code.
    """
    rows = np.flatnonzero(~np.isnan(values))
    positions = values[rows].astype(np.int64)
    firsts = pd.Series(instants(grid.times)[rows]).groupby(positions).min()
    found = labels[firsts.index]
    present = [label for *_, label in sorted(zip(firsts.to_numpy(), folded(found), found, strict=True))]
    learnt = set(labels[pd.unique(positions[~grid.future[rows]])] if stored is None else stored)
    # A blank means "none" only in a column whose history has blanks. Elsewhere it is a gap.
    present = [label for label in present if label != BLANK or BLANK in learnt]
    categories = tuple(present) if stored is None else stored
    places = pd.Index(categories, dtype="str").get_indexer(labels).astype(float)
    places[places < 0] = np.where(labels[places < 0] == BLANK, np.nan, UNSEEN)
    codes = np.full(len(values), np.nan)
    codes[rows] = places[positions]
    if new := [label for label in present if label not in learnt]:
        return codes, categories, [Message("assembly.new_labels", column=name, labels=quoted(new))]
    return codes, categories, []
