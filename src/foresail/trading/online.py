"""Learning a little each day, from the newest bars and from the account's own days."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from foresail.trading.agent import Agent
from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.journal import Entry
from foresail.trading.learning import State
from foresail.trading.rehearsal import Rehearsal

_RATE = 0.05  # of the training rate, so that no one day undoes what the history taught
_LARGEST_REWARD = 0.4  # beyond the price limit, a change in equity was a deposit or a withdrawal


class Recollection:
    """A `World` that repeats pairs of entries one bar apart, with their real actions and rewards in `unit`s."""

    steps = 1

    def __init__(self, exchange: Exchange, pairs: Sequence[tuple[Entry, Entry]], unit: float) -> None:
        self.exchange, self.pairs, self.unit = exchange, pairs, unit

    def start(self, random: np.random.Generator) -> tuple[State, np.ndarray]:
        earlier = [before for before, _ in self.pairs]
        return self._state(earlier), _taken(earlier)

    def step(self, actions: np.ndarray) -> tuple[State, np.ndarray]:
        rewards = np.array([[_reward(*pair)] for pair in self.pairs])
        return self._state([after for _, after in self.pairs]), rewards / self.unit

    def _state(self, entries: list[Entry]) -> State:
        bars = self.exchange.bars
        days = np.array([bars.find(entry.date) for entry in entries])
        # The gain is kept as it was, although a split may have changed the prices since.
        cash, shares, paid = np.array(
            [(each.cash, each.shares, each.paid / each.close) for each in entries]
        ).T
        position = self.exchange.position(Account(cash, shares, paid * bars.close[days]), days)[:, None]
        return State(days, position, allowed_actions(position), _taken(entries))


def learn_online(agent: Agent, exchange: Exchange, windows: np.ndarray, entries: Sequence[Entry]) -> None:
    """One round on all the bars, then one on each step between `entries`, whose orders are all settled."""
    manifest, bars = agent.manifest, exchange.bars
    rate = _RATE * manifest.settings.learning_rate
    gentle = manifest.settings.model_copy(update={"rounds": 1, "learning_rate": rate})
    seed = manifest.seed + int(bars.dates[-1].astype(int))
    list(agent.learn(Rehearsal(exchange, range(len(bars) - 1), manifest.unit), windows, gentle, seed))
    pairs = [
        (before, after)
        for before, after in pairwise(entries)
        if bars.find(before.date) + 1 == bars.find(after.date)
        and min(before.equity, after.equity) > 0
        and abs(_reward(before, after)) < _LARGEST_REWARD
    ]
    if pairs:
        list(agent.learn(Recollection(exchange, pairs, manifest.unit), windows, gentle, seed))


def _taken(entries: list[Entry]) -> np.ndarray:
    """[S, 1] An order that was never filled counts as a hold."""
    return np.array([[Action[entry.action.upper()] if entry.filled else Action.HOLD] for entry in entries])


def _reward(before: Entry, after: Entry) -> float:
    return float(np.log(after.equity / before.equity))
