"""Models stored in format 1, by releases 0.1 and 0.2, as today's. They give the forecasts and ranges that they gave."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foresail.features.scalers import Scalers
from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Calibration, growth
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import SCORES
from foresail.forecaster.ensemble import Ensemble
from foresail.models.base import interpolation, normal_scores

_INPUTS = ("cycles", "years", "holidays")


def from_format_1(
    stored: dict[str, Any], scalers: Scalers, evidence: Path
) -> tuple[dict[str, Any], Ensemble]:
    """The manifest and the ensemble. `evidence` is the folder of the model's backtest, if it was registered."""
    recipe, task, count = stored.pop("recipe"), stored["task"], len(scalers.names)
    weights, (inner, outer) = np.array([*recipe["weights"].values()]), np.array(recipe["radii"])
    blend = Blend(
        tuple(recipe["weights"]),
        weights,
        weights,
        np.zeros(len(weights)),
        np.zeros((len(weights), count)),
    )
    radii = np.column_stack([-outer, -inner, 0 * inner, inner, outer])
    scores = radii @ interpolation(normal_scores([0.025, 0.1, 0.5, 0.9, 0.975]), SCORES)
    scores /= growth(np.arange(len(scores)) + 1, scalers.anchor_period, 1)[:, None]
    calibration = replace(Calibration.prior(len(scores), count), by_step=scores, keeps_to_support=False)
    manifest = stored | {"task": task | {"inputs": _INPUTS}}
    return manifest, Ensemble(blend, calibration, _copula(evidence, scalers, task), recipe["reference"])


def _copula(evidence: Path, scalers: Scalers, task: dict[str, Any]) -> Copula:
    scores, series, issued = np.empty((0, task["horizon"])), np.empty(0, int), np.empty(0, int)
    if (evidence / "forecasts.parquet").exists():
        rows = pd.read_parquet(evidence / "forecasts.parquet", filters=[("model", "==", "selected")])
        rows["score"] = (2.56 * (rows["actual"] - rows["forecast"]) / (rows["hi80"] - rows["lo80"])).clip(
            -3.5, 3.5
        )
        paths = rows.pivot(index=["origin", "series"], columns="step", values="score")
        scores = paths.reindex(columns=range(1, task["horizon"] + 1)).to_numpy()
        series = pd.Index(scalers.names).get_indexer(paths.index.get_level_values("series"))
        issued = (
            pd.Index(rows["time"].unique())
            .sort_values()
            .searchsorted(paths.index.get_level_values("origin"), "right")
        )
    return Copula.fit(scores, series, issued, scalers.span[:, 0], scalers.anchor_period)
