"""Networks that turn a window [N, L, C] into a state [N, units]."""

import torch
from torch import nn

from foresail.models.settings import EncoderSettings

_RECURRENT = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


def build_encoder(kind: str, settings: EncoderSettings, length: int, channels: int) -> nn.Module:
    if kind == "mlp":
        return _dense(settings, length * channels)
    return _LastState(_RECURRENT[kind](channels, settings.units, settings.layers, batch_first=True))


def _dense(settings: EncoderSettings, width: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in [width] + [settings.units] * (settings.layers - 1):
        layers += [nn.Linear(inputs, settings.units), nn.ReLU()]
    return nn.Sequential(*layers)


class _LastState(nn.Module):
    def __init__(self, recurrent: nn.Module) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, window: torch.Tensor) -> torch.Tensor:
        return self.recurrent(window)[0][:, -1]
