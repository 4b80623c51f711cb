"""Finding a series' values by time, for many series at once."""

import numpy as np
import pandas as pd

from foresail.data.times import instants


class Lookup:
    """The `values` that are not missing, of rows sorted by their series' `codes` and their `times`."""

    def __init__(self, codes: np.ndarray, times: pd.Series, values: np.ndarray) -> None:
        self.rows = np.flatnonzero(~np.isnan(values))
        self.codes, self.values = codes[self.rows], values[self.rows]
        moments = instants(times)[self.rows]
        self.distinct = np.unique(moments)
        self.keys = self._keys(self.codes, moments)

    def latest(self, codes: np.ndarray, times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Each series' last value at or before each time, and that value's row; NaN and -1 for none."""
        found = self._rank(codes, instants(times)) - 1
        found = np.where(np.append(self.codes, -2)[found] == codes, found, -1)
        return np.append(self.values, np.nan)[found], np.append(self.rows, -1)[found]

    def mean(self, codes: np.ndarray, starts: pd.Series, ends: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the number of each series' values from each start to just before its end."""
        tick = np.timedelta64(1, "us")
        before, through = (self._rank(codes, instants(each) - tick) for each in (starts, ends))
        totals, counts = np.append(0, np.cumsum(self.values)), through - before
        return (totals[through] - totals[before]) / np.maximum(counts, 1), counts

    def _keys(self, codes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Whole numbers that sort as the pairs of code and moment do."""
        return codes * (len(self.distinct) + 1) + np.searchsorted(self.distinct, moments, side="right")

    def _rank(self, codes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """How many of the values are at or before each pair."""
        return np.searchsorted(self.keys, self._keys(codes, moments), side="right")
