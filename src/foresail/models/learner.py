"""What the models that learn from examples share: the holdout, and direct and recursive forecasting."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np

from foresail.features.examples import Examples
from foresail.features.view import View
from foresail.features.windows import Targets, Training, examples_ahead
from foresail.models.base import Model
from foresail.models.settings import LearnerSettings

L = TypeVar("L", bound=LearnerSettings)

_ROWS_AT_ONCE = 50_000
_HOLDOUT_BLOCKS = 8


class Learner(Model[L]):
    """One global model over the windows of every series."""

    @abstractmethod
    def outputs(self, examples: Examples) -> np.ndarray:
        """[N, K] predictions on the scale of `Targets.values`."""

    def predict(self, view: View) -> np.ndarray:
        count, size = len(view.origins), max(_ROWS_AT_ONCE // self.steps_at_once(view), 1)
        parts = [view] if count <= size else [view.take(slice(at, at + size)) for at in range(0, count, size)]
        forecasts = np.concatenate([self._roll_forward(part) for part in parts])
        return np.where(view.learnable, forecasts, view.anchor)

    def steps_at_once(self, view: View) -> int:
        return view.panel.task.reach

    def _roll_forward(self, view: View) -> np.ndarray:
        """A direct forecast reaches the horizon in one pass; a recursive one feeds each step back in."""
        forecasts = np.empty((len(view.origins), 0))
        while forecasts.shape[1] < view.panel.task.horizon:
            examples = examples_ahead(view, self.steps_at_once(view))
            forecasts = np.hstack([forecasts, examples.decode(self.outputs(examples))])
            view = view.advanced(forecasts)
        return forecasts

    def squared_loss(self, training: Training) -> bool:
        if self.settings.loss == "auto":
            return training.data.panel.task.metric in ("mse", "rmse", "r2")
        return self.settings.loss == "squared"


def split_weights(targets: Targets, share: float, spread: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights for fitting and for early stopping, which never share a time forecast.

    The holdout is the last `share` of the training period or, if `spread`, that share in blocks across it, which
    covers every season and leaves the newest rows to learn from. It is empty when there are too few rows to spare.
    """
    if spread:
        shift = np.random.default_rng(seed).uniform(0.1, 0.9) * (1 - share)
        held = (targets.age * _HOLDOUT_BLOCKS - shift) % 1 < share
    else:
        held = targets.age >= 1 - share
    fitting, stopping = targets.weight * ~held, targets.weight * held
    return (fitting, stopping) if fitting.any() else (targets.weight, 0 * stopping)
