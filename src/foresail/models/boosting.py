"""XGBoost on one thread: binned rows, and rounds of boosting under either loss."""

from typing import Any

import numpy as np
import xgboost

_SMALL_ERROR = 0.3  # below this, in units of a typical change, an absolute error counts as squared
_ROWS_PER_BIN = 100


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
