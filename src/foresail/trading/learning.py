"""Temporal-difference learning, and the environment that an agent is trained in.

There is one loop: DQN, SARSA and Expected SARSA differ only in `next_values`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import nn

from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.settings import Learner, LearningSettings

_HOLDING = np.array([False, False, True, True])
_FIRST_ACTIONS = np.array([Action.HOLD, Action.BUY, Action.HOLD, Action.SELL])
_STARTS = 512
_HELD_DAYS = 20  # on average, by an episode that starts with shares
_SHARES = 1000  # enough that whole shares hardly matter, at any level of prices


class State(NamedTuple):
    """E episodes at each of S exogenous states. That is the part of the state that no action changes, such as the
    bars, so it is encoded once for all of its episodes."""

    exogenous: np.ndarray
    """[S] positions in the Q-function's `observations`."""
    endogenous: np.ndarray
    """[S, E, F] each episode's own part of the state."""
    allowed: np.ndarray
    """[S, E, A]"""
    logged: np.ndarray | None = None
    """[S, E] actions that the episodes take here whatever the policy says."""


class BatchEnv(Protocol):
    """Many episodes that advance together. One that can end stays in its last state, unrewarded."""

    steps: int

    def start(self, random: np.random.Generator) -> tuple[State, np.ndarray]:
        """The first state and the [S, E] actions taken there, which are the environment's to choose."""

    def step(self, actions: np.ndarray) -> tuple[State, np.ndarray]:
        """The next state and the [S, E] rewards."""


class QFunction(NamedTuple):
    """`head(encoder(observations[exogenous]), endogenous)` gives the [S, E, A] action values."""

    observations: torch.Tensor
    encoder: nn.Module
    head: nn.Module

    def values(self, exogenous: torch.Tensor, endogenous: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.observations.index_select(0, exogenous)), endogenous)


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
    q: QFunction, env: BatchEnv, learner: Learner, settings: LearningSettings, random: np.random.Generator
) -> Iterator[float]:
    """Train `q` in place, yielding each round's mean squared error.

    A round's targets are fixed while it is played, which does the work of a target network. Its episodes are then
    replayed in random order and dropped, so that SARSA never learns from the actions of an older policy.
    """
    weights = [*q.encoder.parameters(), *q.head.parameters()]
    optimizer = torch.optim.AdamW(weights, weight_decay=settings.weight_decay, fused=True)
    for done in range(settings.rounds):
        transitions = _rollout(q, env, learner, settings, random)
        order = random.permutation(len(transitions[0]))
        cooling = (1 + math.cos(math.pi * done / settings.rounds)) / 2
        optimizer.param_groups[0]["lr"] = settings.learning_rate * cooling
        losses = []
        for exogenous, endogenous, actions, targets in zip(
            *(torch.from_numpy(each[order]).split(settings.batch_size) for each in transitions), strict=True
        ):
            taken = q.values(exogenous, endogenous).gather(2, actions[..., None]).squeeze(2)
            loss = nn.functional.mse_loss(taken, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        yield float(np.mean(losses))


def _rollout(
    q: QFunction, env: BatchEnv, learner: Learner, settings: LearningSettings, random: np.random.Generator
) -> list[np.ndarray]:
    """The exogenous and endogenous states, actions and targets of a round's steps."""
    steps = []
    state, actions = env.start(random)
    for _ in range(env.steps):
        following, rewards = env.step(actions)
        choice = choose(q, following, settings.exploration, random)
        targets = rewards + settings.discount * next_values(learner, choice)
        steps.append((state.exogenous, state.endogenous, actions, targets.astype(np.float32)))
        state, actions = following, choice.actions
    return [np.concatenate(each) for each in zip(*steps, strict=True)]


def choose(q: QFunction, state: State, exploration: float, random: np.random.Generator) -> Choice:
    """The best allowed action, or with the chance `exploration` any allowed one."""
    with torch.inference_mode():
        values = q.values(torch.from_numpy(state.exogenous), torch.from_numpy(state.endogenous)).numpy()
    values = np.where(state.allowed, values, -np.inf)
    best = np.eye(values.shape[2])[values.argmax(axis=2)]
    choices = state.allowed.sum(axis=2, keepdims=True)
    chances = (1 - exploration) * best + exploration * state.allowed / choices
    if state.logged is not None:
        return Choice(values, chances, state.logged)
    drawn = random.random((*values.shape[:2], 1))
    return Choice(values, chances, (chances.cumsum(axis=2) > drawn).argmax(axis=2))


class HistoricalEnv:
    """A `BatchEnv` of short episodes on past `days`, under the market's own rules and with rewards in `unit`s.

    Four episodes start on each day drawn: in cash and in shares, trading and holding. They meet the same prices, so
    what sets their rewards apart is the action and not luck.
    """

    steps = 2

    def __init__(self, exchange: Exchange, days: range, unit: float) -> None:
        self.exchange, self.days, self.unit = exchange, days, unit

    def start(self, random: np.random.Generator) -> tuple[State, np.ndarray]:
        close = self.exchange.bars.close
        self.day = random.integers(self.days.start, self.days.stop - self.steps + 1, (_STARTS, 1))
        bought = np.maximum(self.day + 1 - random.geometric(1 / _HELD_DAYS, self.day.shape), 0)
        shares = np.ceil(_SHARES * np.maximum(1, _SHARES / close[self.day]))
        cash = np.rint(shares * close[self.day])
        self.account = Account(~_HOLDING * cash, _HOLDING * shares, _HOLDING * close[bought])
        return self._state(), np.tile(_FIRST_ACTIONS, (_STARTS, 1))

    def step(self, actions: np.ndarray) -> tuple[State, np.ndarray]:
        self.account, _, rewards = self.exchange.step(self.account, self.day, actions)
        self.day = self.day + 1
        return self._state(), rewards / self.unit

    def _state(self) -> State:
        position = self.exchange.position(self.account, self.day)
        return State(self.day[:, 0], position, allowed_actions(position))
