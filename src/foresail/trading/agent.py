"""An agent: what is trained, stored and asked for the day's action."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from foresail.errors import ForesailError
from foresail.features.scalers import Scalers
from foresail.options import Options
from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.learning import Critic, World, learn
from foresail.trading.lesson import Lesson
from foresail.trading.market import Policy
from foresail.trading.network import ValueHead, make_repeatable, new_encoder
from foresail.trading.rehearsal import Rehearsal
from foresail.trading.settings import AgentSettings, Design, LearningSettings

_FROZEN_DECAY = 0.2  # a frozen encoder cannot memorise the noise, so the layers above it are held back less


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
        lesson: Lesson,
        design: Design,
        settings: AgentSettings,
        seed: int,
        pretrained: nn.Module | None = None,
    ) -> Self:
        """An agent that has yet to learn. A frozen one takes the encoder `pretrained` as a forecaster."""
        bars = lesson.exchange.bars
        manifest = Manifest(
            design=design,
            settings=settings,
            seed=seed,
            unit=lesson.unit,
            until=str(bars.dates[lesson.until]),
            simulated=bars.simulated,
        )
        network = _new_network(manifest)
        if design.mode == "frozen":
            if pretrained is None:
                raise ValueError("A frozen agent needs a pretrained encoder.")
            network["encoder"] = copy.deepcopy(pretrained).eval()
        return cls(manifest, lesson.scalers, network)

    def study(self, lesson: Lesson) -> Iterator[float]:
        """Learn from the lesson's bars, yielding each round's loss."""
        world = Rehearsal(lesson.exchange, range(lesson.until), self.manifest.unit)
        return self.learn(
            world, lesson.windows[: lesson.until + 1], self.manifest.settings, self.manifest.seed
        )

    def learn(
        self, world: World, windows: np.ndarray, settings: LearningSettings, seed: int
    ) -> Iterator[float]:
        """Learn in a world whose scenes are `windows`. A frozen encoder reads each of them only once."""
        design, head = self.manifest.design, self.network["head"]
        if design.mode == "frozen":
            critic = Critic(self.encode(windows), nn.Identity(), head)
            settings = settings.model_copy(update={"weight_decay": _FROZEN_DECAY * settings.weight_decay})
        else:
            critic = Critic(torch.from_numpy(windows), self.network["encoder"], head)
        return learn(critic, world, design.learner, settings, np.random.default_rng(seed))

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
