"""The backtest table and the leaderboard, from the out-of-sample forecasts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from foresail.errors import ForesailError
from foresail.evaluation import breakdowns
from foresail.evaluation.metrics import METRICS
from foresail.evaluation.predictions import Predictions
from foresail.evaluation.record import Record, Tested
from foresail.features.panel import Panel
from foresail.forecaster.blend import Blend
from foresail.forecaster.distribution import DECILES
from foresail.forecaster.ensemble import Ensemble
from foresail.messages import Message
from foresail.models.catalogue import SELECTED

_TABLES = ("forecasts", "leaderboard", "by_step", "validation", "by_period", "by_level")
_MOST_ROWS_OF_ALL = 1_000_000


@dataclass(frozen=True)
class Backtest:
    """Every model's forecasts from past origins and their scores, with the ensemble that `selected` learned."""

    forecasts: pd.DataFrame
    """The columns of forecast.csv and `actual`; no row for a missing actual.

    They are those of every model or, where those would be very many, of `selected` and the reference baseline.
    """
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


def evaluate(
    panel: Panel, predictions: Predictions, test: Callable[[Record], Tested] = Record.tested
) -> Backtest:
    """Score every model on the test origins, and keep what all of the errors have taught.

    Where `panel` is a sample, `test` forecasts the other series too.
    """
    record, task = Record(panel, predictions), panel.task
    panel, origins, truth, figures = test(record)
    if np.isnan(truth.actual).all():
        raise ForesailError(f"'{panel.schema.target}' has no value in the backtest. Move backtest.start.")
    ensemble, order = record.ensemble(len(record.panel.timeline)), np.argsort(origins)
    final, keeps_all = ensemble.blend, truth.actual.size * len(record.forecasts) <= _MOST_ROWS_OF_ALL
    weights = dict(
        zip(final.members, (final.mean if task.squared else final.median).mean(axis=1), strict=True)
    )
    seconds = predictions.seconds | {SELECTED: sum(predictions.seconds[name] for name in final.members)}
    rows, tables = {}, {}
    for name, numbers, deciles in figures:
        point = numbers["forecast"]
        judged = deciles if task.metric == "sql" and deciles is not None else point
        if name == record.reference:
            baseline, naive = judged, point
        validated = record.validation.score(
            task.metric, record.forecasts[name].take(record.validating).judged(task)
        )
        rows[name] = (
            {"model": name}
            | {each: truth.score(each, point) for each in METRICS}
            | breakdowns.against_naive(
                task.metric, truth, judged, baseline, panel.tick[origins], task.horizon
            )
            | ({} if deciles is None else truth.interval_scores(deciles[..., len(DECILES) // 2], numbers))
            | {"seconds": seconds[name], f"validation_{task.metric}": validated}
            | {"weight": weights.get(name, np.nan if name == SELECTED else 0.0)}
            | {"sql": np.nan if deciles is None else truth.score("sql", deciles)}
            | {"rmsse": truth.score("rmsse", point)}
        )
        own = numbers.pop("unreconciled", point)
        if deciles is not None and (keeps_all or name in (record.reference, SELECTED)):
            columns = {key: values[order] for key, values in ({"actual": truth.actual} | numbers).items()}
            tables[name] = panel.long_frame(origins[order], columns).dropna(subset="actual")
            tables[name].insert(4, "model", name)
    # `selected` came last.
    reach = task.lead + panel.wanted(origins).sum(axis=1).min()
    notes = (
        *predictions.notes,
        *_untested(truth.actual, reach, len(np.unique(truth.series)), len(panel.names)),
    )
    if task.sampled_from:
        sampled = Message(
            "models.sampled", sample=len(record.panel.names), total=task.sampled_from, tested=len(panel.names)
        )
        notes = (*notes, sampled)
    earlier = record.forecasts[SELECTED].point(task.squared)[record.validating]
    return Backtest(
        forecasts=pd.concat([tables[name] for name in record.forecasts if name in tables], ignore_index=True),
        leaderboard=pd.DataFrame([rows[name] for name in record.forecasts]).sort_values(
            task.metric, ascending=task.metric != "r2", kind="stable", ignore_index=True
        ),
        by_step=breakdowns.by_step(panel, origins, truth, judged, baseline, numbers),
        by_period=breakdowns.by_period(
            panel, origins, truth, numbers["mean"] if task.skewed else point, naive
        ),
        by_level=breakdowns.by_level(panel, origins, truth, judged, baseline, numbers, own),
        validation=record.panel.long_frame(
            predictions.origins[record.validating], {"actual": record.validation.actual, "forecast": earlier}
        ),
        ensemble=replace(ensemble, notes=notes),
        first_blend=record.blends[0],
    )


def _untested(actual: np.ndarray, wanted: int, tested: int, series: int) -> list[Message]:
    reached, notes = int(np.flatnonzero(np.isfinite(actual).any(axis=0))[-1]) + 1, []
    if reached < wanted:
        notes.append(Message("models.untested_steps", step=reached))
    if tested < series:
        notes.append(Message("models.untested_series", count=series - tested, total=series))
    return notes
