"""An agent: what is trained, stored and asked for the day's action, and maps of its policy and values."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import nn

from foresail.errors import ForesailError
from foresail.features.scalers import Scalers
from foresail.options import Options
from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.folds import TrainingSet
from foresail.trading.inputs import moves_of, windows_of
from foresail.trading.learning import BatchEnv, HistoricalEnv, QFunction, learn
from foresail.trading.market import Policy
from foresail.trading.network import ValueHead, make_repeatable, new_encoder
from foresail.trading.settings import AgentSettings, Design, LearningSettings

_FROZEN_DECAY = 0.2  # a frozen encoder cannot memorise the noise, so the layers above it are held back less
_WEEK = 5
_GAINS = np.array([-0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2])


class Manifest(Options):
    """`until` is the date of the last bar trained on."""

    format: Literal[1] = 1
    design: Design
    settings: AgentSettings
    seed: int
    unit: float
    until: str
    simulated: bool


@dataclass(frozen=True)
class Agent:
    manifest: Manifest
    scalers: Scalers
    network: nn.ModuleDict
    """The `encoder` and the `head`."""

    @classmethod
    def new(
        cls,
        training_set: TrainingSet,
        design: Design,
        settings: AgentSettings,
        seed: int,
        pretrained: nn.Module | None = None,
    ) -> Self:
        """An agent that has yet to learn. A frozen one takes the encoder `pretrained` as a forecaster."""
        bars = training_set.exchange.bars
        manifest = Manifest(
            design=design,
            settings=settings,
            seed=seed,
            unit=training_set.unit,
            until=str(bars.dates[training_set.until]),
            simulated=bars.simulated,
        )
        network = _new_network(manifest)
        if design.mode == "frozen":
            if pretrained is None:
                raise ValueError("A frozen agent needs a pretrained encoder.")
            network["encoder"] = copy.deepcopy(pretrained).eval()
        return cls(manifest, training_set.scalers, network)

    def train(self, training_set: TrainingSet) -> Iterator[float]:
        """Learn from the training set's bars, yielding each round's loss."""
        env = HistoricalEnv(training_set.exchange, range(training_set.until), self.manifest.unit)
        return self.learn(
            env, training_set.windows[: training_set.until + 1], self.manifest.settings, self.manifest.seed
        )

    def learn(
        self, env: BatchEnv, windows: np.ndarray, settings: LearningSettings, seed: int
    ) -> Iterator[float]:
        """`windows` are the environment's exogenous states. A frozen encoder reads each of them only once."""
        design, head = self.manifest.design, self.network["head"]
        if design.mode == "frozen":
            q = QFunction(self.encode(windows), nn.Identity(), head)
            settings = settings.model_copy(update={"weight_decay": _FROZEN_DECAY * settings.weight_decay})
        else:
            q = QFunction(torch.from_numpy(windows), self.network["encoder"], head)
        return learn(q, env, design.learner, settings, np.random.default_rng(seed))

    def encode(self, windows: np.ndarray) -> torch.Tensor:
        """[N, units]"""
        with torch.no_grad():
            return torch.cat([self.network["encoder"](part) for part in torch.from_numpy(windows).split(512)])

    def values(self, encoded: torch.Tensor, positions: np.ndarray) -> np.ndarray:
        """[S, E, 3] in log equity for [S, E, 3] positions; minus infinity for an action that is not allowed."""
        with torch.inference_mode():
            values = self.network["head"](encoded, torch.from_numpy(positions)).numpy()
        return np.where(allowed_actions(positions), values * self.manifest.unit, -np.inf)

    def policy(self, exchange: Exchange, windows: np.ndarray, days: range) -> Policy:
        """The best action on each of `days`, with no exploration."""
        encoded = self.encode(windows[days.start : days.stop])[:, None]

        def act(day: int, account: Account) -> Action:
            position = exchange.position(account, day)[None, None]
            return Action(int(self.values(encoded[day - days.start], position).argmax()))

        return act

    def weights(self) -> bytes:
        return safetensors.torch.save(
            {name: each.clone() for name, each in self.network.state_dict().items()}
        )

    def with_weights(self, weights: bytes) -> Self:
        return self._assemble(self.manifest, self.scalers, weights)

    def save(self, folder: Path) -> None:
        (folder / "agent.json").write_text(self.manifest.model_dump_json(indent=1))
        (folder / "weights.safetensors").write_bytes(self.weights())
        self.scalers.save(folder / "scalers.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            manifest = Manifest.model_validate_json((folder / "agent.json").read_bytes())
            scalers = Scalers.load(folder / "scalers.safetensors")
            return cls._assemble(manifest, scalers, (folder / "weights.safetensors").read_bytes())
        except (OSError, ValueError, RuntimeError, safetensors.SafetensorError):
            raise ForesailError(
                f"The agent in {folder} is damaged or from another version of Foresail. Run the study again."
            ) from None

    @classmethod
    def _assemble(cls, manifest: Manifest, scalers: Scalers, weights: bytes) -> Self:
        network = _new_network(manifest)
        network.load_state_dict(safetensors.torch.load(weights))
        return cls(manifest, scalers, network)


def _new_network(manifest: Manifest) -> nn.ModuleDict:
    make_repeatable(manifest.seed)
    settings = manifest.settings
    return nn.ModuleDict(
        {"encoder": new_encoder(settings), "head": ValueHead(settings, manifest.unit)}
    ).eval()


@dataclass(frozen=True)
class StateMap:
    """Means over the days of the history that fall in each cell. Labels and values are in percent.

    Columns are the past week's move. Rows are the week's volume against its usual level for an account in cash, and
    the gain on the price paid for one in shares.
    """

    trades: pd.DataFrame
    """The share of those days on which the agent buys, or sells."""
    value: pd.DataFrame
    """Its best action's value: the discounted growth of equity that it expects."""


def state_maps(agent: Agent, exchange: Exchange) -> tuple[StateMap, StateMap]:
    """In cash, and in shares."""
    moves, close = moves_of(exchange.bars), exchange.bars.close
    encoded = agent.encode(windows_of(moves, agent.scalers, agent.manifest.settings.window))
    days = np.arange(len(close))[:, None]
    move = _binned(pd.Series(moves.target).rolling(_WEEK, min_periods=1).sum(), 7)
    volume = _binned(pd.Series(moves.inputs["activity"]).rolling(_WEEK, min_periods=1).mean(), 5)

    def chart(shares: np.ndarray, paid: np.ndarray, rows: np.ndarray) -> StateMap:
        values = agent.values(encoded, exchange.position(Account(0.0, shares, paid), days))
        cells = np.broadcast_arrays(
            rows, move[:, None], values.argmax(axis=2) != Action.HOLD, values.max(axis=2)
        )
        frame = pd.DataFrame(
            dict(zip(("row", "column", "trades", "value"), map(np.ravel, cells), strict=True))
        )
        means = 100 * frame.groupby(["row", "column"]).mean()
        return StateMap(means["trades"].unstack(), means["value"].unstack())

    paid = close[:, None] / (1 + _GAINS)
    return chart(0 * days, 0 * days, volume[:, None]), chart(np.ones_like(paid), paid, 100 * _GAINS)


def _binned(logs: pd.Series, count: int) -> np.ndarray:
    """Each value as the middle of its group, among `count` groups of equal size."""
    groups = np.ceil(logs.rank(pct=True) * count)
    return 100 * np.expm1(logs.groupby(groups).transform("median").to_numpy())
