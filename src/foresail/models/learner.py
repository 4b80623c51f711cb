"""What the models that learn from examples share: the holdout, and direct and recursive forecasting."""

from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file

from foresail.features.examples import Examples
from foresail.features.inputs import examples_ahead
from foresail.features.view import View
from foresail.features.windows import Targets, Training
from foresail.models.base import LEVELS, Model, Prediction
from foresail.models.settings import ModelSettings

L = TypeVar("L", bound=ModelSettings)

_ROWS_AT_ONCE = 50_000
_HOLDOUT, _HOLDOUT_BLOCKS = 0.08, 8
_RANGES = "ranges.safetensors"


class Outputs(NamedTuple):
    """What a learner gives for N origins and K steps."""

    values: np.ndarray
    """[N, K] points or [N, K, LEVELS] quantiles, on the scale of `Targets.values`."""
    mean: np.ndarray | None = None
    """[N, K] on the scale of `Targets.linear`."""


class Learner(Model[L]):
    """One global model over the windows of every series.

    In `fit`, learn `training.targets.values` from `training.examples`, weighted by `training.targets.weight`. The
    base class makes the inputs, converts `outputs` to the target's units, and forecasts directly or recursively.
    """

    ranges: np.ndarray | None = None
    """If `fit` sets this to `training.examples.ranges()`, later inputs are clipped to what training has seen."""

    @abstractmethod
    def outputs(self, examples: Examples) -> np.ndarray | Outputs:
        """Return [N, K] points or [N, K, LEVELS] quantiles, on the scale of `Targets.values`.

        To give a mean as well, return both in an `Outputs`.
        """

    def decoded(self, examples: Examples) -> Prediction:
        """`outputs` in the target's units."""
        examples = examples if self.ranges is None else examples.within(self.ranges)
        values, mean = found if isinstance(found := self.outputs(examples), Outputs) else (found, None)
        mean = (
            None
            if mean is None or examples.linear is None
            else examples.linear[0] + mean * examples.linear[1]
        )
        if values.ndim == 2:
            return Prediction(examples.decode(values), None, mean)
        return Prediction.of_quantiles(
            LEVELS, np.moveaxis(examples.decode(np.moveaxis(values, -1, 0)), 0, -1), mean
        )

    def predict(self, view: View) -> Prediction:
        size = max(_ROWS_AT_ONCE // self.steps_at_once(view), 1)
        parts = (
            [view]
            if len(view) <= size
            else [view.take(slice(at, at + size)) for at in range(0, len(view), size)]
        )
        found, unlearnable = (
            Prediction.combined([self._roll_forward(part) for part in parts]),
            ~view.learnable[:, 0],
        )
        if unlearnable.any():
            for values in vars(found).values():
                if values is not None:
                    values[unlearnable] = np.nan
            found.median[unlearnable] = view.take(unlearnable).anchor
        return found

    def save(self, folder: Path) -> None:
        """Write `ranges`. A subclass calls this and then writes what it has learned."""
        if self.ranges is not None:
            save_file({"ranges": self.ranges}, folder / _RANGES)

    def load(self, folder: Path) -> None:
        """Read `ranges`. A subclass calls this and then reads what it wrote."""
        self.ranges = load_file(folder / _RANGES)["ranges"] if (folder / _RANGES).exists() else None

    def holdout(self, training: Training, short: bool) -> float:
        """The share held out for early stopping. A `short` fit to a long history gains more from having every row."""
        given, long = (
            getattr(self.settings, "holdout", None),
            training.scalers.years >= 2 and not training.scalers.noisy,
        )
        return _HOLDOUT * (not (short and long)) if given is None else given

    def steps_at_once(self, view: View) -> int:
        return view.task.reach

    def _roll_forward(self, view: View) -> Prediction:
        """A direct forecast reaches the horizon in one pass; a recursive one feeds each step's point back in."""
        found = self.decoded(examples_ahead(view, self.steps_at_once(view)))
        while found.median.shape[1] < view.task.horizon:
            drafts = found.point(view.task.squared)
            further = self.decoded(examples_ahead(view.advanced(drafts), self.steps_at_once(view)))
            found = Prediction(np.hstack([drafts, further.point(view.task.squared)]))
        return found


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
