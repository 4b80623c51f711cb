"""The MLP, RNN, LSTM and GRU: one encoder each, under a shared head that emits the whole horizon."""

import json
import math
import warnings
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from foresail.errors import ForesailError
from foresail.features.examples import Examples
from foresail.features.windows import Training
from foresail.models.base import LEVELS, MEDIAN, normal_scores
from foresail.models.encoders import Jordan, LastState, build_encoder
from foresail.models.learner import Learner, Outputs, split_weights
from foresail.models.settings import SAFE_STEPS, NetworkSettings

_SQUASH, _GATE_SIZE = 4.0, 0.07
_MEAN_WEIGHT = 0.3
_GAP, _LEVEL = np.ogrid[: len(LEVELS) - 1, : len(LEVELS)]
_SUMS = torch.from_numpy(
    (1.0 * (_GAP < _LEVEL) - (_GAP < MEDIAN)) * np.diff(normal_scores(LEVELS))[:, None]
).float()
"""[gaps, LEVELS] from the gaps between quantiles, relative to a normal distribution's, to distances from the median."""


class Shape(NamedTuple):
    """The sizes of `Examples`, the number of steps predicted, and of outputs for each."""

    length: int
    channels: int
    summary: int
    ahead: int
    reach: int
    outputs: int = 1
    gated: bool = False


