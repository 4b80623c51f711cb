"""Recurrent layers written out step by step, for the settings that torch's faster ones lack."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn.functional import dropout, linear

from foresail.models.settings import EncoderSettings

State = torch.Tensor | tuple[torch.Tensor, torch.Tensor]
"""[layers, N, units], and for an LSTM its memory too."""

ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": nn.Tanh, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}


def hard_sigmoid(values: torch.Tensor) -> torch.Tensor:
    """Rises from -1 to 1, three times as steeply as torch's own."""
    return ((values + 1) / 2).clamp(0, 1)


class Stepped(nn.Module):
    """Called like the torch layer `weights`, whose parameters it uses, and equal to it at the default settings."""

    def __init__(self, weights: nn.RNNBase, settings: EncoderSettings) -> None:
        super().__init__()
        self.weights = weights
        self.activation = ACTIVATIONS[settings.activation or "tanh"]()
        self.input_gate = hard_sigmoid if settings.input_gate == "hard_sigmoid" else torch.sigmoid
        self.recurrent_dropout = settings.recurrent_dropout

    def forward(self, inputs: torch.Tensor, state: State | None = None) -> tuple[torch.Tensor, State]:
        """The last layer's [N, L, units] outputs for [N, L, C] `inputs`, and the state after them."""
        zeros = inputs.new_zeros(self.weights.num_layers, len(inputs), self.weights.hidden_size)
        starts = state if isinstance(state, tuple) else (zeros if state is None else state, zeros)
        step = {"LSTM": self._lstm, "GRU": self._gru}.get(self.weights.mode, self._elman)
        ends = []
        for layer, hidden, memory in zip(self.weights.all_weights, *starts, strict=True):
            input_weight, state_weight, input_bias, state_bias = layer
            # One mask for all the steps: a fresh one at each would wear the memory away.
            mask = dropout(torch.ones_like(hidden), self.recurrent_dropout, self.training)
            outputs = []
            for from_input in linear(inputs, input_weight, input_bias).unbind(1):
                from_state = linear(
                    hidden * mask if self.recurrent_dropout else hidden, state_weight, state_bias
                )
                hidden, memory = step(from_input, from_state, hidden, memory)
                outputs.append(hidden)
            inputs = torch.stack(outputs, dim=1)
            ends.append((hidden, memory))
        hiddens, memories = (torch.stack(each) for each in zip(*ends, strict=True))
        return inputs, (hiddens, memories) if self.weights.mode == "LSTM" else hiddens

    def _elman(
        self, from_input: torch.Tensor, from_state: torch.Tensor, hidden: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return self.activation(from_input + from_state), memory

    def _lstm(
        self, from_input: torch.Tensor, from_state: torch.Tensor, hidden: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        admit, retain, candidate, emit = (from_input + from_state).chunk(4, dim=1)
        memory = retain.sigmoid() * memory + self.input_gate(admit) * self.activation(candidate)
        return emit.sigmoid() * self.activation(memory), memory

    def _gru(
        self, from_input: torch.Tensor, from_state: torch.Tensor, hidden: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        new, old = from_input.chunk(3, dim=1), from_state.chunk(3, dim=1)
        reset, retain = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
        return torch.lerp(self.activation(new[2] + reset * old[2]), hidden, retain), memory


class Jordan(nn.Module):
    """A recurrent layer whose context is the network's own previous output, not its hidden state."""

    def __init__(self, channels: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.from_input = nn.Linear(channels, settings.units)
        self.from_output = nn.Linear(1, settings.units, bias=False)
        self.activation = ACTIVATIONS[settings.activation or "tanh"]()

    def forward(
        self,
        inputs: torch.Tensor,
        output: torch.Tensor | None,
        readout: Callable[[torch.Tensor], torch.Tensor],
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """[N, L, units] hidden states, and the last [N, 1] output that `readout` made of them."""
        output = inputs.new_zeros(len(inputs), 1) if output is None else output
        hiddens = []
        for from_input in self.from_input(inputs).unbind(1):
            hiddens.append(self.activation(from_input + self.from_output(output)))
            output = readout(hiddens[-1])
        return torch.stack(hiddens, dim=1), output
