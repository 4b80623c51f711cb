"""The default inputs: every value relative to an anchor in its own window, so that no level is out of range."""

import numpy as np

from foresail.features import analogues, covariates, state
from foresail.features.examples import Columns, Examples, stack
from foresail.features.scalers import seasonal_offset
from foresail.features.view import View

_LIMIT = 30.0
_MAX_TOKENS = 14


def change_examples(view: View, steps: np.ndarray) -> Examples:
    """Examples for the [N, K] `steps` of each origin, in units of the series' typical change."""
    scalers, count = view.scalers, len(steps)
    period, seasonal = scalers.anchor_period, scalers.seasonal
    anchor_at = seasonal_offset(steps, period)
    anchor = view.compressed(anchor_at, usual=seasonal)
    tokens, patch = _window_shape(view)
    offsets = np.arange(1 - tokens * patch, 1)
    changes = view.compressed(offsets, seasonal) - view.compressed(offsets - period, seasonal)
    changes[offsets - period < -view.age] = 0

    # Calm and stormy spells persist in a market, so its unit follows them fully; a seasonal series' half way.
    typical = view.scaler(scalers.unit if seasonal else scalers.move)
    volatility = (np.abs(changes).mean(axis=1, keepdims=True) / typical + 0.1) / 1.1
    spell = volatility ** (0.5 if seasonal else 1.0)
    unit = view.scaler(scalers.unit) * spell * scalers.step_unit[steps - 1]

    window = {"change": changes / (typical * spell)} | covariates.past_window(view, offsets, typical * spell)
    summary = state.recent_changes(window) | {
        name: v / (typical * spell) for name, v in state.levels(view).items()
    }
    summary["volatility"] = np.log(volatility)
    summary["regularity"] = np.log(view.scaler(scalers.unit) / view.scaler(scalers.move)) / 2
    history = analogues.last_cycles(view, steps, anchor) | analogues.last_years(view, steps, anchor_at)
    history |= analogues.last_holidays(view, steps, anchor)
    history |= {
        f"lag_{lag}": view.compressed(seasonal_offset(steps, lag)) - anchor
        for lag in view.panel.task.features.lags
    }
    ahead = {name: values / unit for name, values in history.items()}
    ahead |= _position(view, steps) | covariates.known_ahead(view, steps, anchor_at)
    return Examples(
        window=stack(window, (count, len(offsets)), _LIMIT).reshape(count, tokens, -1),
        summary=stack(summary, (count, 1), _LIMIT)[:, 0],
        ahead=stack(ahead, steps.shape, _LIMIT),
        steps=steps,
        anchor=anchor,
        unit=unit,
        knee=view.scaler(scalers.knee),
        names=(*summary, *ahead),
    )


def _window_shape(view: View) -> tuple[int, int]:
    """Tokens in the window and steps in each: a recurrent network pays by the token, so long windows are folded."""
    shortest, longest = view.panel.periods[0], view.panel.periods[-1]
    length = view.panel.task.features.window or max(min(longest, 7 * shortest), 2 * shortest, 10)
    patch = -(-length // _MAX_TOKENS)
    if patch > 1 and length % shortest == 0 and length > 3 * shortest:
        patch = -(-patch // shortest) * shortest  # whole days, so that each hour keeps its place in a token
    return -(-length // patch), patch


def _position(view: View, steps: np.ndarray) -> Columns:
    """Where each step lies in the horizon and the calendar."""
    calendar, reach, scalers = view.panel.calendar, view.panel.task.reach, view.scalers
    # With under two years, or for a market, the time of year would only be a name for each training day.
    annual = calendar.annual if scalers.years >= 2 and (scalers.seasonal or view.panel.year < 200) else {}
    ticks = view.ticks(steps)
    columns = {name: values[ticks] for name, values in (calendar.clock | annual | calendar.days_off).items()}
    if reach > 1:
        columns |= {"step": steps / reach, "nearness": steps**-0.5}
    if scalers.seasonal and reach > scalers.anchor_period:
        columns["cycles_ahead"] = (steps - 1) // scalers.anchor_period / (reach // scalers.anchor_period)
    return columns
