"""Working out the spacing from times alone."""

import numpy as np
import pandas as pd

from foresail.data.spacing import DAY_MINUTES, Spacing
from foresail.data.times import DAY, MINUTE, instants, wall_clock, weekday_of
from foresail.errors import ForesailError

_MONTH_DAYS = 30.44
_RECENT = np.timedelta64(370, "D")
_RARE = 0.15


def infer_spacing(times: pd.Series, codes: np.ndarray) -> Spacing | None:
    """The spacing of rows sorted by series (`codes`) and time, or None if no series has two times."""
    step = usual_step(times, codes)
    if step and 7.5 < 1 / step.steps_per_day < 21:
        _refuse_parts_of_months(np.unique(wall_clock(times).astype("datetime64[D]")), step)
    if step is None or step.unit not in ("minute", "day") or step.steps_per_day < 1 / 4:
        return step
    moments = np.sort(pd.unique(wall_clock(times)))
    days = moments.astype("datetime64[D]")
    recent = days >= days[-1] - _RECENT
    weekdays = _open_weekdays(pd.unique(days[recent]))
    if step.unit == "day":
        return step if len(weekdays) == 7 else Spacing(unit="market_day", weekdays=weekdays)
    session = _session(moments[recent], step.count, closes_weekly=len(weekdays) < 7)
    return step.model_copy(update={"weekdays": weekdays, "session": session}) if session else step


def usual_step(times: pd.Series, codes: np.ndarray) -> Spacing | None:
    """The commonest step between neighbouring rows of a series, with no regard to closed days."""
    gaps = np.diff(instants(times))[codes[1:] == codes[:-1]]
    lengths, counts = np.unique(gaps[gaps > np.timedelta64(0, "s")].view(np.int64), return_counts=True)
    if not len(lengths):
        return None
    common = np.sort(np.argsort(-counts, kind="stable")[:200])
    # Months, and days that hold a clock change, differ in length but are one step.
    steps: dict[tuple[str, float], int] = {}
    for length, count in zip(lengths[common].view(gaps.dtype), counts[common], strict=True):
        step = _step_of(length / MINUTE)
        steps[step] = steps.get(step, 0) + count
    if steps.get(("month", 1), 0) >= steps.get(("week", 4), 0):
        steps.pop(("week", 4), None)  # These were Februaries.
    commonest = max(steps.values())
    unit, count = next(step for step, seen in steps.items() if 2 * seen >= commonest)
    if count < 1:
        raise ForesailError(
            f"The rows are about {count * 60:g} seconds apart, and the finest spacing is one minute. "
            "Sum or average them by the minute, hour or day first."
        )
    return Spacing.model_validate({"unit": unit, "count": round(count)})


def _step_of(minutes: float) -> tuple[str, float]:
    if minutes < DAY_MINUTES - 60:
        return "minute", minutes if minutes < 0.9 else round(minutes)
    days = round(minutes / DAY_MINUTES)
    months = round(days / _MONTH_DAYS)
    if months and days != 28 and abs(days - months * _MONTH_DAYS) < 3.6:
        return "month", months
    return ("week", days // 7) if days % 7 == 0 else ("day", days)


def _refuse_parts_of_months(days: np.ndarray, step: Spacing) -> None:
    """Rows on the 1st and the 16th look 15 days apart, but steps of 15 days drift away from them."""
    months = days.astype("datetime64[M]")
    of_month = np.where(days + DAY == months + 1, 31, (days - months) // DAY + 1)
    seen = np.bincount(of_month)
    usual = np.flatnonzero(seen >= max(3, len(np.unique(months)) / 2))
    uneven = (np.diff(days) // DAY % round(1 / step.steps_per_day)).any()
    if uneven and len(usual) in (2, 3) and seen[usual].sum() > 0.6 * len(days):
        *others, last = ("the last" if day == 31 else str(day) for day in usual)
        raise ForesailError(
            f"The rows come {'twice' if len(usual) == 2 else 'three times'} a month (on days "
            f"{', '.join(others)} and {last}), and such steps differ in length. Sum or average them by month, "
            "or add a column that says which part of the month a row is, and name it in data.series."
        )


def _open_weekdays(days: np.ndarray) -> tuple[int, ...]:
    """The weekdays that `days` do not skip. One skipped weekend is enough; another day takes three."""
    seen = np.bincount(weekday_of(days), minlength=7)
    passed = np.bincount(weekday_of(np.arange(days[0], days[-1] + np.timedelta64(1, "D"))), minlength=7)
    share = seen / np.maximum(passed, 1)
    weekend_skipped = bool(passed[5:].all() and not seen[5:].any())
    enough = passed >= np.where(weekend_skipped & (np.arange(7) >= 5), 1, 3)
    return tuple(int(day) for day in np.flatnonzero(~enough | (share > _RARE * share.max())))


def _session(moments: np.ndarray, step: int, closes_weekly: bool) -> tuple[int, ...]:
    """The minutes of the day at which bars usually start, or () if they run round the clock all week."""
    days = moments.astype("datetime64[D]")
    if DAY_MINUTES % step or (len(pd.unique(days)) < 3 and not closes_weekly):
        return ()
    seen = np.bincount((moments - days) // MINUTE, minlength=DAY_MINUTES)
    usual = np.flatnonzero(seen > _RARE * seen.max())
    closes_daily = len(usual) < 0.9 * DAY_MINUTES / step and seen.max() >= 3
    return tuple(int(minute) for minute in usual) if closes_daily or closes_weekly else ()
