"""Making the forecasts of a hierarchy add up, by weighted least squares on sparse matrices."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from foresail.features.panel import Panel
from foresail.features.settings import Task
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import KNOTS, Distribution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PATHS, _SMALL_COUNT = 400, 100
_BLIND = 10.0  # on the variance of a parent that cannot see which of its children have, say, a promotion
_POWER = 1.5  # of the standard deviation. A parent errs with its children, so its variance overstates what it lacks


def reconcile(found: Distribution, panel: Panel, origins: np.ndarray, copula: Copula) -> Distribution:
    """`found` is for the rows `origins`. Those of one time are reconciled with each other, and with no others."""
    found = replace(found, estimated_mean=unreconciled(found, panel.task))
    knots, mean, ticks = found.knots.copy(), found.mean.copy(), panel.tick[origins]
    doubt = _BLIND if panel.schema.categories.keys() & set(panel.schema.known) else 1.0
    for tick in np.unique(ticks):
        rows = np.flatnonzero(ticks == tick)
        rows, summing = _among(
            panel, rows[np.argsort(origins[rows])], panel.series[np.sort(origins[rows])], tick
        )
        if summing.shape[0]:
            # The panel may hold only recent steps, but a series that was ever negative has no floor in its ranges.
            is_positive = origins[rows] < panel.first_negative[panel.series[origins[rows]]]
            floor = np.where(is_positive & (found.knots[rows, :, 0] >= 0).all(axis=1), 0, -np.inf)
            knots[rows], mean[rows] = _together(
                found.take(rows), summing, floor, panel.series[origins[rows]], copula, doubt
            )
    return replace(found, knots=knots, estimated_mean=mean)


def unreconciled(found: Distribution, task: Task) -> np.ndarray:
    """Each series' own mean. But for skewed data and small counts, the median is its steadier estimate."""
    median = found.knots[..., len(KNOTS) // 2]
    return np.where(task.squared | task.skewed | (found.whole & (median < _SMALL_COUNT)), found.mean, median)


def _among(panel: Panel, rows: np.ndarray, series: np.ndarray, tick: int) -> "tuple[np.ndarray, csr_array]":
    """The `rows` that can be made to add up, and their summing matrix. A parent needs all its living children."""
    uppers = panel.summing.shape[0]
    lacking = (panel.tick[panel.first] <= tick) & ~panel.ended
    lacking[series] = False
    bottom = series[series >= uppers] - uppers
    whole = (panel.summing @ lacking[uppers:] == 0) & (panel.summing[:, bottom].sum(axis=1) > 0)
    kept = np.append(whole, np.ones(panel.summing.shape[1], bool))[series]
    return rows[kept], panel.summing[series[kept & (series < uppers)]][:, bottom]


def _together(
    found: Distribution,
    summing: "csr_array",
    floor: np.ndarray,
    series: np.ndarray,
    copula: Copula,
    doubt: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles and means of the upper series, then the bottom ones."""
    uppers, own, spread = summing.shape[0], found.mean, found.deviation
    spread = np.maximum(spread, 1e-6 * spread.max() + 1e-150)
    adjusted = _projection(
        summing, (spread / spread.max()) ** _POWER * np.where(np.arange(len(own)) < uppers, doubt, 1)
    )

    def summed(bottom: np.ndarray) -> np.ndarray:
        return np.vstack([summing @ bottom, bottom])

    certain = np.ptp(found.knots, axis=2) == 0  # as a closed shop is
    bottom = np.maximum(adjusted(own), floor[uppers:, None])
    mean = summed(np.where(certain[uppers:], own[uppers:], bottom))
    # A parent errs as its children do together, by as much as its own record says.
    # Those paths, once reconciled, set the widths.
    paths = summed(copula.sampler(len(bottom), 1, _PATHS)(series[uppers:], 0)[:, 0] * spread[uppers:, None])
    paths *= (spread / paths.std(axis=1))[:, None]
    width = (summed(adjusted(paths)).std(axis=1) / spread)[:, None, None]
    knots = mean[..., None] + width * (found.knots - own[..., None])
    # Where a series is often at its floor, it keeps its shape and is scaled as a whole.
    at_floor = (found.knots[..., 1] <= floor[:, None]) & (own > 0)
    factor = np.divide(mean, own, out=np.ones(own.shape), where=at_floor)
    knots = np.where((at_floor & (factor < 3))[..., None], found.knots * factor[..., None], knots)
    return np.maximum(knots, floor[:, None, None]), mean


def _projection(summing: "csr_array", variance: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From values of all series to those of the bottom ones, each moved in proportion to its `variance`.

    This is minimum-trace reconciliation with a diagonal covariance, solved for the upper series alone.
    """
    from scipy.sparse import diags_array  # slow to import
    from scipy.sparse.linalg import splu

    upper, bottom = np.split(variance, [summing.shape[0]])
    shares = diags_array(bottom) @ summing.T
    solver = splu(
        (summing @ shares + diags_array(upper)).tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0
    )
    return lambda values: (
        values[len(upper) :] + shares @ solver.solve(values[: len(upper)] - summing @ values[len(upper) :])
    )
