"""The calendar periods over which a forecast is summed up."""

import math
from typing import Literal

import numpy as np

from foresail.data.holidays import open_days_after
from foresail.data.spacing import Spacing

Period = Literal["day", "week", "month", "quarter", "year", "horizon"]

_DAYS: dict[Period, int] = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DAY = np.timedelta64(1, "D")


def periods_for(spacing: Spacing, horizon: int) -> list[Period]:
    """The periods that hold several steps and of which the horizon fills half, then the horizon itself."""
    step_days = 1 / spacing.steps_per_day
    horizon_days = 365.25 * horizon / spacing.steps_per_year
    return [*(name for name, days in _DAYS.items() if 1.9 * step_days < days <= 2 * horizon_days), "horizon"]


def longest_period(spacing: Spacing, horizon: int) -> int:
    """No fewer than the steps of any of `periods_for`."""
    days = max((_DAYS[name] for name in periods_for(spacing, horizon)[:-1]), default=0)
    return math.ceil((days + 2) * spacing.steps_per_day)


def period_start(wall: np.ndarray, period: Period) -> np.ndarray:
    """The first day (datetime64[D]) of the calendar period of each local time. Weeks start on Monday."""
    days = wall.astype("datetime64[D]")
    if period == "day":
        return days
    if period == "week":
        return days - (days.astype(np.int64) + 3) % 7
    months = days.astype("datetime64[M]")
    return (months - months.astype(np.int64) % _MONTHS[period]).astype("datetime64[D]")


def continues(wall: np.ndarray, period: Period, spacing: Spacing, direction: Literal[-1, 1]) -> np.ndarray:
    """Whether the step after (or before) each local time lies in the same period."""
    return period_start(neighbours(wall, spacing, direction), period) == period_start(wall, period)


def neighbours(wall: np.ndarray, spacing: Spacing, direction: Literal[-1, 1]) -> np.ndarray:
    """The step after (or before) each local time; for a market, only its day."""
    if spacing.unit == "month":
        neighbour = wall.astype("datetime64[M]") + direction * spacing.count
    elif spacing.keeps_own_rows:
        days = wall.astype("datetime64[D]")
        neighbour = open_days_after(days, np.full(len(days), direction), spacing)
        if spacing.session:
            minute = (wall - days) // np.timedelta64(1, "m")
            within = minute < spacing.session[-1] if direction > 0 else minute > spacing.session[0]
            neighbour = np.where(within, days, neighbour)
    else:
        unit = {"minute": np.timedelta64(1, "m"), "day": _DAY, "week": 7 * _DAY}[spacing.unit]
        neighbour = wall + direction * spacing.count * unit
    return neighbour
