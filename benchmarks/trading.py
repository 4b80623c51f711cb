"""The agents on simulated markets whose best policy is known.

    python benchmarks/trading.py planted   # the share of the best policy's growth, on unseen days
    python benchmarks/trading.py walk      # profits on driftless random walks, through the whole evaluation

The defaults were chosen on markets with seeds from 100, and the figures come from seeds from 0.
"""

import argparse
import math
from dataclasses import dataclass

import numpy as np

from foresail.execution.workers import Workers
from foresail.trading.folds import Experiment, Fold, Folds, fit_fold_scalers
from foresail.trading.market import Policy, run_episode
from foresail.trading.performance import LEVEL, score
from foresail.trading.settings import TradingSettings
from foresail.trading.simulated import Rule, simulate
from foresail.trading.walk_forward import FoldTrainer, walk_forward

SETTINGS = TradingSettings.parse({"data": {}, "capital": 10**10})
RULES: tuple[Rule, ...] = ("volume", "momentum")
UNSEEN_DAYS = 5000


@dataclass
class Planted:
    """A market with a signal: `days` to learn from, then `UNSEEN_DAYS`."""

    rule: Rule
    days: int
    seed: int

    def __post_init__(self) -> None:
        market = simulate(self.rule, self.days + UNSEEN_DAYS + 1, self.seed)
        folds = Folds(all=(Fold(role="test", until=self.days, stop=self.days + UNSEEN_DAYS),))
        self.experiment = Experiment(market.bars, folds, fit_fold_scalers(market.bars, folds), SETTINGS)
        self.trainer = FoldTrainer(self.experiment, 0, self.seed)
        self.training_set = self.trainer.training_set(SETTINGS.agent.window)
        self.best = self.growth(market.best_policy(self.experiment.exchange))

    def growth(self, policy: Policy) -> float:
        return math.log(run_episode(policy, self.trainer.market())["equity"].iloc[-1] / SETTINGS.capital)


def planted(days: int, markets: int) -> None:
    for rule in RULES:
        shares: dict[str, list[float]] = {design.name: [] for design in SETTINGS.designs}
        for seed in range(markets):
            market = Planted(rule, days, seed)
            for design in SETTINGS.designs:
                agent, _ = market.trainer.train(design, SETTINGS.agent)
                shares[design.name].append(market.growth(market.trainer.policy(agent)) / market.best)
        for name, each in shares.items():
            print(f"{rule:9}{name:22} mean {np.mean(each):.0%}, worst {min(each):.0%}", flush=True)


def walk(days: int, markets: int) -> None:
    settings = TradingSettings.parse({"data": {}, "seeds": 1, "backtest": {"folds": 2}})
    for seed in range(markets):
        bars = simulate("none", days, seed).bars
        folds = Folds.plan(bars, settings.backtest)
        experiment = Experiment(bars, folds, fit_fold_scalers(bars, folds), settings)
        agents = {design.name: settings.agent for design in settings.designs}
        scores = score(walk_forward(experiment, agents, seed, Workers(1)), settings.capital).dropna()
        returns, chance = scores["annual_return"], scores["p_vs_cash"]
        print(
            f"walk {seed}: {returns.min():+.1f}% to {returns.max():+.1f}% a year, smallest p {chance.min():.2f}, "
            f"{(chance < LEVEL).sum()} significant",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["planted", "walk"])
    parser.add_argument("--days", type=int, default=5000, help="days to learn from, or in a random walk")
    parser.add_argument("--markets", type=int, default=5)
    chosen = parser.parse_args()
    globals()[chosen.what](chosen.days, chosen.markets)
