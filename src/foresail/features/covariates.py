"""Inputs made from a study's past and known-ahead columns. Their names are `COLUMN:WHAT`."""

import numpy as np

from foresail.features.examples import Columns
from foresail.features.view import ORIGIN, View


def past_window(view: View, offsets: np.ndarray, target_unit: np.ndarray) -> Columns:
    """[N, len(offsets)] changes of each past input: relative to itself, and as a share of the target."""
    scalers, period = view.scalers, view.scalers.anchor_period
    target_size = np.hypot(view.target(ORIGIN), view.scaler(scalers.knee)) / view.scaler(scalers.span)
    columns: Columns = {}
    for name in view.panel.schema.past:
        column = view.data.column(name)
        relative, absolute = (
            view.past(values[name], offsets) - view.past(values[name], offsets - period)
            for values in (view.data.inputs, view.panel.inputs)
        )
        columns[f"{name}:change"] = relative / view.scaler(scalers.move, column)
        # When the target is a sum of its inputs, as an index is, each part's move counts by its current size.
        columns[f"{name}:share"] = absolute / view.scaler(scalers.span, column) / target_size / target_unit
    return columns


def known_ahead(view: View, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    """[N, K] each known input at the time forecast, and against its value at the anchor."""
    columns: Columns = {}
    for name in view.panel.schema.known:
        columns |= {f"{name}:{what}": values for what, values in _known(view, name, steps, anchor_at).items()}
    return columns


def _known(view: View, name: str, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    scalers, column = view.scalers, view.data.column(name)
    low, span = view.scaler(scalers.low, column), view.scaler(scalers.span, column)

    def at(offsets: np.ndarray) -> np.ndarray:
        """Min-max scaled to -2..2."""
        return 4 * (view.known(view.panel.inputs[name], offsets) - low) / span - 2

    then, before = at(steps), at(anchor_at)
    # Effects linger, as a building holds yesterday's heat, and may be U-shaped, as demand is in temperature.
    trailing = np.unique(np.linspace(1, view.panel.periods[0], 4).astype(int))
    lately, lately_before = (
        np.mean([at(end - lag) for lag in trailing], axis=0) for end in (steps, anchor_at)
    )
    return {
        "value": then,
        "change": 2 * (then - before),
        "squared_change": then**2 - before**2,
        "step_change": 2 * (then - at(steps - 1)),
        "lately": lately,
        "lately_change": 2 * (lately - lately_before),
        "lately_squared_change": lately**2 - lately_before**2,
        "change_at_origin": 2 * (at(ORIGIN) - at(ORIGIN - scalers.anchor_period)),
    }
