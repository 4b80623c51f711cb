"""Forecasts that need no fitting, the first two of which are those to beat."""

import numpy as np

from foresail.features.view import View
from foresail.models.base import LEVELS, Model, Prediction
from foresail.models.settings import ModelSettings

_HISTORY, _VALUES_AT_ONCE = 1000, 2_000_000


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
    """For intermittent demand: the smoothed chance of a sale times its smoothed size.

    This is the variant of Teunter, Syntetos and Babai. Its quantiles are those of the values under those weights.
    """

    def predict(self, view: View) -> Prediction:
        size = max(_VALUES_AT_ONCE // _HISTORY, 1)
        return Prediction.combined(
            [self._smooth(view.take(slice(at, at + size))) for at in range(0, len(view), size)]
        )

    def _smooth(self, view: View) -> Prediction:
        offsets = np.arange(-min(_HISTORY - 1, view.age.max()), 1)
        history = view.observed(offsets)
        seen = np.isfinite(history) & (
            np.cumsum(np.nan_to_num(history) != 0, axis=1) > 0
        )  # from the first sale
        seen[:, -1] |= ~seen.any(axis=1)
        history, memory = (
            np.nan_to_num(history),
            max(np.clip(view.calendar.year / 4, 10, 90), view.scalers.anchor_cycles),
        )
        weight, slow = seen * np.exp(offsets / memory), seen * (history != 0) * np.exp(offsets / (3 * memory))
        chance = np.average(history != 0, axis=1, weights=weight)
        mean = chance * (slow * history).sum(axis=1) / np.maximum(slow.sum(axis=1), 1e-300)
        quantiles = np.quantile(history, LEVELS, axis=1, weights=weight, method="inverted_cdf").T
        every_step = np.ones((1, view.task.horizon))
        return Prediction.of_quantiles(
            LEVELS, quantiles[:, None] * every_step[..., None], mean[:, None] * every_step
        )
