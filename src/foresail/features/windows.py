"""Which windows a fold trains on, and the examples made from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foresail.features.examples import Examples
from foresail.features.inputs import examples_at
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled

_MIN_STEPS_PER_WINDOW = 8


def training_origins(panel: Panel, scalers: Scalers, rows: np.ndarray) -> np.ndarray:
    """Origins among the training `rows` that have a value, history behind them and a training row ahead.

    When there are more than `features.max_rows` allows, they are thinned at random.
    """
    settings = panel.task.features
    origins = rows[:-1][np.diff(panel.series[rows]) == 0]
    age = origins - panel.begins[panel.series[origins]]
    if settings.scaling == "level":
        needed = max(settings.window or (1 if settings.lags else panel.task.season), *settings.lags, 0) - 1
    else:
        needed = min(max(2 * scalers.anchor_period, 3), age.max(initial=0) // 2)
    origins = origins[
        (age >= needed) & scalers.learnable[panel.series[origins]] & np.isfinite(panel.target[origins])
    ]
    most = settings.max_rows // min(panel.task.reach, _MIN_STEPS_PER_WINDOW)
    if len(origins) > most:
        origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
    return origins


@dataclass(frozen=True)
class Targets:
    """What a learner is to predict for some examples. Arrays are [N, K]."""

    values: np.ndarray
    """[N, K] the actual values, as `Examples.encode` scales them; 0 where there is none."""
    weight: np.ndarray
    """[N, K] how much each error counts. It is 0 where the target is missing or later than the training rows."""
    age: np.ndarray
    """[N, K] where the time forecast lies in the training period, from 0 at its start to 1 at its end."""
    linear: np.ndarray | None
    """[N, K] the actual values in the units of `Examples.linear`, if the metric needs a mean."""


class Training:
    """One fold's training data, which `Model.fit` is given.

    It holds N windows. Each is an origin with the history behind it and the actual values after it, as far as the
    training period goes. `task` is as in a `View`.
    """

    def __init__(self, data: Scaled, origins: np.ndarray, until: int) -> None:
        self._data, self._origins = data, origins
        self.task, self.scalers, panel = data.panel.task, data.scalers, data.panel
        self.view = data.view(origins)
        """A `View` of what was known at the origin of each window."""
        seen = np.bincount(panel.series[panel.tick <= until], minlength=len(panel.names))
        ends = np.minimum(panel.first + seen - 1, panel.last)
        self.newest = data.view(ends[seen > 0])
        """A `View` with one origin for each series, at the end of training. Read whole histories from it."""
        self.final = bool((ends == panel.last).all())
        """Whether this is the fit on all the data."""
        self.room = ends[panel.series[origins]] - origins
        """[N] training steps after each window."""

    @property
    def horizons_held(self) -> float:
        """How many horizons fit in the training history end to end: roughly its count of independent examples."""
        return float(self.room[np.unique(self.view.series, return_index=True)[1]].sum() / self.task.reach)

    @cached_property
    def examples(self) -> Examples:
        """The inputs for every step of each window, or for a random few if all would exceed `features.max_rows`.

        It raises `ValueError` if the history is too short for one window.
        """
        task, count = self.task, len(self._origins)
        if not count:
            raise ValueError("the history is too short to fill one training window")
        each = min(task.reach, max(task.features.max_rows // count, 1))
        # One step from each equal part of the horizon, so that every window teaches near and far.
        parts = (np.arange(each) + np.random.default_rng(0).random((count, each))) * task.reach / each
        return examples_at(self.view, parts.astype(int) + 1)

    @cached_property
    def targets(self) -> Targets:
        """What to predict for `examples`."""
        panel, examples = self._data.panel, self.examples
        rows = self._origins[:, None] + np.minimum(examples.steps, self.room[:, None])
        actual = np.where(examples.steps <= self.room[:, None], panel.observed[rows], np.nan)
        weight, ticks = np.where(np.isnan(actual), 0, self._importance()), panel.tick[rows]
        linear = None if examples.linear is None else (actual - examples.linear[0]) / examples.linear[1]
        return Targets(
            values=np.nan_to_num(examples.encode(actual)).astype(np.float32),
            weight=(weight / weight[weight > 0].mean()).astype(np.float32),
            age=(ticks - ticks.min()) / (np.ptp(ticks) + 1),
            linear=None if linear is None else np.nan_to_num(linear).astype(np.float32),
        )

    def _importance(self) -> np.ndarray:
        """How much an error of one unit costs under the study's metric, with every step counting alike."""
        examples, metric = self.examples, self.task.metric
        if examples.knee is None:
            return np.ones(examples.steps.shape)
        cost = examples.unit / self.scalers.step_unit[examples.steps - 1]
        if metric not in ("mape", "smape"):
            cost = cost * np.cosh(examples.anchor) * examples.knee
        if metric in ("mase", "sql", "rmsse"):
            scale = self._data.panel.naive_error(self._origins, self.task.season)[self.view.series]
            cost = cost / np.where(scale > 0, scale, np.inf)[:, None]
        typical = cost.mean()
        return np.clip(cost / typical, 0.02, 20) if typical > 0 else np.ones(cost.shape)
