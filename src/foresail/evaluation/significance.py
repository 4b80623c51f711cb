"""Whether one forecast is really better than another."""

import math

import numpy as np
import pandas as pd

_MIN_ORIGINS = 8
_MIN_INDEPENDENT = 4


def p_value(losses: np.ndarray, reference: np.ndarray, issued: np.ndarray, lead: int) -> float:
    """Two-sided Diebold-Mariano test on [N, K] losses of forecasts issued at timeline positions `issued` [N].

    Losses are averaged over the steps and series of each origin time, so that series which move together are
    not counted as separate evidence. Origins fewer than `lead` steps apart share errors, which the variance
    allows for. NaN when there are too few origins or the forecasts are the same.
    """
    from statsmodels.tsa.stattools import diebold_mariano_test

    gaps = pd.Series((losses - reference).ravel()).groupby(np.repeat(issued, losses.shape[1])).mean().dropna()
    if len(gaps) < _MIN_ORIGINS or np.ptp(gaps) == 0:
        return np.nan
    overlap = math.ceil(lead / np.median(np.diff(gaps.index)))
    if len(gaps) < _MIN_INDEPENDENT * overlap:
        return np.nan
    nothing = np.zeros(len(gaps))
    lags = max(2 * (overlap - 1), int(len(gaps) ** (1 / 3)))  # twice the overlap, as the kernel tapers
    result = diebold_mariano_test(
        nothing,
        gaps.to_numpy(),
        nothing,
        lags=lags,
        criterion=lambda _, x: x,
        harvey_adj=True,
        horizon=overlap,
    )
    return float(result.pvalue)


def verdict(skill: float, p: float) -> str:
    """A comparison with the baseline in words, at the 5% level."""
    if np.isnan(p):
        return "too few origins to tell" if skill > 0 else "no skill shown"
    if p >= 0.05:
        return "no skill shown"
    return "better than naive" if skill > 0 else "worse than naive"
