"""Gradient-boosted trees."""

from pathlib import Path

import numpy as np
import xgboost

from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.learner import Learner, split_weights
from foresail.models.settings import TreeSettings

_SMALL_ERROR = 0.3  # below this, in units of a typical change, an absolute error counts as squared
_BOOSTER_SETTINGS = {
    *("max_depth", "learning_rate", "subsample", "colsample_bytree"),
    *("min_child_weight", "gamma", "reg_lambda", "max_bin"),
}


class Trees(Learner[TreeSettings]):
    """XGBoost over (origin, step) rows."""

    booster: xgboost.Booster

    def fit(self, training: Training, seed: int) -> None:
        settings, targets = self.settings, training.targets
        rows, values = training.examples.rows(), targets.values.ravel()
        fitting, stopping = (w.ravel() for w in split_weights(targets, settings.holdout, True, seed))

        def matrix(weight: np.ndarray, like: xgboost.DMatrix | None = None) -> xgboost.DMatrix:
            used = weight > 0
            return xgboost.QuantileDMatrix(
                rows[used], values[used], weight=weight[used], max_bin=settings.max_bin, ref=like, nthread=1
            )

        train = matrix(fitting)
        watched = [(matrix(stopping, train), "validation")] if stopping.any() else []
        parameters = settings.model_dump(include=_BOOSTER_SETTINGS) | {"seed": seed, "nthread": 1}
        squared = self.squared_loss(training)
        history: xgboost.callback.TrainingCallback.EvalsLog = {}
        booster = xgboost.train(
            parameters if squared else parameters | {"base_score": 0.0, "eval_metric": "mae"},
            train,
            settings.n_estimators,
            evals=watched,
            obj=None if squared else _absolute_error,
            early_stopping_rounds=settings.patience if watched else None,
            evals_result=history,
            verbose_eval=False,
        )
        self.booster = booster[: booster.best_iteration + 1] if watched else booster
        self.curves = {
            f"{name}_loss": np.ravel([*losses.values()]).tolist() for name, losses in history.items()
        }

    def outputs(self, examples: Examples) -> np.ndarray:
        return self.booster.inplace_predict(examples.rows()).reshape(examples.steps.shape)

    def save(self, folder: Path) -> None:
        self.booster.save_model(folder / "booster.ubj")

    def load(self, folder: Path) -> None:
        self.booster = xgboost.Booster({"nthread": 1}, model_file=folder / "booster.ubj")


def _absolute_error(outputs: np.ndarray, data: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Reweighted least squares: faster than XGBoost's own, which sorts every leaf's errors."""
    errors = outputs - data.get_label()
    pull = data.get_weight() / np.maximum(np.abs(errors), _SMALL_ERROR)
    return errors * pull, pull
