"""Inputs as min-max scaled levels, as the published methods take them."""

from collections.abc import Callable

import numpy as np

from foresail.errors import ForesailError
from foresail.features.examples import Columns, Examples, stack
from foresail.features.scalers import seasonal_offset
from foresail.features.view import View


def level_examples(view: View, steps: np.ndarray) -> Examples:
    """A window of levels, and for each of the [N, K] `steps` its lags, calendar and known inputs.

    A lag that has not yet happened at the origin gives way to its smallest multiple that has: 30 steps ahead,
    the lag 24 reads the value 48 steps back, which is still the same hour of the day.
    """
    panel, settings = view.panel, view.panel.task.features
    length = window_length(view)
    offsets = np.arange(1 - length, 1)

    def scaler(column: int) -> Callable[[np.ndarray], np.ndarray]:
        low, span = view.scaler(view.scalers.low, column), view.scaler(view.scalers.span, column)
        return lambda values: ((values - low) / span).astype(np.float32)

    scale = scaler(0)
    window: Columns = {panel.schema.target: scale(view.target(offsets))} if settings.own_past else {}
    for name in panel.schema.past:
        window[name] = scaler(view.data.column(name))(view.past(panel.inputs[name], offsets))
    ahead: Columns = {name: panel.calendar.plain[name][view.ticks(steps)] for name in settings.calendar}
    distinct = steps[0] if (steps == steps[0]).all() else steps  # usually every window has the same steps
    ahead |= {f"lag_{lag}": scale(view.target(seasonal_offset(distinct, lag))) for lag in settings.lags}
    for name in panel.schema.known:
        ahead[name] = scaler(view.data.column(name))(view.known(panel.inputs[name], steps))
    if not (window or ahead):
        raise ForesailError(
            "With `features.own_past: false` there is nothing to learn from. List inputs under data.past or data.known."
        )
    if panel.task.reach > (1 if length else min(settings.lags)):
        ahead["step"] = steps / panel.task.reach
    return Examples(
        window=stack(window, (len(steps), length)),
        summary=stack({}, (len(steps),)),
        ahead=stack(ahead, steps.shape),
        steps=steps,
        anchor=np.broadcast_to(view.scaler(view.scalers.low), steps.shape),
        unit=np.broadcast_to(view.scaler(view.scalers.span), steps.shape),
        knee=None,
        names=(*(f"{name}_{-offset}_back" for offset in offsets for name in window), *ahead),
    )


def window_length(view: View) -> int:
    """Lags take the place of the window unless both are asked for; past inputs then keep their newest value."""
    task = view.panel.task
    return task.features.window or (int(bool(view.panel.schema.past)) if task.features.lags else task.season)


def needs_no_forecasts(view: View) -> bool:
    """Whether every input of every step is known at the origin, even under the recursive strategy."""
    task = view.panel.task
    return (
        task.features.scaling == "level"
        and not window_length(view)
        and min(task.features.lags) >= task.horizon
    )
