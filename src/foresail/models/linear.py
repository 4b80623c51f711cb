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
        examples, targets = training.examples, training.targets
        stretch, stretches = (
            _stretch(examples.steps),
            int(_stretch(np.array(training.data.panel.task.reach))) + 1,
        )
        rows = examples.rows()
        self.coefficients = np.zeros((stretches, rows.shape[1] + 1))
        for each in range(stretches):
            used = (stretch == each) & (targets.weight > 0)
            if used.any():
                # Steps of one window share their inputs and much of their error, so they count as one.
                weight = targets.weight[used] * (used.any(axis=1).sum() / targets.weight[used].sum())
                design = np.ones((len(weight), rows.shape[1] + 1))
                design[:, :-1] = rows[used.ravel()]
                self.coefficients[each] = self._solve(
                    design, targets.values[used], weight, self.squared_loss(training)
                )

    def _solve(self, rows: np.ndarray, values: np.ndarray, weight: np.ndarray, squared: bool) -> np.ndarray:
        """Absolute error is minimised by reweighting least squares."""
        penalty = self.settings.alpha * np.eye(rows.shape[1])
        pull = weight
        for _ in range(1 if squared else _REWEIGHTINGS):
            weighted = rows * np.sqrt(pull)[:, None]
            coefficients = np.linalg.solve(weighted.T @ weighted + penalty, rows.T @ (pull * values))
            pull = weight / np.maximum(np.abs(values - rows @ coefficients), _SMALL_ERROR)
        return coefficients

    def outputs(self, examples: Examples) -> np.ndarray:
        coefficients = self.coefficients[_stretch(examples.steps.ravel())]
        outputs = np.einsum("rc,rc->r", examples.rows(), coefficients[:, :-1]) + coefficients[:, -1]
        return outputs.reshape(examples.steps.shape)

    def save(self, folder: Path) -> None:
        save_file({"coefficients": self.coefficients}, folder / "weights.safetensors")

    def load(self, folder: Path) -> None:
        self.coefficients = load_file(folder / "weights.safetensors")["coefficients"]


def _stretch(steps: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(steps)).astype(int)
