"""What the clock and the calendar say about each time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.data.holidays import public_holidays
from foresail.data.spacing import Spacing
from foresail.features.settings import Task

DAY_KINDS = 4

_MARGIN_DAYS = 100  # covers the neighbours of the first day and the whole of a last quarter
_SUBSTITUTE = "substitute"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Calendar:
    """Arrays with one value for each time on a panel's timeline, in local time."""

    clock: dict[str, np.ndarray]
    annual: dict[str, np.ndarray]
    time_of_year: np.ndarray
    """From 0 to 1."""
    days_off: dict[str, np.ndarray]
    plain: dict[str, np.ndarray]
    """Hour 1..24, weekday 0..6 and month 1..12."""
    holiday: np.ndarray
    unusual: np.ndarray
    """Holidays and the days they disturb, which are poor guides to the week after."""
    since_same_holiday: np.ndarray
    """Days since the last holiday of the same name; 0 on other days and on its first occurrence."""
    since_rest_day: np.ndarray
    """Days since the last day of the latest weekend, 0..6."""
    day_kind: np.ndarray
    """One of DAY_KINDS: 0 a working day, 1 a weekend, 2 a holiday, 3 a day beside one. 0 for coarser data."""
    clock_shift: np.ndarray
    """Steps by which the local clock has been put forward since the first time."""
    periods: tuple[int, ...]
    """The cycles in the data, in steps, shortest first: the study's season, the spacing's and the day."""
    year: int
    """Steps back to the same weekday a year earlier."""
    on_daily_grid: bool
    """Whether every day has the same whole number of rows."""

    @classmethod
    def of(cls, times: pd.DatetimeIndex, spacing: Spacing, task: Task) -> "Calendar":
        local = times.tz_localize(None)
        margin = pd.Timedelta(days=_MARGIN_DAYS)
        days = pd.date_range(local[0].normalize() - margin, local[-1].normalize() + margin)
        day = (local.normalize() - days[0]).days.to_numpy()
        names, weekend = _holiday_names(days, task)
        holiday = names != ""
        flags = _days_off(holiday, days.day_of_week.isin(weekend))
        flags["substitute_holiday"] = names == _SUBSTITUTE
        unusual = holiday | flags["bridge_day"] | flags["first_day_back"]
        beside = unusual | flags["day_before_holiday"] | flags["day_after_holiday"] | flags["holiday_weekend"]
        kind = np.select([holiday, beside, days.day_of_week.isin(weekend)], [2, 3, 1])
        per_day = spacing.steps_per_day
        daily, on_grid = per_day >= 1, per_day % 1 == 0 and spacing.steps_per_year > 360 * per_day
        ahead_of_utc = (local - (times.tz_convert(None) if times.tz else local)) / pd.Timedelta(days=1)
        shift = (ahead_of_utc - ahead_of_utc[0]).to_numpy() * per_day * (on_grid and per_day > 1)
        cycles = {task.season, spacing.season, int(per_day) if per_day % 1 == 0 else 1} - {1}
        if not (task.holidays or task.extra_holidays):
            flags = {}
        elif not daily:
            flags = {"holidays_in_step": _count_ahead(holiday, round(1 / spacing.steps_per_day))}
        weekday, time_of_year = local.day_of_week.to_numpy(), (local.day_of_year.to_numpy() - 1) / 365.25
        return cls(
            clock=_clock(local, spacing),
            annual=_waves("year", time_of_year, harmonics=2),
            time_of_year=time_of_year,
            days_off={name: values[day].astype(np.float32) for name, values in flags.items()},
            plain={"hour": local.hour.to_numpy() + 1, "weekday": weekday, "month": local.month.to_numpy()},
            holiday=holiday[day] & daily,
            unusual=unusual[day] & daily,
            since_same_holiday=_since_same_name(names)[day],
            since_rest_day=(weekday - max(weekend)) % 7,
            day_kind=(kind[day] * daily).astype(np.int8),
            clock_shift=shift.round().astype(int),
            periods=tuple(sorted(cycles)) or (1,),
            year=round(per_day * 364 if on_grid else spacing.steps_per_year),
            on_daily_grid=on_grid,
        )


def _holiday_names(days: pd.DatetimeIndex, task: Task) -> tuple[np.ndarray, set[int]]:
    """Each day's holiday name, empty on ordinary days, and the country's weekend days."""
    named = dict.fromkeys((pd.Timestamp(day).date() for day in task.extra_holidays), "own")
    weekend = {5, 6}
    if task.holidays:
        years = range(days[0].year, days[-1].year + 1)
        public, proper = (public_holidays(task.holidays, years, substitutes) for substitutes in (True, False))
        # Days given in lieu are alike, whichever holiday they stand for, and many people work on them.
        named |= {
            day: name.partition(";")[0] if day in proper else _SUBSTITUTE for day, name in public.items()
        }
        weekend = set(public.weekend)
    return np.array([named.get(day, "") for day in days.date]), weekend


def _days_off(holiday: np.ndarray, weekend: np.ndarray) -> dict[str, np.ndarray]:
    off = holiday | weekend
    run = np.cumsum(off != np.roll(off, 1))
    weekdays_lost = np.bincount(run, holiday & ~weekend)[run]
    in_break = off & (np.bincount(run, holiday)[run] > 0)
    return {
        "holiday": holiday,
        "weekday_holiday": holiday & ~weekend,
        "holiday_weekend": in_break & ~holiday,
        "break_length": weekdays_lost / 3,
        "day_before_holiday": np.roll(holiday, -1),
        "day_after_holiday": np.roll(holiday, 1),
        "two_days_after_holiday": np.roll(holiday, 2),
        "bridge_day": ~off & np.roll(off, 1) & np.roll(off, -1),
        "first_day_back": ~off & np.roll(in_break, 1),
        "length_of_break_just_ended": ~off * np.roll(weekdays_lost, 1) / 3,
        "length_of_break_ahead": ~off * np.roll(weekdays_lost, -1) / 3,
        # What cannot be done on a holiday is made up in the days around it.
        "days_lost_before": ~holiday * sum(np.roll(holiday & ~weekend, k) * 0.7**k for k in range(1, 8)),
        "days_lost_after": ~holiday * sum(np.roll(holiday & ~weekend, -k) * 0.6**k for k in range(1, 5)),
    }


def _count_ahead(flags: np.ndarray, days: int) -> np.ndarray:
    return np.convolve(flags, np.ones(days))[days - 1 :]


def _since_same_name(names: np.ndarray) -> np.ndarray:
    days = pd.Series(np.flatnonzero(names != ""))
    since = np.zeros(len(names), dtype=np.int64)
    since[days] = days.groupby(names[days]).diff().fillna(0)
    return since


def _clock(local: pd.DatetimeIndex, spacing: Spacing) -> dict[str, np.ndarray]:
    inputs: dict[str, np.ndarray] = {}
    if spacing.steps_per_day > 1:
        inputs |= _waves("day", (local.hour.to_numpy() + local.minute.to_numpy() / 60) / 24, harmonics=3)
    if spacing.steps_per_day >= 1:
        inputs |= {name: (local.day_of_week == day).astype(np.float32) for day, name in enumerate(_WEEKDAYS)}
    return inputs


def _waves(name: str, phase: np.ndarray, harmonics: int) -> dict[str, np.ndarray]:
    return {
        f"time_of_{name}_{wave.__name__}{k}": wave(2 * np.pi * k * phase).astype(np.float32)
        for k in range(1, harmonics + 1)
        for wave in (np.sin, np.cos)
    }
