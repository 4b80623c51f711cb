"""What happened the last times the clock and calendar stood as they will. Columns are [N, K], compressed."""

import numpy as np

from foresail.features.examples import Columns
from foresail.features.scalers import seasonal_offset
from foresail.features.view import ORIGIN, View

_YEARS = 5
_OCCURRENCES = 3


def last_cycles(view: View, steps: np.ndarray, anchor: np.ndarray) -> Columns:
    """The same time of day or week in earlier cycles, against the anchor."""
    scalers, periods = view.scalers, view.panel.periods
    if not scalers.seasonal and view.panel.schema.spacing.unit == "market_day":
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


def last_years(view: View, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    """The move from the anchor's time of year to the step's, in earlier years."""
    panel, seasonal = view.panel, view.scalers.seasonal
    if view.scalers.years < 1.5 or panel.year in panel.periods or panel.year <= panel.task.reach:
        return {}
    cycle, spacing = panel.periods[-1], panel.schema.spacing
    grain = cycle if panel.on_daily_grid else 1  # whole weeks, so that weekdays line up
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
        if panel.on_daily_grid and seasonal:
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
    panel, calendar = view.panel, view.panel.calendar
    if not (calendar.days_off and panel.on_daily_grid):
        return {}
    day = int(panel.schema.spacing.steps_per_day)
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


def _usual_change(view: View, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return view.compressed(stop, usual=True) - view.compressed(start, usual=True)


def _mean(values: list[np.ndarray]) -> np.ndarray:
    """The mean of the values that exist; 0 where none does."""
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
