"""The one training loop for networks, on PyTorch Lightning."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import lightning
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from foresail.models.descent import Descent
from foresail.models.settings import TrainingSettings

logging.getLogger("lightning").setLevel(logging.ERROR)
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)

_CHECKS = 10  # on large data an epoch is cut short, so that early stopping gets this many looks


@dataclass(frozen=True)
class Rows:
    """Examples held whole on the device: a data loader would cost more than the arithmetic."""

    inputs: tuple[torch.Tensor, ...]
    values: torch.Tensor
    """[N, K]"""
    weight: torch.Tensor
    """[N, K]"""

    def take(self, which: torch.Tensor) -> "Rows":
        inputs = tuple(tensor.index_select(0, which) for tensor in self.inputs)
        return Rows(inputs, self.values.index_select(0, which), self.weight.index_select(0, which))

    def used(self, device: torch.device) -> "Rows":
        rows = self.take(self.weight.sum(dim=1).nonzero().squeeze(1))
        return Rows(tuple(t.to(device) for t in rows.inputs), rows.values.to(device), rows.weight.to(device))


def train(
    net: nn.Module, fitting: Rows, stopping: Rows, settings: TrainingSettings, squared: bool
) -> dict[str, list[float]]:
    """Train `net` in place and return its loss curves.

    It is left on the CPU with the weights that did best on `stopping`, or the last if `stopping` has no weight.
    """
    with warnings.catch_warnings(action="ignore"):
        trainer = lightning.Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=1,
            max_epochs=-1,
            barebones=True,
        )
        device = trainer.strategy.root_device
        lesson = _Lesson(net, fitting.used(device), stopping.used(device), settings, squared)
        trainer.fit(lesson, range(1))
    vector_to_parameters(lesson.best_weights, lesson.parts)
    for weights in lesson.parts:
        weights.data = weights.data.clone()  # with memory of its own, as saving needs
    net.cpu()
    return {name: losses for name, losses in lesson.curves.items() if losses}


def _shuffled_batches(rows: Rows, size: int) -> Iterator[Rows]:
    """Without end, going through every row before any comes again."""
    while True:
        for which in torch.randperm(len(rows.values)).to(rows.values.device).split(size):
            yield rows.take(which)


class _Lesson(lightning.LightningModule):
    def __init__(
        self, net: nn.Module, fitting: Rows, stopping: Rows, settings: TrainingSettings, squared: bool
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.stopping = net, stopping
        self.settings, self.squared = settings, squared
        per_pass = math.ceil(len(fitting.values) / settings.batch_size)
        self.total_steps = int(min(settings.epochs * per_pass, settings.max_steps or math.inf))
        self.per_epoch = min(per_pass, math.ceil((settings.max_steps or _CHECKS * per_pass) / _CHECKS))
        self.batches = _shuffled_batches(fitting, settings.batch_size)
        self.curves: dict[str, list[float]] = {"train_loss": [], "validation_loss": []}
        self.parts = [weights for weights in net.parameters() if weights.requires_grad]
        self.best_weights = parameters_to_vector(self.parts).detach()
        self.best_loss, self.best_epoch = math.inf, 0

    def configure_optimizers(self) -> None:
        """Called once the net is on its device."""
        self.descent = Descent(self.parts, self.settings, self.total_steps)

    def training_step(self, _batch: int) -> None:
        """A whole epoch, because Lightning's bookkeeping around one step costs as much as a small network's step."""
        net, descent, losses = self.net, self.descent, []
        for rows in islice(self.batches, min(self.per_epoch, self.total_steps - descent.steps_taken)):
            outputs = net(*rows.inputs)
            loss, slopes = self._loss_and_slopes(outputs.detach(), rows)
            descent.step(outputs, slopes)
            losses.append(loss)
        self.curves["train_loss"].append(torch.stack(losses).mean().item())

    def on_train_epoch_end(self) -> None:
        if len(self.stopping.values):
            with torch.no_grad():
                self.net.eval()
                loss = self._loss_and_slopes(self.net(*self.stopping.inputs), self.stopping)[0].item()
                self.net.train()
            self.curves["validation_loss"].append(loss)
        else:
            loss = -self.current_epoch
        if loss < self.best_loss:
            self.best_loss, self.best_epoch = loss, self.current_epoch
            self.best_weights = self.descent.weights.clone()
        if (
            self.descent.steps_taken >= self.total_steps
            or self.current_epoch - self.best_epoch >= self.settings.patience
        ):
            self.trainer.should_stop = True

    def _loss_and_slopes(self, outputs: torch.Tensor, rows: Rows) -> tuple[torch.Tensor, torch.Tensor]:
        """The weighted mean loss, and its derivative by each output."""
        errors = outputs - rows.values
        pull = (errors if self.squared else errors.sign()) * rows.weight / rows.weight.sum()
        return (pull * errors).sum(), 2 * pull if self.squared else pull
