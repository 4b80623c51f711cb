"""The backtest of a large panel: models that learned from a sample forecast every series, a shard at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.data import shards
from foresail.data.periods import longest_period
from foresail.data.table import Table
from foresail.evaluation.experiment import Experiment, fit_members
from foresail.evaluation.folds import Fold
from foresail.evaluation.metrics import Truth
from foresail.evaluation.record import Figures, Record, Tested
from foresail.execution.workers import Workers
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.settings import Task
from foresail.features.view import Scaled
from foresail.forecaster.calibration import Calibration, Conditions
from foresail.forecaster.distribution import DECILES, Distribution
from foresail.forecaster.ensemble import Ensemble
from foresail.forecaster.members import ask, no_forecast
from foresail.forecaster.reconciliation import reconcile, unreconciled
from foresail.models.base import Model
from foresail.models.catalogue import SELECTED
from foresail.models.settings import ModelSettings

_MOST_FORECASTS = 1_000_000


class _Stage(NamedTuple):
    """All that was known when a test fold began."""

    fold: Fold
    scalers: Scalers
    members: dict[str, list[Model]]
    ensemble: Ensemble
    of_reference: Calibration


class _Setup(NamedTuple):
    task: Task
    timeline: pd.DatetimeIndex
    """The sample's, on which the folds lie."""
    stages: list[_Stage]


class _Found(NamedTuple):
    """For one shard and stage, at N origins."""

    names: np.ndarray
    """[N] their series."""
    back: np.ndarray
    """[N] their distance from the end of that series."""
    truth: Truth
    points: dict[str, np.ndarray]
    calibrated: dict[str, Distribution]


def backtest_whole_panel(
    table: Table,
    experiment: Experiment,
    models: dict[str, ModelSettings],
    seed: int,
    workers: Workers,
    record: Record,
) -> Tested:
    """Of very many series, as many are tested as make a million forecasts; of a hierarchy, all."""
    task, tests = record.panel.task, experiment.numbers("test")
    fitted = fit_members(
        experiment, {name: models[name] for name in record.predictions.prior}, tests, seed, workers
    )
    stages = [
        _Stage(
            fold := experiment.folds[number],
            experiment.scalers[number],
            fitted[number].members,
            record.ensemble(fold.until),
            record.calibration(record.reference, fold.until),
        )
        for number in tests
    ]
    most = _MOST_FORECASTS * len(record.panel.names) // (record.testing.sum() * task.horizon)
    among = None if table.parents else shards.drawn(table, max(most, len(record.panel.names)))
    setup = _Setup(task, record.panel.timeline, stages)
    recent, found = zip(*shards.over_shards(_test, setup, table, workers, "Backtest", among), strict=True)
    panel = Panel.of(replace(shards.united(recent, table.names), parents=table.parents), task)
    by_stage = [
        _joined(panel, [each[at] for each in found], stage, record) for at, stage in enumerate(stages)
    ]
    origins, truths, figures = zip(*by_stage, strict=True)
    return Tested(panel, np.concatenate(origins), Truth.joined(truths), map(_end_to_end, *figures))


def _test(setup: _Setup, shard: Table) -> tuple[Table, list[_Found | None]]:
    """Also the steps of the shard that the scores need."""
    panel, found = Panel.of(shard, setup.task), list[_Found | None]()
    start = setup.stages[0].fold.moved(setup.timeline, panel.timeline).until
    for fold, scalers, members, ensemble, of_reference in setup.stages:
        fold, positions = (
            fold.moved(setup.timeline, panel.timeline),
            pd.Index(scalers.names).get_indexer(panel.names),
        )
        rows = fold.origin_rows(panel)
        if not len(rows := rows[fold.scores(panel, rows)]):
            found.append(None)
            continue
        view = Scaled(panel, scalers.refitted(panel, fold.training_rows(panel))).view(rows)
        conditions, ensemble = Conditions.at(view), ensemble.for_series(positions)
        predictions = {
            name: ask(seeds, view)[0] if seeds else no_forecast(view) for name, seeds in members.items()
        }
        alone = {name: conditions.completed(each) for name, each in predictions.items()}
        calibrated = {
            ensemble.reference: of_reference.for_series(positions).apply(
                alone[ensemble.reference], conditions
            ),
            SELECTED: ensemble.calibration.apply(ensemble.blend.apply(predictions, conditions), conditions),
        }
        points = {name: each.point(setup.task.squared) for name, each in alone.items()}
        truth, back = Truth.after(panel, rows, start), panel.last[view.series] - rows
        found.append(_Found(panel.names[view.series], back, truth, points, calibrated))
    reach = max((each.back.max() for each in found if each), default=0)
    return shard.tail(reach + 1 + longest_period(shard.schema.spacing, setup.task.horizon)), found


def _joined(
    panel: Panel, parts: list[_Found | None], stage: _Stage, record: Record
) -> tuple[np.ndarray, Truth, list[Figures]]:
    """One stage's origins on `panel`, in the order of its rows whatever the shards, with what was found at them."""
    found, task, names = [each for each in parts if each], panel.task, pd.Index(panel.names)
    series = names.get_indexer(np.concatenate([each.names for each in found]))
    origins = panel.last[series] - np.concatenate([each.back for each in found])
    order = origins.argsort()
    truth = replace(Truth.joined([each.truth for each in found]), series=series).take(order)
    figures = []
    for name in dict.fromkeys([record.reference, *record.forecasts]):
        more, deciles = {}, None
        if name != SELECTED:
            more["forecast"] = np.concatenate([each.points[name] for each in found])[order]
        if name in found[0].calibrated:
            spread = Distribution.joined([each.calibrated[name] for each in found]).take(order)
            if name == SELECTED and panel.parents:
                more["unreconciled"] = unreconciled(spread, task)
                copula = stage.ensemble.copula.for_series(pd.Index(stage.scalers.names).get_indexer(names))
                spread = reconcile(spread, panel, origins[order], copula)
            more, deciles = spread.columns(task) | more, spread.quantiles(DECILES)
        figures.append(Figures(name, more, deciles))
    return origins[order], truth, figures


def _end_to_end(*stages: Figures) -> Figures:
    if len(stages) == 1:
        return stages[0]
    numbers = {name: np.concatenate([each.numbers[name] for each in stages]) for name in stages[0].numbers}
    deciles = [each.deciles for each in stages if each.deciles is not None]
    return Figures(stages[0].model, numbers, np.concatenate(deciles) if deciles else None)
