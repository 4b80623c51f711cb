"""Gradient-boosted trees."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import xgboost

from foresail.errors import ForesailError, suggest
from foresail.features.examples import Examples
from foresail.features.levels import needs_no_forecasts
from foresail.features.view import View
from foresail.features.windows import Training
from foresail.memo import remembered
from foresail.models.boosting import bin_rows, boost
from foresail.models.importances import Importances
from foresail.models.learner import Learner, split_weights
from foresail.models.settings import Importance, TreeSettings

_BOOSTER_SETTINGS = {
    *("max_depth", "learning_rate", "subsample", "colsample_bytree"),
    *("min_child_weight", "gamma", "reg_lambda", "max_bin"),
}
_RANKING_ROUNDS = 100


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
        # The trials of a search mostly share their matrices.
        share = settings.share_held_out
        recipe = (kept, settings.scaled_target, settings.max_bin, share, share and seed)
        train, held = remembered(training, "matrices", recipe, lambda: self._matrices(training, kept, seed))
        parameters = settings.model_dump(include=_BOOSTER_SETTINGS) | {"seed": seed}
        self.booster, self.curves = boost(
            parameters, train, settings.n_estimators, self.squared_loss(training), held, settings.patience
        )

    def outputs(self, examples: Examples) -> np.ndarray:
        outputs = self.booster.inplace_predict(_rows(examples, self._ranking.kept if self._ranking else None))
        outputs = outputs.reshape(examples.steps.shape)
        return outputs if self.settings.scaled_target else examples.encode(outputs)

    def steps_at_once(self, view: View) -> int:
        """Where no input would be a forecast, one pass gives what a pass for each step would."""
        return view.panel.task.horizon if needs_no_forecasts(view) else super().steps_at_once(view)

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
            matrix = bin_rows(training.examples.rows(), training.targets.values.ravel(), weight)
            return _importances(boost({}, matrix, _RANKING_ROUNDS, squared)[0], names)

        ranking = remembered(training, "ranking", squared, rank)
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
        fitting, stopping = (w.ravel() for w in split_weights(targets, settings.share_held_out, True, seed))
        train = bin_rows(rows, values, fitting, settings.max_bin)
        return train, bin_rows(rows, values, stopping, settings.max_bin, train) if stopping.any() else None


def _rows(examples: Examples, kept: tuple[str, ...] | None) -> np.ndarray:
    rows = examples.rows()
    return rows if kept is None else rows.compress([name in kept for name in examples.names], axis=1)


def _importances(booster: xgboost.Booster, names: Sequence[str]) -> Importances:
    figures = {}
    for kind in get_args(Importance):
        scores = booster.get_score(importance_type=kind)
        figures[kind] = {name: scores.get(f"f{position}", 0.0) for position, name in enumerate(names)}
    return Importances.model_validate(figures)
