"""Whether one forecast is really better than another."""

import math

import numpy as np

VERDICTS = {
    "better": "better than naive",
    "worse": "worse than naive",
    "unsure": "too few origins to tell",
    "none": "no skill shown",
}

_MIN_ORIGINS = 8
_MIN_INDEPENDENT = 4
_MIN_TIMES = 5
_MIN_SERIES = 8
_ASSUMED_CORRELATION = 0.05
_SLIGHT, _GLARING = 2.0, 25.0  # percent of skill: too little to matter, and too much lost to wait for a test


def p_value(
    losses: np.ndarray, reference: np.ndarray, issued: np.ndarray, lead: int, series: np.ndarray | None = None
) -> float:
    """Two-sided Diebold-Mariano test on [N, K] losses of forecasts issued at timeline positions `issued` [N].

    Losses are averaged over the steps and series of each origin time, so that series which move together are
    not counted as separate evidence. Origins fewer than `lead` steps apart share errors, which the variance
    (Newey and West's, with Harvey's correction) allows for. With too few origins, the test is across the `series`
    [N]. NaN when they are too few as well, or the forecasts are the same.
    """
    times, gaps = _means_by(np.broadcast_to(issued[:, None], losses.shape), losses - reference)
    count = len(gaps)
    overlap = math.ceil(lead / np.median(np.diff(times))) if count > 1 else 1
    if count < max(_MIN_ORIGINS, _MIN_INDEPENDENT * overlap):
        return np.nan if series is None else _across_series(losses - reference, issued, series)
    if np.ptp(gaps) == 0:
        return np.nan
    lags = max(2 * (overlap - 1), int(count ** (1 / 3)))  # twice the overlap, as the kernel tapers
    # Bartlett's kernel over the autocovariances is the variance of moving sums.
    variance = np.sum(np.convolve(gaps - gaps.mean(), np.ones(lags + 1)) ** 2) / (lags + 1) / count**2
    correction = (count + 1 - 2 * overlap + overlap * (overlap - 1) / count) / count
    return 2 * _above(abs(gaps.mean()) * np.sqrt(correction / variance), count - 1)


def _across_series(gaps: np.ndarray, issued: np.ndarray, series: np.ndarray) -> float:
    """A t test of the series' mean gaps, whose number is discounted by how much their gaps move together."""
    owner = np.broadcast_to(series[:, None], gaps.shape)
    which, means = _means_by(owner, gaps)
    if len(means) < _MIN_SERIES or np.ptp(means) == 0:
        return np.nan
    centred = gaps - means[np.searchsorted(which, series).clip(max=len(means) - 1), None]
    cell = (np.unique(issued, return_inverse=True)[1][:, None] * gaps.shape[1] + np.arange(gaps.shape[1]))[
        np.isfinite(gaps)
    ]
    centred, counts = centred[np.isfinite(gaps)], np.bincount(cell)
    correlation = _ASSUMED_CORRELATION
    if np.count_nonzero(counts > 1) > 2 and centred.any():
        products = (np.bincount(cell, centred) ** 2).sum() - centred @ centred
        correlation = float(np.clip(products / (counts @ (counts - 1)) / np.mean(centred**2), 0.01, 0.99))
    variance = means.var(ddof=1) * (1 / len(means) + correlation / (1 - correlation))
    return 2 * _above(abs(means.mean()) / variance**0.5, len(means) - 1)


def p_worse(gaps: np.ndarray, due: np.ndarray) -> float | None:
    """A one-sided t test of the [N, H] `gaps` in loss, averaged by the time forecast, `due`.

    Neighbouring times share errors, so their number is discounted by their autocorrelation.
    """
    _, by_time = _means_by(due, gaps)
    if len(by_time) < _MIN_TIMES or not np.ptp(by_time) > 0:
        return None
    centred = by_time - by_time.mean()
    memory = max(centred[1:] @ centred[:-1] / (centred @ centred), 0)
    count = max(len(by_time) * (1 - memory) / (1 + memory), 2)
    return _above(by_time.mean() / by_time.std(ddof=1) * count**0.5, count - 1)


def outcome(skill: float, p: float) -> str:
    """Which of the VERDICTS a comparison with the baseline comes to, at the 5% level."""
    if skill < (-_SLIGHT if p < 0.05 else -_GLARING):
        return "worse"
    if not skill > _SLIGHT or p >= 0.05:
        return "none"
    return "unsure" if np.isnan(p) else "better"


def verdict(skill: float, p: float) -> str:
    return VERDICTS[outcome(skill, p)]


def _means_by(positions: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The timeline positions that have a value, in order, and the mean at each."""
    seen = ~np.isnan(values)
    counts = np.bincount(positions[seen])
    times = np.flatnonzero(counts)
    return times, np.bincount(positions[seen], values[seen])[times] / counts[times]


def _above(statistic: float, freedom: float) -> float:
    """The upper tail of Student's t."""
    from scipy.special import stdtr  # slow to import

    return float(stdtr(freedom, -statistic))
