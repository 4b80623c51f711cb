"""Exponential smoothing from statsmodels, fitted to each series alone."""

import warnings

import numpy as np
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from foresail.features.scalers import compress, expand
from foresail.features.view import View
from foresail.models.base import Model
from foresail.models.settings import ModelSettings

_MIN_VALUES = 10
_CYCLES = 8
_MIN_HISTORY = 200


class Smoothing(Model[ModelSettings]):
    """Holt-Winters with a damped trend, on the compressed target with its holidays replaced.

    It is estimated afresh from the recent history of every origin, so nothing is stored.
    """

    def predict(self, view: View) -> np.ndarray:
        period, horizon = view.scalers.anchor_period, view.task.horizon
        period = period if period > 1 else view.calendar.periods[0]
        length = max(_CYCLES * period, _MIN_HISTORY)
        knees = view.scaler(view.scalers.knee)
        histories = compress(view.target(np.arange(1 - length, 1), usual=True), knees)
        forecasts = view.seasonal_naive(view.scalers.anchor_period)
        for row in np.flatnonzero(view.scalers.learnable[view.series] & (view.age[:, 0] >= _MIN_VALUES)):
            history = histories[row, -(view.age[row, 0] + 1) :]
            forecasts[row] = expand(_smooth(history, period, horizon), knees[row])
        return forecasts


def _smooth(history: np.ndarray, period: int, horizon: int) -> np.ndarray:
    seasonal = period > 1 and len(history) >= 2 * period + _MIN_VALUES
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = ExponentialSmoothing(
            history,
            trend="add",
            damped_trend=True,
            seasonal="add" if seasonal else None,
            seasonal_periods=period if seasonal else None,
            initialization_method="heuristic",
        )
        return model.fit(use_brute=False).forecast(horizon)
