"""Gradient descent on all of a network's weights as one vector.

Torch's optimizer classes keep books for each tensor and each step, which costs a small network a tenth of its time.
"""

import math

import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adamw import adamw

from foresail.models.settings import TrainingSettings

_WARM_UP_STEPS = 20
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class Descent:
    """Makes the `parts` views of `weights`, and moves them over `total_steps` steps."""

    def __init__(self, parts: list[torch.nn.Parameter], settings: TrainingSettings, total_steps: int) -> None:
        self.parts, self.settings, self.total_steps, self.steps_taken = parts, settings, total_steps, 0
        self.weights = parameters_to_vector(parts).detach()
        vector_to_parameters(self.weights, parts)
        mean, square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._moments: tuple[list[torch.Tensor], ...] = (
            [mean],
            [square],
            [],
            [torch.zeros((), device=mean.device)],
        )

    def step(self, outputs: torch.Tensor, slopes: torch.Tensor) -> None:
        """`slopes` are the loss's derivatives by the `outputs`."""
        gradients = torch.autograd.grad(outputs, self.parts, slopes, materialize_grads=True)
        gradient = torch.cat([each.ravel() for each in gradients])
        rate, decay = self._rate(), self.settings.weight_decay or 0.0
        if self.settings.optimizer == "sgd":
            self.weights -= rate * (gradient + decay * self.weights)
        else:
            adamw([self.weights], [gradient], *self._moments, lr=rate, weight_decay=decay, **_ADAM)  # type: ignore[arg-type]
        self.steps_taken += 1

    def _rate(self) -> float:
        """Constant; or down to zero in a straight line, or along half a cosine after a short warm-up."""
        progress = self.steps_taken / self.total_steps
        if self.settings.schedule != "cosine":
            return self.settings.learning_rate * (1 - progress if self.settings.schedule == "linear" else 1)
        warm = min((self.steps_taken + 1) / _WARM_UP_STEPS, 1)
        return self.settings.learning_rate * warm * (1 + math.cos(math.pi * progress)) / 2
