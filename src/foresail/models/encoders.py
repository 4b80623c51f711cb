"""Networks that turn a window [N, L, C] into a state [N, units]."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from foresail.models.recurrence import QuickGru, QuickRnn, Stepped
from foresail.models.settings import EncoderSettings

_RECURRENT = {"rnn": QuickRnn, "lstm": nn.LSTM, "gru": QuickGru}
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
        outputs, state = self.recurrent(window, state, *extras)
        if isinstance(self.recurrent, Jordan):
            return outputs[:, -1]
        # Going back from the final state is a quarter faster than from a slice of the outputs.
        return (state[0] if isinstance(state, tuple) else state)[-1]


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
