"""What moves a forecast away from its starting point, found by muting groups of the fitted members' inputs."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from foresail.features.examples import Examples
from foresail.features.inputs import examples_ahead, examples_at
from foresail.features.view import Scaled, View
from foresail.forecaster.forecaster import Forecaster
from foresail.models.learner import Learner

_MOST_ROWS = 100_000
_TYPICAL_ORIGINS = 200
_TYPICAL_STEPS = 8


class Driver(NamedTuple):
    """`kind` is one of the kinds in _RULES, `other`, `members`, or `input` with that input's `column`."""

    kind: str
    column: str = ""


CALENDAR, RECENT = Driver("calendar"), Driver("recent")
MEMBERS = Driver("members")
"""The members that have no inputs to mute, such as a baseline or a pretrained model, and the rounding of counts."""

_RULES = (
    (Driver("holidays"), r"holiday|break|bridge|day_back|lost|as_observed"),
    (CALENDAR, r"^(time_of_.*|\w+day|hour|month|step|nearness|cycles_ahead|volatility.*|regularity)$"),
    (Driver("years"), r"year"),
    (RECENT, r"_back$|trend|^level_(over|now)|^drift|^last_plus|just_"),
    (Driver("cycles"), r"_before$|^lag_"),
)


@dataclass(frozen=True)
class Drivers:
    """Arrays are [steps], summed over the explained series. `start` plus every effect is their forecast.

    A recursive forecast is explained for its first step only.
    """

    start: np.ndarray
    period: int
    """`start` is the value this many steps before, holidays aside; 1 is the last value."""
    effects: dict[Driver, np.ndarray]
    series_count: int


def explain(forecaster: Forecaster, scaled: Scaled, series: np.ndarray, issued: np.ndarray) -> Drivers:
    """The drivers of the newest forecast, `issued` [S, horizon] with NaN at unwanted steps, for `series`.

    Of many series only the first few are explained, so the most important come first.

    Muting sets inputs to their median over the last year. Groups are restored one by one, in order and in reverse,
    and a group's effect is the mean of the two changes that it makes. With all muted, the calendar's is left.
    """
    panel, period = scaled.panel, scaled.scalers.anchor_period
    typical, reach = _typical_examples(scaled), panel.task.reach
    groups = len({_driver_of(name, scaled.view(panel.last)) for name in typical.names})
    view = scaled.view(panel.last[series[: max(_MOST_ROWS // (2 * groups * reach), 1)]])
    steps = np.flatnonzero(np.isfinite(issued[view.series[0]]))
    if steps[0] >= reach:  # a recursive forecast after a lead
        start = view.anchor[:, steps].sum(axis=0)
        return Drivers(start, period, {MEMBERS: issued[view.series][:, steps].sum(axis=0) - start}, len(view))
    start, steps = view.anchor[:, :reach], steps[steps < reach]
    drivers, variants = _variants(view, typical)

    blended = np.zeros((len(variants), *start.shape))
    blend = forecaster.blend_for(view)
    weights = blend.weights(view.series, panel.task.squared)[..., :reach]
    for name, weight in zip(blend.members, weights / weights.sum(axis=0), strict=True):
        for model in (models := forecaster.members.get(name, [])):
            if isinstance(model, Learner):
                forecasts = np.array([model.decoded(each).point(panel.task.squared) for each in variants])
                blended += (
                    weight
                    / len(models)
                    * (np.maximum(np.where(view.learnable, forecasts, start), view.floor) - start)
                )
    forward, backward = np.split(blended.sum(axis=1), 2)
    shares = (np.diff(forward, axis=0) + np.diff(backward, axis=0)[::-1]) / 2
    effects = dict(zip(drivers, shares, strict=True)) | {CALENDAR: forward[0]}
    # What the learners leave unexplained, so that a slow member need not forecast again.
    effects[MEMBERS] = (issued[view.series, :reach] - start).sum(axis=0) - forward[-1]
    noise = 1e-6 * np.abs(start).sum(axis=0).max()
    moving = {
        driver: effect[steps] for driver, effect in effects.items() if np.abs(effect[steps]).max() > noise
    }
    return Drivers(start.sum(axis=0)[steps], period, moving, len(start))


def _driver_of(feature: str, view: View) -> Driver:
    schema, plain = view.schema, re.sub(r"_\d+_back$", "", feature)
    columns = [
        feature.rpartition(":")[0],
        *([feature, plain] if view.task.features.scaling == "level" else []),
    ]
    for column in columns:
        if column in (*schema.past, *schema.known, *schema.static):
            return Driver("input", column)
    if schema.target in columns[1:]:
        return RECENT
    return next((driver for driver, pattern in _RULES if re.search(pattern, feature)), Driver("other"))


def _typical_examples(scaled: Scaled) -> Examples:
    panel, random = scaled.panel, np.random.default_rng(0)
    series = random.integers(len(panel.names), size=_TYPICAL_ORIGINS)
    ages = random.integers(np.minimum(panel.last - panel.first, panel.calendar.year)[series] + 1)
    steps = random.integers(1, panel.task.reach + 1, (_TYPICAL_ORIGINS, _TYPICAL_STEPS))
    return examples_at(scaled.view(panel.last[series] - ages), steps)


def _variants(view: View, typical: Examples) -> tuple[list[Driver], list[Examples]]:
    """G groups, and the examples with 0..G of them restored in order, then with 0..G restored in reverse."""
    task = view.task
    examples = examples_ahead(view, task.reach)
    owners = [_driver_of(name, view) for name in examples.names]
    # The window has the target's channel, then each past input's; every channel names a column for its newest step.
    channels = [RECENT] * (task.features.scaling != "level" or task.features.own_past) + [
        owner
        for owner, name in zip(owners, examples.names, strict=True)
        if owner.column in view.schema.past and name.endswith("_0_back")
    ]
    parts = {
        "window": [
            channels[position % len(channels)] for position in range(examples.window.shape[2]) if channels
        ],
        "summary": owners[: examples.summary.shape[1]],
        "ahead": owners[len(owners) - examples.ahead.shape[2] :],
    }
    neutral = {part: _medians(getattr(typical, part)) for part in parts}

    def without(muted: list[Driver]) -> Examples:
        arrays: dict[str, Any] = {
            part: np.where([owner in muted for owner in columns], neutral[part], getattr(examples, part))
            for part, columns in parts.items()
            if columns
        }
        return replace(examples, **arrays)

    drivers = [driver for driver in dict.fromkeys(owners) if driver != CALENDAR]
    counts = range(len(drivers) + 1)
    return drivers, [without(order[restored:]) for order in (drivers, drivers[::-1]) for restored in counts]


def _medians(values: np.ndarray) -> np.ndarray:
    """For each column of the last axis."""
    return np.median(values.reshape(-1, values.shape[-1]), axis=0) if values.size else values
