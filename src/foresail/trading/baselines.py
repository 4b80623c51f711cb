"""The policies that an agent has to beat."""

import numpy as np

from foresail.trading.bars import Bars
from foresail.trading.exchange import Account, Action
from foresail.trading.market import Policy
from foresail.trading.settings import ThresholdSettings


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
