"""What the out-of-sample forecasts had taught by any time: the blend, the calibration and the copula.

The backtest goes through time in stages. At each, these are fitted on the errors whose actuals had arrived by then, as
they would have been in service. The last fit, on every error, is the one that is issued.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foresail.evaluation.metrics import Truth, mean
from foresail.evaluation.predictions import Predictions
from foresail.features.panel import Panel
from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Calibration, Errors, mean_ratio
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import DECILES, Distribution
from foresail.forecaster.ensemble import Ensemble
from foresail.forecaster.reconciliation import reconcile, unreconciled
from foresail.models.base import Prediction
from foresail.models.catalogue import BASELINES, SELECTED

_STAGES, _MEMBER_STAGES = 12, 3
_ORIGINS_REMEMBERED = 250
_CELLS_AT_ONCE = 10_000


class Figures(NamedTuple):
    """One model's forecasts at N origins. One that was not calibrated has only its `forecast`."""

    model: str
    numbers: dict[str, np.ndarray]
    """[N, H] the columns of forecast.csv."""
    deciles: np.ndarray | None = None


class Tested(NamedTuple):
    """The forecasts that are scored. The reference baseline's come first, and those of `selected` last."""

    panel: Panel
    origins: np.ndarray
    truth: Truth
    figures: Iterable[Figures]


@dataclass(frozen=True)
class Record:
    """The out-of-sample forecasts beside their actuals, asked for what had been learned by any tick `now`."""

    panel: Panel
    predictions: Predictions
    _scores: dict[str, np.ndarray] = field(default_factory=dict)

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
    def validating(self) -> np.ndarray:
        """[N] the origins before the backtest that are scored."""
        return self.predictions.scored & ~self.predictions.in_test

    @cached_property
    def testing(self) -> np.ndarray:
        return self.predictions.scored & self.predictions.in_test

    @cached_property
    def blends(self) -> list[Blend]:
        """That of each stage."""
        return [self.blend(now) for now, _ in self.stages(_STAGES)]

    @cached_property
    def forecasts(self) -> dict[str, Prediction]:
        """Each member's, and then those of `selected`, before calibration."""
        members, conditions = self.predictions.forecasts, self.predictions.conditions
        selected = [
            blend.apply({name: members[name].take(part) for name in blend.members}, conditions.take(part))
            for blend, (_, part) in zip(self.blends, self.stages(_STAGES), strict=True)
        ]
        alone = {name: conditions.completed(each) for name, each in members.items()}
        return alone | {SELECTED: Prediction.combined(selected)}

    @cached_property
    def validation(self) -> Truth:
        return self._truth(self.validating)

    @cached_property
    def reference(self) -> str:
        """The baseline that validated best or, without a validation period, tested best."""
        validated = np.isfinite(self.validation.actual).any()
        at, judge = (
            (self.validating, self.validation) if validated else (self.testing, self._truth(self.testing))
        )
        metric = self.panel.task.metric
        return min(BASELINES, key=lambda name: mean(judge.losses(metric, self.forecasts[name].median[at])))

    def tested(self) -> Tested:
        figures = map(self._calibrated, dict.fromkeys([self.reference, *self.forecasts]))
        return Tested(self.panel, self.predictions.origins[self.testing], self._truth(self.testing), figures)

    def ensemble(self, now: int) -> Ensemble:
        calibration = self.calibration(SELECTED, now)
        return Ensemble(self.blend(now), calibration, self._copula(calibration, now), self.reference)

    def _truth(self, at: np.ndarray) -> Truth:
        return Truth.after(self.panel, self.predictions.origins[at], until=self.start)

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
        times = np.unique(self.issued[self.testing])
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

    def calibration(self, name: str, now: int) -> Calibration:
        part, errors = self._errors(name, now)
        fitted = Calibration.fit(errors, len(self.panel.names))
        if not (self.panel.task.skewed and len(errors.scores)):
            return fitted
        actual = self.arrived(self.actual, now, self.panel.calendar.year)[1]
        means = self.forecasts[name].take(part).mean
        if means is None or np.isnan(means).any():
            rows = np.arange(part.start, part.stop)
            means = np.concatenate([each.mean for each in self._applied(fitted, name, rows)])
        return replace(
            fitted,
            mean_ratio=mean_ratio(means, actual, errors.block * len(self.panel.names) + self.series[part]),
        )

    def _errors(self, name: str, now: int) -> tuple[slice, Errors]:
        prediction, conditions = self.forecasts[name], self.predictions.conditions
        if name not in self._scores:
            chance = np.random.default_rng(0).random(self.actual.shape)
            self._scores[name] = np.concatenate(
                [
                    conditions.take(at).scores(prediction.take(at), self.actual[at], chance[at])
                    for at in self._batches(np.arange(len(chance)))
                ]
            )
        part, known = self.arrived(self._scores[name], now, self.panel.calendar.year)
        conditions = conditions.take(part)
        return part, Errors(conditions, known, conditions.boldness(prediction.take(part)), self.block[part])

    def _calibrated(self, name: str) -> Figures:
        """At the test origins. A member keeps its own point."""
        task, prediction, parts, deciles = self.panel.task, self.forecasts[name], [], []
        for now, part in self.stages(_STAGES if name == SELECTED else _MEMBER_STAGES):
            calibration, rows = self.calibration(name, now), part.start + np.flatnonzero(self.testing[part])
            if name == SELECTED and self.panel.parents:
                found = self._reconciled(calibration, self._copula(calibration, now), rows)
            else:
                found = ((each, {}) for each in self._applied(calibration, name, rows))
            for each, more in found:
                parts.append(each.columns(task) | more)
                deciles.append(each.quantiles(DECILES))
        numbers = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
        if name != SELECTED and prediction.deviations is None:
            numbers["forecast"] = prediction.point(task.squared)[self.testing]
        return Figures(name, numbers, np.concatenate(deciles))

    def _copula(self, calibration: Calibration, now: int) -> Copula:
        panel, (part, errors) = self.panel, self._errors(SELECTED, now)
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

    def _applied(self, calibration: Calibration, name: str, rows: np.ndarray) -> Iterator[Distribution]:
        return (
            calibration.apply(self.forecasts[name].take(at), self.predictions.conditions.take(at))
            for at in self._batches(rows)
        )

    def _reconciled(
        self, calibration: Calibration, copula: Copula, rows: np.ndarray
    ) -> Iterator[tuple[Distribution, dict[str, np.ndarray]]]:
        for at in np.split(rows, np.flatnonzero(np.diff(self.issued[rows])) + 1):
            own = calibration.apply(self.forecasts[SELECTED].take(at), self.predictions.conditions.take(at))
            found = reconcile(own, self.panel, self.predictions.origins[at], copula)
            yield found, {"unreconciled": unreconciled(own, self.panel.task)}

    def _batches(self, rows: np.ndarray) -> list[np.ndarray]:
        size = max(_CELLS_AT_ONCE // self.panel.task.horizon, 1)
        return [rows[at : at + size] for at in range(0, len(rows), size)]
