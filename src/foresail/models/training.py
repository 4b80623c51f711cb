"""The one training loop for networks, on PyTorch Lightning."""

import copy
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import lightning
import torch
from lightning.pytorch.callbacks import Callback, EarlyStopping
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn

from foresail.models.settings import TrainingSettings

logging.getLogger("lightning").setLevel(logging.ERROR)
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From a net's outputs and the values to be learned, to the loss of each [N, K] forecast."""

_CHECKS = 10  # on large data an epoch is cut short, so that early stopping gets this many looks
_WARM_UP_STEPS = 20


class Rows(NamedTuple):
    """Examples with the values to be learned, of which those with no `weight` [N, K] are left out."""

    inputs: tuple[torch.Tensor, ...]
    values: torch.Tensor
    weight: torch.Tensor

    def take(self, which: torch.Tensor) -> "Rows":
        inputs = tuple(tensor.index_select(0, which) for tensor in self.inputs)
        return Rows(inputs, self.values.index_select(0, which), self.weight.index_select(0, which))

    def used(self) -> torch.Tensor:
        return self.weight.sum(dim=1).nonzero().squeeze(1)


def train(
    net: nn.Module,
    fitting: Rows,
    stopping: Rows,
    settings: TrainingSettings,
    squared: bool = False,
    loss: Loss | None = None,
) -> dict[str, list[float]]:
    """Train `net` in place on `loss`, or else on absolute or `squared` error, and return its loss curves.

    It is left on the CPU with the weights that did best on `stopping`, or the last if `stopping` has no weight.
    """
    per_pass = math.ceil(len(fitting.used()) / settings.batch_size)
    steps = int(min(settings.epochs * per_pass, settings.max_steps or math.inf))
    per_epoch = min(per_pass, math.ceil((settings.max_steps or _CHECKS * per_pass) / _CHECKS))
    held = [stopping.take(stopping.used())] if stopping.weight.any() else []
    module = _Regression(
        net, loss or (nn.MSELoss if squared else nn.L1Loss)(reduction="none"), settings, steps
    )
    history = _History()
    with warnings.catch_warnings(action="ignore"):
        lightning.Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=1,
            max_epochs=-1,
            max_steps=steps,
            callbacks=[
                history,
                *([EarlyStopping("validation_loss", patience=settings.patience)] if held else []),
            ],
            limit_val_batches=len(held),
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            plugins=[LightningEnvironment()],  # one process, even inside a cluster's job
        ).fit(module, _Batches(fitting, settings.batch_size, per_epoch), _Batches(held[0]) if held else None)
    net.cpu()
    return {name: losses for name, losses in history.curves.items() if losses}


class _Regression(lightning.LightningModule):
    def __init__(self, net: nn.Module, loss: Loss, settings: TrainingSettings, steps: int) -> None:
        super().__init__()
        self.net, self.loss, self.settings, self.steps = net, loss, settings, steps

    def training_step(self, batch: Rows) -> torch.Tensor:
        return (self.loss(self.net(*batch.inputs), batch.values) * batch.weight).sum() / batch.weight.sum()

    def validation_step(self, batch: Rows) -> None:
        self.log("validation_loss", self.training_step(batch), batch_size=len(batch.values))

    def configure_optimizers(self) -> Any:
        kind = torch.optim.SGD if self.settings.optimizer == "sgd" else torch.optim.AdamW
        optimizer = kind(
            self.parameters(),
            lr=self.settings.learning_rate,
            weight_decay=self.settings.weight_decay or 0.0,
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, self._rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _rate(self, step: int) -> float:
        """Constant; or down to zero in a straight line, or along half a cosine after a short warm-up."""
        if self.settings.schedule != "cosine":
            return 1 - step / self.steps if self.settings.schedule == "linear" else 1
        return min((step + 1) / _WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * step / self.steps)) / 2


class _History(Callback):
    """Keeps the loss curves, and ends with the weights that validated best."""

    def __init__(self) -> None:
        self.curves: dict[str, list[float]] = {"train_loss": [], "validation_loss": []}
        self._losses: list[torch.Tensor] = []
        self._best: dict[str, torch.Tensor] | None = None

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_batch: Any) -> None:
        self._losses.append(outputs["loss"])

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self.curves["train_loss"].append(torch.stack(self._losses).mean().item())
        self._losses.clear()

    def on_validation_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        loss, earlier = trainer.callback_metrics["validation_loss"].item(), self.curves["validation_loss"]
        if loss < min(earlier, default=math.inf):
            self._best = copy.deepcopy(module.state_dict())
        earlier.append(loss)

    def on_train_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if self._best:
            module.load_state_dict(self._best)


class _Batches:
    """`count` shuffled batches an epoch, going through every row before any comes again; by default one of all.

    A `DataLoader` would fetch each row on its own, which costs more than a small network's arithmetic.
    """

    def __init__(self, rows: Rows, size: int | None = None, count: int = 1) -> None:
        def endless() -> Iterator[Rows]:
            used = rows.used()
            while True:
                yield from map(rows.take, used[torch.randperm(len(used))].split(size)) if size else [rows]

        self.batches, self.count = endless(), count

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Rows]:
        return islice(self.batches, self.count)
