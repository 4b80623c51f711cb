"""Simulated markets whose best policy is known, for checking that an agent learns what is there and no more."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foresail.trading.bars import FIELDS, Bars
from foresail.trading.exchange import Action, Exchange
from foresail.trading.market import Policy

Rule = Literal["volume", "momentum", "none"]

_SESSION, _OVERNIGHT = 0.012, 0.006
_MEMORY = {"volume": 0.7, "momentum": 0.35, "none": 0.0}
_DRIFT = 0.35 * _SESSION


@dataclass(frozen=True)
class Simulation:
    """`drift` [N] is the expected log return from the next open to the next close, and keeps the share `memory`
    of itself from day to day. Nothing else can be foreseen."""

    bars: Bars
    drift: np.ndarray
    memory: float

    def best_policy(self, exchange: Exchange) -> Policy:
        """The policy of highest long-run growth after costs at the last day's tax, by value iteration."""
        buying = exchange.costs.commission + exchange.costs.slippage
        selling = buying + exchange.tax[-1]
        grid = np.linspace(-5, 5, 501) * _DRIFT
        moves = np.exp(-0.5 * ((grid - self.memory * grid[:, None]) / _DRIFT) ** 2 / (1 - self.memory**2))
        moves /= moves.sum(axis=1, keepdims=True)
        edge = grid
        for _ in range(100):
            # Shares are never worth more to have than they cost to buy, or less than to sell.
            edge = grid + moves @ np.clip(edge, -selling, buying)
        edges = np.interp(self.drift, grid, edge)
        return lambda day, _: (
            Action.BUY if edges[day] > buying else Action.SELL if edges[day] < -selling else Action.HOLD
        )


def simulate(rule: Rule, days: int, seed: int = 0) -> Simulation:
    """Weekday bars from 2026 on, when the sales tax is constant.

    Under `volume` the price drifts with a fading average of unusual volume, which takes a memory to see. Under
    `momentum` a session repeats part of the one before. Under `none` the log price is a driftless random walk.
    """
    overnight, shocks, surprise, above, below = np.random.default_rng(seed).normal(size=(days, 5)).T
    memory = _MEMORY[rule]
    cause = {"volume": surprise, "momentum": shocks, "none": np.zeros(days)}[rule]
    signal = np.convolve(cause, memory ** np.arange(100))[:days] * np.sqrt(1 - memory**2)
    drift = _DRIFT * signal
    session = np.append(0, drift[:-1]) + np.sqrt(_SESSION**2 - (rule != "none") * _DRIFT**2) * shocks
    close = 50_000 * np.exp(np.cumsum(_OVERNIGHT * overnight + session))
    opening = close * np.exp(-session)
    high = np.maximum(opening, close) * (1 + 0.005 * np.abs(above))
    low = np.minimum(opening, close) * (1 - 0.005 * np.abs(below))
    dates = np.busday_offset(np.datetime64("2026-01-05"), np.arange(days))
    columns = (opening, high, low, close, 1e6 * np.exp(0.3 * surprise))
    return Simulation(
        Bars(dates, **dict(zip(FIELDS, np.ceil(columns), strict=True)), simulated=True), drift, memory
    )
