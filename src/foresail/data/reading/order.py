"""Deciding the one order of year, month and day in which a column of dates is written."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from foresail.data.reading.sheet import AmbiguityError, Sheet
from foresail.data.reading.spellings import read_date
from foresail.data.reading.text import shown
from foresail.errors import ForesailError

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", "ym": "year and month"}
_EVEN_ENOUGH = 0.6


def read_days(
    sheet: Sheet, text: pd.Series, dates: list[str], codes: np.ndarray, order: str | None
) -> tuple[np.ndarray, str | None]:
    """The distinct `dates` read in the one order that suits them all, and that order if it mattered."""
    _require_years(sheet, text, dates)
    readings = [read_date(date) for date in dates]
    found = [each for each in _ORDER_WORDS if any(each in reading for reading in readings)]
    orders = [order] if order and found and found != ["ym"] else found or ["any"]
    options = {
        each: pd.DatetimeIndex([reading.get(each, reading.get("any")) for reading in readings]).as_unit("us")
        for each in orders
    }
    best = max(options, key=lambda each: options[each].notna().sum())
    good = options[best].notna()[codes]
    require_dates(sheet, text, good, like=text.iloc[good.argmax()] if good.any() else None)
    fixed = np.array(["any" in reading for reading in readings])
    if fixed.any() and not fixed.all():
        # A spreadsheet in another locale converts only the dates it can, and swaps their day and month.
        usual = fixed[codes] == (fixed.mean() > 0.5)
        require_dates(sheet, text, usual, like=text.iloc[usual.argmax()])
    valid = {each: days for each, days in options.items() if not days.hasnans}
    if any(not days.equals(options[best]) for days in valid.values()):
        best = _only_sensible(valid, dates) or _refuse(sheet, text, valid, codes)
    elif len(valid) > 1:
        return options[best].to_numpy(), None
    return options[best].to_numpy(), best if best in ("dmy", "mdy", "ymd") else None


def require_dates(sheet: Sheet, column: pd.Series, good: np.ndarray, like: object = None) -> None:
    if good.all():
        return
    row = int(good.argmin())
    cell = shown(column.iloc[row])
    found = "the date is empty" if cell == "''" else f"{cell} is not a date"
    if like is not None and cell != "''":
        found += f" written like {shown(like)}"
    advice = "Correct or remove the row." if good.any() else "Write dates as 2014-01-31, or set data.time."
    raise ForesailError(f"{sheet.where(column.index[row])}, column '{column.name}': {found}. {advice}")


def _require_years(sheet: Sheet, text: pd.Series, dates: list[str]) -> None:
    """Jan-13 is a month if Feb-13 follows it, but a day without its year if Jan-14 does."""
    shapes = [re.fullmatch(r"([a-z]+)\W+\d\d?|\d\d?\W+([a-z]+)", date) for date in dates[:60]]
    months = [shape[1] or shape[2] for shape in shapes if shape]
    if 2 * sum(one == other for one, other in pairwise(months)) > len(shapes):
        raise ForesailError(
            f"{sheet.where(text.index[0])}, column '{text.name}': dates such as {shown(text.iloc[0])} seem "
            "to have no year. Save them with all four of its digits."
        )


def _only_sensible(options: dict[str, pd.DatetimeIndex], dates: list[str]) -> str | None:
    """The one order that spaces the dates evenly; failing that, 01.02.2024 is day first wherever it is
    used."""
    even = []
    for order, days in options.items():
        gaps = np.diff(np.unique(days.to_numpy()))
        if len(gaps) >= 5 and np.median(gaps) / gaps.mean() > _EVEN_ENOUGH:
            even.append(order)
    if len(even) == 1:
        return even[0]
    if "ym" in options:
        return "ym"
    return "dmy" if "dmy" in options and re.search(r"\d\. ?\d\d?\. ?\d{4}", dates[0]) else None


def _refuse(sheet: Sheet, text: pd.Series, options: dict[str, pd.DatetimeIndex], codes: np.ndarray) -> str:
    first, *others = options.values()
    row = int(np.any([first != other for other in others], axis=0)[codes].argmax())
    readings = " or ".join(
        f"{days[codes[row]]:%Y-%m-%d} ({_ORDER_WORDS[order]})" for order, days in options.items()
    )
    raise AmbiguityError(
        f"{sheet.where(text.index[row])}, column '{text.name}': {shown(text.iloc[row])} could be {readings}, "
        f"and no other date settles it. Set date_order (--date-order) to {' or '.join(options)}."
    )