class Net(nn.Module):
    """An encoder of the window, then a head that sees its state, the summary and each step's own inputs.

    The step's inputs also reach the output through one linear term, which starts the net near a sensible forecast.
    """

    def __init__(self, settings: NetworkSettings, shape: Shape) -> None:
        super().__init__()
        self.feeds_output_back, self.outputs = settings.feedback == "output", shape.outputs
        self.encoder = (
            LastState(Jordan(shape.channels, settings), settings)
            if self.feeds_output_back
            else build_encoder(settings.kind, settings, shape.length, shape.channels)
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.direct = nn.Parameter(torch.zeros(shape.ahead))
        width = settings.units + shape.summary
        self.head = (
            _DeepHead(width, shape, settings.head)
            if settings.head
            else nn.Linear(width, shape.reach * shape.outputs)
        )

    def forward(
        self, window: torch.Tensor, summary: torch.Tensor, ahead: torch.Tensor, steps: torch.Tensor
    ) -> torch.Tensor:
        """[N, K, outputs], with `steps` counted from 0: a point; or the quantiles, then perhaps a mean."""
        if self.feeds_output_back:
            # Within the window the output fed back is the first step's, without the inputs of any time forecast.
            blank, first = torch.zeros_like(ahead[:, :1]), torch.zeros_like(steps[:, :1])
            encoded = self.encoder(
                window, lambda hidden: self._read_out(hidden, summary, blank, first)[..., 0]
            )
        else:
            encoded = self.encoder(window)
        outputs = self._read_out(self.dropout(encoded), summary, ahead, steps)
        point = outputs[..., :1] + (ahead @ self.direct)[..., None]
        if outputs.shape[2] == 1:
            return point
        # Each quantile lies a positive gap beyond its neighbour, so none can cross.
        gaps = nn.functional.softplus(outputs[..., 1 : len(LEVELS)] + 0.5)
        return torch.cat([point + gaps @ _SUMS.to(gaps), outputs[..., len(LEVELS) :]], dim=2)

    def _read_out(
        self, encoded: torch.Tensor, summary: torch.Tensor, ahead: torch.Tensor, steps: torch.Tensor
    ) -> torch.Tensor:
        state = torch.cat([encoded, summary], dim=1)
        if isinstance(self.head, _DeepHead):
            return self.head(state, ahead)
        return self.head(state).unflatten(1, (-1, self.outputs)).take_along_dim(steps[..., None], dim=1)


def pinball_loss(outputs: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Over the quantiles, plus the squared error of any mean. `values` are [N, K, 1 or 2], the second for that."""
    errors = values[..., :1] - outputs[..., : len(LEVELS)]
    loss = (errors.abs() + errors * torch.as_tensor(2 * LEVELS - 1).to(errors)).mean(dim=2)
    return loss + _MEAN_WEIGHT * (values[..., 1:] - outputs[..., len(LEVELS) :]).square().sum(dim=2)


class _DeepHead(nn.Module):
    """Many of a step's inputs are simple forecasts, so a `gated` head also says how far to follow each."""

    def __init__(self, state: int, shape: Shape, widths: tuple[int, ...]) -> None:
        super().__init__()
        # One layer in two parts, so that the state is multiplied once for all the steps of its window.
        self.from_state = nn.Linear(state, widths[0])
        # Torch warns when the steps have no inputs of their own.
        with warnings.catch_warnings(action="ignore"):
            self.from_ahead = nn.Linear(shape.ahead, widths[0], bias=False)
        self.gates = shape.ahead * shape.gated
        linears = [nn.Linear(*sizes) for sizes in pairwise((*widths, shape.outputs + self.gates))]
        for weights in linears[-1].parameters():
            nn.init.zeros_(weights)
        activation = nn.SiLU if shape.gated else nn.ReLU
        self.layers = nn.Sequential(*(layer for each in linears for layer in (activation(), each)))

    def forward(self, state: torch.Tensor, ahead: torch.Tensor) -> torch.Tensor:
        if not self.gates:
            return self.layers(self.from_state(state)[:, None] + self.from_ahead(ahead))
        state, ahead = (each / (1 + each.abs() / _SQUASH) for each in (state, ahead))
        outputs = self.layers(self.from_state(state)[:, None] + self.from_ahead(ahead))
        point, others, gates = outputs.tensor_split([1, -self.gates], dim=2)
        return torch.cat([point + _GATE_SIZE * (gates * ahead).sum(dim=2, keepdim=True), others], dim=2)


class Network(Learner[NetworkSettings]):
    shape: Shape
    net: Net

    def fit(self, training: Training, seed: int) -> None:
        from foresail.models.training import Rows, train  # Lightning is slow to import; forecasts need none

        examples, targets, settings = training.examples, training.targets, self.settings
        if settings.weight_decay is None:
            # The fewer horizons the history holds, the more a network must be held back.
            settings = settings.model_copy(update={"weight_decay": min(2.5, 1500 / training.horizons_held)})
        _, length, channels = examples.window.shape
        if not length * channels:
            raise ForesailError(
                f"The {settings.kind} has no window to read. Set features.window as well as features.lags, and "
                "with `own_past: false` list some inputs under data.past."
            )
        quantiles = settings.loss == "auto"
        learned = [targets.values, *([targets.linear] if quantiles and targets.linear is not None else [])]
        outputs = len(LEVELS) + len(learned) - 1 if quantiles else 1
        self.shape = Shape(
            length,
            channels,
            examples.summary.shape[1],
            examples.ahead.shape[2],
            training.task.reach,
            outputs,
            gated=examples.knee is not None,
        )
        self.ranges = examples.ranges()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.net = Net(settings, self.shape)
        short = (settings.max_steps or math.inf) <= SAFE_STEPS and training.scalers.seasonal
        inputs, values = _tensors(examples), torch.from_numpy(np.stack(learned, axis=2))
        weights = split_weights(targets, self.holdout(training, short), settings.holdout_at == "spread", seed)
        fitting, stopping = (Rows(inputs, values, torch.from_numpy(weight)) for weight in weights)
        power = 2 if settings.loss == "squared" else 1
        loss = pinball_loss if quantiles else lambda point, value: (point - value)[..., 0].abs() ** power
        self.curves = train(self.net, fitting, stopping, settings, loss=loss)

    def outputs(self, examples: Examples) -> np.ndarray | Outputs:
        with torch.inference_mode():
            outputs = self.net.eval()(*_tensors(examples)).numpy()
        if self.shape.outputs == 1:
            return outputs[..., 0]
        return Outputs(
            outputs[..., : len(LEVELS)], outputs[..., -1] if self.shape.outputs > len(LEVELS) else None
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_file(self.net.state_dict(), folder / "weights.safetensors")
        (folder / "shape.json").write_text(json.dumps(self.shape._asdict()))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.shape = Shape(**json.loads((folder / "shape.json").read_text()))
        self.net = Net(self.settings, self.shape)
        self.net.load_state_dict(load_file(folder / "weights.safetensors"))


def _tensors(examples: Examples) -> tuple[torch.Tensor, ...]:
    arrays = (examples.window, examples.summary, examples.ahead, examples.steps - 1)
    return tuple(torch.from_numpy(array) for array in arrays)
