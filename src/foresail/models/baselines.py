"""The forecasts to beat."""

import numpy as np

from foresail.features.view import View
from foresail.models.base import Model
from foresail.models.settings import ModelSettings


class Naive(Model[ModelSettings]):
    """The last value."""

    def predict(self, view: View) -> np.ndarray:
        return view.seasonal_naive(1)


class SeasonalNaive(Model[ModelSettings]):
    """The value one season earlier."""

    def predict(self, view: View) -> np.ndarray:
        return view.seasonal_naive(view.task.season)
