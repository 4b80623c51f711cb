"""An agent's networks: a recurrent encoder of the window, under a value head or pretrained as a price forecaster."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from foresail.models.encoders import build_encoder
from foresail.models.settings import EncoderSettings, TrainingSettings
from foresail.trading.folds import TrainingSet
from foresail.trading.inputs import CHANNELS
from foresail.trading.settings import AgentSettings

_LARGE_GAIN = 10  # in daily moves
_AHEAD = np.array([1, 5])
_HOLDOUT = 0.15
_PRETRAINING_STEPS = 60  # more steps forecast no better, on planted signals or on real prices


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


@dataclass(frozen=True)
class PriceForecaster:
    """Forecasts the change in the log close over the next day and the next week."""

    encoder: nn.Module
    output: nn.Linear
    unit: float

    @classmethod
    def fit(cls, training_set: TrainingSet, settings: AgentSettings, seed: int) -> "PriceForecaster":
        from foresail.models.training import Rows, train  # Lightning is slow to import

        make_repeatable(seed)
        forecaster = cls(new_encoder(settings), nn.Linear(settings.units, len(_AHEAD)), training_set.unit)
        nn.init.zeros_(forecaster.output.weight)
        nn.init.zeros_(forecaster.output.bias)
        days, close = np.arange(training_set.until + 1 - _AHEAD[-1]), np.log(training_set.exchange.bars.close)
        changes = (close[days[:, None] + _AHEAD] - close[days, None]) / (training_set.unit * np.sqrt(_AHEAD))
        values = torch.from_numpy(changes).float()
        # Neighbouring days share most of their week, so each says less about it.
        weight = torch.from_numpy(np.tile(1 / _AHEAD, (len(days), 1))).float()
        late = torch.from_numpy(days >= (1 - _HOLDOUT) * len(days))[:, None]
        inputs = (torch.from_numpy(training_set.windows[days]),)
        training = TrainingSettings(
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            batch_size=settings.batch_size,
            max_steps=_PRETRAINING_STEPS,
        )
        net = nn.Sequential(forecaster.encoder, forecaster.output)
        train(
            net,
            Rows(inputs, values, weight * ~late),
            Rows(inputs, values, weight * late),
            training,
            squared=True,
        )
        return forecaster

    def week_ahead(self, windows: np.ndarray) -> np.ndarray:
        """[N] the forecast close five days after each window, as a multiple of its last close."""
        with torch.inference_mode():
            outputs = self.output(self.encoder.eval()(torch.from_numpy(windows))).numpy()
        return np.exp(outputs[:, -1] * self.unit * np.sqrt(_AHEAD[-1]))
