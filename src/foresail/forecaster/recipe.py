"""How the models are combined into `selected`."""

import numpy as np

from foresail.options import Options


class Recipe(Options):
    """What evaluation decides and a forecaster applies. Tuples run over the steps of the horizon."""

    weights: dict[str, tuple[float, ...]]
    """For the members only; at each step they sum to 1."""
    reference: str
    """The baseline that validated best, against which skill is measured."""
    radii: tuple[tuple[float, ...], ...] = ()
    """For each interval level, from every error known at the end of the data."""

    def blend(self, forecasts: dict[str, np.ndarray]) -> np.ndarray:
        return np.sum([np.asarray(weight) * forecasts[name] for name, weight in self.weights.items()], axis=0)
