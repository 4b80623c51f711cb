"""Choosing `selected` on validation forecasts, without trusting a short stretch more than it deserves."""

from itertools import pairwise

import numpy as np

from foresail.evaluation.metrics import Truth, mean
from foresail.features.settings import Metric
from foresail.forecaster.recipe import Recipe
from foresail.models.catalogue import BASELINES

_BAGS = 16
_PICKS = 8
_STRETCHES = 3
_MAX_CELLS = 8_000
_PRIOR_BLOCKS = 16  # with this many independent blocks, the evidence and equal weights count the same
_CONTENDER = 1.25  # models within this factor of the best loss share the equal weights
_MIN_WEIGHT = 0.03
_DOUBTFUL_TO_CONVINCING = (1.0, 2.75)  # t statistics, flattered because the weights saw the same errors


def select(
    forecasts: dict[str, np.ndarray], truth: Truth, metric: Metric, issued: np.ndarray, series: np.ndarray
) -> Recipe:
    """Weights for the [N, H] `forecasts` issued at timeline positions `issued` [N] for `series` [N].

    Near, middle and far steps each get a blend, and the steps between them a mix. Then, at steps where that has
    not convincingly beaten the better baseline, weight goes back to that baseline.
    """
    names, stacked = list(forecasts), np.stack(list(forecasts.values()))
    horizon = stacked.shape[2]
    losses = {name: mean(truth.losses(metric, forecast)) for name, forecast in forecasts.items()}
    reference = min(BASELINES, key=losses.__getitem__)
    baseline = truth.losses(metric, forecasts[reference])
    # Far steps have the largest errors and the least to learn; without this they would choose for the near ones.
    by_step, steps = np.array([mean(column) for column in baseline.T]), np.arange(1, horizon + 1)
    emphasis = 1 / np.where(by_step > 0, by_step, np.inf) / steps**0.5
    # On average the other baseline can come close, yet it would spoil the nearest steps.
    eligible = np.array([name == reference or name not in BASELINES for name in names])

    middles, blends = [], []
    for at in _stretches(horizon):
        part = truth.take(slice(None), at)
        if not np.isnan(part.actual).all():
            blocks = _blocks(issued, series, at.stop)
            blends.append(_blend(stacked[:, :, at], part, metric, blocks, emphasis[at], eligible))
            middles.append(np.log((at.start + 1) * at.stop) / 2)
    weights = np.array([np.interp(np.log(steps), middles, each) for each in np.transpose(blends)])
    weights[weights.max(axis=1) < min(_MIN_WEIGHT, weights.max(axis=0).min())] = 0
    weights /= weights.sum(axis=0)

    gain = baseline - truth.losses(metric, np.einsum("mh,mnh->nh", weights, stacked))
    trust = _trust_by_step(gain, issued, series)
    weights *= trust
    weights[names.index(reference)] += 1 - trust
    members = {name: tuple(row.tolist()) for name, row in zip(names, weights, strict=True) if row.any()}
    return Recipe(weights=members, reference=reference)


def _stretches(horizon: int) -> list[slice]:
    """Equal parts of the horizon on a logarithmic scale: for 28 steps, 1-3, 4-9 and 10-28."""
    count = _STRETCHES if horizon > _STRETCHES else 1
    stops = np.unique(np.round(horizon ** (np.arange(1, count + 1) / count))).astype(int)
    return [slice(start, stop) for start, stop in pairwise((0, *stops))]


def _blend(
    stacked: np.ndarray,
    truth: Truth,
    metric: Metric,
    blocks: np.ndarray,
    emphasis: np.ndarray,
    eligible: np.ndarray,
) -> np.ndarray:
    """[M] greedy weights, drawn towards equal ones among the good models the fewer the `blocks` are."""
    losses = np.array([mean(truth.losses(metric, forecast) * emphasis) for forecast in stacked])
    contenders = eligible & (losses <= _CONTENDER * losses.min())
    prior = _PRIOR_BLOCKS / (_PRIOR_BLOCKS + blocks.max() + 1)
    greedy = _bagged_greedy(stacked, truth, metric, blocks, emphasis)
    return (1 - prior) * greedy + prior * contenders / max(contenders.sum(), 1)


def _blocks(issued: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
    """[N] labels from 0 of stretches of one series, `length` steps long, whose errors are nearly independent."""
    stretch = (issued - issued.min()) // length
    return np.unique(series * (stretch.max() + 1) + stretch, return_inverse=True)[1]


def _bagged_greedy(
    stacked: np.ndarray, truth: Truth, metric: Metric, blocks: np.ndarray, emphasis: np.ndarray
) -> np.ndarray:
    """[M] how often each model is picked when models are added one at a time to lower the loss."""
    random = np.random.default_rng(0)
    origin, step = np.nonzero(~np.isnan(truth.actual))
    if len(origin) > _MAX_CELLS:
        kept = random.choice(len(origin), _MAX_CELLS, replace=False)
        origin, step = origin[kept], step[kept]
    cells = Truth(truth.actual[origin, step], truth.naive_error[origin, 0], truth.size[origin, 0])
    candidates, picks = stacked[:, origin, step], np.zeros(len(stacked))
    for _ in range(_BAGS):
        weight = random.exponential(size=blocks.max() + 1)[blocks[origin]] * emphasis[step]
        total = np.zeros(len(origin))
        for count in range(1, _PICKS + 1):
            best = (cells.losses(metric, (total + candidates) / count) * weight).sum(axis=1).argmin()
            total += candidates[best]
            picks[best] += 1
    return picks / picks.sum()


def _trust_by_step(gain: np.ndarray, issued: np.ndarray, series: np.ndarray) -> np.ndarray:
    """[H] from 0 to 1, by the t statistic of the [N, H] `gain` over steps 1, 2, 3-4, 5-8 and so on."""
    horizon = gain.shape[1]
    stops = np.unique(np.minimum(2 ** np.arange(horizon.bit_length() + 1), horizon))
    middles, trust = [], []
    for start, stop in pairwise((0, *stops)):
        blocks = _blocks(issued, series, stop)
        totals = np.bincount(blocks, np.nansum(gain[:, start:stop], axis=1))
        noise = totals.std(ddof=1) / len(totals) ** 0.5 if len(totals) > 2 else 0
        middles.append((start + stop - 1) / 2)
        if noise > 0:
            trust.append(np.interp(totals.mean() / noise, _DOUBTFUL_TO_CONVINCING, (0, 1)))
        else:  # too few blocks to judge
            trust.append(0.5 if totals.mean() > 0 else 0.0)
    # Near steps have the fewest errors to judge by, yet a blend that wins further ahead has not lost them.
    return np.interp(np.arange(horizon), middles, np.maximum.accumulate(trust[::-1])[::-1])
