"""The interface that every model implements, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from foresail.features.settings import Task
from foresail.features.view import View
from foresail.features.windows import Training
from foresail.models.settings import ModelSettings

S = TypeVar("S", bound=ModelSettings)

LEVELS = np.array([0.025, *np.arange(1, 10) / 10, 0.975])
"""The quantiles in a `Prediction`."""
MEDIAN = len(LEVELS) // 2


def normal_scores(levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """The standard normal quantiles, along which any distribution's are interpolated."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """[known, wanted] weights that join values at the rising scores `known` by straight lines, and extend them."""
    left = np.clip(np.searchsorted(known, wanted, "right") - 1, 0, len(known) - 2)
    share, weights = (wanted - known[left]) / np.diff(known)[left], np.zeros((len(known), len(wanted)))
    weights[left, np.arange(len(wanted))], weights[left + 1, np.arange(len(wanted))] = 1 - share, share
    return weights


def pinball_loss(actual: np.ndarray, quantiles: np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    """Its mean over the `levels` on the last axis of `quantiles`, doubled so that a point's is its absolute error."""
    errors = actual[..., None] - quantiles
    return (np.abs(errors) + errors * (2 * levels - 1)).mean(axis=-1)


@dataclass(frozen=True)
class Prediction:
    """A model's forecasts for N origins and H steps, in the target's units."""

    median: np.ndarray
    """[N, H] the median, or the only point of a model that gives no quantiles."""
    deviations: np.ndarray | None = None
    """[N, H, LEVELS] each quantile less the median."""
    mean: np.ndarray | None = None
    """[N, H] the mean, if the model gives one."""

    @classmethod
    def of_quantiles(
        cls, levels: Sequence[float] | np.ndarray, quantiles: np.ndarray, mean: np.ndarray | None = None
    ) -> Self:
        """Make a prediction from [N, H, len(levels)] `quantiles`, and optionally an [N, H] `mean`.

        `levels` are two or more rising probabilities, such as `[0.1, 0.5, 0.9]`. Quantiles that cross are sorted.
        """
        values = np.sort(quantiles) @ interpolation(normal_scores(levels), normal_scores(LEVELS))
        median = values[..., MEDIAN].copy()
        return cls(median, (values - median[..., None]).astype(np.float32), mean)

    @classmethod
    def combined(
        cls, parts: Sequence[Self], how: Callable[[list[np.ndarray]], np.ndarray] = np.concatenate
    ) -> Self:
        """By default end to end. What only some parts have is NaN in the others."""
        arrays = []
        for each in zip(*(vars(part).values() for part in parts), strict=True):
            like = next((values for values in each if values is not None), None)
            arrays.append(
                None
                if like is None
                else how(
                    [
                        np.full((len(part.median), *like.shape[1:]), np.nan, like.dtype) if v is None else v
                        for part, v in zip(parts, each, strict=True)
                    ]
                )
            )
        return cls(*arrays)  # type: ignore[arg-type]

    def take(self, which: np.ndarray | slice) -> "Prediction":
        return Prediction(*(None if values is None else values[which] for values in vars(self).values()))  # type: ignore[arg-type]

    def point(self, mean: bool) -> np.ndarray:
        """The median, or the `mean` where there is one."""
        return (
            np.where(np.isnan(self.mean), self.median, self.mean)
            if mean and self.mean is not None
            else self.median
        )

    def judged(self, task: Task) -> np.ndarray:
        """What the task's metric scores, before any calibration: a point, or for `sql` any deciles."""
        if task.metric == "sql" and self.deviations is not None:
            return self.median[..., None] + np.nan_to_num(self.deviations[..., 1:-1])
        return self.point(task.squared)


class Model(ABC, Generic[S]):
    """A model learns from a fold's training data and forecasts from any later origin.

    Only `predict` is required. The other methods suit a model that learns nothing.
    """

    settings_class: ClassVar[type[ModelSettings]] = ModelSettings
    """Your subclass of `ModelSettings`. The built-in models name theirs in the catalogue instead."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        """The model's settings from the study."""
        self.curves: dict[str, list[float]] = {}
        """Losses by epoch or round, under names of your choice. If `fit` fills this in, MLflow shows them."""

    def fit(self, training: Training, seed: int) -> None:
        """Learn from `training`. Each fold and seed has an instance of its own.

        Draw all randomness from `seed`, so that the same data and seed give the same model on a CPU.
        """

    @abstractmethod
    def predict(self, view: View) -> np.ndarray | Prediction:
        """Return [N, horizon] points in the target's units, or `Prediction.of_quantiles(...)`.

        Give NaN for an origin that the model cannot forecast, and the other models cover it. A point should be the
        mean if `view.task.squared` is true, and otherwise the median.
        """

    def covers(self, view: View) -> np.ndarray:
        """[N] whether the model is meant for each origin. A NaN forecast is reported only where this is true."""
        return np.ones(len(view), bool)

    def forecast(self, view: View) -> Prediction:
        """`predict`, checked for its shape, zero where it is closed, and not negative if the series never was."""
        found = self.predict(view)
        found = found if isinstance(found, Prediction) else Prediction(np.asarray(found, dtype=float))
        if found.median.shape != (shape := (len(view), view.task.horizon)):
            raise ValueError(f"its forecasts have the shape {found.median.shape}, and should have {shape}")
        median, mean = (
            np.where(np.isfinite(v), np.maximum(v, view.floor) * ~view.closed, np.nan)
            for v in (found.median, found.point(True))
        )
        deviations = (
            None
            if found.deviations is None
            else np.where(np.isfinite(found.deviations), found.deviations * ~view.closed[..., None], np.nan)
        )
        return Prediction(median, deviations, None if found.mean is None else mean)

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into the existing `folder`, as tensors or JSON."""

    def load(self, folder: Path) -> None:
        """Restore what `save` wrote into `folder`. It is called on a new instance, in place of `fit`."""
