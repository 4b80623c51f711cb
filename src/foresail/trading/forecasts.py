"""The encoder trained as a price forecaster: the start of a frozen agent, and the threshold rule's forecast."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from foresail.models.settings import TrainingSettings
from foresail.trading.lesson import Lesson
from foresail.trading.network import make_repeatable, new_encoder
from foresail.trading.settings import AgentSettings

_AHEAD = np.array([1, 5])
_HOLDOUT = 0.15
_STEPS = 60  # more steps forecast no better, on planted signals or on real prices


@dataclass(frozen=True)
class PriceForecaster:
    """Forecasts the change in the log close over the next day and the next week."""

    encoder: nn.Module
    output: nn.Linear
    unit: float

    @classmethod
    def fit(cls, lesson: Lesson, settings: AgentSettings, seed: int) -> "PriceForecaster":
        from foresail.models.training import Rows, train  # Lightning is slow to import

        make_repeatable(seed)
        forecaster = cls(new_encoder(settings), nn.Linear(settings.units, len(_AHEAD)), lesson.unit)
        nn.init.zeros_(forecaster.output.weight)
        nn.init.zeros_(forecaster.output.bias)
        days, close = np.arange(lesson.until + 1 - _AHEAD[-1]), np.log(lesson.exchange.bars.close)
        changes = (close[days[:, None] + _AHEAD] - close[days, None]) / (lesson.unit * np.sqrt(_AHEAD))
        values = torch.from_numpy(changes).float()
        # Neighbouring days share most of their week, so each says less about it.
        weight = torch.from_numpy(np.tile(1 / _AHEAD, (len(days), 1))).float()
        late = torch.from_numpy(days >= (1 - _HOLDOUT) * len(days))[:, None]
        inputs = (torch.from_numpy(lesson.windows[days]),)
        training = TrainingSettings(
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            batch_size=settings.batch_size,
            max_steps=_STEPS,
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
