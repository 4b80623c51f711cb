"""Networks that turn a window [N, L, C] into a state [N, units]."""

from typing import Any

import torch
from torch import nn

from foresail.models.cells import ACTIVATIONS, Stepped
from foresail.models.settings import EncoderSettings

_RECURRENT = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


def build_encoder(kind: str, settings: EncoderSettings, length: int, channels: int) -> nn.Module:
    """Torch's own layers, unless a setting needs the slower ones that are written out."""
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
        layers += [nn.Linear(inputs, settings.units), ACTIVATIONS[settings.activation or "relu"]()]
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
        # A fused LSTM goes back a quarter faster from its final state than from a slice of its outputs.
        return state[0][-1] if isinstance(self.recurrent, nn.LSTM) else outputs[:, -1]
