"""From out-of-sample forecasts to the backtest table, the leaderboard and the recipe for `selected`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foresail.errors import ForesailError
from foresail.evaluation.metrics import METRICS, Truth
from foresail.evaluation.predictions import Predictions
from foresail.evaluation.selection import select
from foresail.evaluation.significance import p_value, verdict
from foresail.features.panel import Panel
from foresail.forecaster.intervals import Calibration
from foresail.forecaster.recipe import Recipe
from foresail.models.catalogue import SELECTED

_TABLES = ("forecasts", "leaderboard", "by_step", "validation")


@dataclass(frozen=True)
class Backtest:
    forecasts: pd.DataFrame
    """series, origin, time, step, model, actual, forecast and the bounds; no row for a missing actual."""
    leaderboard: pd.DataFrame
    """One row for each model, best first."""
    by_step: pd.DataFrame
    """For `selected`: step, error, naive_error, skill, p_value, verdict and the interval scores."""
    validation: pd.DataFrame
    """For `selected` on the validation folds: series, origin, time, step, actual and forecast."""
    recipe: Recipe

    def save(self, folder: Path) -> None:
        for name in _TABLES:
            getattr(self, name).to_parquet(folder / f"{name}.parquet")
        (folder / "recipe.json").write_text(self.recipe.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> "Backtest":
        tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in _TABLES}
        return cls(**tables, recipe=Recipe.model_validate_json((folder / "recipe.json").read_bytes()))


def evaluate(panel: Panel, predictions: Predictions) -> Backtest:
    """Choose `selected` on the validation origins, then score every model on the test origins."""
    metric, origins, test = panel.task.metric, predictions.origins, predictions.in_test
    issued = panel.tick[origins]
    validation, tested = (Truth.after(panel, origins[part], until=issued[test][0]) for part in (~test, test))
    for name, part in (("validation period", validation), ("backtest", tested)):
        if np.isnan(part.actual).all():
            raise ForesailError(f"'{panel.schema.target}' has no value in the {name}. Move backtest.start.")
    candidates = {name: values[~test] for name, values in predictions.forecasts.items()}
    recipe = select(candidates, validation, metric, issued[~test], panel.series[origins[~test]])
    forecasts = predictions.forecasts | {SELECTED: recipe.blend(predictions.forecasts)}
    seconds = predictions.seconds | {SELECTED: sum(predictions.seconds[name] for name in recipe.weights)}

    actual = np.concatenate([validation.actual, tested.actual])
    scores = np.stack([predictions.spread.scores(actual, values) for values in forecasts.values()])
    calibration = Calibration(scores, issued, panel.tick[panel.ahead(origins)], memory=panel.year)
    times, time_of_origin = np.unique(issued[test], return_inverse=True)
    radii = np.stack([calibration.radii(now) for now in times], axis=2)
    spread, reference = predictions.spread.take(test), forecasts[recipe.reference][test]

    rows, tables, ranges = [], [], {}
    order = np.argsort(origins[test])
    for (name, values), radius in zip(forecasts.items(), radii, strict=True):
        forecast = values[test]
        bounds = ranges[name] = spread.bounds(forecast, radius[:, time_of_origin])
        rows.append(
            {"model": name}
            | {each: tested.score(each, forecast) for each in METRICS}
            | _against_naive(panel, tested, forecast, reference, issued[test], panel.task.horizon)
            | tested.interval_scores(forecast, bounds)
            | {"seconds": seconds[name], f"validation_{metric}": validation.score(metric, values[~test])}
            | {"weight": float(np.mean(recipe.weights.get(name, np.nan if name == SELECTED else 0)))}
        )
        columns = {"actual": tested.actual, "forecast": forecast, **bounds}
        tables.append(panel.long_frame(origins[test][order], {key: v[order] for key, v in columns.items()}))
        tables[-1].insert(4, "model", name)
    newest = calibration.radii(len(panel.timeline))[list(forecasts).index(SELECTED)]
    selected = forecasts[SELECTED]
    return Backtest(
        forecasts=pd.concat(tables).dropna(subset="actual").reset_index(drop=True),
        leaderboard=pd.DataFrame(rows).sort_values(
            metric, ascending=metric != "r2", kind="stable", ignore_index=True
        ),
        by_step=_by_step(panel, tested, selected[test], ranges[SELECTED], reference, issued[test]),
        validation=panel.long_frame(
            origins[~test], {"actual": validation.actual, "forecast": selected[~test]}
        ),
        recipe=recipe.model_copy(update={"radii": tuple(map(tuple, newest.tolist()))}),
    )


def _against_naive(
    panel: Panel, truth: Truth, forecast: np.ndarray, reference: np.ndarray, issued: np.ndarray, lead: int
) -> dict[str, float]:
    metric = panel.task.metric
    return {
        "skill": truth.skill(metric, forecast, reference),
        "p_value": p_value(truth.losses(metric, forecast), truth.losses(metric, reference), issued, lead),
    }


def _by_step(
    panel: Panel,
    truth: Truth,
    forecast: np.ndarray,
    bounds: dict[str, np.ndarray],
    reference: np.ndarray,
    issued: np.ndarray,
) -> pd.DataFrame:
    rows = []
    for step in range(1, panel.task.horizon + 1):
        at = slice(step - 1, step)
        part, ours, theirs = truth.take(slice(None), at), forecast[:, at], reference[:, at]
        compared = _against_naive(panel, part, ours, theirs, issued, lead=step)
        rows.append(
            {"step": step, "error": part.score(panel.task.metric, ours)}
            | {"naive_error": part.score(panel.task.metric, theirs), **compared}
            | {"verdict": verdict(compared["skill"], compared["p_value"])}
            | part.interval_scores(ours, {name: values[:, at] for name, values in bounds.items()})
        )
    return pd.DataFrame(rows)
