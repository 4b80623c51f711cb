"""A stock's daily bars as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foresail.data.table import Table
from foresail.data.times import wall_clock

FIELDS = ("open", "high", "low", "close", "volume")


@dataclass(frozen=True)
class Bars:
    """N days, oldest first, each with a close. A day is named by its position here."""

    dates: np.ndarray
    """[N] datetime64[D]"""
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    volume: np.ndarray
    simulated: bool = False

    @classmethod
    def of(cls, table: Table) -> Self:
        frame = table.frame[table.frame["close"].notna()]
        dates = wall_clock(frame["time"]).astype("datetime64[D]")
        return cls(
            dates, **{name: frame[name].to_numpy() for name in FIELDS}, simulated=table.schema.simulated
        )

    def __len__(self) -> int:
        return len(self.dates)

    @cached_property
    def halted(self) -> np.ndarray:
        """[N] the days on which nothing traded. Vendors mark them by an open or a volume of zero."""
        return (self.open == 0) | (self.volume == 0)

    def find(self, date: str) -> int:
        """The first day on or after an ISO date, or N if there is none."""
        return int(np.searchsorted(self.dates, np.datetime64(date, "D")))
