"""A column of times of day, or of numbered hours, beside a column of dates."""

import re

import numpy as np
import pandas as pd

from foresail.data.reading.dates import SECOND, Stamps
from foresail.data.reading.sheet import Sheet
from foresail.data.reading.spellings import plain, read_clock
from foresail.data.reading.text import as_text, sample, shown
from foresail.errors import ForesailError


def holds_clocks(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    cells = sample(column)[:12]
    return bool(cells) and 2 * sum(read_clock(_range_start(cell)) is not None for cell in cells) > len(cells)


def _range_start(cell: str) -> str:
    return re.sub(r" ?[-~–] ?\d\d?(:\d\d|시|時)?$", "", plain(cell))


def with_clock(sheet: Sheet, days: Stamps, name: str, minute: str | None) -> Stamps:
    """Add a column of times of day. Hours numbered 1 to 24 stand at their start, as hour columns do."""
    text = as_text(sheet.cells[name])
    codes, distinct = pd.factorize(text)
    cells = [_range_start(cell) for cell in distinct]
    numbers = pd.to_numeric(pd.Series(cells).str.rstrip("시時*"), errors="coerce").to_numpy(float)
    numbered = False
    if 2 * np.isnan(numbers).sum() >= len(numbers):
        clocks = map(read_clock, cells)
        seconds = np.array([np.nan if clock is None else clock.seconds for clock in clocks])
    else:
        seconds, numbered = _numbered_seconds(numbers)
    if (bad := np.isnan(seconds)[codes]).any():
        raise ForesailError(
            f"{sheet.where(text.index[bad.argmax()])}, column '{name}': {shown(text.iloc[bad.argmax()])} is "
            "not a time of day. Write it as 13:30, or as an hour from 0 to 24."
        )
    seconds = seconds[codes]
    if minute and not numbered:
        seconds = (
            seconds + 60 * pd.to_numeric(as_text(sheet.cells[minute]), errors="coerce").fillna(0).to_numpy()
        )
    wall = days.wall + np.rint(seconds).astype(np.int64) * SECOND
    return Stamps(wall, days=days.wall if numbered else None, order=days.order)


def _numbered_seconds(numbers: np.ndarray) -> tuple[np.ndarray, bool]:
    """Seconds into the day (NaN if impossible), and whether the numbers count the day's periods from 1."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if 0 < high <= 1 and (numbers % 1 > 0).any():
        return np.where(numbers >= 0, numbers * 86_400, np.nan), False
    for periods, spare in ((96, 4), (48, 2), (24, 1)):
        if low >= 1 and periods <= high <= periods + spare and len(numbers) > periods / 2:
            return np.where(numbers % 1 == 0, (numbers - 1) * 86_400 / periods, np.nan), True
    if np.nanmedian(numbers) < 100:
        return np.where((numbers >= 0) & (numbers <= 24), numbers * 3600, np.nan), False
    hours, rest = np.divmod(numbers * (100 if high <= 2400 else 1), 10_000)
    minutes, seconds = np.divmod(rest, 100)
    valid = (numbers >= 0) & (hours <= 24) & (minutes < 60) & (seconds < 60)
    return np.where(valid, 3600 * hours + 60 * minutes + seconds, np.nan), False
