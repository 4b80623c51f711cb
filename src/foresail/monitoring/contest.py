"""A challenger against the champion, on recent origins that neither was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.shards import sample_of
from foresail.data.table import Table
from foresail.evaluation.experiment import Experiment, fit_forecaster
from foresail.evaluation.folds import Fold
from foresail.evaluation.metrics import Truth, mean
from foresail.evaluation.significance import p_worse
from foresail.execution.workers import Workers
from foresail.features.panel import Panel
from foresail.features.settings import SQUARED_METRICS, Metric
from foresail.forecaster.distribution import DECILES
from foresail.forecaster.forecaster import Forecaster
from foresail.messages import Message
from foresail.monitoring.versions import Candidate, Comparison

_RECENT_STEPS, _RECENT_HORIZONS = 120, 4
_MAX_FORECASTS = 200_000
_TOLERATED = 0.05  # of the champion's loss: a smaller difference is not worth a staler model
_SIGNIFICANT = 0.05
_GLARING = 1.5


def compare(
    table: Table, challenger: Candidate, champion: Candidate, workers: Workers
) -> tuple[Comparison, Message] | None:
    """Refit the challenger up to a cut and score both from there on, with whatever part of each horizon has passed.

    The champion competes as it stands from the end of its training. If that leaves nothing, or only part of the
    recent stretch although the settings differ, its settings and weights are refitted up to the same cut. The
    cut is never before either's backtest, whose first weights a refit takes. None if no value follows it.
    The message is the clause that says why the challenger is, or is not, `worse`.
    """
    table = sample_of(table)
    panel = Panel.of(table, challenger.forecaster.manifest.task)
    newest, horizon = int(panel.tick[panel.last].max()), panel.task.horizon

    def position(moment: object) -> int:
        return int(panel.timeline.searchsorted(pd.Timestamp(moment), "right")) - 1

    cut = max(
        newest - max(_RECENT_STEPS, _RECENT_HORIZONS * horizon),
        *(position(_first_scored(each)) for each in (challenger, champion)),
    )
    trained = position(champion.card.trained_until)
    refitted = trained == newest or (trained > cut and bool(champion.card.changes(challenger.card.settings)))
    cut = cut if refitted else max(cut, trained)
    origins = _origins(panel, cut, newest)
    truth, metric = Truth.after(panel, origins, until=cut), panel.task.metric
    if np.isnan(truth.actual).all():  # there may be origins, all within the lead
        return None
    rivals = (
        _refit(challenger, table, cut, workers),
        _refit(champion, table, cut, workers) if refitted else champion.forecaster,
    )
    forecasts = (each.predict(each.scaled(table, cut), origins)[0] for each in rivals)
    ours, theirs = (
        each.quantiles(DECILES) if metric == "sql" else each.point(panel.task) for each in forecasts
    )
    losses, standing = truth.losses(metric, ours), truth.losses(metric, theirs)
    p = p_worse(losses - standing, panel.tick[panel.ahead(origins)])
    usual = mean(truth.losses(metric, truth.actual + truth.naive_error))
    worse, reason = (
        weigh(metric, mean(losses), mean(standing), usual, p)
        if np.isfinite(ours).all()
        else (True, Message("promotion.failed"))
    )
    comparison = Comparison(
        metric=metric,
        challenger=truth.score(metric, ours),
        champion=truth.score(metric, theirs),
        p_value=p,
        origins=len(np.unique(panel.tick[origins])),
        since=panel.timeline[cut].to_pydatetime(),
        refitted=refitted,
        worse=worse,
    )
    return comparison, reason


def weigh(metric: Metric, ours: float, theirs: float, usual: float, p: float | None) -> tuple[bool, Message]:
    """Whether a challenger with the mean loss `ours` must yield to the champion's, and why or why not.

    `usual` is the loss of a usual seasonal-naive miss, and `p` is that of the challenger being worse.
    """
    squared = "promotion.squared_scaled_error" if metric == "rmsse" else "promotion.squared_error"
    loss = Message(squared if metric in SQUARED_METRICS else "promotion.error")
    if ours <= theirs:
        return False, Message("promotion.no_higher", loss=loss)
    if ours > _GLARING * theirs and ours - theirs > usual:
        return True, Message("promotion.glaring", loss=loss, times=_GLARING)
    if p is None:
        return False, Message("promotion.untested", loss=loss)
    test = f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"
    if p >= _SIGNIFICANT:
        return False, Message("promotion.chance", loss=loss, p=test)
    if ours > (1 + _TOLERATED) * theirs:
        return True, Message("promotion.worse", loss=loss, p=test, tolerance=_TOLERATED)
    return False, Message(
        "promotion.tolerated", loss=loss, p=test, excess=ours / theirs - 1, tolerance=_TOLERATED
    )


def _first_scored(model: Candidate) -> pd.Timestamp:
    return model.backtest.forecasts["origin"].min()


def _origins(panel: Panel, cut: int, newest: int) -> np.ndarray:
    """Rows from `cut` on that a target value follows, thinned if there are many."""
    most = max(_MAX_FORECASTS // (panel.task.horizon * len(panel.names)), 4)
    ticks = np.linspace(cut, newest - 1, min(most, max(newest - cut, 0))).round()
    rows = np.flatnonzero(np.isin(panel.tick, ticks))
    return rows[rows < panel.last[panel.series[rows]]]


def _refit(model: Candidate, table: Table, until: int, workers: Workers) -> Forecaster:
    manifest, window = model.forecaster.manifest, model.card.window
    panel = Panel.of(table, manifest.task)
    folds = (Fold(role="final", since=max(until + 1 - window, 0) if window else 0, until=until),)
    experiment = Experiment.prepare(panel, folds)
    unaware = replace(
        model.forecaster, ensemble=replace(model.forecaster.ensemble, blend=model.backtest.first_blend)
    )
    ensemble = unaware.ensemble_for(experiment.scalers[0])
    return fit_forecaster(experiment, manifest.models, ensemble, manifest.data, model.card.seed, workers)
