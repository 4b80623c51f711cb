"""Dates that lie far from all the others."""

import numpy as np
import pandas as pd

from foresail.data.reading.records import Records
from foresail.data.settings import DataSettings
from foresail.data.times import DAY, spell, wall_clock, weekday_of
from foresail.errors import ForesailError

_FEWEST_DATES = 10
_STRAY_DAYS = 3
_MISDATED_DAYS = 31


def refuse_stray_dates(records: Records, observed: np.ndarray, settings: DataSettings) -> None:
    """Stop at a few days that lie far before or after all the others, as those with a mistyped year do."""
    wall = wall_clock(records.times)
    moments = np.sort(pd.unique(wall[observed]))
    days = pd.unique(moments.astype("datetime64[D]")).astype("datetime64[D]")
    if len(moments) <= _FEWEST_DATES or len(days) < 2:
        return
    gaps = np.diff(days) // DAY
    step = np.quantile(gaps, 0.5, method="lower")
    accepted = np.array(settings.gate.accept_shifts, "datetime64[D]")
    for place in np.flatnonzero(gaps > max(14, step * (3 if step < 300 else 10)))[::-1]:
        gap, before, after = gaps[place], days[: place + 1], days[place + 1 :]
        at_end = (moments >= after[0]).mean() < 0.5
        stray, rest = (
            (after, moments[moments < after[0]]) if at_end else (before, moments[moments >= after[0]])
        )
        moment = moments[np.searchsorted(moments, after[0]) - (not at_end)]
        # A business that opens for one season a year has had such gaps before.
        if (np.abs(gaps - gap) < gap / 5).sum() > 2 or (
            (accepted >= before[-1]) & (accepted <= after[0])
        ).any():
            continue
        continues_a_year_off = gap > 300 and (gap - step + 4) % 365.25 < 8
        is_few = len(stray) <= _STRAY_DAYS and (gap > 300 or _fills_a_hole(moment, rest))
        if is_few or (continues_a_year_off and len(stray) <= _MISDATED_DAYS):
            row = int((observed & (wall == moment)).argmax())
            side, bound = ("after", f"end: {before[-1]}") if at_end else ("before", f"start: {after[0]}")
            raise ForesailError(
                f"{records.where(row)}: {spell(records.times.iloc[row])} lies {gap:,} days {side} the rest "
                f"of the data, like a mistyped year. Correct it, or set data.{bound} to leave it out. If the gap "
                f"is real, add {after[0]} to data.gate.accept_shifts."
            )


def _fills_a_hole(moment: np.datetime64, others: np.ndarray) -> bool:
    """Whether `moment`, a year earlier or later, is a step that the sorted `others` lack."""
    gaps = np.diff(others)
    guesses = [pd.Timestamp(moment) + pd.DateOffset(years=years) for years in (-1, 1)]
    return any(
        0 < (place := np.searchsorted(others, guess)) < len(others)
        and others[place] != guess
        and gaps[place - 1] > 1.5 * np.median(gaps)
        and weekday_of(guess) in weekday_of(others)
        for guess in np.array(guesses, others.dtype)
    )
