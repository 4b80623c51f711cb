"""Ridge regression, with its own coefficients for each stretch of the horizon."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.learner import Learner, Outputs
from foresail.models.settings import LinearSettings

_REWEIGHTINGS = 6
_SMALL_ERROR = 0.1  # below this, in units of a typical change, an absolute error counts as squared


class Linear(Learner[LinearSettings]):
    """Steps 1, 2, 3-4, 5-8 and so on each get a regression, because recent changes fade at their own pace."""

    weights: dict[str, np.ndarray]
    """[stretches, columns + 1] the point's `coefficients`, and perhaps those of a `mean`."""

    def fit(self, training: Training, seed: int) -> None:
        examples, targets = training.examples, training.targets
        problems = {"coefficients": (targets.values, self.settings.loss == "squared")}
        if self.settings.loss == "auto" and targets.linear is not None:
            problems["mean"] = targets.linear, True
        rows, stretch, stretches = (
            examples.rows(),
            _stretch(examples.steps),
            _stretch(np.array(training.task.reach)) + 1,
        )
        self.weights = {name: np.zeros((stretches, rows.shape[1] + 1)) for name in problems}
        for each in range(stretches):
            used = (stretch == each) & (targets.weight > 0)
            if used.any():
                # Steps of one window share their inputs and much of their error, so they count as one.
                weight = targets.weight[used] * (used.any(axis=1).sum() / targets.weight[used].sum())
                design = np.ones((len(weight), rows.shape[1] + 1))
                design[:, :-1] = rows[used.ravel()]
            for name, (values, squared) in problems.items():
                weights = self.weights[name]  # steps that no window reaches take those of the steps before
                weights[each] = (
                    self._solve(design, values[used], weight, squared) if used.any() else weights[each - 1]
                )

    def _solve(self, rows: np.ndarray, values: np.ndarray, weight: np.ndarray, squared: bool) -> np.ndarray:
        """Absolute error is minimised by reweighting least squares."""
        penalty = self.settings.alpha * np.eye(rows.shape[1])
        pull = weight if squared else weight / np.maximum(np.abs(values), 1)
        for _ in range(1 if squared else _REWEIGHTINGS):
            weighted = rows * np.sqrt(pull)[:, None]
            coefficients = np.linalg.solve(weighted.T @ weighted + penalty, rows.T @ (pull * values))
            pull = weight / np.maximum(np.abs(values - rows @ coefficients), _SMALL_ERROR)
        return coefficients

    def outputs(self, examples: Examples) -> Outputs:
        rows, stretch, found = examples.rows(), _stretch(examples.steps.ravel()), {}
        for name, weights in self.weights.items():
            found[name] = (np.einsum("rc,rc->r", rows, weights[stretch, :-1]) + weights[stretch, -1]).reshape(
                examples.steps.shape
            )
        return Outputs(found["coefficients"], found.get("mean"))

    def save(self, folder: Path) -> None:
        save_file(self.weights, folder / "weights.safetensors")

    def load(self, folder: Path) -> None:
        self.weights = load_file(folder / "weights.safetensors")


def _stretch(steps: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(steps)).astype(int)
