"""An agent's policy and values as maps over a few directions of its state."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.trading.agent import Agent
from foresail.trading.exchange import Account, Action, Exchange
from foresail.trading.inputs import moves_of, windows_of

_WEEK = 5
_GAINS = np.array([-0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2])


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
