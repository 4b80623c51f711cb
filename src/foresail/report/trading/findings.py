"""Everything that a trading report is made from, and the tables derived from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.search.history import History
from foresail.trading.agent import Agent
from foresail.trading.bars import Bars
from foresail.trading.exchange import Exchange
from foresail.trading.settings import BASELINES, TradingSettings


@dataclass(frozen=True)
class Findings:
    """`ledgers` come from `walk_forward` and `scores` from `score`. `agent` is the selected one's final fit."""

    name: str
    settings: TradingSettings
    table: Table
    checks: GateResult
    searches: Mapping[str, History]
    ledgers: pd.DataFrame
    scores: pd.DataFrame
    agent: Agent

    @cached_property
    def exchange(self) -> Exchange:
        return Exchange(Bars.of(self.table), self.settings.costs)

    @property
    def selected(self) -> str:
        return self.agent.manifest.design.name

    @property
    def agents(self) -> list[str]:
        """The selected one first."""
        return sorted(
            (design.name for design in self.settings.designs), key=lambda name: name != self.selected
        )

    @cached_property
    def by_strategy(self) -> pd.DataFrame:
        return self.scores.set_index("strategy")

    @property
    def best(self) -> str:
        """The agent that did best in the test, which is known only afterwards."""
        return self.by_strategy["annual_return"].drop(list(BASELINES)).idxmax()

    @cached_property
    def test(self) -> pd.DataFrame:
        """The test's ledgers, with each day's `time`."""
        test = self.ledgers[self.ledgers["role"] == "test"].reset_index(drop=True)
        test.attrs = {}
        return test.assign(time=self.exchange.bars.dates[test["day"]].astype("datetime64[us]"))

    @cached_property
    def equity(self) -> pd.DataFrame:
        """By time, with a column for each strategy and seed."""
        return self.test.pivot(index="time", columns=["strategy", "seed"], values="equity")

    @cached_property
    def trades(self) -> pd.DataFrame:
        rows = self.test[self.test["shares"] != 0]
        amounts = rows[["shares", "value", "slippage", "commission", "tax"]].abs().astype("int64")
        sides = {
            "side": np.where(rows["shares"] > 0, "buy", "sell"),
            "open": self.exchange.bars.open[rows["day"]],
        }
        return rows[["strategy", "seed", "time"]].assign(**sides, **amounts).reset_index(drop=True)

    def by_fold(self) -> pd.DataFrame:
        """Each strategy's return in percent, as a mean over the seeds, by each fold's first and last time."""
        spans = self.test.groupby("fold")["time"].agg(["min", "max"])
        closing = self.equity.loc[spans["max"]]
        returns = 100 * (closing / closing.shift(fill_value=self.settings.capital) - 1)
        return returns.T.groupby("strategy").mean().set_axis(pd.MultiIndex.from_frame(spans), axis=1)
