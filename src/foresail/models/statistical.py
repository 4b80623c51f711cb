"""Statistical models from statsmodels. Each is estimated afresh from one series at one origin, so nothing is stored."""

import warnings
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.seasonal import STL, seasonal_decompose
from statsmodels.tsa.stattools import acf, kpss

from foresail.features.scalers import compress, expand
from foresail.features.view import View
from foresail.models.base import Model
from foresail.models.settings import ModelSettings

_CYCLES, _MIN_HISTORY = 8, 200
_MIN_VALUES = 10


class Local(Model[ModelSettings]):
    """Reads the recent target, with its holidays replaced. A series that is too short gets the seasonal naive."""

    compressed: ClassVar[bool] = False
    fewest: ClassVar[int] = 4

    @abstractmethod
    def extend(self, history: np.ndarray, period: int, horizon: int) -> np.ndarray:
        """The next `horizon` values of one series."""

    def predict(self, view: View) -> np.ndarray:
        period = view.scalers.anchor_period if view.scalers.seasonal else view.calendar.periods[0]
        offsets, forecasts = (
            np.arange(1 - max(_CYCLES * period, _MIN_HISTORY), 1),
            view.seasonal_naive(view.scalers.anchor_period),
        )
        knees, ages = view.scaler(view.scalers.knee), view.age[:, 0]
        with warnings.catch_warnings(action="ignore"):
            for row in np.flatnonzero(view.scalers.learnable[view.series] & (ages >= self.fewest)):
                one = view.take(slice(row, row + 1))
                history = one.target(offsets[-(ages[row] + 1) :], usual=True)[0]
                found = self.extend(
                    compress(history, knees[row]) if self.compressed else history, period, view.task.horizon
                )
                found = expand(found, knees[row]) if self.compressed else found
                forecasts[row] = one.by_step(found[None])[0]
        return forecasts


class Smoothing(Local):
    """Holt-Winters with a damped trend, in logarithms where the series is positive."""

    compressed, fewest = True, _MIN_VALUES

    def extend(self, history: np.ndarray, period: int, horizon: int) -> np.ndarray:
        seasonal = period > 1 and len(history) >= 2 * period + _MIN_VALUES
        model = ExponentialSmoothing(
            history,
            trend="add",
            damped_trend=True,
            seasonal="add" if seasonal else None,
            seasonal_periods=period if seasonal else None,
            initialization_method="heuristic",
        )
        return model.fit(use_brute=False).forecast(horizon)


class Adjusted(Local):
    """Forecasts the series without its season, if it has one, and puts the season back."""

    @abstractmethod
    def extend_adjusted(self, history: np.ndarray, horizon: int) -> np.ndarray: ...

    def season(self, history: np.ndarray, period: int, multiplied: bool) -> np.ndarray:
        return seasonal_decompose(
            history, "multiplicative" if multiplied else "additive", period=period
        ).seasonal

    def extend(self, history: np.ndarray, period: int, horizon: int) -> np.ndarray:
        if np.ptp(history) == 0:
            return np.full(horizon, history[0])
        size = np.abs(history).mean()  # the optimisers expect values near 1
        if not _is_seasonal(history, period):
            return size * self.extend_adjusted(history / size, horizon)
        multiplied = not self.compressed and history.min() > 0
        season = self.season(history, period, multiplied)
        ahead = np.resize(season[-period:], horizon)
        found = size * self.extend_adjusted(
            (history / season if multiplied else history - season) / size, horizon
        )
        return found * ahead if multiplied else found + ahead


class Theta(Adjusted):
    """Simple exponential smoothing with half of the linear trend, after Assimakopoulos and Nikolopoulos."""

    def extend_adjusted(self, history: np.ndarray, horizon: int) -> np.ndarray:
        fitted = ExponentialSmoothing(history, initialization_method="known", initial_level=history[0]).fit(
            use_brute=False
        )
        alpha, slope = (
            max(fitted.params["smoothing_level"], 0.01),
            np.polyfit(np.arange(len(history)), history, 1)[0],
        )
        return fitted.level[-1] + slope / 2 * (np.arange(horizon) + (1 - (1 - alpha) ** len(history)) / alpha)


class Decomposition(Adjusted):
    """STL's season, which may change slowly, on a damped trend; in logarithms where the series is positive."""

    compressed, fewest = True, _MIN_VALUES

    def season(self, history: np.ndarray, period: int, multiplied: bool) -> np.ndarray:
        jump = max(period // 8, 1)
        return (
            STL(history, period, seasonal=11, seasonal_deg=0, trend_jump=jump, low_pass_jump=jump)
            .fit(2)
            .seasonal
        )

    def extend_adjusted(self, history: np.ndarray, horizon: int) -> np.ndarray:
        model = ExponentialSmoothing(
            history, trend="add", damped_trend=True, initialization_method="heuristic"
        )
        return model.fit(use_brute=False).forecast(horizon)


class Arima(Adjusted):
    """Differenced if the KPSS test says so, with the best of a few small orders by AICc."""

    fewest = _MIN_VALUES

    def extend_adjusted(self, history: np.ndarray, horizon: int) -> np.ndarray:
        differences = int(kpss(history, nlags=int(3 * len(history) ** 0.5 / 13))[1] < 0.05)
        changes = np.diff(history, differences)
        if np.ptp(changes) < 1e-9:
            found = np.full(horizon, changes[-1])
        else:
            fits = [
                ARIMA(changes, order=(p, 0, q), concentrate_scale=True).fit(cov_type="none")
                for p, q in ((0, 1), (2, 0), (1, 1))
            ]
            found = min(fits, key=lambda fitted: fitted.aicc).forecast(horizon)
        return history[-1] + found.cumsum() if differences else found


class Sums(Model[ModelSettings]):
    """The mean of Theta, STL and, from three years on, Holt-Winters, for the upper series of a hierarchy alone.

    Noise cancels in a sum and leaves a moving level. A global model, taught by the many noisy parts, lags it.
    """

    def covers(self, view: View) -> np.ndarray:
        return ~view.is_bottom

    def predict(self, view: View) -> np.ndarray:
        found, upper = np.full((len(view), view.task.horizon), np.nan), self.covers(view)
        if upper.any():
            kinds = (Theta, Decomposition, *([Smoothing] if view.scalers.years >= 3 else []))
            found[upper] = np.mean([kind(self.settings).predict(view.take(upper)) for kind in kinds], axis=0)
        return found


def _is_seasonal(history: np.ndarray, period: int) -> bool:
    """The M competitions' test: the autocorrelation at one period stands out from those before it."""
    if period == 1 or len(history) < 2 * period:
        return False
    correlations = acf(
        history - np.polyval(np.polyfit(np.arange(len(history)), history, 1), np.arange(len(history))),
        nlags=period,
    )
    changes = np.diff(history)
    repeats = np.corrcoef(changes[period:], changes[:-period])[0, 1] > 2 / (len(changes) - period) ** 0.5
    return bool(
        repeats
        or correlations[-1] > 1.645 * np.sqrt((1 + 2 * (correlations[1:-1] ** 2).sum()) / len(history))
    )
