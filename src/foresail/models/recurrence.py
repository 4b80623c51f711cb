"""Recurrent layers run step by step, for the settings that torch's own lack and where torch's are slower.

On a CPU torch has a fused LSTM but no fused GRU or Elman layer, and recording each small operation for autograd
costs more than its arithmetic. So a whole layer is one node here, which goes back through time by itself.
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout

from foresail.models.cells import ACTIVATIONS, Array, Back, Cells
from foresail.models.settings import EncoderSettings

State = torch.Tensor | tuple[torch.Tensor, torch.Tensor]
"""[layers, N, units], and for an LSTM its memory too."""

_STANDARD = EncoderSettings()


class Stepped(nn.Module):
    """Called like the torch layer `weights`, whose parameters it uses, and equal to it at the default settings."""

    def __init__(self, weights: nn.RNNBase, settings: EncoderSettings) -> None:
        super().__init__()
        self.weights, self.settings = weights, settings

    def forward(self, inputs: torch.Tensor, state: State | None = None) -> tuple[torch.Tensor, State]:
        return step_through(self.weights, inputs, state, self.settings)


class QuickRnn(nn.RNN):
    """Torch's layer on a GPU, and the same weights stepped through on a CPU. So is `QuickGru`."""

    def forward(self, inputs: torch.Tensor, state: Any = None) -> Any:  # type: ignore[override]
        return super().forward(inputs, state) if inputs.is_cuda else step_through(self, inputs, state)


class QuickGru(nn.GRU):
    def forward(self, inputs: torch.Tensor, state: Any = None) -> Any:  # type: ignore[override]
        return super().forward(inputs, state) if inputs.is_cuda else step_through(self, inputs, state)


def step_through(
    weights: nn.RNNBase, inputs: torch.Tensor, state: State | None, settings: EncoderSettings = _STANDARD
) -> tuple[torch.Tensor, State]:
    """The last layer's [N, L, units] outputs for [N, L, C] `inputs`, and the state after them."""
    activations = ACTIVATIONS[settings.activation or "tanh"], ACTIVATIONS[settings.input_gate]
    cells = Cells(torch if inputs.is_cuda else np, *activations)
    zeros = inputs.new_zeros(weights.num_layers, len(inputs), weights.hidden_size)
    starts = state if isinstance(state, tuple) else (zeros if state is None else state, zeros)
    hiddens, memories = [], []
    for parameters, hidden, memory in zip(weights.all_weights, *starts, strict=True):
        # One mask for all the steps: a fresh one at each would wear the memory away.
        masked = weights.training and settings.recurrent_dropout
        mask = dropout(torch.ones_like(hidden), settings.recurrent_dropout) if masked else None
        layer = _Layer(cells, weights.mode, _batch_last(mask), torch.is_grad_enabled())
        inputs, hidden, memory = _Node.apply(layer, inputs, hidden, memory, *parameters)
        hiddens.append(hidden)
        memories.append(memory)
    ends = torch.stack(hiddens)
    return inputs, (ends, torch.stack(memories)) if weights.mode == "LSTM" else ends


class _Layer:
    """One pass over a window. Each step's sums are one matrix times what it has seen: [state, input, 1]."""

    def __init__(self, cells: Cells, mode: str, mask: Array | None, learning: bool) -> None:
        self.step = {"LSTM": cells.lstm, "GRU": cells.gru}.get(mode, cells.elman)
        self.xp, self.mode, self.mask, self.learning = cells.xp, mode, mask, learning
        self.backs: list[Back] = []

    def forward(self, inputs: torch.Tensor, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        hidden, memory = map(_batch_last, tensors[:2])
        (count, length, channels), self.units = inputs.shape, len(hidden)
        self.matrix = self._one_matrix(*tensors[2:])
        self.seen = _array(inputs.new_ones(length, self.units + channels + 1, count))
        self.seen[:, self.units : -1] = _array(inputs.movedim(0, -1))
        outputs = _array(inputs.new_empty(length, self.units, count))
        for time, seen in enumerate(self.seen):
            seen[: self.units] = self._masked(hidden)
            hidden, memory, back = self.step((self.matrix @ seen).reshape(-1, *hidden.shape), hidden, memory)
            outputs[time] = hidden
            if self.learning:
                self.backs.append(back)
        return _batch_first(outputs), _batch_first(hidden), _batch_first(memory)

    def backward(self, of_inputs: bool, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        """From the gradients of `forward`'s results to those of its arguments."""
        d_outputs, *d_ends = map(_batch_last, gradients)
        units, d_matrix, d_inputs = self.units, self.xp.zeros_like(self.matrix), []
        d_hidden, d_memory = (self.xp.zeros_like(self.seen[0, :units]) if d is None else d for d in d_ends)
        for time in reversed(range(len(self.seen))):
            d_new = d_hidden if d_outputs is None else d_hidden + d_outputs[time]
            d_sums, d_hidden, d_memory = self.backs[time](d_new, d_memory)
            d_matrix += d_sums @ self.seen[time].T
            d_hidden = d_hidden + self._masked(self.matrix[:, :units].T @ d_sums)
            if of_inputs:
                d_inputs.append(self.matrix[:, units:-1].T @ d_sums)
        d_weights = (torch.as_tensor(d_matrix[place]).contiguous() for place in self._places())
        d_window = _batch_first(self.xp.stack(d_inputs[::-1])) if of_inputs else None
        return d_window, _batch_first(d_hidden), _batch_first(d_memory), *d_weights

    def _masked(self, state: Array) -> Array:
        return state if self.mask is None else state * self.mask

    def _one_matrix(self, *parameters: torch.Tensor) -> Array:
        rows, channels = parameters[0].shape
        matrix = _array(
            parameters[0].new_zeros(rows + self.units * (self.mode == "GRU"), self.units + channels + 1)
        )
        for place, values in zip(self._places(), parameters, strict=True):
            matrix[place] += _array(values)
        return matrix

    def _places(self) -> list[tuple[Any, Any]]:
        """Where torch's input weight, state weight, input bias and state bias lie in the one matrix."""
        units, of_input, of_state = self.units, slice(None), slice(None)
        if self.mode == "GRU":
            of_input, of_state = slice(3 * units), np.r_[: 2 * units, 3 * units : 4 * units]
        return [(of_input, slice(units, -1)), (of_state, slice(units)), (of_input, -1), (of_state, -1)]


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: _Layer, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.layer = layer
        ctx.set_materialize_grads(False)
        return layer.forward(*tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        return None, *ctx.layer.backward(ctx.needs_input_grad[1], *gradients)


def _array(tensor: torch.Tensor) -> Array:
    return tensor.detach() if tensor.is_cuda else tensor.detach().numpy()


def _batch_last(tensor: torch.Tensor | None) -> Array:
    return None if tensor is None else _array(tensor.movedim(0, -1).contiguous())


def _batch_first(array: Array) -> torch.Tensor:
    return torch.as_tensor(array).movedim(-1, 0)
