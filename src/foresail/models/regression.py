"""A regression on the calendar and the known inputs, estimated afresh from one series at one origin.

The learners know what they saw in training. This follows what a series has done since, and what is peculiar to it.
"""

import numpy as np

from foresail.features.covariates import indicators, min_max
from foresail.features.scalers import compress, expand
from foresail.features.view import View
from foresail.models.base import LEVELS, Model, Prediction, normal_scores
from foresail.models.settings import ModelSettings

_VALUES_AT_ONCE = 2_000_000
_MOST_STEPS = 1400
_PENALTY, _REWEIGHTINGS = 1.5, 3
_MEMORY = 0.5  # of the window, over which a row's weight falls to 1/e
_LEVEL_MEMORIES = np.array([0.25, 1, 4, 16, 64, 256])  # in days, or in steps of coarser data
_YEARLY_WAVES = 12
# The share of a clear surprise a year earlier that is expected again; twice that without yearly waves.
_LAST_YEAR = 0.35
_SPREAD = 1.35  # the standard deviation of errors ahead, in typical residuals
_BEYOND = 1.0  # how far a forecast may leave the window's range, in logarithms


class Regression(Model[ModelSettings]):
    def predict(self, view: View) -> Prediction:
        calendar = view.calendar
        length = min(
            max(8 * calendar.periods[-1], 4 * calendar.year * (calendar.year < 400), 50), _MOST_STEPS
        )
        width = _inputs(view.take(slice(1)), view.steps[:1]).shape[2] + 2 * _YEARLY_WAVES
        size = max(_VALUES_AT_ONCE // ((length + view.task.horizon) * width), 1)
        return Prediction.combined(
            [_forecast(view.take(slice(at, at + size)), length) for at in range(0, len(view), size)]
        )


def _forecast(view: View, length: int) -> Prediction:
    past, knee = np.arange(1 - min(length, int(view.age.max()) + 1), 1), view.scaler(view.scalers.knee)
    offsets, now, year = np.concatenate([past, view.steps]), len(past), view.calendar.year
    history = compress(view.observed(past), knee)
    weight = np.isfinite(history) * np.exp(past / (_MEMORY * length))
    share = (weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-300))[:, None]

    def centred(columns: np.ndarray) -> np.ndarray:
        return columns - share @ columns[:, :now]

    inputs = centred(np.nan_to_num(_inputs(view, offsets)))
    # The level wanders: each of these is a departure that built up towards the origin, and fades half as fast after it.
    memories = max(view.schema.spacing.steps_per_day, 1) * _LEVEL_MEMORIES
    levels = np.exp(np.minimum(offsets, -offsets / 2)[:, None] / memories) / 2
    parts = [
        inputs / np.maximum(np.sqrt(share @ inputs[:, :now] ** 2), 0.05),
        np.broadcast_to(levels, (len(view), *levels.shape)),
    ]
    seasoned = (view.age >= 1.2 * year) & (10 < year < 400)
    if seasoned.any():
        orders = np.arange(1, min(_YEARLY_WAVES, year // 2) + 1)
        ticks, position = np.unique(view.ticks(offsets), return_inverse=True)
        phase = 2 * np.pi * view.calendar.time_of_year[ticks, None] * orders
        waves = 0.6 * np.hstack([np.sin(phase), np.cos(phase)]) / np.sqrt(np.tile(orders, 2))
        parts.append(centred(waves[position]) * seasoned[..., None])
    mean = (share @ np.nan_to_num(history)[..., None])[..., 0]
    design = np.concatenate(parts, axis=2)
    forecasts, residuals, typical = _ridge(design, np.nan_to_num(history) - mean, weight, _REWEIGHTINGS)
    means = None
    if view.task.squared:  # a series that reaches zero has a mean well above its robust fit
        values = np.nan_to_num(view.observed(past))
        level = (share @ values[..., None])[..., 0]
        means = level + _ridge(design, values - level, weight, 1)[0]
        means = view.by_step(np.where(view.scaler(view.scalers.low) > 0, np.nan, means))

    year_ago = now - 1 + view.steps - year
    known = (year_ago >= 0) & (year_ago < now) & (not view.task.skewed)
    surprise = residuals[:, year_ago[known]]
    forecasts[:, known] += _LAST_YEAR * (2 - seasoned) * surprise**3 / (surprise**2 + typical**2 + 1e-300)
    low, high = (end.reduce(history, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    spread = _SPREAD * typical
    quantiles = (mean + forecasts).clip(low - _BEYOND, high + _BEYOND)[..., None] + spread[
        ..., None
    ] * normal_scores(LEVELS)
    return Prediction.of_quantiles(LEVELS, view.by_step(expand(quantiles, knee[..., None])), means)


def _ridge(design: np.ndarray, values: np.ndarray, weight: np.ndarray, passes: int) -> tuple[np.ndarray, ...]:
    """For each of N series, what follows its [N, L] `values`, their residuals, and the typical size of those."""
    past, pull = design[:, : values.shape[1]], weight
    for _ in range(passes):  # more than one give Huber's loss, so that no odd value throws it
        weighted = (past * pull[..., None]).swapaxes(1, 2)
        coefficients = np.linalg.solve(
            weighted @ past + _PENALTY * np.eye(past.shape[2]), weighted @ values[..., None]
        )
        residuals = (values - (past @ coefficients)[..., 0]) * (weight > 0)
        typical = np.average(np.abs(residuals), axis=1, weights=weight + 1e-300, keepdims=True) + 1e-300
        pull = weight / np.maximum(np.abs(residuals) / typical, 1)
    return (design[:, values.shape[1] :] @ coefficients)[..., 0], residuals, typical


def _inputs(view: View, offsets: np.ndarray) -> np.ndarray:
    """[N, len(offsets), columns] the weekday, the shape of working days and of days off, holidays and known inputs."""
    calendar, ticks, day = view.calendar, view.ticks(offsets), view.schema.spacing.steps_per_day
    flags = {
        name: values for name, values in calendar.clock.items() if "time_of" not in name
    } | calendar.days_off
    columns = [np.zeros(ticks.shape), *(values[ticks] for values in flags.values())]
    waves = [
        wave(2 * np.pi * k * offsets / day)
        for k in range(1, min(int(day) // 2, 8) + 1)
        for wave in (np.sin, np.cos)
    ]
    off = np.isin(calendar.day_kind, (1, 2))[ticks]
    columns += [each * days for each in waves for days in (off, ~off)]
    for name in view.schema.known:
        values = view.input(name, offsets)
        if name in view.schema.categories:
            columns += indicators(view, name, values).values()
        else:
            # A count of days, such as those open in a week, has too few values to show a curve.
            curved = (values % 1 > 0).any(axis=1, keepdims=True) | (view.scaler(view.scalers.span, name) > 7)
            columns += [scaled := min_max(view, values, name), curved * (scaled - 0.5) ** 2]
    return np.stack(columns, axis=2)
