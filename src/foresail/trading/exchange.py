"""The rules of trading: how an action becomes an order, how that is filled, and what it costs.

Amounts are whole won held in floats. Everything works alike on one account and on arrays of accounts.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foresail.trading.bars import Bars
from foresail.trading.settings import CostSettings

Numbers = Any
"""One number, or an array with one for each account."""


class Action(IntEnum):
    """Buying spends all the cash and selling sells every share. Either is a hold where it makes no sense."""

    HOLD = 0
    BUY = 1
    SELL = 2


class Account(NamedTuple):
    cash: Numbers
    shares: Numbers = 0.0
    paid: Numbers = 0.0
    """The average price paid for the shares held, with slippage and without commission."""


class Fill(NamedTuple):
    shares: Numbers = 0.0
    """Negative for a sale, and 0 if nothing traded."""
    value: Numbers = 0.0
    """Of those shares at the open."""
    slippage: Numbers = 0.0
    commission: Numbers = 0.0
    tax: Numbers = 0.0


@dataclass(frozen=True)
class Exchange:
    """One stock's bars under one set of costs."""

    bars: Bars
    costs: CostSettings

    @cached_property
    def tax(self) -> np.ndarray:
        """[N] the rate in force on each day. The earliest rate also covers the days before it."""
        since, rates = zip(*sorted(self.costs.tax.items() or [("1900-01-01", 0.0)]), strict=True)
        place = np.searchsorted(np.array(since, "datetime64[D]"), self.bars.dates, side="right") - 1
        return np.array(rates)[np.maximum(place, 0)]

    def equity(self, account: Account, day: Numbers) -> Numbers:
        """The account's worth at the close."""
        return account.cash + np.rint(account.shares * self.bars.close[day])

    def position(self, account: Account, day: Numbers) -> np.ndarray:
        """[..., 3] at the close: 1 if shares are held, their gain on the price paid, and the cost rate of a trade."""
        holding = np.greater(account.shares, 0)
        position = np.empty((*holding.shape, 3), np.float32)
        position[..., 0] = holding
        position[..., 1] = holding * (self.bars.close[day] / np.maximum(account.paid, 1e-9) - 1)
        position[..., 2] = self.costs.commission + self.costs.slippage + holding * self.tax[day]
        return position

    def order(self, account: Account, day: Numbers, action: Numbers, headroom: float = 0.0) -> Numbers:
        """The shares to ask for, negative to sell. A purchase is sized at the close plus a share of `headroom`."""
        affordable = self._affordable(account.cash, self.bars.close[day] * (1 + headroom))
        buying = (action == Action.BUY.value) & (account.shares == 0)
        return buying * affordable - (action == Action.SELL.value) * account.shares

    def fill(self, account: Account, day: Numbers, order: Numbers) -> tuple[Account, Fill]:
        """Trade at the open of `day`, as far as the cash or shares go. On a halted day the order lapses.

        The value and slippage are rounded to the nearest won; commission and tax are rounded down.
        """
        trading = ~self.bars.halted[day]
        price = np.where(trading, self.bars.open[day], self.bars.close[day])
        shares = trading * np.minimum(
            np.maximum(order, -account.shares), self._affordable(account.cash, price)
        )
        side = np.sign(shares)
        value = np.rint(side * shares * price)
        slippage = np.rint(value * self.costs.slippage)
        amount = value + side * slippage
        commission = _round_down(amount * self.costs.commission)
        tax = _round_down((side < 0) * amount * self.tax[day])
        held = account.shares + shares
        average = (account.shares * account.paid + amount) / np.maximum(held, 1)
        paid = np.where(side > 0, average, account.paid) * (held > 0)
        cash = account.cash - side * amount - commission - tax
        return Account(cash, held, paid), Fill(shares, value, slippage, commission, tax)

    def step(self, account: Account, day: Numbers, action: Numbers) -> tuple[Account, Fill, Numbers]:
        """Decide at the close of `day` and fill at the next open. The reward is the change in log equity."""
        order = self.order(account, day, action)
        after, fill = self.fill(account, day + 1, order) if np.count_nonzero(order) else (account, Fill())
        return after, fill, np.log(self.equity(after, day + 1) / self.equity(account, day))

    def _affordable(self, cash: Numbers, price: Numbers) -> Numbers:
        each = price * (1 + self.costs.slippage) * (1 + self.costs.commission)
        rounds_up = self.costs.slippage > 0 or self.costs.commission > 0
        return np.maximum(cash - rounds_up, 0) // each  # a won is kept back for the rounding


def allowed_actions(position: np.ndarray) -> np.ndarray:
    """[..., 3] which actions differ from one another: buying needs an empty position, and selling a full one."""
    holding = position[..., 0] > 0
    return np.stack([np.ones_like(holding), ~holding, holding], axis=-1)


def _round_down(amount: Numbers) -> Numbers:
    return np.floor(amount + 1e-6)  # a product such as 10,000,000 x 0.00015 falls just short of 1,500
