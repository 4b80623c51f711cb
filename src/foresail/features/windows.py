"""Which windows a fold trains on, and the examples made from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foresail.features.changes import change_examples
from foresail.features.examples import Examples
from foresail.features.levels import level_examples
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled, View
from foresail.memo import remembered

_MIN_STEPS_PER_WINDOW = 8


def examples_at(view: View, steps: np.ndarray) -> Examples:
    """Inputs for the [N, K] `steps` of a view's origins."""
    build = level_examples if view.panel.task.features.scaling == "level" else change_examples
    return build(view, steps)


def examples_ahead(view: View, count: int) -> Examples:
    """Inputs for the next `count` steps, which every member of an ensemble and every trial of a search asks for."""
    return remembered(
        view,
        "examples",
        count,
        lambda: examples_at(view, np.tile(view.steps[:count], (len(view.origins), 1))),
    )


def training_origins(panel: Panel, scalers: Scalers, rows: np.ndarray) -> np.ndarray:
    """Origins among the training `rows` that have history behind them and a training row ahead.

    When there are more than `features.max_rows` allows, they are thinned at random.
    """
    settings = panel.task.features
    origins = rows[:-1][np.diff(panel.series[rows]) == 0]
    age = origins - panel.first[panel.series[origins]]
    if settings.scaling == "level":
        needed = max(settings.window or (1 if settings.lags else panel.task.season), *settings.lags, 0) - 1
    else:
        needed = min(max(2 * scalers.anchor_period, 3), age.max(initial=0) // 2)
    origins = origins[(age >= needed) & scalers.learnable[panel.series[origins]]]
    most = settings.max_rows // min(panel.task.reach, _MIN_STEPS_PER_WINDOW)
    if len(origins) > most:
        origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
    return origins


@dataclass(frozen=True)
class Targets:
    """What a learner is to predict for some examples. Arrays are [N, K]."""

    values: np.ndarray
    weight: np.ndarray
    """0 where the target is missing or later than the training rows."""
    age: np.ndarray
    """Where the time forecast lies in the training period, from 0 to 1."""


@dataclass(frozen=True)
class Training:
    """One fold's training data: the windows at `origins`, with targets no later than the time at `until`."""

    data: Scaled
    origins: np.ndarray
    until: int
    """Position on the timeline of the last training time."""

    @cached_property
    def ends(self) -> np.ndarray:
        """[S] each series' last training row; the row before its first if it has none."""
        panel = self.data.panel
        seen = np.bincount(panel.series[panel.tick <= self.until], minlength=len(panel.names))
        return np.minimum(panel.first + seen - 1, panel.last)

    @property
    def horizons_held(self) -> float:
        """How many horizons fit in the training history end to end: roughly its count of independent examples."""
        panel = self.data.panel
        series, first = np.unique(panel.series[self.origins], return_index=True)
        return float((self.ends[series] - self.origins[first]).sum() / panel.task.reach)

    @cached_property
    def examples(self) -> Examples:
        """Every step of each window, or a random few when all would exceed `features.max_rows`."""
        task, count = self.data.panel.task, len(self.origins)
        each = min(task.reach, max(task.features.max_rows // count, 1))
        # One step from each equal part of the horizon, so that every window teaches near and far.
        parts = (np.arange(each) + np.random.default_rng(0).random((count, each))) * task.reach / each
        return examples_at(self.data.view(self.origins), parts.astype(int) + 1)

    @cached_property
    def targets(self) -> Targets:
        panel, examples = self.data.panel, self.examples
        rows = self.origins[:, None] + examples.steps
        ends = self.ends[panel.series[self.origins]][:, None]
        values = examples.encode(np.where(rows <= ends, panel.target[np.minimum(rows, ends)], np.nan))
        weight = np.where(np.isnan(values), 0, self._importance())
        ticks = panel.tick[np.minimum(rows, ends)]
        return Targets(
            values=np.nan_to_num(values).astype(np.float32),
            weight=(weight / weight[weight > 0].mean()).astype(np.float32),
            age=(ticks - ticks.min()) / (np.ptp(ticks) + 1),
        )

    def _importance(self) -> np.ndarray:
        """How much an error of one unit costs under the study's metric, with every step counting alike."""
        panel, examples = self.data.panel, self.examples
        if examples.knee is None:
            return np.ones(examples.steps.shape)
        cost = examples.unit / self.data.scalers.step_unit[examples.steps - 1]
        if panel.task.metric not in ("mape", "smape"):
            cost = cost * np.cosh(examples.anchor) * examples.knee
        if panel.task.metric == "mase":
            scale = panel.naive_error(self.origins, panel.task.season)[panel.series[self.origins]]
            cost = cost / np.where(scale > 0, scale, np.inf)[:, None]
        typical = cost.mean()
        return np.clip(cost / typical, 0.02, 20) if typical > 0 else np.ones(cost.shape)
