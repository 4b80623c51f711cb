"""Stable-Baselines3's DQN on Foresail's market, with the same scaled windows and rewards, for race.py.

Importing this installs Stable-Baselines3 into benchmarks/.envs if it is not there.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from foresail.trading.exchange import Account
from foresail.trading.folds import TrainingSet
from foresail.trading.market import Market
from foresail.trading.network import new_encoder
from foresail.trading.settings import AgentSettings

_FOLDER = Path(__file__).parents[1] / ".envs" / "sb3"
if not (_FOLDER / "stable_baselines3").exists():
    _INSTALL = ["pip", "install", "--no-deps", "--target", _FOLDER, "stable-baselines3==2.9.2"]
    subprocess.run([sys.executable, "-m", *_INSTALL], check=True)
sys.path.append(str(_FOLDER))

from stable_baselines3 import DQN  # noqa: E402
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv  # noqa: E402

_ENDLESS = 10**8


class RivalSettings(NamedTuple):
    encoder: str
    width: int
    environments: int
    steps_per_update: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    gamma: float
    target_update_interval: int
    exploration: float
    halving: int
    """The learning rate is halved after this many updates, a third after twice as many, and so on."""


RIVAL_SPACE = RivalSettings(
    *(("lstm", "flat"), (16, 32, 64), (8, 16, 32, 64), (1, 2), (128, 256, 512), (0.003, 0.01, 0.02, 0.04)),
    *((0.0, 1.0, 3.0), (0.5, 0.8, 0.95), (250, 1000), (0.2, 0.5, 1.0), (10, 30, 100, 10_000)),
)
RIVAL_BEST = {
    "touched": RivalSettings("lstm", 64, 32, 1, 512, 0.01, 0.0, 0.5, 250, 1.0, 10_000),
    "held": RivalSettings("lstm", 64, 32, 1, 512, 0.02, 3.0, 0.8, 250, 1.0, 30),
}


class Rival:
    def __init__(self, training_set: TrainingSet, settings: RivalSettings, seed: int) -> None:
        def rate(remaining: float) -> float:
            updates = (1 - remaining) * _ENDLESS / (settings.environments * settings.steps_per_update)
            return settings.learning_rate / (1 + updates / settings.halving)

        network = {"net_arch": [settings.width], "optimizer_class": torch.optim.AdamW}
        network["optimizer_kwargs"] = {"weight_decay": settings.weight_decay, "fused": True}
        self.windows = training_set.windows
        self.model = DQN(
            "MlpPolicy",
            DummyVecEnv([lambda: _Scaled(training_set)] * settings.environments),
            learning_rate=rate,
            buffer_size=100_000,
            learning_starts=settings.batch_size,
            train_freq=settings.steps_per_update,
            exploration_initial_eps=settings.exploration,
            exploration_final_eps=settings.exploration,
            policy_kwargs=network
            | ({"features_extractor_class": _Recurrent} if settings.encoder == "lstm" else {}),
            seed=seed,
            device="cpu",
            **{key: getattr(settings, key) for key in ("batch_size", "gamma", "target_update_interval")},
        )

    def learn(self, going_on: Callable[[], bool]) -> None:
        self.model.learn(_ENDLESS, callback=lambda *_: going_on())

    def choose(self, days: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.model.predict(_flat(self.windows[days], positions), deterministic=True)[0]


def _flat(window: np.ndarray, position: np.ndarray) -> np.ndarray:
    """One array is quicker for it than a dictionary."""
    return np.concatenate([window.reshape(*position.shape[:-1], -1), position], axis=-1)


class _Scaled(gymnasium.Wrapper):
    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__(
            Market(training_set.exchange, training_set.windows, range(training_set.until), Account(1e10), 250)
        )
        self.unit = training_set.unit
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (training_set.windows[0].size + 3,))

    def reset(self, **arguments: Any) -> Any:
        seen, info = self.env.reset(**arguments)
        return _flat(**seen), info

    def step(self, action: int) -> Any:
        seen, reward, ended, over, _ = self.env.step(action)
        return _flat(**seen), float(reward) / self.unit, ended, over, {}


class _Recurrent(BaseFeaturesExtractor):
    """The encoder of Foresail's default agent."""

    def __init__(self, space: gymnasium.Space) -> None:
        agent = AgentSettings()
        super().__init__(space, agent.units + 3)
        self.encoder, self.window = new_encoder(agent), agent.window

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.encoder(seen[:, :-3].unflatten(1, (self.window, -1))), seen[:, -3:]], dim=1)
