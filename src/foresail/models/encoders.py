"""Networks that turn a window [N, L, C] into a state [N, units]."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.functional import linear

from foresail.models.settings import EncoderSettings

_RECURRENT = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
_ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": nn.Tanh, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}


def build_encoder(kind: str, settings: EncoderSettings, length: int, channels: int) -> nn.Module:
    if kind == "mlp":
        return _dense(settings, min(length, settings.lookback or length), channels)
    layers = _RECURRENT[kind](channels, settings.units, settings.layers, batch_first=True)
    standard = settings.activation in (None, "tanh") and settings.input_gate == "sigmoid"
    return LastState(
        layers if standard and not settings.recurrent_dropout else Stepped(layers, settings), settings
    )


def _dense(settings: EncoderSettings, length: int, channels: int) -> nn.Module:
    layers: list[nn.Module] = [_Newest(length)]
    for inputs in [length * channels] + [settings.units] * (settings.layers - 1):
        layers += [nn.Linear(inputs, settings.units), _ACTIVATIONS[settings.activation or "relu"]()]
    return nn.Sequential(*layers)


class _Newest(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, window: torch.Tensor) -> torch.Tensor:
        return window[:, -self.length :].flatten(1)


class LastState(nn.Module):
    """Under `truncate` the state runs through the whole window, and gradients through its newest steps only."""

    def __init__(self, recurrent: nn.Module, settings: EncoderSettings) -> None:
        super().__init__()
        self.recurrent, self.lookback, self.truncate = recurrent, settings.lookback, settings.truncate

    def forward(self, window: torch.Tensor, *extras: Any) -> torch.Tensor:
        window, state = window[:, -self.lookback :] if self.lookback else window, None
        if self.truncate and self.truncate < window.shape[1]:
            with torch.no_grad():
                state = self.recurrent(window[:, : -self.truncate], None, *extras)[1]
            window = window[:, -self.truncate :]
        return self.recurrent(window, state, *extras)[0][:, -1]


class Stepped(nn.Module):
    """The torch layer `weights` run step by step, for the published variants that it cannot run itself."""

    def __init__(self, weights: nn.RNNBase, settings: EncoderSettings) -> None:
        super().__init__()
        self.weights, self.dropout = weights, nn.Dropout(settings.recurrent_dropout)
        self.activation = _ACTIVATIONS[settings.activation or "tanh"]()
        self.input_gate = hard_sigmoid if settings.input_gate == "hard_sigmoid" else torch.sigmoid

    def forward(self, inputs: torch.Tensor, state: Any = None) -> tuple[torch.Tensor, Any]:
        zeros = inputs.new_zeros(self.weights.num_layers, len(inputs), self.weights.hidden_size)
        starts = state if isinstance(state, tuple) else (zeros if state is None else state, zeros)
        ends = []
        for (w_input, w_state, b_input, b_state), hidden, memory in zip(
            self.weights.all_weights, *starts, strict=True
        ):
            # One mask serves all steps, because a fresh one at each would wear the memory away.
            mask = self.dropout(torch.ones_like(hidden))
            outputs = []
            for from_input in linear(inputs, w_input, b_input).unbind(1):
                hidden, memory = self._cell(
                    from_input, linear(hidden * mask, w_state, b_state), hidden, memory
                )
                outputs.append(hidden)
            inputs = torch.stack(outputs, dim=1)
            ends.append((hidden, memory))
        hiddens, memories = map(torch.stack, zip(*ends, strict=True))
        return inputs, (hiddens, memories) if self.weights.mode == "LSTM" else hiddens

    def _cell(
        self, from_input: torch.Tensor, from_state: torch.Tensor, hidden: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if self.weights.mode == "LSTM":
            admit, forget, candidate, emit = (from_input + from_state).chunk(4, dim=1)
            memory = forget.sigmoid() * memory + self.input_gate(admit) * self.activation(candidate)
            return emit.sigmoid() * self.activation(memory), memory
        if self.weights.mode == "GRU":
            reset, update, _ = (from_input + from_state).sigmoid().chunk(3, dim=1)
            candidate = self.activation(from_input.chunk(3, dim=1)[2] + reset * from_state.chunk(3, dim=1)[2])
            return candidate + update * (hidden - candidate), memory
        return self.activation(from_input + from_state), memory


def hard_sigmoid(values: torch.Tensor) -> torch.Tensor:
    """Rises between -1 and 1, three times as steeply as torch's own."""
    return (0.5 * values + 0.5).clamp(0, 1)


class Jordan(nn.Module):
    """A recurrent layer whose context is the network's own previous output, not its hidden state."""

    def __init__(self, channels: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.from_input = nn.Linear(channels, settings.units)
        self.from_output = nn.Linear(1, settings.units, bias=False)
        self.activation = _ACTIVATIONS[settings.activation or "tanh"]()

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
