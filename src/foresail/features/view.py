"""What was known at a set of origins: all that a model is handed."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from foresail.features.panel import Panel
from foresail.features.scalers import Scalers, compress, expand, seasonal_offset

T = TypeVar("T")

ORIGIN = np.zeros(1, dtype=int)
"""The offsets of the origin alone."""

Measure = Literal["value", "compressed", "active", "change", "move", "squared_change", "joint_change"]
"""What `View.average` can average, of the target or of an input:

- `value` and `compressed`: the column, as it is and in compressed units;
- `active`: 1 where it is not zero;
- `change` and `move`: the size of its compressed change over the anchor's period, and over one step;
- `squared_change`: the square of its change over that period, in its own units;
- `joint_change`: an input's change in its own units, times the target's in compressed units.
"""


@dataclass(frozen=True)
class Scaled:
    """A whole panel under one fold's scalers. It holds the future, so a model gets only its views."""

    panel: Panel
    scalers: Scalers
    _sums: dict[Hashable, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def latest(self) -> np.ndarray:
        return self.compress(self.panel.latest)

    @cached_property
    def usual(self) -> np.ndarray:
        return self.compress(self.panel.usual)

    def column(self, name: str | None) -> int:
        """Position among the scalers' columns of an input, or without a name of the target."""
        return 1 + list(self.panel.inputs).index(name) if name else 0

    def view(self, origins: np.ndarray) -> "View":
        return View(self, origins)

    def compress(self, values: np.ndarray, name: str | None = None) -> np.ndarray:
        return compress(values, self.scalers.knee[:, self.column(name)].take(self.panel.series))

    def sums(self, measure: Measure, name: str | None, period: int) -> tuple[np.ndarray, np.ndarray]:
        """[R] the sum and the count of a measure over each row and those whole periods before it."""
        if (key := (measure, name, period)) not in self._sums:
            values = self._measure(measure, name)
            seen = np.isfinite(values)
            self._sums[key] = (
                self.panel.cumulative(np.where(seen, values, 0), period),
                self.panel.cumulative(seen.astype(np.int32), period),
            )
        return self._sums[key]

    @cached_property
    def _skipped(self) -> np.ndarray:
        panel = self.panel
        return np.isnan(panel.observed) | (panel.calendar.unusual & self.scalers.seasonal)[panel.tick]

    def _measure(self, measure: Measure, name: str | None) -> np.ndarray:
        """[R] NaN where the target is missing and, in seasonal data, on holidays."""
        panel = self.panel
        # Where the target was observed, `latest` is that value.
        values, skipped = panel.inputs[name] if name else panel.latest, self._skipped
        if measure in ("compressed", "change", "move"):
            values = self.compress(values, name) if name else self.latest
        values = np.where(skipped, np.nan, values)
        if measure in ("value", "compressed") and not name and panel.from_last_year.any():
            # Or a long mean would hold only a part of the year.
            values = np.where(panel.from_last_year, panel.usual if measure == "value" else self.usual, values)

        def change(values: np.ndarray, lag: int = self.scalers.anchor_period) -> np.ndarray:
            changes = values - np.roll(values, lag)
            changes[np.minimum(panel.first[:, None] + np.arange(lag), len(values) - 1)] = np.nan
            return changes

        measures: dict[Measure, Callable[[], np.ndarray]] = {
            "value": lambda: values,
            "compressed": lambda: values,
            "active": lambda: np.abs(np.sign(values)),
            "change": lambda: np.abs(change(values)),
            "move": lambda: np.abs(change(values, 1)),
            "squared_change": lambda: change(values) ** 2,
            "joint_change": lambda: change(values) * change(self.latest),
        }
        return measures[measure]()


class View:
    """What was known at N origins, each the last time seen of one series. `len(view)` is N.

    Offsets count steps from the origin by the local clock and are [K] or [N, K]; results are [N, K]. An offset
    before the start of a series gives its first value. An offset past what was known gives the newest known
    value, so nothing read here can leak.

    `task` has the study's `horizon`, `season` and `metric`. `schema` names the `past`, `known` and `static` inputs.
    `calendar` has arrays such as `holiday`, which `ticks` indexes.
    """

    def __init__(self, data: Scaled, origins: np.ndarray, drafts: np.ndarray | None = None) -> None:
        self._data, self._panel, self._origins, self._drafts = data, data.panel, origins, drafts
        self._drafted = 0 if drafts is None else drafts.shape[1]
        self._series = data.panel.series[origins]
        self._first = np.minimum(data.panel.begins[self._series], origins)[:, None]
        self._made: dict[Hashable, Any] = {}
        self.task, self.schema, self.calendar = data.panel.task, data.panel.schema, data.panel.calendar
        self.scalers = data.scalers
        self._shifts = "local_clock" in self.task.inputs and bool(self.calendar.clock_shift.any())

    def __len__(self) -> int:
        return len(self._origins)

    @property
    def origins(self) -> np.ndarray:
        """[N] a number for each origin, which rises with time within a series."""
        return self._origins.copy()

    @property
    def series(self) -> np.ndarray:
        """[N] each origin's series, as a position in `view.scalers.names`."""
        return self._series.copy()

    @property
    def is_bottom(self) -> np.ndarray:
        """[N] whether the series is one of the data's own, and not a sum in a hierarchy."""
        return self._panel.is_bottom[self._series]

    @property
    def age(self) -> np.ndarray:
        """[N, 1] steps of history before the origin."""
        return self._origins[:, None] - self._first + self._drafted

    @property
    def newest_time(self) -> pd.Timestamp:
        """The time of the latest origin."""
        return self._panel.timeline[self._panel.tick[self._origins].max()]

    @property
    def steps(self) -> np.ndarray:
        """[horizon] the steps to forecast, from 1."""
        return np.arange(1, self.task.horizon + 1)

    @property
    def floor(self) -> np.ndarray:
        """[N, 1] the least a forecast may be: 0 for a series that has never been negative."""
        return np.where(self._origins < self._panel.first_negative[self._series], 0.0, -np.inf)[:, None]

    @property
    def whole(self) -> np.ndarray:
        """[N, 1] whether the series has held only whole numbers, as counts do."""
        return (self._origins < self._panel.first_fraction[self._series])[:, None]

    @property
    def closed(self) -> np.ndarray:
        """[N, horizon] steps at which a known input has a value that has always meant zero."""
        rows = self._origins[:, None] + self.steps
        return self._panel.closed[rows] & (self._origins < self._panel.first_open[self._series])[:, None]

    @property
    def learnable(self) -> np.ndarray:
        """[N, 1] whether there is history enough for a learner."""
        return self.scalers.learnable[self._series, None] & (self.age >= self.scalers.anchor_period - 1)

    @property
    def anchor(self) -> np.ndarray:
        """[N, horizon] the naive forecast from which changes are measured, and on which a failing model falls back."""
        naive = self.seasonal_naive(self.scalers.anchor_period, usual=self.scalers.seasonal)
        if self.scalers.anchor_cycles == 1:
            return naive
        mean = expand(self.compressed_anchor(self.local(self.steps)), self.scaler(self.scalers.knee))
        return np.where(self.learnable, mean, naive)

    def compressed_anchor(self, steps: np.ndarray) -> np.ndarray:
        period, cycles = self.scalers.anchor_period, self.scalers.anchor_cycles
        offsets = seasonal_offset(steps, period)
        newest = self.compressed(offsets, usual=self.scalers.seasonal)
        if cycles == 1:
            return newest
        mean = self.average("compressed", cycles, period, offsets)
        return np.where(np.isnan(mean), newest, mean)

    def scaler(self, values: np.ndarray, name: str | None = None) -> np.ndarray:
        """[N, 1] each origin's entry in one of the scalers' arrays, for the target or an input."""
        return values.reshape(len(values), -1)[:, self._data.column(name)][self._series, None]

    def target(self, offsets: np.ndarray, usual: bool = False) -> np.ndarray:
        """[N, K] the target at `offsets`, with gaps filled from the past.

        With `usual`, holidays and gaps are replaced by the same time a cycle earlier.
        """
        values = (self._panel.usual if usual else self._panel.latest)[self._rows(offsets)]
        return self._with_drafts(values, self._drafts, offsets)

    def compressed(self, offsets: np.ndarray, usual: bool = False) -> np.ndarray:
        """[N, K] `target` in compressed units: its asinh, which is like a logarithm but takes zero and below."""
        values = (self._data.usual if usual else self._data.latest)[self._rows(offsets)]
        drafts = None if self._drafts is None else compress(self._drafts, self.scaler(self.scalers.knee))
        return self._with_drafts(values, drafts, offsets)

    def observed(self, offsets: np.ndarray) -> np.ndarray:
        """[N, K] the target at `offsets`, with NaN in its gaps and before its start."""
        values = self._with_drafts(self._panel.observed[self._rows(offsets)], self._drafts, offsets)
        return np.where(-offsets <= self.age, values, np.nan)

    def input(self, name: str, offsets: np.ndarray = ORIGIN) -> np.ndarray:
        """[N, K] the input `name` at `offsets`, by default at the origin.

        A past or static input can be read up to the origin, and a known one up to the horizon. Text comes as codes,
        which stand for the labels in `view.schema.categories`.
        """
        rows = self._rows(offsets, self.task.horizon * (name in self.schema.known))
        if name not in self._panel.vintages:
            return self._panel.inputs[name][rows]
        ahead = rows - self._origins[:, None]
        expected = self._panel.vintages[name][self._origins[:, None], np.maximum(ahead - 1, 0)]
        return np.where(ahead > 0, expected, self._panel.inputs[name][rows])

    def average(
        self,
        measure: Measure,
        count: int,
        period: int = 1,
        offsets: np.ndarray = ORIGIN,
        name: str | None = None,
    ) -> np.ndarray:
        """[N, K] the mean of a `Measure` over `count` values, `period` steps apart, that end at each offset.

        It is of the target, or of the input `name`. So `view.average("value", 28)` is the mean of the last 28 steps.
        Gaps are left out, as are holidays in seasonal data, and the result is NaN if nothing is left.
        """
        sums, counts = self._data.sums(measure, name, period)
        # Drafts are not in the sums, so a recursive forecast reads the same time of the last real cycle.
        offsets = offsets - np.maximum(-(-(offsets + self._drafted) // period), 0) * period
        earlier = offsets - count * period
        now, then, begun = self._rows(offsets), self._rows(earlier), -earlier <= self.age
        count_between = (counts[now] - counts[then] * begun) * (-offsets <= self.age)
        return (sums[now] - sums[then] * begun) / np.where(count_between > 0, count_between, np.nan)

    def seasonal_naive(self, period: int, usual: bool = False) -> np.ndarray:
        """[N, horizon] the value a period earlier, or the last value where the history is shorter than that."""
        offsets = seasonal_offset(self.local(self.steps), period)
        return self.target(np.where(-offsets <= self.age, offsets, 0), usual)

    def ticks(self, offsets: np.ndarray) -> np.ndarray:
        """[N, K] positions on the timeline, as in `view.calendar.holiday[view.ticks(view.steps)]`."""
        return self._panel.tick[self._rows(offsets, self.task.horizon)]

    def local(self, steps: np.ndarray) -> np.ndarray:
        """The offsets of the `steps` ahead, which differ from them only beyond a change of the clocks."""
        if not self._shifts:
            return steps
        rows = self._origins[:, None] + np.minimum(steps + self._drafted, self.task.horizon)
        return np.maximum(steps + self._shift(rows), 1)

    def by_step(self, forecasts: np.ndarray) -> np.ndarray:
        """[N, horizon, ...] forecasts for the offsets 1 to horizon, as those for the steps."""
        if not self._shifts:
            return forecasts
        return forecasts[
            np.arange(len(self))[:, None], np.minimum(self.local(self.steps), self.task.horizon) - 1
        ]

    def take(self, which: np.ndarray | slice) -> "View":
        """A view of some of the origins, chosen by a mask, positions or a slice."""
        return View(self._data, self._origins[which], None if self._drafts is None else self._drafts[which])

    def advanced(self, drafts: np.ndarray) -> "View":
        """With the [N, D] forecasts already made, which a recursive forecast treats as history."""
        return View(self._data, self._origins, drafts)

    def shared(self, what: str, how: Hashable, make: Callable[[], T]) -> T:
        """Made once for all the models that are handed this view, until one asks for `what` with another `how`."""
        if what not in self._made or self._made[what][0] != how:
            self._made[what] = how, make()
        return self._made[what][1]

    def _rows(self, offsets: np.ndarray, furthest: int = 0) -> np.ndarray:
        origins = self._origins[:, None]
        rows = np.maximum(origins + np.minimum(offsets + self._drafted, furthest), self._first)
        if self._shifts:
            rows = np.clip(
                origins + offsets + self._drafted - self._shift(rows), self._first, origins + furthest
            )
        return rows

    def _shift(self, rows: np.ndarray) -> np.ndarray:
        shift, tick = self.calendar.clock_shift, self._panel.tick
        return shift[tick[rows]] - shift[tick[self._origins + self._drafted], None]

    def _with_drafts(self, values: np.ndarray, drafts: np.ndarray | None, offsets: np.ndarray) -> np.ndarray:
        if drafts is None:
            return values
        position = np.broadcast_to(np.minimum(offsets, 0) + self._drafted - 1, values.shape)
        return np.where(position >= 0, np.take_along_axis(drafts, np.maximum(position, 0), axis=1), values)
