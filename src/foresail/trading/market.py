"""The market as a Gymnasium environment, and the baseline policies that an agent has to beat in it."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium import spaces

from foresail.trading.bars import Bars
from foresail.trading.exchange import Account, Action, Exchange, Fill
from foresail.trading.settings import ThresholdSettings

Observation = dict[str, np.ndarray]
Policy = Callable[[int, Account], Action]
"""The action at the close of a day."""

_LARGEST = 1e6


class Market(gymnasium.Env[Observation, int]):
    """One account, deciding at the close of each of `days` and filled at the next open.

    An observation holds the day's `window`, one of `windows` [N, L, C], and the `position` [3] that
    `Exchange.position` describes. The reward is the change in log equity after costs. An episode is truncated
    after the last day, or after `length` days from a random start if that is given.
    """

    def __init__(
        self,
        exchange: Exchange,
        windows: np.ndarray,
        days: range,
        account: Account,
        length: int | None = None,
    ) -> None:
        if not days or days[0] < 0 or days[-1] + 1 >= len(exchange.bars):
            raise ValueError("A market needs days to decide on, each with a bar after it.")
        self.exchange, self.windows, self.days, self.opening = exchange, windows, days, account
        self.length = min(length or len(days), len(days))
        self.action_space = spaces.Discrete(len(Action))  # type: ignore[assignment]
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            window=spaces.Box(-_LARGEST, _LARGEST, windows.shape[1:]),
            position=spaces.Box(np.array([0, -1, 0], "float32"), np.array([1, _LARGEST, 1], "float32")),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.day = self.days[self.np_random.integers(len(self.days) - self.length + 1)]
        self.end, self.account = self.day + self.length, self.opening
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """`info` holds the day's `fill`."""
        self.account, fill, reward = self.exchange.step(self.account, self.day, int(action))
        self.day += 1
        return self._observe(), float(reward), False, self.day >= self.end, {"fill": fill}

    def _observe(self) -> Observation:
        position = self.exchange.position(self.account, self.day)
        return {"window": self.windows[self.day].copy(), "position": position}


def run_episode(policy: Policy, market: Market) -> pd.DataFrame:
    """One episode's ledger: each `day`'s `Fill`, then the shares `held` and the `equity` at its close."""
    market.reset()
    rows, over = [], False
    while not over:
        *_, over, info = market.step(policy(market.day, market.account))
        account = market.account
        rows.append((*info["fill"], account.shares, market.exchange.equity(account, market.day)))
    ledger = pd.DataFrame(np.array(rows, float), columns=[*Fill._fields, "held", "equity"])
    return ledger.assign(day=np.arange(market.day - len(rows), market.day) + 1)


def buy_and_hold(day: int, account: Account) -> Action:
    return Action.BUY


def cash(day: int, account: Account) -> Action:
    return Action.HOLD


def threshold_rule(bars: Bars, growth: np.ndarray, settings: ThresholdSettings) -> Policy:
    """Act when the forecast and the purchase price differ by a threshold.

    `growth` [N] is each day's forecast as a multiple of its close, which stands for the purchase price until
    there is one. Shares are sold on a difference either way: to take the profit, or to stop the loss.
    """

    def act(day: int, account: Account) -> Action:
        if account.shares == 0:
            return Action.BUY if growth[day] - 1 >= settings.buy else Action.HOLD
        difference = growth[day] * bars.close[day] / account.paid - 1
        return Action.SELL if abs(difference) >= settings.sell else Action.HOLD

    return act
