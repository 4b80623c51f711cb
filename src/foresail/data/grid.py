"""The time grid: its spacing, inferred from the times alone, and a row for every step of each series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.data.holidays import open_days_after
from foresail.data.reading.sheet import MAX_ROWS, MAX_SERIES_STEPS, require_forecasts
from foresail.data.spacing import DAY_MINUTES, Spacing
from foresail.data.times import (
    DAY,
    MINUTE,
    from_instants,
    from_wall_clock,
    instants,
    spell,
    wall_clock,
    weekday_of,
    zone_of,
)
from foresail.errors import ForesailError

_MONTH_DAYS = 30.44
_RECENT = np.timedelta64(370, "D")
_RARE = 0.15
_OUT_OF_REACH = MAX_ROWS
_FEWEST_RECENT_DAYS = 28
_LONGEST_CLOSURE = 14 * DAY
_SMALL_TABLE = 1_000_000
_MOST_STEPS_A_ROW = 1000


def infer_spacing(times: pd.Series, codes: np.ndarray) -> Spacing | None:
    """The spacing of rows sorted by series (`codes`) and time, or None if no series has two times."""
    step = usual_step(times, codes)
    if step and 7.5 < 1 / step.steps_per_day < 21:
        _refuse_parts_of_months(np.unique(wall_clock(times).astype("datetime64[D]")), step)
    if step is None or step.unit not in ("minute", "day") or step.steps_per_day < 1 / 4:
        return step
    moments = np.sort(pd.unique(wall_clock(times)))
    days = moments.astype("datetime64[D]")
    # A few rows after a long gap must not decide which weekdays are open.
    recent = days >= min(days[-1] - _RECENT, pd.unique(days)[-_FEWEST_RECENT_DAYS:][0])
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
    # A long gap says nothing about weekdays.
    lengths = np.where((gaps := np.diff(days, append=days[-1] + DAY)) > _LONGEST_CLOSURE, 1, gaps // DAY)
    weekdays = [
        (first + ahead) % 7
        for first, count in zip(weekday_of(days), lengths, strict=True)
        for ahead in range(count)
    ]
    passed = np.bincount(weekdays, minlength=7)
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


@dataclass(frozen=True)
class Grid:
    """One entry for each row of a table: its series' code, its time, whether it lies after the series' last
    target value, and the row of the data that belongs there (-1 for none)."""

    codes: np.ndarray
    times: pd.Series
    future: np.ndarray
    rows: np.ndarray


def lay_out(
    times: pd.Series,
    codes: np.ndarray,
    observed: np.ndarray,
    spacing: Spacing,
    horizon: int,
    where: Callable[[int], str],
) -> Grid:
    """The grid for rows sorted by series and time, of which the `observed` ones hold a target value.

    `codes` number the series from 0, and every series has an observed row. `where` names a row's file and line.
    """
    seen = np.flatnonzero(observed)
    ends = np.flatnonzero(np.diff(codes[seen], append=-1))
    first, last = seen[np.r_[0, ends[:-1] + 1]], seen[ends]
    kind = _MarketHours if spacing.keeps_own_rows else _Months if spacing.unit == "month" else _FixedLength
    frequency = kind(times, codes, last, spacing, where)
    steps = frequency.steps()
    history = 1 - steps[first]
    sizes = history + horizon
    require_forecasts(len(sizes), horizon)
    limit = min(MAX_ROWS, max(_SMALL_TABLE, _MOST_STEPS_A_ROW * len(codes)) + horizon * len(sizes))
    if sizes.sum() > limit:
        gap = np.where(np.diff(codes[seen], append=-1) == 0, np.diff(steps[seen], append=0), 0).argmax()
        before, after = seen.take([gap, gap + 1], mode="clip")
        raise ForesailError(
            f"With a row for every step ({spacing.describe()}) and {horizon:,} ahead, these {len(codes):,} rows would "
            f"become {sizes.sum():,}; the limit is {limit:,}. The longest gap is from {spell(times.iloc[before])} to "
            f"{spell(times.iloc[after])} ({where(after)}). Look for a mistyped date, or set data.start or data.end."
        )
    if history.max() > MAX_SERIES_STEPS:
        raise ForesailError(
            f"A series has {history.max():,} steps, and the limit is {MAX_SERIES_STEPS:,}. "
            "Set data.start or data.resample."
        )
    origins = np.cumsum(sizes) - horizon - 1
    grid_codes = np.repeat(np.arange(len(sizes)), sizes)
    grid_steps = np.arange(sizes.sum()) - origins[grid_codes]
    inside = np.flatnonzero((steps > -history[codes]) & (steps <= horizon))
    rows = np.full(len(grid_codes), -1)
    rows[origins[codes[inside]] + steps[inside]] = inside
    moments = instants(times)[rows]
    absent = rows < 0
    if absent.any():
        moments[absent] = frequency.times(grid_codes[absent], grid_steps[absent])
    return Grid(grid_codes, from_instants(moments, zone_of(times)), grid_steps > 0, rows)


@dataclass
class _Frequency:
    """Converts between times and steps, which count from each series' `last` target row."""

    stamps: pd.Series
    codes: np.ndarray
    last: np.ndarray
    spacing: Spacing
    where: Callable[[int], str]

    def __post_init__(self) -> None:
        self.wall = wall_clock(self.stamps)

    def steps(self) -> np.ndarray:
        """The step of each row."""
        raise NotImplementedError

    def times(self, codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The instant of each step of the series with these codes."""
        raise NotImplementedError

    def _instants(self, wall: np.ndarray) -> np.ndarray:
        return instants(from_wall_clock(wall, zone_of(self.stamps)))

    def _rounded(self, exact: np.ndarray, slack: float) -> np.ndarray:
        """Whole steps. A row between two is an error, or after the last target value is ignored."""
        steps = np.rint(exact).astype(np.int64)
        stray = np.abs(exact - steps) > slack
        stray[1:] |= (np.diff(steps) == 0) & (np.diff(self.codes) == 0) & ~stray[:-1]
        ahead = stray & (np.arange(len(steps)) > self.last[self.codes])
        steps[ahead], stray[ahead] = _OUT_OF_REACH, False
        if stray.any():
            # Steps count from the last row, so when most rows look astray it is that one which is.
            row = stray.argmax()
            if stray[self.codes == self.codes[row]].mean() > 0.9:
                row = self.last[self.codes[row]]
            raise ForesailError(
                f"The rows are {self.spacing.describe()}, but the one at {spell(self.stamps.iloc[row])} "
                f"({self.where(int(row))}) falls between two steps. Correct or remove it, or keep one evenly "
                "spaced stretch with data.start and data.end."
            )
        return steps


class _FixedLength(_Frequency):
    """Steps of one length. Weekly stamps may move a few days, as they do around holidays."""

    def __post_init__(self) -> None:
        super().__post_init__()
        times, codes, last, spacing = self.stamps, self.codes, self.last, self.spacing
        self.length = spacing.count * {"minute": MINUTE, "day": DAY, "week": 7 * DAY}[spacing.unit]
        self.slack = {"minute": 0.1, "day": 0.3, "week": 0.45}[spacing.unit]
        elapsed = instants(times)
        # Six-hourly rows may keep to the local clock or to elapsed time; hourly ones always do the latter.
        shifted = (elapsed - elapsed[last][codes]) % self.length != np.timedelta64(0, "s")
        self.by_wall = spacing.unit != "minute" or (spacing.count > 60 and bool(shifted.any()))
        self.clock = self.wall if self.by_wall else elapsed
        self.anchors = self.clock[last]
        if spacing.unit == "week":
            self.anchors = self.anchors + self._days_to_usual_weekday() * DAY

    def _days_to_usual_weekday(self) -> np.ndarray:
        weekdays = weekday_of(self.wall)
        counts = np.bincount(self.codes * 7 + weekdays, minlength=7 * len(self.last)).reshape(-1, 7)
        return (counts.argmax(axis=1) - weekdays[self.last] + 3) % 7 - 3

    def steps(self) -> np.ndarray:
        return self._rounded((self.clock - self.anchors[self.codes]) / self.length, self.slack)

    def times(self, codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        moments = self.anchors[codes] + steps * self.length
        return self._instants(moments) if self.by_wall else moments


class _Months(_Frequency):
    """Calendar months. New stamps fall on the series' usual day of the month, or at the month's end."""

    def steps(self) -> np.ndarray:
        months = self.wall.astype("datetime64[M]").astype(np.int64)
        return self._rounded((months - months[self.last][self.codes]) / self.spacing.count, 0)

    def times(self, codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        days, months = self.wall.astype("datetime64[D]"), self.wall.astype("datetime64[M]")
        by_series = pd.Series((days - months) // DAY).groupby(self.codes)
        usual = by_series.median().to_numpy().astype(np.int64)
        at_end = pd.Series(days + DAY == months + 1).groupby(self.codes).all().to_numpy()
        usual = np.where(at_end | ((usual >= 27) & (by_series.nunique().to_numpy() > 1)), 30, usual)
        month = months[self.last][codes] + steps * self.spacing.count
        day = np.minimum(month + usual[codes] * DAY, month + 1 - DAY)
        return self._instants(day + (self.wall - days)[self.last][codes])


class _MarketHours(_Frequency):
    """A market: the past is the rows that exist, and the future is the calendar's open days and bars."""

    def steps(self) -> np.ndarray:
        steps = np.arange(len(self.codes)) - self.last[self.codes]
        later = np.flatnonzero(steps > 0)
        if len(later):
            steps[later] = self._future_steps(later)
        return steps

    def _future_steps(self, rows: np.ndarray) -> np.ndarray:
        """The steps of rows after the last target value; one on a closed day is put out of reach."""
        codes = self.codes[rows]
        counts = np.bincount(codes) * 2 + 10 * round(self.spacing.steps_per_day)
        ahead_codes = np.repeat(np.arange(len(counts)), counts)
        ahead = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[ahead_codes] + 1
        calendar = pd.MultiIndex.from_arrays([ahead_codes, self.times(ahead_codes, ahead)])
        found = calendar.get_indexer(pd.MultiIndex.from_arrays([codes, instants(self.stamps)[rows]]))
        return np.where(found >= 0, ahead[found], _OUT_OF_REACH)

    def times(self, codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        latest = self.wall[self.last][codes]
        day = latest.astype("datetime64[D]")
        if not self.spacing.session:
            return self._instants(open_days_after(day, steps, self.spacing) + (latest - day))
        session = np.array(self.spacing.session)
        bars_done = np.searchsorted(session, (latest - day) // MINUTE, side="right")
        days_ahead, bar = np.divmod(bars_done + steps - 1, len(session))
        return self._instants(open_days_after(day, days_ahead, self.spacing) + session[bar] * MINUTE)
