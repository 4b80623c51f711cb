"""Any scikit-learn regressor, as a learner of the same rows that the trees read."""

from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.utils.validation import has_fit_parameter

from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.learner import Learner
from foresail.models.settings import RegressorSettings

_FILE = "regressor.skops"


class Regressor(Learner[RegressorSettings]):
    regressor: Any

    def fit(self, training: Training, seed: int) -> None:
        examples, targets = training.examples, training.targets
        self.regressor, self.ranges = self.settings.regressor(), examples.ranges()
        if self.regressor.get_params().get("random_state", seed) is None:
            self.regressor.set_params(random_state=seed)
        used = targets.weight > 0
        weighted = has_fit_parameter(self.regressor, "sample_weight")
        weights = {"sample_weight": targets.weight[used]} if weighted else {}
        self.regressor.fit(examples.rows()[used.ravel()].astype(float), targets.values[used], **weights)

    def outputs(self, examples: Examples) -> np.ndarray:
        return self.regressor.predict(examples.rows().astype(float)).reshape(examples.steps.shape)

    def save(self, folder: Path) -> None:
        super().save(folder)
        skops.io.dump(self.regressor, folder / _FILE)

    def load(self, folder: Path) -> None:
        """Unlike a pickle, the file can build only types of scikit-learn, SciPy and the regressor's own package."""
        super().load(folder)
        packages = {"sklearn", "scipy", self.settings.kind.partition(".")[0]}
        asked = skops.io.get_untrusted_types(file=folder / _FILE)
        trusted = [name for name in asked if name.partition(".")[0] in packages]
        self.regressor = skops.io.load(folder / _FILE, trusted=trusted)
