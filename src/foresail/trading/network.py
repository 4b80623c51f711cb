"""The value network: a recurrent encoder of the window, then fully connected layers that add the position."""

import torch
from torch import nn

from foresail.models.encoders import build_encoder
from foresail.models.settings import EncoderSettings
from foresail.trading.inputs import CHANNELS
from foresail.trading.settings import AgentSettings

_LARGE_GAIN = 10  # in daily moves


def make_repeatable(seed: int) -> None:
    """On several threads, sums would be rounded differently from one machine to the next."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)


def new_encoder(settings: AgentSettings) -> nn.Module:
    sizes = EncoderSettings(units=settings.units, layers=settings.layers, dropout=0)
    return build_encoder(settings.encoder, sizes, settings.window, len(CHANNELS))


class ValueHead(nn.Module):
    """The values of hold, buy and sell, in `unit`s of log equity.

    The layers learn what the state is worth and how much more it is worth to be in shares tomorrow. The cost of a
    trade is known, so it is subtracted and not learned: an agent that has learned nothing does not trade.
    """

    def __init__(self, settings: AgentSettings, unit: float) -> None:
        super().__init__()
        self.unit = unit
        # One layer in two parts, so that a window is multiplied once for all of its episodes.
        self.from_window = nn.Linear(settings.units, settings.head)
        self.from_position = nn.Linear(2, settings.head, bias=False)
        self.output = nn.Linear(settings.head, 2)
        for weights in (self.from_position.weight, *self.output.parameters()):
            nn.init.zeros_(weights)

    def forward(self, encoded: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        """[S, E, 3] from [S, units] and the [S, E, 3] of `Exchange.position`."""
        holding, gain, cost = position.unbind(2)
        own = torch.stack([holding, torch.tanh(gain / (_LARGE_GAIN * self.unit))], dim=2)
        worth, edge = self.output(
            torch.relu(self.from_position(own) + self.from_window(encoded)[:, None])
        ).unbind(2)
        fee = cost / self.unit
        return torch.stack([worth + holding * edge, worth + edge - fee, worth - fee], dim=2)
