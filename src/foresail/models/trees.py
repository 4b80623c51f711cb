"""Gradient-boosted trees: XGBoost on one thread."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
import xgboost

from foresail.errors import ForesailError, suggest
from foresail.features.examples import Examples
from foresail.features.inputs import needs_no_forecasts
from foresail.features.view import View
from foresail.features.windows import Training
from foresail.models.base import LEVELS, interpolation, normal_scores
from foresail.models.importances import Importances
from foresail.models.learner import Learner, Outputs, split_weights
from foresail.models.settings import SAFE_ROUNDS, Importance, TreeSettings

_BOOSTER_SETTINGS = {
    *("max_depth", "learning_rate", "subsample", "colsample_bytree"),
    *("min_child_weight", "gamma", "reg_lambda", "max_bin"),
}
_RANKING_ROUNDS = 100
_SMALL_ERROR = 0.3  # below this, in units of a typical change, an absolute error counts as squared
_ROWS_PER_BIN = 100
_TAILS = (0.1, 0.9)
_TAIL_SETTINGS = {
    "objective": "reg:quantileerror",
    "quantile_alpha": list(_TAILS),
    "max_depth": 4,
    "learning_rate": 0.25,
}
_TAIL_ROUNDS, _TAIL_ROWS, _TAIL_LEAF = 16, 30_000, 60
_ALL_LEVELS = interpolation(normal_scores([_TAILS[0], 0.5, _TAILS[1]]), normal_scores(LEVELS))


class Trees(Learner[TreeSettings]):
    """XGBoost over (origin, step) rows: trees for the point, and for quantiles a few more for its errors."""

    boosters: dict[str, xgboost.Booster]
    """The point's is `booster`; there may be `tails` and `mean` too."""
    _names: tuple[str, ...]
    _ranking: Importances | None
    """The importances, if they come from selecting features or from a saved model."""

    @cached_property
    def importances(self) -> Importances:
        return self._ranking or _importances(self.boosters["booster"], self._names)

    def fit(self, training: Training, seed: int) -> None:
        settings, self._names = self.settings, training.examples.names
        self._ranking = self._select(training) if settings.top_features else None
        kept = self._ranking.kept if self._ranking else None
        share = self.holdout(training, settings.n_estimators <= SAFE_ROUNDS)
        examples, targets = training.examples, training.targets
        values = targets.values if settings.scaled_target else examples.decode(targets.values)
        # The trials of a search mostly share their matrices.
        how = (kept, settings.scaled_target, settings.max_bin, share, share and seed)
        train, held = training.view.shared(
            "matrices", how, lambda: self._matrices(training, _rows(examples, kept), values, share, seed)
        )
        parameters = settings.model_dump(include=_BOOSTER_SETTINGS) | {"seed": seed}
        booster, self.curves = boost(
            parameters, train, settings.n_estimators, settings.loss == "squared", held, settings.patience
        )
        self.boosters = {"booster": booster}
        if settings.loss != "auto":
            return
        rows = _rows(examples, kept)
        weight, few = targets.weight.ravel(), np.random.default_rng(0).permutation(len(rows))[:_TAIL_ROWS]
        errors = targets.values.ravel()[few] - booster.inplace_predict(rows[few])
        matrix = bin_rows(rows[few], errors, weight[few], settings.max_bin, train)
        # Each value recurs at every step of the horizon, and a leaf needs many different ones for its tail.
        leaves = {
            "min_child_weight": min(_TAIL_LEAF * examples.steps.shape[1], len(errors) / 4),
            "nthread": 1,
        }
        self.boosters["tails"] = xgboost.train(parameters | _TAIL_SETTINGS | leaves, matrix, _TAIL_ROUNDS)
        if targets.linear is not None:
            train, held = self._matrices(training, rows, targets.linear, share, seed)
            self.boosters["mean"] = boost(
                parameters, train, settings.n_estimators, True, held, settings.patience
            )[0]

    def outputs(self, examples: Examples) -> np.ndarray | Outputs:
        rows, shape = _rows(examples, self._ranking.kept if self._ranking else None), examples.steps.shape
        found = {name: each.inplace_predict(rows).reshape(*shape, -1) for name, each in self.boosters.items()}
        point = found["booster"]
        if "tails" not in found:
            return point[..., 0] if self.settings.scaled_target else examples.encode(point[..., 0])
        low, high = np.minimum(found["tails"][..., :1], 0), np.maximum(found["tails"][..., 1:], 0)
        quantiles = point + np.concatenate([low, 0 * point, high], axis=2) @ _ALL_LEVELS
        return Outputs(quantiles, found["mean"][..., 0] if "mean" in found else None)

    def steps_at_once(self, view: View) -> int:
        """Where no input would be a forecast, one pass gives what a pass for each step would."""
        return view.task.horizon if needs_no_forecasts(view) else super().steps_at_once(view)

    def save(self, folder: Path) -> None:
        for name, booster in self.boosters.items():
            booster.save_model(folder / f"{name}.ubj")
        (folder / "importances.json").write_text(self.importances.model_dump_json(), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.boosters = {
            path.stem: xgboost.Booster({"nthread": 1}, model_file=path) for path in folder.glob("*.ubj")
        }
        self._ranking = Importances.model_validate_json((folder / "importances.json").read_bytes())

    def _select(self, training: Training) -> Importances:
        """Features are ranked by XGBoost at its own defaults, so that every trial of a search ranks them alike."""
        settings, names, squared = self.settings, training.examples.names, self.settings.loss == "squared"
        for name in settings.keep_features:
            if name not in names:
                raise ForesailError(f"keep_features: there is no feature '{name}'. {suggest(name, names)}")

        def rank() -> Importances:
            weight = training.targets.weight.ravel()
            matrix = bin_rows(training.examples.rows(), training.targets.values.ravel(), weight)
            return _importances(boost({}, matrix, _RANKING_ROUNDS, squared)[0], names)

        ranking = training.view.shared("ranking", squared, rank)
        others = [name for name in ranking.ranked(settings.rank_by) if name not in settings.keep_features]
        return ranking.model_copy(
            update={"kept": (*settings.keep_features, *others[: settings.top_features])}
        )

    def _matrices(
        self, training: Training, rows: np.ndarray, values: np.ndarray, share: float, seed: int
    ) -> tuple[xgboost.DMatrix, xgboost.DMatrix | None]:
        """The rows to fit, and those for early stopping if any can be spared."""
        fitting, stopping = (w.ravel() for w in split_weights(training.targets, share, True, seed))
        train = bin_rows(rows, values.ravel(), fitting, self.settings.max_bin)
        if not stopping.any():
            return train, None
        return train, bin_rows(rows, values.ravel(), stopping, self.settings.max_bin, train)


def _rows(examples: Examples, kept: tuple[str, ...] | None) -> np.ndarray:
    rows = examples.rows()
    return rows if kept is None else rows.compress([name in kept for name in examples.names], axis=1)


def _importances(booster: xgboost.Booster, names: Sequence[str]) -> Importances:
    figures = {}
    for kind in get_args(Importance):
        scores = booster.get_score(importance_type=kind)
        figures[kind] = {name: scores.get(f"f{position}", 0.0) for position, name in enumerate(names)}
    return Importances.model_validate(figures)


def bin_rows(
    rows: np.ndarray,
    values: np.ndarray,
    weight: np.ndarray,
    bins: int = 256,
    like: xgboost.DMatrix | None = None,
) -> xgboost.DMatrix:
    """The rows that have weight, in `bins` of their own or in those of the matrix `like`."""
    used = np.flatnonzero(weight > 0)
    if like is None and len(used) > 2 * _ROWS_PER_BIN * bins:
        # Finding the bins takes longer than filling them, and a sample finds them as well.
        sample = np.random.default_rng(0).choice(used, _ROWS_PER_BIN * bins, replace=False)
        like = xgboost.QuantileDMatrix(rows[sample], nthread=1, max_bin=bins)
    matrix = xgboost.QuantileDMatrix(rows[used], values[used], nthread=1, max_bin=bins, ref=like)
    matrix.set_weight(weight[used])  # afterwards, because binning by weight is several times slower
    return matrix


def boost(
    parameters: dict[str, Any],
    train: xgboost.DMatrix,
    rounds: int,
    squared: bool,
    held: xgboost.DMatrix | None = None,
    patience: int | None = None,
) -> tuple[xgboost.Booster, dict[str, list[float]]]:
    """The trees, up to the round that did best on `held` if it is given, and the losses by round."""
    values, weight, losses = train.get_label(), train.get_weight(), []

    def absolute_error(outputs: np.ndarray, _data: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        """Reweighted least squares: faster than XGBoost's own, which sorts every leaf's errors."""
        errors = outputs - values
        sizes = np.abs(errors)
        losses.append(float(sizes @ weight / weight.sum()))
        pull = weight / np.maximum(sizes, _SMALL_ERROR)
        return errors * pull, pull

    history: xgboost.callback.TrainingCallback.EvalsLog = {}
    booster = xgboost.train(
        parameters | {"nthread": 1} | ({} if squared else {"base_score": 0.0, "eval_metric": "mae"}),
        train,
        rounds,
        obj=None if squared else absolute_error,
        evals=[] if held is None else [(held, "validation")],
        early_stopping_rounds=None if held is None else patience,
        evals_result=history,
        verbose_eval=False,
    )
    curves = {"train_loss": losses} if losses else {}
    if held is None:
        return booster, curves
    curves["validation_loss"] = np.ravel([*history["validation"].values()]).tolist()
    return booster[: booster.best_iteration + 1], curves
