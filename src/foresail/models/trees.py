"""Gradient-boosted trees."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import xgboost

from foresail.errors import ForesailError, suggest
from foresail.features.examples import Examples
from foresail.features.levels import needs_no_forecasts
from foresail.features.view import View
from foresail.features.windows import Training, examples_at
from foresail.models.importances import Importances
from foresail.models.learner import Learner, split_weights
from foresail.models.settings import Importance, TreeSettings

T = TypeVar("T")

_SMALL_ERROR = 0.3  # below this, in units of a typical change, an absolute error counts as squared
_BOOSTER_SETTINGS = {
    *("max_depth", "learning_rate", "subsample", "colsample_bytree"),
    *("min_child_weight", "gamma", "reg_lambda", "max_bin"),
}
_RANKING_ROUNDS = 100
_REMEMBERED: dict[int, dict[str, tuple[Hashable, Any]]] = {}


class Trees(Learner[TreeSettings]):
    """XGBoost over (origin, step) rows."""

    booster: xgboost.Booster
    _names: tuple[str, ...]
    _ranking: Importances | None
    """The importances, if they come from selecting features or from a saved model."""

    @cached_property
    def importances(self) -> Importances:
        return self._ranking or _importances(self.booster, self._names)

    def fit(self, training: Training, seed: int) -> None:
        settings, self._names = self.settings, training.examples.names
        self._ranking = self._select(training) if settings.top_features else None
        kept = self._ranking.kept if self._ranking else None
        recipe = (kept, settings.scaled_target, settings.max_bin, settings.holdout, settings.holdout and seed)
        train, held = _remembered(training, "matrices", recipe, lambda: self._matrices(training, kept, seed))
        watched = [] if held is None else [(held, "validation")]
        parameters = settings.model_dump(include=_BOOSTER_SETTINGS) | {"seed": seed}
        history: xgboost.callback.TrainingCallback.EvalsLog = {}
        booster = _boost(
            parameters,
            train,
            settings.n_estimators,
            self.squared_loss(training),
            evals=watched,
            early_stopping_rounds=settings.patience if watched else None,
            evals_result=history,
        )
        self.booster = booster[: booster.best_iteration + 1] if watched else booster
        self.curves = {
            f"{name}_loss": np.ravel([*losses.values()]).tolist() for name, losses in history.items()
        }

    def outputs(self, examples: Examples) -> np.ndarray:
        outputs = self.booster.inplace_predict(_rows(examples, self._ranking.kept if self._ranking else None))
        outputs = outputs.reshape(examples.steps.shape)
        return outputs if self.settings.scaled_target else examples.encode(outputs)

    def _roll_forward(self, view: View) -> np.ndarray:
        """Where no input would be a forecast, one pass gives what a pass for each step would."""
        if not needs_no_forecasts(view):
            return super()._roll_forward(view)
        examples = examples_at(view, np.tile(view.steps, (len(view.origins), 1)))
        return examples.decode(self.outputs(examples))

    def save(self, folder: Path) -> None:
        self.booster.save_model(folder / "booster.ubj")
        (folder / "importances.json").write_text(self.importances.model_dump_json(), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.booster = xgboost.Booster({"nthread": 1}, model_file=folder / "booster.ubj")
        self._ranking = Importances.model_validate_json((folder / "importances.json").read_bytes())

    def _select(self, training: Training) -> Importances:
        """Features are ranked by XGBoost at its own defaults, so that every trial of a search ranks them alike."""
        settings, names, squared = self.settings, training.examples.names, self.squared_loss(training)
        for name in settings.keep_features:
            if name not in names:
                raise ForesailError(f"keep_features: there is no feature '{name}'. {suggest(name, names)}")

        def rank() -> Importances:
            weight = training.targets.weight.ravel()
            matrix = _matrix(training.examples.rows(), training.targets.values.ravel(), weight)
            return _importances(_boost({}, matrix, _RANKING_ROUNDS, squared), names)

        ranking = _remembered(training, "ranking", squared, rank)
        others = [name for name in ranking.ranked(settings.rank_by) if name not in settings.keep_features]
        return ranking.model_copy(
            update={"kept": (*settings.keep_features, *others[: settings.top_features])}
        )

    def _matrices(
        self, training: Training, kept: tuple[str, ...] | None, seed: int
    ) -> tuple[xgboost.DMatrix, xgboost.DMatrix | None]:
        """The rows to fit, and those for early stopping if any can be spared."""
        settings, examples, targets = self.settings, training.examples, training.targets
        rows = _rows(examples, kept)
        values = (targets.values if settings.scaled_target else examples.decode(targets.values)).ravel()
        fitting, stopping = (w.ravel() for w in split_weights(targets, settings.holdout, True, seed))
        train = _matrix(rows, values, fitting, max_bin=settings.max_bin)
        if not stopping.any():
            return train, None
        return train, _matrix(rows, values, stopping, max_bin=settings.max_bin, ref=train)


def _rows(examples: Examples, kept: tuple[str, ...] | None) -> np.ndarray:
    rows = examples.rows()
    return rows if kept is None else rows.compress([name in kept for name in examples.names], axis=1)


def _matrix(rows: np.ndarray, values: np.ndarray, weight: np.ndarray, **binning: Any) -> xgboost.DMatrix:
    used = weight > 0
    matrix = xgboost.QuantileDMatrix(rows[used], values[used], nthread=1, **binning)
    matrix.set_weight(weight[used])  # afterwards, because binning by weight is several times slower
    return matrix


def _boost(
    parameters: dict[str, Any], train: xgboost.DMatrix, rounds: int, squared: bool, **stopping: Any
) -> xgboost.Booster:
    loss = {} if squared else {"base_score": 0.0, "eval_metric": "mae"}
    objective = None if squared else _absolute_error
    return xgboost.train(
        parameters | loss | {"nthread": 1}, train, rounds, obj=objective, verbose_eval=False, **stopping
    )


def _absolute_error(outputs: np.ndarray, data: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Reweighted least squares: faster than XGBoost's own, which sorts every leaf's errors."""
    errors = outputs - data.get_label()
    pull = data.get_weight() / np.maximum(np.abs(errors), _SMALL_ERROR)
    return errors * pull, pull


def _importances(booster: xgboost.Booster, names: Sequence[str]) -> Importances:
    figures = {}
    for kind in get_args(Importance):
        scores = booster.get_score(importance_type=kind)
        figures[kind] = {name: scores.get(f"f{position}", 0.0) for position, name in enumerate(names)}
    return Importances.model_validate(figures)


def _remembered(training: Training, what: str, recipe: Hashable, make: Callable[[], T]) -> T:
    """The last `what` made from `training`, if by the same `recipe`: the trials of a search mostly share these."""
    if id(training) not in _REMEMBERED:
        _REMEMBERED[id(training)] = {}
        weakref.finalize(training, _REMEMBERED.pop, id(training))
    kept = _REMEMBERED[id(training)]
    if what not in kept or kept[what][0] != recipe:
        kept[what] = recipe, make()
    return kept[what][1]
