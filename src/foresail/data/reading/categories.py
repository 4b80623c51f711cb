"""Which columns hold text, and their cells as the codes of categories."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from foresail.data.reading.numbers import FLAGS, is_missing, is_number
from foresail.data.reading.sheet import Sheet, as_text, name_key, sample, table_name

BLANK = ""
"""The label of an empty cell."""

_TICKS = {"x", *(word for word, value in FLAGS.items() if value)}
_MOST_VOTES = 3
_MANY = 30
_MOST_LOOKED_AT = 300


class Labels:
    """The labels of text columns, found over all `sheets` so that a code means the same in each.

    A model's `stored` categories say which columns are text, and keep their positions. Without them (None),
    the cells decide.
    """

    def __init__(self, sheets: Sequence[Sheet], stored: Mapping[str, tuple[str, ...]] | None) -> None:
        self._sheets = sheets
        self._stored = None if stored is None else {_key(name): each for name, each in stored.items()}
        self.are_stored = stored is not None
        self._found: dict[str, pd.Index] = {}

    def is_text(self, name: str, ids: bool = False) -> bool:
        """`ids` says that there may be a label for every series, however much they resemble numbers."""
        if self._stored is not None:
            return _key(name) in self._stored
        return self.looks_like_text(name, ids)

    def looks_like_text(self, name: str, ids: bool = False) -> bool:
        return _holds_text(self._columns(name), ids)

    def of(self, name: str) -> pd.Index:
        """The labels of a column, each as it is first spelled."""
        key = _key(name)
        if key not in self._found:
            stored = (self._stored or {}).get(key, ())
            cells = (cell for column in self._columns(name) for cell in _factorized(column)[1])
            spellings = pd.Index([*stored, *cells], dtype="str")
            self._found[key] = spellings[~folded(spellings).duplicated()]
        return self._found[key]

    def codes(self, name: str, column: pd.Series) -> np.ndarray:
        """The position of each cell of `column` among the labels of `name`, as float64."""
        codes, distinct = _factorized(column)
        return folded(self.of(name)).get_indexer(folded(distinct)).astype(float)[codes]

    def _columns(self, name: str) -> list[pd.Series]:
        return [sheet.cells[found] for sheet in self._sheets if (found := sheet.find(name))]


def folded(labels: pd.Index) -> pd.Index:
    """What is left of labels without their case, character widths and a closing full stop."""
    return labels.str.normalize("NFKC").str.lower().str.replace(r"(.)\.$", r"\1", regex=True)


def are_unset(labels: pd.Index) -> np.ndarray:
    """The positions of those that say "none"."""
    return np.flatnonzero(
        folded(labels).isin([BLANK, "0", "none", "-", *(word for word, value in FLAGS.items() if not value)])
    )


def spelled_out(codes: pd.Series, labels: Sequence[str] | pd.Index) -> pd.Series:
    """The labels that `codes` stand for; missing where there is none."""
    places = codes.fillna(-1).to_numpy(np.int64)
    return pd.Series(pd.array(list(labels), dtype="str").take(places, allow_fill=True), codes.index)


def _key(name: str) -> str:
    return name_key(table_name(name))


def _factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes into the spellings without their invisible characters and extra spaces; these may repeat."""
    codes, distinct = pd.factorize(as_text(column))
    tidy = distinct.str.normalize("NFC").str.replace("[\u200b\ufeff\0]", "", regex=True)
    return codes, tidy.str.replace("[\\s\u00a0\u202f\u3000]+", " ", regex=True).str.strip()


def _holds_text(columns: list[pd.Series], ids: bool) -> bool:
    """Whether words are the rule among the different cells, and not slips in a column of numbers.

    A cell has a vote for each of its first few rows. So 0, a and b are text although most rows hold 0, while
    a slip, which does not recur, is outvoted even by a lone 0.
    """
    if any(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        return True
    if all(column.dtype.kind in "iufb" for column in columns):
        return False
    if not ids and len({cell for column in columns for cell in sample(column) if is_number(cell)}) > _MANY:
        return False
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(as_text(column).value_counts().head(_MOST_LOOKED_AT).to_dict())
    blanks = counts.pop(BLANK, 0)
    if blanks and counts and {cell.lower() for cell in counts} <= _TICKS:
        return True  # A tick or nothing: as numbers, the blanks would be gaps, and filled with ticks.
    words = numbers = 0.0
    for cell, count in counts.items():
        votes = min(count, _MOST_VOTES)
        # "2 for 1" is a label among a few, but among very many it is a figure that could not be read.
        if is_number(cell) or (len(counts) > _MANY and not ids and re.match(r"\W*\d", cell)):
            numbers += votes
        elif cell.lower() in FLAGS:
            numbers += votes / 2  # Yes and no make one number between them.
        elif not is_missing(cell):
            words += votes
    return words > 0 and words >= numbers
