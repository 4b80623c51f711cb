"""The interface that every model implements."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import numpy as np

from foresail.features.view import View
from foresail.features.windows import Training
from foresail.models.settings import ModelSettings

S = TypeVar("S", bound=ModelSettings)


class Model(ABC, Generic[S]):
    """Learns from a fold's training data and forecasts from any later origin. The defaults learn nothing."""

    settings_class: ClassVar[type[ModelSettings]] = ModelSettings
    """Read only for a model that is named by its dotted path."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        self.curves: dict[str, list[float]] = {}
        """Losses by epoch or round, left by `fit`."""

    def fit(self, training: Training, seed: int) -> None:
        """The same data and seed give the same model on a CPU."""

    @abstractmethod
    def predict(self, view: View) -> np.ndarray:
        """[N, horizon] forecasts in the target's units. Each row depends on its own origin alone."""

    def forecast(self, view: View) -> np.ndarray:
        """`predict`, kept from going negative for a series that never has."""
        return np.maximum(self.predict(view), view.floor)

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into the existing `folder`, as tensors or JSON."""

    def load(self, folder: Path) -> None:
        """Take up what `save` wrote."""
