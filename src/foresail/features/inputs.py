"""A view as a learner's examples: changes from an anchor by default, or levels for the published methods."""

import numpy as np

from foresail.errors import ForesailError
from foresail.features import covariates, history
from foresail.features.examples import Columns, Examples, stack
from foresail.features.scalers import seasonal_offset
from foresail.features.view import Measure, View

_LIMIT = 30.0
_FURTHEST = 2.0  # from the anchor, in logarithms
_SPELL = 20  # cycles after which half of a calm or stormy spell has passed
_GAP_DOUBT = 0.5  # how much larger errors are expected to be when the whole window is a gap
_MAX_TOKENS = 14
_HISTORY = {
    "cycles": history.last_cycles,
    "years": history.last_years,
    "holidays": history.last_holidays,
    "averages": history.averages,
    "yearly_season": history.yearly_season,
}
"""Groups of inputs by the names in `Task.inputs`."""


def examples_at(view: View, steps: np.ndarray) -> Examples:
    """Inputs for the [N, K] `steps` of a view's origins."""
    return (_levels if view.task.features.scaling == "level" else _changes)(view, steps)


def examples_ahead(view: View, count: int) -> Examples:
    """Inputs for the next `count` steps, which every member of an ensemble and every trial of a search asks for."""
    return view.shared(
        "examples", count, lambda: examples_at(view, np.tile(view.steps[:count], (len(view), 1)))
    )


