"""Ridge regression, with its own coefficients for each stretch of the horizon."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.learner import Learner
from foresail.models.settings import LinearSettings

_REWEIGHTINGS = 8
_SMALL_ERROR = 0.1  # below this, in units of a typical change, an absolute error counts as squared


class Linear(Learner[LinearSettings]):
    """Steps 1, 2, 3-4, 5-8 and so on each get a regression, because recent changes fade at their own pace."""

    coefficients: np.ndarray
    """[stretches, columns + 1]"""

    def fit(self, training: Training, seed: int) -> None:
        rows, stretch = _design(training.examples)
        values, weight = training.targets.values.ravel(), training.targets.weight.ravel()
        stretches = int(_stretch(np.array(training.data.panel.task.reach))) + 1
        self.coefficients = np.zeros((stretches, rows.shape[1]))
        for each in range(stretches):
            used = (stretch == each) & (weight > 0)
            if used.any():
                # Steps of one window share their inputs and much of their error, so they count as one.
                windows = used.reshape(training.examples.steps.shape).any(axis=1).sum()
                share = weight[used] * windows / weight[used].sum()
                self.coefficients[each] = self._solve(
                    rows[used], values[used], share, self.squared_loss(training)
                )

    def _solve(self, rows: np.ndarray, values: np.ndarray, weight: np.ndarray, squared: bool) -> np.ndarray:
        """Absolute error is minimised by reweighting least squares."""
        rows = rows.astype(np.float64)
        penalty = self.settings.alpha * np.eye(rows.shape[1])
        pull = weight
        for _ in range(1 if squared else _REWEIGHTINGS):
            weighted = rows * np.sqrt(pull)[:, None]
            coefficients = np.linalg.solve(weighted.T @ weighted + penalty, rows.T @ (pull * values))
            pull = weight / np.maximum(np.abs(values - rows @ coefficients), _SMALL_ERROR)
        return coefficients

    def outputs(self, examples: Examples) -> np.ndarray:
        rows, stretch = _design(examples)
        return np.einsum("rc,rc->r", rows, self.coefficients[stretch]).reshape(examples.steps.shape)

    def save(self, folder: Path) -> None:
        save_file({"coefficients": self.coefficients}, folder / "weights.safetensors")

    def load(self, folder: Path) -> None:
        self.coefficients = load_file(folder / "weights.safetensors")["coefficients"]


def _stretch(steps: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(steps)).astype(int)


def _design(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    rows = examples.rows()
    return np.column_stack([rows, np.ones(len(rows), rows.dtype)]), _stretch(examples.steps.ravel())
