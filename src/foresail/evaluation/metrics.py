"""Point and interval scores. A missing actual is never scored, and a zero actual is scored like any other."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foresail.features.panel import Panel
from foresail.features.settings import SQUARED_METRICS, Metric
from foresail.forecaster.distribution import DECILES, RANGES
from foresail.models.base import pinball_loss

METRICS = ("mse", "rmse", "mae", "mape", "smape", "wape", "mase", "r2", "bias")
PERCENTAGES = ("mape", "smape", "wape")


@dataclass(frozen=True)
class Truth:
    """What happened at the wanted steps after N origins, and each series' yardsticks from before the test."""

    actual: np.ndarray
    """[N, H]"""
    naive_error: np.ndarray
    """[N, 1] the seasonal-naive error, by which MASE divides."""
    size: np.ndarray
    """[N, 1] the mean absolute value, by which MAPE divides where the actual is zero."""
    naive_rmse: np.ndarray
    """[N, 1] by which RMSSE divides."""
    series: np.ndarray
    """[N]"""

    @classmethod
    def after(cls, panel: Panel, origins: np.ndarray, until: int) -> "Truth":
        """Yardsticks use the times up to position `until`, or all times for a series with no change by then."""
        before = np.flatnonzero(panel.tick <= until)
        size = panel.per_series_mean(before, np.abs(panel.target[before]))
        error, rmse = (panel.naive_error(before, panel.task.season, power) for power in (1, 2))
        actual, series = (
            np.where(panel.wanted(origins), panel.target[panel.ahead(origins)], np.nan),
            panel.series[origins],
        )
        if not ((error > 0) & (size > 0))[series].all():
            scored = panel.per_series_mean(np.repeat(origins, actual.shape[1]), np.abs(actual).ravel())
            size = np.select([size > 0, scored > 0], [size, scored], 1.0)
            one_step = panel.naive_error(before, 1)
            error = np.select([error > 0, one_step > 0], [error, one_step], size)
        return cls(
            actual, error[series, None], size[series, None], np.fmax(rmse, error)[series, None], series
        )

    @classmethod
    def joined(cls, parts: Sequence["Truth"]) -> "Truth":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, origins: np.ndarray | slice, steps: slice = slice(None)) -> "Truth":
        return Truth(self.actual[origins, steps], *(each[origins] for each in [*vars(self).values()][1:]))

    def losses(self, metric: Metric, forecast: np.ndarray) -> np.ndarray:
        """Each forecast's loss, whose mean ranks models as `metric` does; NaN where the actual is missing.

        For `sql` a forecast may be [N, H, DECILES]. A point is then a distribution with no width.
        """
        if forecast.ndim > self.actual.ndim:
            return pinball_loss(self.actual, forecast, DECILES) / self.naive_error
        error = np.abs(forecast - self.actual)
        if metric in SQUARED_METRICS:
            return (error / self.naive_rmse if metric == "rmsse" else error) ** 2
        if metric == "mape":
            return 100 * error / np.where(self.actual == 0, self.size, np.abs(self.actual))
        if metric == "smape":
            return 200 * error / np.maximum(np.abs(self.actual) + np.abs(forecast), np.finfo(float).tiny)
        return error / self.naive_error if metric in ("mase", "sql") else error

    def score(self, metric: str, forecast: np.ndarray) -> float:
        """NaN where it is undefined, as WAPE is when every actual is zero."""
        if metric == "bias":
            return mean(forecast - self.actual)
        losses = self.losses(metric, forecast)  # type: ignore[arg-type]
        if metric == "rmsse":  # the root is taken in each series
            sums, counts = (
                np.bincount(self.series, np.nansum(each, axis=1)) for each in (losses, np.isfinite(losses))
            )
            return mean(np.sqrt(sums / np.where(counts > 0, counts, np.nan)))
        loss = mean(losses)
        if metric == "wape":
            return 100 * ratio(loss, mean(np.abs(self.actual)))
        if metric == "r2":
            return 1 - ratio(loss, mean((self.actual - mean(self.actual)) ** 2))
        return loss**0.5 if metric == "rmse" else loss

    def skill(self, metric: Metric, forecast: np.ndarray, reference: np.ndarray) -> float:
        """The percentage of the reference's error that `forecast` removes. R² is compared as squared error."""
        compared = "mse" if metric == "r2" else metric
        return 100 * (1 - ratio(self.score(compared, forecast), self.score(compared, reference)))

    def interval_scores(self, forecast: np.ndarray, bounds: dict[str, np.ndarray]) -> dict[str, float]:
        """Coverage in percent, mean width, and pinball loss averaged over the median and the four bounds."""
        seen, scores = ~np.isnan(self.actual), {}
        quantiles = {0.5: forecast}
        for level in RANGES:
            low, high = bounds[f"lo{level}"], bounds[f"hi{level}"]
            scores[f"coverage{level}"] = 100 * mean(((low <= self.actual) & (self.actual <= high))[seen])
            scores[f"width{level}"] = mean((high - low)[seen])
            quantiles |= {0.5 - level / 200: low, 0.5 + level / 200: high}
        pinball = [
            mean((self.actual - values) * (q - (self.actual < values))) for q, values in quantiles.items()
        ]
        return dict(sorted(scores.items())) | {"pinball": float(np.mean(pinball))}


def mean(values: np.ndarray) -> float:
    """The mean of what is not NaN; NaN if that is nothing."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(np.nanmean(values))


def ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else np.nan
