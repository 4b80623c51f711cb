"""From out-of-sample forecasts to `selected`, the backtest table and the leaderboard.

The backtest goes through time in stages. At each, the blend and the calibration are fitted on the errors whose actuals
had arrived by then, as they would have been in service. The last fit, on every error, is the one that is issued.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from foresail.errors import ForesailError
from foresail.evaluation import breakdowns
from foresail.evaluation.metrics import METRICS, Truth, mean
from foresail.evaluation.predictions import Predictions
from foresail.features.panel import Panel
from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Calibration, Errors, mean_ratio
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import DECILES, Distribution
from foresail.forecaster.ensemble import Ensemble
from foresail.forecaster.reconciliation import reconcile, unreconciled
from foresail.messages import Message
from foresail.models.base import Prediction
from foresail.models.catalogue import BASELINES, SELECTED

_TABLES = ("forecasts", "leaderboard", "by_step", "validation", "by_period", "by_level")
_STAGES, _MEMBER_STAGES = 12, 3
_ORIGINS_REMEMBERED = 250
_CELLS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Backtest:
    forecasts: pd.DataFrame
    """The columns of forecast.csv and `actual`, for every model; no row for a missing actual."""
    leaderboard: pd.DataFrame
    """One row for each model, best first."""
    by_step: pd.DataFrame
    """For `selected`: step, error, naive_error, skill, p_value, verdict and the interval scores."""
    validation: pd.DataFrame
    """For `selected` on the validation folds: series, origin, time, step, actual and forecast."""
    ensemble: Ensemble
    first_blend: Blend
    """The blend as the backtest began, which knew nothing of its period."""
    by_period: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For the means of `selected` over calendar periods: period, ahead, origins, then as in `by_step`, by WAPE."""
    by_level: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Likewise for each level of a hierarchy, with its WAPE before and after reconciliation."""

    def save(self, folder: Path) -> None:
        for name in _TABLES:
            getattr(self, name).to_parquet(folder / f"{name}.parquet")
        self.ensemble.save(folder)
        self.first_blend.save(folder / "first_blend.safetensors")

    @classmethod
    def load(cls, folder: Path, ensemble: Ensemble | None = None) -> "Backtest":
        """With the `ensemble` of its forecaster, if that is at hand: format 1 kept it nowhere else."""
        tables = {
            name: pd.read_parquet(folder / f"{name}.parquet")
            for name in _TABLES
            if (folder / f"{name}.parquet").exists()
        }
        ensemble, first = ensemble or Ensemble.load(folder), folder / "first_blend.safetensors"
        return cls(
            **tables, ensemble=ensemble, first_blend=Blend.load(first) if first.exists() else ensemble.blend
        )


def evaluate(panel: Panel, predictions: Predictions) -> Backtest:
    """Make `selected`, calibrate every model, and score them on the test origins."""
    record, task, origins = _Record(panel, predictions), panel.task, predictions.origins
    test, earlier = predictions.scored & predictions.in_test, predictions.scored & ~predictions.in_test
    issued = record.issued[test]
    validation, truth = (Truth.after(panel, origins[part], until=record.start) for part in (earlier, test))
    if np.isnan(truth.actual).all():
        raise ForesailError(f"'{panel.schema.target}' has no value in the backtest. Move backtest.start.")
    blends = [record.blend(now) for now, _ in record.stages(_STAGES)]
    selected = Prediction.combined(
        [
            blend.apply(
                {name: predictions.forecasts[name].take(part) for name in blend.members},
                predictions.conditions.take(part),
            )
            for blend, (_, part) in zip(blends, record.stages(_STAGES), strict=True)
        ]
    )
    final = record.blend(len(panel.timeline))
    weights = dict(
        zip(final.members, (final.mean if task.squared else final.median).mean(axis=1), strict=True)
    )
    seconds = predictions.seconds | {SELECTED: sum(predictions.seconds[name] for name in final.members)}
    forecasts = {name: record.completed(each) for name, each in predictions.forecasts.items()} | {
        SELECTED: selected
    }
    judge = validation if np.isfinite(validation.actual).any() else truth
    reference = min(
        BASELINES,
        key=lambda name: mean(
            judge.losses(task.metric, forecasts[name].median[earlier if judge is validation else test])
        ),
    )

    rows, tables, order = {}, {}, np.argsort(origins[test])
    for name in dict.fromkeys([reference, *forecasts]):
        scores = record.scores(forecasts[name])
        numbers, deciles = record.calibrated(forecasts[name], scores, test, name == SELECTED)
        point = numbers["forecast"]
        judged = deciles if task.metric == "sql" else point
        if name == reference:
            baseline, naive = judged, point
        rows[name] = (
            {"model": name}
            | {each: truth.score(each, point) for each in METRICS}
            | breakdowns.against_naive(task.metric, truth, judged, baseline, issued, task.horizon)
            | truth.interval_scores(deciles[..., len(DECILES) // 2], numbers)
            | {"seconds": seconds[name]}
            | {
                f"validation_{task.metric}": validation.score(
                    task.metric, forecasts[name].take(earlier).judged(task)
                )
            }
            | {"weight": weights.get(name, np.nan if name == SELECTED else 0.0)}
            | {"sql": truth.score("sql", deciles), "rmsse": truth.score("rmsse", point)}
        )
        tables[name] = panel.long_frame(
            origins[test][order],
            {
                key: v[order]
                for key, v in ({"actual": truth.actual} | numbers).items()
                if key != "unreconciled"
            },
        )
        tables[name].insert(4, "model", name)
    # `selected` came last.
    tested, summed = (panel, origins[test], truth), numbers["mean"] if task.skewed else point
    own = numbers.pop("unreconciled", point)
    calibration = record.calibration(selected, scores, len(panel.timeline))
    notes = (
        *predictions.notes,
        *_untested(
            truth.actual,
            task.lead + panel.wanted(origins[test]).sum(axis=1).min(),
            len(np.unique(record.series[test])),
            len(panel.names),
        ),
    )
    return Backtest(
        forecasts=pd.concat([tables[name] for name in forecasts])
        .dropna(subset="actual")
        .reset_index(drop=True),
        leaderboard=pd.DataFrame([rows[name] for name in forecasts]).sort_values(
            task.metric, ascending=task.metric != "r2", kind="stable", ignore_index=True
        ),
        by_step=breakdowns.by_step(*tested, judged, baseline, numbers),
        by_period=breakdowns.by_period(*tested, summed, naive),
        by_level=breakdowns.by_level(*tested, judged, baseline, numbers, own),
        validation=panel.long_frame(
            origins[earlier], {"actual": validation.actual, "forecast": selected.point(task.squared)[earlier]}
        ),
        ensemble=Ensemble(
            final,
            calibration,
            record.copula(calibration, selected, scores, len(panel.timeline)),
            reference,
            notes,
        ),
        first_blend=blends[0],
    )


@dataclass(frozen=True)
class _Record:
    """The out-of-sample forecasts beside their actuals, asked for what had been learned by any tick `now`."""

    panel: Panel
    predictions: Predictions

    @cached_property
    def issued(self) -> np.ndarray:
        return self.panel.tick[self.predictions.origins]

    @cached_property
    def series(self) -> np.ndarray:
        return self.panel.series[self.predictions.origins]

    @cached_property
    def start(self) -> int:
        return int(self.issued[self.predictions.in_test][0])

    @cached_property
    def block(self) -> np.ndarray:
        return (self.issued - self.issued[0]) // self.panel.task.horizon

    @cached_property
    def actual(self) -> np.ndarray:
        return self.panel.target[self.panel.ahead(self.predictions.origins)]

    @cached_property
    def _due(self) -> np.ndarray:
        return self.panel.tick[self.panel.ahead(self.predictions.origins)]

    @cached_property
    def _naive_error(self) -> np.ndarray:
        """[N, 1] from before the backtest."""
        before = np.flatnonzero(self.panel.tick <= self.start)
        seasonal, one_step = (self.panel.naive_error(before, lag) for lag in (self.panel.task.season, 1))
        return np.where(seasonal > 0, seasonal, one_step)[self.series, None]

    def stages(self, most: int) -> list[tuple[int, slice]]:
        """When each begins, and its origins. The validation origins belong to the first."""
        times = np.unique(self.issued[self.predictions.scored & self.predictions.in_test])
        starts = [self.start, *times[np.unique(np.arange(most) * len(times) // most)[1:]].tolist()]
        edges = [0, *np.searchsorted(self.issued, starts[1:]), len(self.issued)]
        return [(now, slice(*edge)) for now, edge in zip(starts, pairwise(edges), strict=True)]

    def arrived(self, values: np.ndarray, now: int, memory: int) -> tuple[slice, np.ndarray]:
        """The origins of the last `memory` ticks, or of the last 250 times if longer, and their `values` by `now`."""
        times = np.unique(self.issued[self.issued < now])
        oldest = min(times[-_ORIGINS_REMEMBERED:][0], times[-1] - memory) if len(times) else now
        part = slice(*np.searchsorted(self.issued, [oldest - self.panel.task.horizon, now]))
        return part, np.where(self._due[part] <= now, values[part], np.nan)

    def blend(self, now: int) -> Blend:
        task, predictions = self.panel.task, self.predictions
        part, actual = self.arrived(self.actual, now, 5 * self.panel.calendar.year)
        size = np.abs(actual) if task.metric in ("mape", "smape") else np.ones((1, 1))
        size = self._naive_error[part] if task.metric in ("mase", "sql", "rmsse") else size
        cost = np.broadcast_to(1 / np.where(size > 0, size, np.inf), actual.shape)
        members = {name: each.take(part) for name, each in predictions.forecasts.items()}
        return Blend.fit(
            members,
            predictions.prior,
            predictions.conditions.take(part),
            actual,
            cost,
            self.block[part],
            len(self.panel.names),
            task.squared,
        )

    def completed(self, prediction: Prediction) -> Prediction:
        """A member on its own falls back on the anchor."""
        missing = np.isnan(prediction.median)
        return replace(
            prediction, median=np.where(missing, self.predictions.conditions.anchor, prediction.median)
        )

    def scores(self, prediction: Prediction) -> np.ndarray:
        chance, conditions = np.random.default_rng(0).random(self.actual.shape), self.predictions.conditions
        return np.concatenate(
            [
                conditions.take(at).scores(prediction.take(at), self.actual[at], chance[at])
                for at in self._batches(np.arange(len(chance)))
            ]
        )

    def errors(self, prediction: Prediction, scores: np.ndarray, now: int) -> tuple[slice, Errors]:
        part, known = self.arrived(scores, now, self.panel.calendar.year)
        conditions = self.predictions.conditions.take(part)
        return part, Errors(conditions, known, conditions.boldness(prediction.take(part)), self.block[part])

    def calibration(self, prediction: Prediction, scores: np.ndarray, now: int) -> Calibration:
        part, errors = self.errors(prediction, scores, now)
        fitted = Calibration.fit(errors, len(self.panel.names))
        if not (self.panel.task.skewed and len(errors.scores)):
            return fitted
        actual = self.arrived(self.actual, now, self.panel.calendar.year)[1]
        means = np.concatenate(
            [each.mean for each in self._applied(fitted, prediction, np.arange(part.start, part.stop))]
        )
        return replace(
            fitted,
            mean_ratio=mean_ratio(means, actual, errors.block * len(self.panel.names) + self.series[part]),
        )

    def calibrated(
        self, prediction: Prediction, scores: np.ndarray, wanted: np.ndarray, selected: bool
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The columns of forecast.csv at the `wanted` origins, and their deciles. A member keeps its own point."""
        task, parts, deciles = self.panel.task, [], []
        for now, part in self.stages(_STAGES if selected else _MEMBER_STAGES):
            calibration, rows = (
                self.calibration(prediction, scores, now),
                part.start + np.flatnonzero(wanted[part]),
            )
            if selected and task.reconciled:
                copula = self.copula(calibration, prediction, scores, now)
                found = self._reconciled(calibration, copula, prediction, rows)
            else:
                found = ((each, {}) for each in self._applied(calibration, prediction, rows))
            for each, more in found:
                parts.append(each.columns(task) | more)
                deciles.append(each.quantiles(DECILES))
        numbers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if not selected and prediction.deviations is None:
            numbers["forecast"] = prediction.point(task.squared)[wanted]
        return numbers, np.concatenate(deciles)

    def copula(
        self, calibration: Calibration, prediction: Prediction, scores: np.ndarray, now: int
    ) -> Copula:
        panel, (part, errors) = self.panel, self.errors(prediction, scores, now)
        size = np.zeros(len(panel.names))
        size[self.series[part]] = (
            errors.conditions.scale[:, :1]
            * np.hypot(errors.conditions.knee, errors.conditions.anchor.mean(axis=1, keepdims=True))
        )[:, 0]
        return Copula.fit(
            calibration.normalised(errors),
            self.series[part],
            self.issued[part],
            size,
            panel.calendar.periods[0],
        )

    def _applied(
        self, calibration: Calibration, prediction: Prediction, rows: np.ndarray
    ) -> Iterator[Distribution]:
        return (
            calibration.apply(prediction.take(at), self.predictions.conditions.take(at))
            for at in self._batches(rows)
        )

    def _reconciled(
        self, calibration: Calibration, copula: Copula, prediction: Prediction, rows: np.ndarray
    ) -> Iterator[tuple[Distribution, dict[str, np.ndarray]]]:
        for at in np.split(rows, np.flatnonzero(np.diff(self.issued[rows])) + 1):
            own = calibration.apply(prediction.take(at), self.predictions.conditions.take(at))
            found = reconcile(own, self.panel, self.predictions.origins[at], copula)
            yield found, {"unreconciled": unreconciled(own, self.panel.task)}

    def _batches(self, rows: np.ndarray) -> list[np.ndarray]:
        size = max(_CELLS_AT_ONCE // self.panel.task.horizon, 1)
        return [rows[at : at + size] for at in range(0, len(rows), size)]


def _untested(actual: np.ndarray, wanted: int, tested: int, series: int) -> list[Message]:
    reached, notes = int(np.flatnonzero(np.isfinite(actual).any(axis=0))[-1]) + 1, []
    if reached < wanted:
        notes.append(Message("models.untested_steps", step=reached))
    if tested < series:
        notes.append(Message("models.untested_series", count=series - tested, total=series))
    return notes
