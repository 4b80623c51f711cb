"""The one learning loop. DQN, SARSA and Expected SARSA differ only in `next_values`."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import nn

from foresail.trading.settings import Learner, LearningSettings


class State(NamedTuple):
    """E episodes in each of S scenes. A scene is the part of the state that no action changes, such as the bars,
    so it is encoded once for all of its episodes."""

    scene: np.ndarray
    """[S] positions among the scenes."""
    own: np.ndarray
    """[S, E, F] each episode's own part of the state."""
    allowed: np.ndarray
    """[S, E, A]"""
    scripted: np.ndarray | None = None
    """[S, E] actions that the episodes take here whatever the policy says."""


class World(Protocol):
    """Many episodes that advance together. One that can end stays in its last state, unrewarded."""

    steps: int

    def start(self, random: np.random.Generator) -> tuple[State, np.ndarray]:
        """The first state and the [S, E] actions taken there, which are the world's to choose."""

    def step(self, actions: np.ndarray) -> tuple[State, np.ndarray]:
        """The next state and the [S, E] rewards."""


class Critic(NamedTuple):
    """`head(encoder(scenes[scene]), own)` gives the [S, E, A] action values."""

    scenes: torch.Tensor
    encoder: nn.Module
    head: nn.Module

    def values(self, scene: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.scenes.index_select(0, scene)), own)


class Choice(NamedTuple):
    values: np.ndarray
    """[S, E, A], minus infinity for an action that is not allowed."""
    chances: np.ndarray
    """[S, E, A] the policy."""
    actions: np.ndarray
    """[S, E] those taken."""


def next_values(learner: Learner, choice: Choice) -> np.ndarray:
    """[S, E] what the state that a step led to is taken to be worth."""
    match learner:
        case "dqn":  # the best action, as if it never explored
            return choice.values.max(axis=2)
        case "sarsa":  # the action it really took, a slip included
            return np.take_along_axis(choice.values, choice.actions[..., None], axis=2)[..., 0]
        case "expected_sarsa":  # every action by its chance
            return (choice.chances * np.where(choice.chances > 0, choice.values, 0)).sum(axis=2)


def learn(
    critic: Critic, world: World, learner: Learner, settings: LearningSettings, random: np.random.Generator
) -> Iterator[float]:
    """Train `critic` in place, yielding each round's mean squared error.

    A round's targets are fixed while it is played, which does the work of a target network. Its episodes are then
    replayed in random order and dropped, so that SARSA never learns from the actions of an older policy.
    """
    weights = [*critic.encoder.parameters(), *critic.head.parameters()]
    optimizer = torch.optim.AdamW(weights, weight_decay=settings.weight_decay, fused=True)
    for done in range(settings.rounds):
        played = _play(critic, world, learner, settings, random)
        order = random.permutation(len(played[0]))
        cooling = (1 + math.cos(math.pi * done / settings.rounds)) / 2
        optimizer.param_groups[0]["lr"] = settings.learning_rate * cooling
        losses = []
        for scene, own, actions, targets in zip(
            *(torch.from_numpy(each[order]).split(settings.batch_size) for each in played), strict=True
        ):
            taken = critic.values(scene, own).gather(2, actions[..., None]).squeeze(2)
            loss = nn.functional.mse_loss(taken, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        yield float(np.mean(losses))


def _play(
    critic: Critic, world: World, learner: Learner, settings: LearningSettings, random: np.random.Generator
) -> list[np.ndarray]:
    """The scenes, own states, actions and targets of a round's steps."""
    steps = []
    state, actions = world.start(random)
    for _ in range(world.steps):
        following, rewards = world.step(actions)
        choice = choose(critic, following, settings.exploration, random)
        targets = rewards + settings.discount * next_values(learner, choice)
        steps.append((state.scene, state.own, actions, targets.astype(np.float32)))
        state, actions = following, choice.actions
    return [np.concatenate(each) for each in zip(*steps, strict=True)]


def choose(critic: Critic, state: State, exploration: float, random: np.random.Generator) -> Choice:
    """The best allowed action, or with the chance `exploration` any allowed one."""
    with torch.inference_mode():
        values = critic.values(torch.from_numpy(state.scene), torch.from_numpy(state.own)).numpy()
    values = np.where(state.allowed, values, -np.inf)
    best = np.eye(values.shape[2])[values.argmax(axis=2)]
    choices = state.allowed.sum(axis=2, keepdims=True)
    chances = (1 - exploration) * best + exploration * state.allowed / choices
    if state.scripted is not None:
        return Choice(values, chances, state.scripted)
    drawn = random.random((*values.shape[:2], 1))
    return Choice(values, chances, (chances.cumsum(axis=2) > drawn).argmax(axis=2))
