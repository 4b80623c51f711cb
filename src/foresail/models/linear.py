"""Ridge regression, with its own coefficients for each stretch of the horizon."""

import re
from pathlib import Path
from typing import ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.learner import Learner, Outputs
from foresail.models.settings import LinearSettings

_REWEIGHTINGS = 5
_BLOCKS = 5
_LONG_HISTORY_PENALTY, _MOST_EASE = 200.0, 10
_FEW_INPUTS = r"(change_\d+_back|trend_\d+x\d+|yearly_\w+)$"
_PENALTIES = 10 ** np.arange(0.5, 6, 0.5)
_SMALL_ERROR = 0.1  # below this, in units of a typical change, an absolute error counts as squared


class Linear(Learner[LinearSettings]):
    """Steps 1, 2, 3-4, 5-8 and so on each get a regression, because recent changes fade at their own pace."""

    most_years: ClassVar[float] = np.inf
    weights: dict[str, np.ndarray]
    """[steps, columns + 1] the coefficients of the `point`, and perhaps of a `mean`."""

    def fit(self, training: Training, seed: int) -> None:
        examples, targets = training.examples, training.targets
        self.ranges = examples.ranges()
        problems = {"point": (targets.values, self.settings.loss == "squared")}
        if self.settings.loss == "auto" and targets.linear is not None:
            problems["mean"] = targets.linear, True
        rows, stretch, stretches = (
            self._design(examples),
            _stretch(examples.steps),
            _stretch(np.array(training.task.reach)) + 1,
        )
        self.weights = {name: np.zeros((stretches, rows.shape[1])) for name in problems}
        alpha, ease, scalers = self.settings.alpha, np.ones(1), training.scalers
        if alpha is None and scalers.seasonal and scalers.years >= 2 and training.view.calendar.on_daily_grid:
            # The first years lack the inputs from earlier ones, which misleads cross-validation.
            alpha, ease = _LONG_HISTORY_PENALTY, _ease(rows.reshape(*examples.steps.shape, -1))
        for each in range(stretches):
            used = (
                (stretch == each)
                & (targets.weight > 0)
                & (targets.age >= 1 - self.most_years / training.scalers.years)
            )
            if used.any():
                # Steps of one window share their inputs and much of their error, so they count as one.
                weight = targets.weight[used] * (used.any(axis=1).sum() / targets.weight[used].sum())
                design = rows[used.ravel()] * ease
            for name, (values, squared) in problems.items():
                weights = self.weights[name]  # steps that no window reaches take those of the steps before
                weights[each] = (
                    ease * _solve(design, values[used], weight, targets.age[used], squared, alpha)
                    if used.any()
                    else weights[each - 1]
                )
        # Between the middles of two stretches a step mixes them, so that the forecast has no jump where they meet.
        steps = np.arange(1, training.task.reach + 1)
        middles = np.bincount(_stretch(steps), np.log(steps)) / np.bincount(_stretch(steps))
        mix = np.array([np.interp(np.log(steps), middles, each) for each in np.eye(stretches)])
        self.weights = {name: mix.T @ each for name, each in self.weights.items()}

    def _design(self, examples: Examples) -> np.ndarray:
        rows = examples.rows()
        return np.column_stack([rows, np.ones(len(rows), rows.dtype)])

    def outputs(self, examples: Examples) -> Outputs:
        rows, at, found = self._design(examples), examples.steps.ravel() - 1, {}
        for name, weights in self.weights.items():
            found[name] = np.einsum("rc,rc->r", rows, weights[at]).reshape(examples.steps.shape)
        return Outputs(found["point"], found.get("mean"))

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_file(self.weights, folder / "weights.safetensors")

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.weights = load_file(folder / "weights.safetensors")
        # Format 1 has a row for each stretch, and not for each step.
        if (stretches := self.weights.pop("coefficients", None)) is not None:
            self.weights["point"] = stretches[_stretch(np.arange(2 ** (len(stretches) - 1)) + 1)]


class SeasonalRidge(Linear):
    """Only recent returns and the yearly season, over the last ten years: a market has evidence for no more."""

    most_years = 10

    def _design(self, examples: Examples) -> np.ndarray:
        return examples.rows()[:, [bool(re.match(_FEW_INPUTS, name)) for name in examples.names]]


def _solve(
    rows: np.ndarray,
    values: np.ndarray,
    weight: np.ndarray,
    age: np.ndarray,
    squared: bool,
    alpha: float | None,
) -> np.ndarray:
    """Absolute error is minimised by reweighting least squares."""
    pull, penalty = weight if squared else weight / np.maximum(np.abs(values), 1), alpha or 0.0
    for done in range(1 if squared else _REWEIGHTINGS):
        if alpha is None and done in (0, 2):
            penalty = _cross_validated(rows, values, weight, pull, age, squared)
        weighted = rows * np.sqrt(pull)[:, None]
        coefficients = np.linalg.solve(
            weighted.T @ weighted + penalty * np.eye(rows.shape[1]), rows.T @ (pull * values)
        )
        pull = weight / np.maximum(np.abs(values - rows @ coefficients), _SMALL_ERROR)
    return coefficients


def _ease(rows: np.ndarray) -> np.ndarray:
    """[columns] factors that lighten the penalty of inputs, such as holidays, that change from step to step.

    Errors last for many steps, so an input that lasts too has far less evidence behind it. `rows` are [N, K, columns].
    """
    few = rows[:: len(rows) // 2000 + 1].astype(float)
    change = (np.diff(few, axis=1) ** 2).sum(axis=(0, 1)) / max(few[:, 1:, 0].size, 1)
    return np.hypot(1, _MOST_EASE * (change / (2 * few.var(axis=(0, 1)) + 1e-12)).clip(max=1))


def _cross_validated(
    rows: np.ndarray, values: np.ndarray, weight: np.ndarray, pull: np.ndarray, age: np.ndarray, squared: bool
) -> float:
    """The penalty that does best on each block of time when fitted to the others."""
    blocks = [(age * _BLOCKS).astype(int) == each for each in range(_BLOCKS)]
    weighted = [rows[each] * np.sqrt(pull[each, None]) for each in blocks]
    grams = np.array([each.T @ each for each in weighted])
    moments = np.array([rows[each].T @ (pull * values)[each] for each in blocks])
    losses = np.zeros(len(_PENALTIES))
    for each, gram, moment in zip(
        blocks, grams.sum(axis=0) - grams, moments.sum(axis=0) - moments, strict=True
    ):
        sizes, axes = np.linalg.eigh(gram)
        coefficients = axes @ ((moment @ axes)[:, None] / (sizes[:, None] + _PENALTIES))
        losses += weight[each] @ np.abs(values[each, None] - rows[each] @ coefficients) ** (1 + squared)
    return float(_PENALTIES[losses.argmin()])


def _stretch(steps: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(steps)).astype(int)