def _changes(view: View, steps: np.ndarray) -> Examples:
    """Every value relative to an anchor in its own window, so that no level is out of range."""
    scalers, count, named = view.scalers, len(steps), view.task.inputs
    period, seasonal, local = scalers.anchor_period, scalers.seasonal, view.local(steps)
    anchor_at, anchor = seasonal_offset(local, period), view.compressed_anchor(local)
    tokens, patch = _window_shape(view)
    offsets = np.arange(1 - tokens * patch, 1)
    changes = view.compressed(offsets, seasonal) - view.compressed(offsets - period, seasonal)
    changes[offsets - period < -view.age] = 0

    usual, move = view.scaler(scalers.unit), view.scaler(scalers.move)
    typical, unseen, doubt = usual if seasonal else move, np.zeros(1), np.ones(1)
    if "running_scale" in named:
        # Measured at each origin, so that a training window knows no more of its series than a forecast will.
        span = max(8 * view.calendar.periods[-1], min(2 * view.calendar.year, 1000), 20)
        typical = _running(view, "change", span)
        usual = typical / scalers.step_unit[0] ** scalers.walks
        gaps = np.isnan(view.observed(offsets) - view.observed(offsets - period))
        changes[gaps], unseen = 0, gaps.mean(axis=1, keepdims=True)
        doubt = 1 + _GAP_DOUBT * (gaps & (offsets - period >= -view.age)).mean(axis=1, keepdims=True)
    # Calm and stormy spells persist in a market, so its unit follows them fully; a seasonal series' half way.
    volatility = (np.abs(changes).mean(axis=1, keepdims=True) / typical + unseen + 0.1) / 1.1
    spell = volatility ** (1.0 if scalers.walks else 0.5 if scalers.anchor_cycles == 1 else 0.25)
    lasting = _SPELL / (_SPELL + (steps - 1) // period) if "running_scale" in named else 1
    unit = usual * spell**lasting * scalers.step_unit[steps - 1] * doubt

    window = {"change": changes / (typical * spell)} | covariates.past_window(view, offsets, typical * spell)
    summary = history.recent_changes(window) | {
        name: v / (typical * spell) for name, v in history.levels(view).items()
    }
    summary["volatility"] = np.log(volatility)
    if "running_scale" in named:
        summary["regularity"] = np.log(_running(view, "move", view.calendar.periods[-1] * 3 + 9) / typical)
        summary["volatility_level"] = np.log(typical * 10) / 2
    else:
        summary["regularity"] = np.log(usual / move) / 2
    summary |= covariates.static(view) if "static" in named else {}
    guides: Columns = {}
    for name, group in _HISTORY.items():
        guides |= group(view, local, anchor) if name in named else {}
    guides |= covariates.effects(view, local, anchor_at) if "effects" in named else {}
    guides |= {
        f"lag_{lag}": view.compressed(seasonal_offset(local, lag)) - anchor for lag in view.task.features.lags
    }
    ahead = {name: values / unit for name, values in guides.items()}
    ahead |= _position(view, local) | covariates.known_ahead(view, local, anchor_at)
    return Examples(
        window=stack(window, (count, len(offsets)), _LIMIT).reshape(count, tokens, -1),
        summary=stack(summary, (count, 1), _LIMIT)[:, 0],
        ahead=stack(ahead, steps.shape, _LIMIT),
        steps=steps,
        anchor=anchor,
        unit=unit,
        knee=view.scaler(scalers.knee),
        names=(*summary, *ahead),
        linear=_linear(view, steps, anchor_at) if view.task.squared else None,
        limit=np.abs(anchor) + _FURTHEST if "running_scale" in named else Examples.limit,
    )


def _running(view: View, measure: Measure, span: int) -> np.ndarray:
    """[N, 1] a typical size of change, with that of the training rows as a floor for a series that has been still."""
    trained, recent = view.scaler(view.scalers.move), view.average(measure, span)
    return np.fmax(recent, 0.1 * trained) + np.isnan(recent) * trained


def _linear(view: View, steps: np.ndarray, anchor_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scalers = view.scalers
    mean = view.average("value", scalers.anchor_cycles, scalers.anchor_period, anchor_at)
    size = np.sqrt(np.fmax(view.average("squared_change", max(8 * scalers.anchor_period, 100)), 0))
    unit = np.fmax(size, 0.02 * view.scaler(scalers.span)) * scalers.step_unit[steps - 1]
    return np.where(np.isnan(mean), view.target(anchor_at), mean), unit / scalers.step_unit[
        0
    ] ** scalers.walks


def _window_shape(view: View) -> tuple[int, int]:
    """Tokens in the window and steps in each: a recurrent network pays by the token, so long windows are folded."""
    shortest, longest = view.calendar.periods[0], view.calendar.periods[-1]
    length = view.task.features.window or max(min(longest, 7 * shortest), 2 * shortest, 10)
    patch = -(-length // _MAX_TOKENS)
    if patch > 1 and length % shortest == 0 and length > 3 * shortest:
        patch = -(-patch // shortest) * shortest  # whole days, so that each hour keeps its place in a token
    return -(-length // patch), patch


def _position(view: View, steps: np.ndarray) -> Columns:
    """Where each step lies in the horizon and the calendar."""
    calendar, reach, scalers = view.calendar, view.task.reach, view.scalers
    # With under two years, or for a market, the time of year would only be a name for each training day.
    annual = calendar.annual if scalers.years >= 2 and (scalers.seasonal or view.calendar.year < 200) else {}
    ticks = view.ticks(steps)
    columns = {name: values[ticks] for name, values in (calendar.clock | annual | calendar.days_off).items()}
    if reach > 1:
        columns |= {"step": steps / reach, "nearness": steps**-0.5}
    if scalers.seasonal and reach > scalers.anchor_period:
        columns["cycles_ahead"] = (steps - 1) // scalers.anchor_period / (reach // scalers.anchor_period)
    return columns


def _levels(view: View, steps: np.ndarray) -> Examples:
    """A window of levels, and for each of the [N, K] `steps` its lags, calendar and known inputs.

    A lag that has not yet happened at the origin gives way to its smallest multiple that has: 30 steps ahead,
    the lag 24 reads the value 48 steps back, which is still the same hour of the day.
    """
    settings = view.task.features
    length = _window_length(view)
    offsets = np.arange(1 - length, 1)

    def scaled(name: str, at: np.ndarray) -> Columns:
        values = view.input(name, at)
        if name in view.schema.categories:
            return {f"{name}:{key}": flag for key, flag in covariates.indicators(view, name, values).items()}
        return {name: covariates.min_max(view, values, name)}

    window = {view.schema.target: covariates.min_max(view, view.target(offsets))} if settings.own_past else {}
    for name in view.schema.past:
        window |= scaled(name, offsets)
    local = view.local(steps)
    ahead: Columns = {name: view.calendar.plain[name][view.ticks(local)] for name in settings.calendar}
    distinct = local[0] if (local == local[0]).all() else local  # usually every window has the same steps
    ahead |= {
        f"lag_{lag}": covariates.min_max(view, view.target(seasonal_offset(distinct, lag)))
        for lag in settings.lags
    }
    for name in view.schema.known:
        ahead |= scaled(name, local)
    ahead |= covariates.static(view)
    if not (window or ahead):
        raise ForesailError(
            "With `features.own_past: false` there is nothing to learn from. List inputs under data.past or data.known."
        )
    if view.task.reach > (1 if length else min(settings.lags)):
        ahead["step"] = steps / view.task.reach
    low, span = (
        np.broadcast_to(view.scaler(each), steps.shape) for each in (view.scalers.low, view.scalers.span)
    )
    return Examples(
        window=stack(window, (len(steps), length)),
        summary=stack({}, (len(steps),)),
        ahead=stack(ahead, steps.shape),
        steps=steps,
        anchor=low,
        unit=span,
        knee=None,
        names=(*(f"{name}_{-offset}_back" for offset in offsets for name in window), *ahead),
        linear=(low, span) if view.task.squared else None,
    )


def _window_length(view: View) -> int:
    """Lags take the place of the window unless both are asked for; past inputs then keep their newest value."""
    task = view.task
    return task.features.window or (int(bool(view.schema.past)) if task.features.lags else task.season)


def needs_no_forecasts(view: View) -> bool:
    """Whether every input of every step is known at the origin, even under the recursive strategy."""
    task = view.task
    return (
        task.features.scaling == "level"
        and not _window_length(view)
        and min(task.features.lags) >= task.horizon
    )
