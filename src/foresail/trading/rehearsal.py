"""Short episodes on past bars, many at once, under the market's own rules."""

import numpy as np

from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.learning import State

_HOLDING = np.array([False, False, True, True])
_FIRST_ACTIONS = np.array([Action.HOLD, Action.BUY, Action.HOLD, Action.SELL])
_STARTS = 512
_HELD_DAYS = 20  # on average, by an episode that starts with shares
_SHARES = 1000  # enough that whole shares hardly matter, at any level of prices


class Rehearsal:
    """A `World` of the decisions on `days`, with rewards in `unit`s.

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
