"""What a step without a row means, and which series have ended."""

import math

import numpy as np
import pandas as pd

from foresail.data.grid import Grid, usual_step
from foresail.data.reading.records import Records
from foresail.data.settings import DataSettings
from foresail.data.spacing import Spacing
from foresail.data.times import DAY, instants, spell, wall_clock
from foresail.errors import ForesailError

_LONG_GAP, _FEWEST_GAPS, _NOTABLE = 15, 8, 0.1
_QUIET_DAYS, _QUIET_STEPS = 14, 3
_CHANCE, _STRAY_ZEROS = 1e-4, 0.01
_MOST = 0.7


def require_meaning(records: Records, spacing: Spacing) -> None:
    """Refuse to guess where many scattered steps lack a row, and the values look like sales that leave out zeros."""
    values, codes = records.values.iloc[:, 0].to_numpy(), records.codes
    if (values == 0).mean() > _STRAY_ZEROS:  # this file does write its zeros
        return
    spacing = (
        Spacing(unit="day")
        if spacing.unit == "day" and spacing.count > 1 and _day_step(records) == 1
        else spacing
    )
    steps = np.diff(instants(records.times)) / DAY * spacing.steps_per_year / 365.25
    steps, owner = np.minimum(steps, _LONG_GAP)[codes[1:] == codes[:-1]], codes[1:][codes[1:] == codes[:-1]]
    rows, spanned, gaps = (
        np.bincount(owner, each, len(records.names)) for each in (None, steps, steps > 1.5)
    )
    share = 1 - rows / np.maximum(spanned, 1e-9)
    gappy = np.flatnonzero((share > _NOTABLE) & (gaps >= _FEWEST_GAPS))
    if not len(gappy):
        return
    by_series = pd.Series(np.where(values > 0, values, np.nan)).groupby(codes)
    least, mean = by_series.min().to_numpy(), by_series.mean().to_numpy()
    at_least = pd.Series(values == least[codes]).groupby(codes).mean().to_numpy()
    like_sales = ((least < 0.25 * mean) | (at_least > 0.15)) & (
        np.bincount(codes, values <= 0) < _NOTABLE * (rows + 1)
    )
    if len(gappy := gappy[like_sales[gappy]]):
        worst = gappy[share[gappy].argmax()]
        row = np.flatnonzero(codes[1:] == codes[:-1])[np.flatnonzero((owner == worst) & (steps > 1.5))[0]]
        raise ForesailError(
            f"'{records.names[worst]}' has no row for {share[worst]:.0%} of its steps, first after "
            f"{spell(records.times.iloc[row])} ({records.where(row)}), and is never zero. If no row means that there "
            "was none, set data.absent: zero (--absent zero). If those values are unknown, set data.absent: missing."
        )


def full_spacing(records: Records) -> Spacing | None:
    """That of data in which any step may lack a row: no day counts as closed, and rare rows as no longer step."""
    step = usual_step(records.times, records.codes)
    if step is None or step.unit == "minute":
        return step
    months = wall_clock(records.times).astype("datetime64[M]")
    days_of_month = records.times.dt.day.clip(upper=28)
    if step.unit == "month" and days_of_month.max() - days_of_month.min() < 5:
        return Spacing(unit="month", count=int(np.gcd.reduce(np.diff(np.unique(months).astype(int)))))
    days = _day_step(records)
    return Spacing(unit="day", count=days) if days % 7 else Spacing(unit="week", count=days // 7)


def _day_step(records: Records) -> int:
    days = pd.unique(wall_clock(records.times).astype("datetime64[D]").astype(np.int64))
    return int(np.gcd.reduce(days - days[0]))


def up_to_newest(
    records: Records, observed: np.ndarray, spacing: Spacing, newest: pd.Timestamp | None
) -> tuple[Records, np.ndarray]:
    """With a row for every series at the newest time, and in a market at each time that another has.

    Returns which rows are history. A row that was added has no place in the file.
    """
    moments = instants(records.times)
    times = np.unique(moments[observed]) if spacing.keeps_own_rows else moments[observed].max(keepdims=True)
    times = np.union1d(times, instants(pd.Series([newest]))) if newest else times
    begins = pd.Series(moments[observed]).groupby(records.codes[observed]).min().to_numpy()
    codes, at = np.nonzero(times >= begins[:, None])
    records = records.with_rows(codes, times[at])
    moments = instants(records.times)
    valued = records.values.iloc[:, 0].notna().to_numpy() & (moments <= times[-1])
    return records, valued | (moments == times[-1])


def ended_series(
    target: np.ndarray, grid: Grid, spacing: Spacing, settings: DataSettings, aligned: bool
) -> np.ndarray:
    """[series] whether each was discontinued. Series that have always ended at times of their own were not."""
    rows, starts = np.arange(len(target)), np.flatnonzero(np.diff(grid.codes, prepend=-1))
    origins, times = np.maximum.reduceat(np.where(grid.future, 0, rows), starts), instants(grid.times)
    quiet = max(math.ceil(_QUIET_DAYS * spacing.steps_per_day), _QUIET_STEPS)
    if settings.absent == "zero":
        active = np.flatnonzero((target != 0) & ~grid.future)
        owner, count = grid.codes[active], len(starts)
        last, longest = starts.copy(), np.zeros(count, int)
        np.maximum.at(last, owner, active)
        np.maximum.at(longest, owner[1:], np.diff(active) * (np.diff(owner) == 0))
        rate, silence = np.bincount(owner, minlength=count) / (last - starts + 1 + quiet), origins - last
        return (silence >= np.maximum(quiet, 2 * longest)) & ((1 - rate) ** silence < _CHANCE)
    last = np.maximum.reduceat(np.where(np.isnan(target), 0, rows), starts)
    newest, accepted = times[last].max(), np.array(settings.gate.accept_shifts, "datetime64[D]")
    together = (times[last] == newest).mean()
    confirmed = (accepted >= times[last, None]).any(axis=1) & (newest - times[last] > _QUIET_STEPS * DAY)
    if aligned:
        return (origins - last >= quiet) | confirmed
    bygone = times[np.append(starts[1:], len(target)) - 1] <= newest  # the whole of its horizon
    bygone &= newest - times[last] >= _QUIET_DAYS * DAY
    is_usual = bool(settings.absent) or (together >= _MOST and spacing.unit != "month")
    return (bygone & is_usual) | (confirmed & (together >= 0.5))
