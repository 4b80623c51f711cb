"""The agents against Stable-Baselines3's DQN, on one thread, in the markets of trading.py.

python benchmarks/race.py          # CPU seconds to 80% of the best policy
python benchmarks/race.py --tune   # the random search that chose the rival's settings, on other markets
"""

import argparse
import itertools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from peers.sb3_dqn import RIVAL_BEST, RIVAL_SPACE, Rival, RivalSettings
from trading import RULES, SETTINGS, Planted

from foresail.trading.agent import Agent
from foresail.trading.exchange import Account
from foresail.trading.settings import Design
from foresail.trading.walk_forward import FoldTrainer

GOAL = 0.8

Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""[N] actions for [N] days and their [N, 3] positions."""


def quick_share(market: Planted, choose: Chooser, stretch: int = 100) -> float:
    """The share of the best policy's growth, with the unseen days traded as many stretches side by side."""
    exchange, starts = market.experiment.exchange, np.array(market.trainer.days[::stretch])
    account, total = Account(np.full(len(starts), 1e10), 0.0 * starts, 0.0 * starts), 0.0
    for days in starts + np.arange(stretch)[:, None]:
        account, _, rewards = exchange.step(account, days, choose(days, exchange.position(account, days)))
        total += rewards.sum()
    return total / market.best


class Stopwatch:
    """Counts CPU time, and tests the learner, off the clock, whenever that time has grown by a quarter.

    `touched` is the first time at the goal. A noisy learner can get there by luck, and nobody without the unseen days
    could know to stop then. So `held` is the first time from which it stays there until twice that time.
    """

    def __init__(self, share: Callable[[], float], limit: float) -> None:
        self.share, self.limit, self.due = share, limit, 0.01
        self.touched = self.held = self.streak = math.inf
        self.start = time.process_time()

    def running(self) -> bool:
        seconds = time.process_time() - self.start
        if seconds >= self.due:
            self.streak = min(self.streak, seconds) if self.share() >= GOAL else math.inf
            self.touched = min(self.touched, self.streak)
            self.held = self.streak if seconds >= 2 * self.streak else math.inf
            self.start, self.due = time.process_time() - seconds, 1.25 * seconds
        return self.held == math.inf and min(seconds, self.streak) < self.limit


def race_agent(market: Planted, design: Design) -> Stopwatch:
    """With the default settings. A frozen agent's pretraining is on the clock."""

    def share() -> float:
        encoded = agent.encode(market.training_set.windows)
        return quick_share(
            market, lambda days, own: agent.values(encoded[days], own[:, None])[:, 0].argmax(axis=1)
        )

    watch, trainer = Stopwatch(share, math.inf), FoldTrainer(market.experiment, 0, market.seed)
    pretrained = trainer.forecaster(SETTINGS.agent).encoder if design.mode == "frozen" else None
    agent = Agent.new(market.training_set, design, SETTINGS.agent, market.seed, pretrained)
    all(watch.running() for _ in agent.train(market.training_set))
    watch.held = watch.streak  # when training ends, it stays where it is
    return watch


def race_rival(market: Planted, settings: RivalSettings, limit: float) -> Stopwatch:
    rival = Rival(market.training_set, settings, market.seed)
    watch = Stopwatch(lambda: quick_share(market, rival.choose), limit)
    rival.learn(watch.running)
    return watch


def race(options: argparse.Namespace) -> None:
    """A time beyond the limit counts as the limit."""
    watches: dict[str, list[Stopwatch]] = defaultdict(list)
    for market in (Planted(rule, options.days, seed) for rule in RULES for seed in range(options.markets)):
        for goal, settings in RIVAL_BEST.items():
            watches[f"SB3 tuned for {goal}"].append(race_rival(market, settings, options.limit))
        for design in SETTINGS.designs:
            watches[design.name].append(race_agent(market, design))
    for goal in RIVAL_BEST:
        seconds = {name: [getattr(watch, goal) for watch in each] for name, each in watches.items()}
        medians = {name: min(statistics.median(each), options.limit) for name, each in seconds.items()}
        rival = min(median for name, median in medians.items() if name.startswith("SB3"))
        for name, median in medians.items():
            listed = " ".join(f"{each:.2f}" for each in seconds[name])
            print(f"{goal:8}{name:22} median {median:.3f} s, {rival / median:.1f} times sooner ({listed})")


def tune(options: argparse.Namespace) -> None:
    """Each trial changes two settings of the best so far, and is judged on two markets of each rule."""
    random = np.random.default_rng(0)
    tried = [Planted(rule, options.days, seed) for seed in (100, 101) for rule in RULES]
    best = {goal: (math.inf, settings) for goal, settings in RIVAL_BEST.items()}
    for goal in itertools.islice(itertools.cycle(("touched", "held", "held")), options.trials):
        least, settings = best[goal]
        changed = random.choice(RivalSettings._fields, 2 * (least < math.inf), replace=False)
        settings = settings._replace(
            **{key: random.choice(getattr(RIVAL_SPACE, key)).item() for key in changed}
        )
        total = 0.0
        for market in tried:
            limit = min(options.limit, least - total)
            total += min(getattr(race_rival(market, settings, limit), goal), limit) if limit > 0 else 0
        print(
            f"{goal:8}{f'{total:.2f} s' if total < 0.99 * least else 'no better':10}{tuple(settings)}",
            flush=True,
        )
        if total < 0.99 * least:
            best[goal] = total, settings
    print(best)


def warm_up() -> None:
    """Imports and first calls are on nobody's clock."""
    market = Planted("volume", 500, 100)
    race_rival(market, RIVAL_BEST["held"], 0.1)
    race_agent(market, SETTINGS.designs[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--days", type=int, default=5000, help="days to learn from")
    parser.add_argument("--markets", type=int, default=5)
    parser.add_argument(
        "--limit", type=float, default=3, help="CPU seconds for each run of Stable-Baselines3"
    )
    parser.add_argument("--trials", type=int, default=30)
    chosen = parser.parse_args()
    torch.set_num_threads(1)
    warm_up()
    (tune if chosen.tune else race)(chosen)
