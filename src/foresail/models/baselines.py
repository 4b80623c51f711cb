"""Simple forecasts, the first two of which are those to beat."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.features.view import View
from foresail.features.windows import Training
from foresail.models.base import LEVELS, Model, Prediction
from foresail.models.settings import ModelSettings

_HISTORY, _VALUES_AT_ONCE = 1000, 2_000_000
_SLOTS, _PRIOR_SALES = 7 * 24, 100
_MANY_SERIES, _REHEARSALS = 50, 6
_PATTERN = "pattern.safetensors"


class Naive(Model[ModelSettings]):
    """The last value."""

    def predict(self, view: View) -> np.ndarray:
        return view.seasonal_naive(1)


class SeasonalNaive(Model[ModelSettings]):
    """The value one season earlier."""

    def predict(self, view: View) -> np.ndarray:
        return view.seasonal_naive(view.task.season)


class LastYear(Model[ModelSettings]):
    """The same time a year earlier, on the same weekday."""

    def predict(self, view: View) -> np.ndarray:
        year = view.calendar.year
        return np.where(view.age >= year - 1, view.seasonal_naive(year), view.anchor)


class Croston(Model[ModelSettings]):
    """For intermittent demand: the smoothed chance of a sale times its smoothed size, shaped by the weekday or month.

    This is the variant of Teunter, Syntetos and Babai. Its quantiles are those of the values under those weights.
    """

    pattern = np.ones(_SLOTS)
    """How much all the series together sell at each hour of the week, or in each month, against their usual."""
    memory: np.ndarray
    """The steps over which the weight of a value falls to 1/e."""

    def fit(self, training: Training, seed: int) -> None:
        view = training.newest.take(slice(None, None, len(training.newest) * _HISTORY // _VALUES_AT_ONCE + 1))
        offsets = np.arange(-min(_HISTORY - 1, view.age.max()), 1)
        history = view.observed(offsets)
        sold, due = (each.sum(axis=0) for each in _sales_by_slot(view, offsets, history))
        usual = np.clip(view.calendar.year / 4, 10, 90)
        self.memory = np.array(
            [_best_memory(history, usual, max(usual, view.scalers.anchor_cycles), view.task.horizon)]
        )
        self.pattern = (sold + _PRIOR_SALES) / (due + _PRIOR_SALES)

    def save(self, folder: Path) -> None:
        save_file({"pattern": self.pattern, "memory": self.memory}, folder / _PATTERN)

    def load(self, folder: Path) -> None:
        self.pattern, self.memory = map(load_file(folder / _PATTERN).__getitem__, ("pattern", "memory"))

    def predict(self, view: View) -> Prediction:
        size = max(_VALUES_AT_ONCE // _HISTORY, 1)
        return Prediction.combined(
            [self._smooth(view.take(slice(at, at + size))) for at in range(0, len(view), size)]
        )

    def _smooth(self, view: View) -> Prediction:
        offsets = np.arange(-min(_HISTORY - 1, view.age.max()), 1)
        history = view.observed(offsets)
        sold, due = _sales_by_slot(view, offsets, history)
        pattern = self.pattern * (sold + _PRIOR_SALES) / (due * self.pattern + _PRIOR_SALES)
        shape = np.take_along_axis(pattern, _slots(view, view.local(view.steps)), axis=1)
        seen = np.isfinite(history) & (
            np.cumsum(np.nan_to_num(history) != 0, axis=1) > 0
        )  # from the first sale
        seen[:, -1] |= ~seen.any(axis=1)
        history, memory = np.nan_to_num(history), self.memory
        weight, slow = seen * np.exp(offsets / memory), seen * (history != 0) * np.exp(offsets / (3 * memory))
        chance = np.average(history != 0, axis=1, weights=weight)
        mean = chance * (slow * history).sum(axis=1) / np.maximum(slow.sum(axis=1), 1e-300)
        quantiles = np.quantile(history, LEVELS, axis=1, weights=weight, method="inverted_cdf").T
        every_step = np.ones((1, view.task.horizon))
        return Prediction.of_quantiles(
            LEVELS, quantiles[:, None] * every_step[..., None], mean[:, None] * shape
        )


def _best_memory(history: np.ndarray, shortest: float, longest: float, horizon: int) -> float:
    """The `longest`, unless many series show by their last few horizons that their levels move."""
    if len(history) < _MANY_SERIES or history.shape[1] < 2 * _REHEARSALS * horizon:
        return longest
    memories, losses = np.geomspace(shortest, longest, 3), np.zeros(3)
    seen, values = np.isfinite(history), np.nan_to_num(history)
    scale = (values**2).mean(axis=1, keepdims=True) + 1e-300
    for cut in history.shape[1] - horizon * np.arange(1, _REHEARSALS + 1):
        weights = np.exp(np.arange(-cut, 0)[:, None] / memories)
        levels = values[:, :cut] @ weights / np.maximum(seen[:, :cut] @ weights, 1e-300)
        errors = (levels - values[:, cut : cut + horizon].mean(axis=1, keepdims=True)) ** 2 / scale
        losses += errors[seen[:, cut - 1 : cut + horizon].all(axis=1)].sum(axis=0)
    return memories[::-1][losses[::-1].argmin()]


def _slots(view: View, offsets: np.ndarray) -> np.ndarray:
    plain, per_day = view.calendar.plain, view.schema.spacing.steps_per_day
    return (plain["weekday"] * 24 + (plain["hour"] - 1) * (per_day > 1) if per_day >= 1 else plain["month"])[
        view.ticks(offsets)
    ]


def _sales_by_slot(view: View, offsets: np.ndarray, history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, _SLOTS] what was sold, counted in typical sales, and what would have been with no pattern."""
    seen, sizes = np.isfinite(history), np.abs(np.nan_to_num(history))
    cells = (_slots(view, offsets) + _SLOTS * np.arange(len(view))[:, None]).ravel()
    sold, steps = (
        np.bincount(cells, each.ravel(), _SLOTS * len(view)).reshape(-1, _SLOTS) for each in (sizes, seen)
    )
    total = sold.sum(axis=1, keepdims=True)
    sold = sold * total / np.maximum((sizes**2).sum(axis=1, keepdims=True), 1e-300)
    return sold, steps * sold.sum(axis=1, keepdims=True) / np.maximum(steps.sum(axis=1, keepdims=True), 1)
