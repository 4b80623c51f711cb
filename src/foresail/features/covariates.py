"""Inputs made from a study's past, known and static columns. Their names are `COLUMN:WHAT`."""

import numpy as np

from foresail.features.examples import Columns
from foresail.features.scalers import compress
from foresail.features.view import ORIGIN, View

_MOST_CATEGORIES = 24


def past_window(view: View, offsets: np.ndarray, target_unit: np.ndarray) -> Columns:
    """[N, len(offsets)] changes of each past input: relative to itself, and as a share of the target."""
    scalers, period = view.scalers, view.scalers.anchor_period
    target_size = np.hypot(view.target(ORIGIN), view.scaler(scalers.knee)) / view.scaler(scalers.span)
    columns: Columns = {}
    for name in view.schema.past:
        now, before = view.input(name, offsets), view.input(name, offsets - period)
        if name in view.schema.categories:
            columns |= {f"{name}:{key}": flag for key, flag in indicators(view, name, now).items()}
            continue
        knee = view.scaler(scalers.knee, name)
        columns[f"{name}:change"] = (compress(now, knee) - compress(before, knee)) / view.scaler(
            scalers.move, name
        )
        # When the target is a sum of its inputs, as an index is, each part's move counts by its current size.
        columns[f"{name}:share"] = (
            (now - before) / view.scaler(scalers.span, name) / target_size / target_unit
        )
    return columns


def known_ahead(view: View, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    """[N, K] each known input at the time forecast, and against its value at the anchor."""
    columns: Columns = {}
    for name in view.schema.known:
        make = _known_text if name in view.schema.categories else _known
        columns |= {f"{name}:{what}": values for what, values in make(view, name, steps, anchor_at).items()}
    return columns


def effects(view: View, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    """[N, K] compressed: each known number's change from the anchor, times its recent slope in this series."""
    columns: Columns = {}
    period, cycles = view.scalers.anchor_period, view.scalers.anchor_cycles
    for name in view.schema.known:
        if name not in view.schema.categories:
            change = view.input(name, steps) - view.average("value", cycles, period, anchor_at, name)
            for label, span in (
                ("recent", max(14 * view.calendar.periods[0], 50)),
                ("yearly", 2 * view.calendar.year + 50),
            ):
                joint, squares = (
                    view.average(each, span, name=name) for each in ("joint_change", "squared_change")
                )
                slope = joint / (squares + (0.02 * view.scaler(view.scalers.span, name)) ** 2)
                columns[f"{name}:{label}_effect"] = slope * change
    return columns


def static(view: View) -> Columns:
    """[N, 1] what kind of series each is."""
    columns: Columns = {}
    for name in view.schema.static:
        values = view.input(name)
        if 0 < len(view.schema.categories.get(name, ())) <= _MOST_CATEGORIES:
            columns |= {f"{name}:{key}": flag for key, flag in indicators(view, name, values).items()}
        else:
            columns[f"{name}:value"] = 2 * min_max(view, values, name) - 1
    return columns


def indicators(view: View, name: str, codes: np.ndarray) -> Columns:
    """0 or 1 for each category of a text column. Those that appear after the first two dozen share one."""
    count = min(len(view.schema.categories[name]), _MOST_CATEGORIES)
    return {f"is_{code}": 1.0 * (np.minimum(codes, count - 1) == code) for code in range(count)}


def min_max(view: View, values: np.ndarray, name: str | None = None) -> np.ndarray:
    """From 0 to 1 over the training range of an input, or of the target."""
    return (values - view.scaler(view.scalers.low, name)) / view.scaler(view.scalers.span, name)


def _anchor_offsets(view: View, anchor_at: np.ndarray) -> list[np.ndarray]:
    """The times of which the anchor is the mean, or a sample of many."""
    cycles = view.scalers.anchor_cycles
    return [anchor_at - k * view.scalers.anchor_period for k in range(0, cycles, cycles // 17 | 1)]


def _known_text(view: View, name: str, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    then = indicators(view, name, view.input(name, steps))
    before = [indicators(view, name, view.input(name, at)) for at in _anchor_offsets(view, anchor_at)]
    changes = {
        f"{key}_change": flag - sum(each[key] for each in before) / len(before) for key, flag in then.items()
    }
    return {key: 4 * values for key, values in (then | changes).items()}


def _known(view: View, name: str, steps: np.ndarray, anchor_at: np.ndarray) -> Columns:
    def at(offsets: np.ndarray) -> np.ndarray:
        return 4 * min_max(view, view.input(name, offsets), name) - 2

    # Effects linger, as a building holds yesterday's heat, and may be U-shaped, as demand is in temperature.
    trailing = np.unique(np.linspace(1, view.calendar.periods[0], 4).astype(int))
    then, before = at(steps), np.array([*map(at, _anchor_offsets(view, anchor_at))])
    lately, lately_before = (
        np.mean([at(end - lag) for lag in trailing], axis=0) for end in (steps, anchor_at)
    )
    return {
        "value": then,
        "change": 2 * (then - before.mean(axis=0)),
        "squared_change": then**2 - (before**2).mean(axis=0),
        "step_change": 2 * (then - at(steps - 1)),
        "lately": lately,
        "lately_change": 2 * (lately - lately_before),
        "lately_squared_change": lately**2 - lately_before**2,
        "change_at_origin": 2 * (at(ORIGIN) - at(ORIGIN - view.scalers.anchor_period)),
    }
