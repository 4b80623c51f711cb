"""Inputs made from the target's own history. Columns are [N, K] or [N, 1], in compressed units."""

from itertools import pairwise

import numpy as np

from foresail.features.examples import Columns
from foresail.features.scalers import seasonal_offset
from foresail.features.view import ORIGIN, View

_TARGET_EDGES = (0, 1, 2, 3, 5, 8, 14, 24, 48, 96, 168, 336)
_INPUT_EDGES = (0, 1, 2, 5)
_PROBES = 32
_YEARS = 5
_SEASON_SIZE = 2.0  # beside the other inputs, so that a ridge holds the season back less than it does them
_OCCURRENCES = 3


def recent_changes(window: Columns) -> Columns:
    """The newest changes one by one, and older ones in ever wider groups. The target is the first column."""
    columns: Columns = {}
    for position, (name, changes) in enumerate(window.items()):
        length, newest_first = changes.shape[1], changes[:, ::-1]
        edges = np.unique(np.minimum(_INPUT_EDGES if position else (*_TARGET_EDGES, length), length))
        for start, stop in pairwise(edges):
            columns[f"{name}_{start}_back"] = newest_first[:, start:stop].mean(axis=1, keepdims=True)
    return columns


def levels(view: View) -> Columns:
    """In compressed units: the last cycle against earlier ones, and the newest values against their usual."""
    columns: Columns = {}
    periods, seasonal = view.calendar.periods, view.scalers.seasonal
    for period in periods:
        probes = -np.arange(0, period, -(-period // _PROBES))
        now, *earlier = (view.compressed(probes - k * period, seasonal).mean(axis=1) for k in (0, 1, 2, 4, 8))
        for cycles, then in zip((1, 2, 4, 8), earlier, strict=True):
            columns[f"trend_{cycles}x{period}"] = (now - then)[:, None] / np.sqrt(
                cycles * (1 if seasonal else period)
            )
        for back in range(3 if seasonal else 0):
            same_time = view.compressed(
                -back - period * np.arange(8 if period < periods[-1] else 5), usual=True
            )
            gaps = same_time[:, :1] - same_time[:, 1:]
            columns[f"against_mean_{period}_{back}_back"] = gaps.mean(axis=1, keepdims=True)
            if period != view.scalers.anchor_period:
                columns[f"against_{period}_{back}_back"] = gaps[:, :1]
    return columns


def last_cycles(view: View, steps: np.ndarray, anchor: np.ndarray) -> Columns:
    """The same time of day or week in earlier cycles, against the anchor."""
    scalers, periods = view.scalers, view.calendar.periods
    if not scalers.seasonal and view.schema.spacing.unit == "market_day":
        return {}
    columns: Columns = {}
    now = view.compressed(ORIGIN, scalers.seasonal) - anchor
    for period in periods:
        values, moves = [np.zeros(steps.shape)], [np.zeros(steps.shape)]
        for cycle in range(7 if period < max(periods[-1], 12) else 4):
            offsets = seasonal_offset(steps, period) - cycle * period
            value, seen = view.compressed(offsets, usual=True), -offsets <= view.age
            values.append(np.where(seen, value - anchor, values[-1]))
            moves.append(np.where(seen, value - view.compressed(offsets - steps, usual=True), moves[-1]))
        if scalers.seasonal:
            first = 2 if period == scalers.anchor_period else 1  # the first is then the anchor itself
            columns |= {f"{k}x{period}_before": values[k] for k in range(first, len(values))}
            columns[f"median_{period}_before"] = np.median(values[1:], axis=0)
        columns[f"last_plus_{period}_move"] = now + moves[1]
        columns[f"last_plus_mean_{period}_move"] = now + np.mean(moves[1:], axis=0)
    if scalers.seasonal:
        period = scalers.anchor_period
        columns["anchor_as_observed"] = view.compressed(seasonal_offset(steps, period)) - anchor
        for name, side in (("before", -1), ("after", 1)):
            near = seasonal_offset(steps + side, period)
            columns[f"change_just_{name}_anchor"] = _usual_change(view, near - period, near)
    return columns


def last_years(view: View, steps: np.ndarray, _anchor: np.ndarray) -> Columns:
    """The move from the anchor's time of year to the step's, in earlier years."""
    seasonal, anchor_at = view.scalers.seasonal, seasonal_offset(steps, view.scalers.anchor_period)
    if (
        view.scalers.years < 1.5
        or view.calendar.year in view.calendar.periods
        or view.calendar.year <= view.task.reach
    ):
        return {}
    cycle, spacing = view.calendar.periods[-1], view.schema.spacing
    grain = cycle if view.calendar.on_daily_grid else 1  # whole weeks, so that weekdays line up
    moves, smooth_moves, gaps, same_dates = [], [], [], []
    for years in range(1, min(int(view.scalers.years) + 1, _YEARS) + 1):
        back = round(years * spacing.steps_per_year / grain) * grain
        seen = np.where(back - anchor_at + 2 * cycle <= view.age, 1.0, np.nan)
        around = [
            seen * _usual_change(view, anchor_at - at, steps - at)
            for at in (back, back - cycle, back + cycle)
        ]
        moves.append(around[0])
        smooth_moves.append(np.mean(around, axis=0))
        gaps.append(seen * _usual_change(view, anchor_at - back, anchor_at))
        if view.calendar.on_daily_grid and seasonal:
            # Fixed dates that are not public holidays, such as New Year's Eve, stand out from the weeks around.
            day = int(spacing.steps_per_day)
            date = steps - round(years * 365.25) * day
            same_dates.append(seen * sum(_usual_change(view, date + k * 7 * day, date) for k in (-1, 1)) / 2)
    columns = {
        "move_last_year": moves[0],
        "move_past_years": _mean(moves),
        "smooth_move_past_years": _mean(smooth_moves),
    }
    if seasonal:
        columns["gap_to_past_years"] = _mean(gaps) / 3
    if same_dates:
        columns["same_date_past_years"] = _mean(same_dates)
    return columns


def last_holidays(view: View, steps: np.ndarray, anchor: np.ndarray) -> Columns:
    """On holidays: the latest rest day against the anchor, and how this holiday has compared with rest days.

    A holiday resembles a rest day whatever weekday it falls on, so the comparison carries over from year to year.
    """
    calendar = view.calendar
    if not (calendar.days_off and view.calendar.on_daily_grid):
        return {}
    day = int(view.schema.spacing.steps_per_day)
    ticks = view.ticks(steps)
    holiday = calendar.holiday[ticks]
    rest = seasonal_offset(steps - calendar.since_rest_day[ticks] * day, 7 * day)
    as_rest_day = holiday * (view.compressed(rest, usual=True) - anchor)
    effects, offsets, found = [], steps, holiday
    for _ in range(_OCCURRENCES):
        since = calendar.since_same_holiday[view.ticks(offsets)]
        offsets = offsets - since * day
        found = found & (since > 0) & (7 * day - offsets <= view.age)
        rest_before = offsets - ((calendar.since_rest_day[view.ticks(offsets)] - 1) % 7 + 1) * day
        effect = view.compressed(offsets) - view.compressed(rest_before, usual=True)
        effects.append(np.where(found & (offsets <= 0), effect, np.nan))
    effect = _mean(effects)
    return {
        "holiday_as_rest_day": as_rest_day,
        "holiday_against_rest_day": effect,
        "holiday_as_before": as_rest_day + effect,
    }


def averages(view: View, steps: np.ndarray, anchor: np.ndarray) -> Columns:
    """Simple forecasts from ever longer means, against the anchor: levels, seasonal profiles and drifts."""
    columns: Columns = {}
    periods, now = view.calendar.periods, view.compressed(ORIGIN)
    market = view.schema.spacing.unit == "market_day"
    cycle = 1 if market else periods[0]
    spans = [cycle * 3**power for power in range(7) if cycle * 3**power <= 4 * max(view.calendar.year, 12)]
    level = {span: view.average("compressed", span) for span in spans}
    if not view.scalers.seasonal:
        columns |= {f"level_over_{span}": mean - anchor for span, mean in level.items() if span > 1}
    if not view.scalers.walks:
        columns["level_now"] = now - anchor
    for span in spans:
        if view.scalers.seasonal and span > cycle:
            columns[f"level_over_{span}"] = level[span] - level[cycle] + 0 * anchor
        # Between two whole cycles, so that the season does not pass for a trend.
        back = np.minimum(span, (view.age + 1 - cycle) // cycle * cycle)
        slope = (level[cycle] - view.average("compressed", cycle, offsets=-back)) / np.maximum(back, 1)
        columns[f"drift_over_{span}"] = slope * np.minimum(steps, 2 * span)
    for period in () if market or periods == (1,) else periods:
        at = seasonal_offset(steps, period)
        for cycles in (3, 12):
            same_time = view.average("compressed", cycles, period, at)
            profile = same_time - view.average("compressed", cycles * period)
            columns[f"mean_of_{cycles}x{period}_before"] = same_time - anchor
            columns[f"level_and_{cycles}x{period}_before"] = level[cycle] + profile - anchor
            columns[f"last_and_{cycles}x{period}_before"] = (
                now + same_time - view.average("compressed", cycles, period) - anchor
            )
        if period == view.scalers.anchor_period and view.scalers.anchor_cycles > 1:
            columns[f"1x{period}_before"] = view.compressed(at, usual=True) - anchor
    return columns


def yearly_season(view: View, steps: np.ndarray, _anchor: np.ndarray) -> Columns:
    """For long horizons and markets: how far five yearly Fourier pairs move between the anchor and the step."""
    year, scalers = view.calendar.year, view.scalers
    if (
        not scalers.yearly
        or scalers.years < 4
        or year < 50
        or scalers.anchor_period >= year
        or view.task.reach * (30 if scalers.walks else 4) < year
    ):
        return {}
    then, before = (
        view.calendar.time_of_year[view.ticks(at)]
        for at in (steps, seasonal_offset(steps, scalers.anchor_period))
    )
    size = _SEASON_SIZE * view.average("change", 4 * year) * np.sqrt(year / scalers.anchor_period)
    return {
        f"yearly_{wave.__name__}{k}": size * (wave(2 * np.pi * k * then) - wave(2 * np.pi * k * before)) / k
        for k in range(1, 6)
        for wave in (np.sin, np.cos)
    }


def _usual_change(view: View, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return view.compressed(stop, usual=True) - view.compressed(start, usual=True)


def _mean(values: list[np.ndarray]) -> np.ndarray:
    """The mean of the values that exist; 0 where none does."""
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
