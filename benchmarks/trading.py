"""The agents on simulated markets whose best policy is known, and against Stable-Baselines3's DQN.

    python benchmarks/trading.py planted   # the share of the best policy's growth, on unseen days
    python benchmarks/trading.py walk      # profits on driftless random walks, through the whole evaluation
    python benchmarks/trading.py race      # CPU seconds to 80% of the best policy
    python benchmarks/trading.py tune      # the random search that chose Stable-Baselines3's settings

Everything runs on one thread. Defaults and the rival's settings were chosen on markets with seeds from 100, and the
figures come from seeds from 0. Stable-Baselines3 is installed into benchmarks/.envs when first needed.
"""

import argparse
import itertools
import math
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from foresail.parallel import Workers
from foresail.trading.agent import Agent
from foresail.trading.course import Course, fit_fold_scalers
from foresail.trading.exchange import Account
from foresail.trading.folds import Fold, Folds
from foresail.trading.market import Market, Policy, follow
from foresail.trading.network import new_encoder
from foresail.trading.performance import LEVEL, score
from foresail.trading.settings import Design, TradingSettings
from foresail.trading.simulated import Rule, simulate
from foresail.trading.term import Term
from foresail.trading.walk_forward import walk_forward

SETTINGS = TradingSettings.parse({"data": {}, "capital": 10**10})
RULES: tuple[Rule, ...] = ("volume", "momentum")
UNSEEN_DAYS = 5000
GOAL = 0.8
RIVAL = "stable-baselines3==2.9.2"
_ENDLESS = 10**8

Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""[N] actions for [N] days and their [N, 3] positions."""


@dataclass
class Planted:
    """A market with a signal: `days` to learn from, then `UNSEEN_DAYS`."""

    rule: Rule
    days: int
    seed: int

    def __post_init__(self) -> None:
        market = simulate(self.rule, self.days + UNSEEN_DAYS + 1, self.seed)
        folds = Folds(all=(Fold(role="test", until=self.days, stop=self.days + UNSEEN_DAYS),))
        self.course = Course(market.bars, folds, fit_fold_scalers(market.bars, folds), SETTINGS)
        self.term = Term(self.course, 0, self.seed)
        self.lesson = self.term.lesson(SETTINGS.agent.window)
        self.best = self.growth(market.best_policy(self.course.exchange))

    def growth(self, policy: Policy) -> float:
        return math.log(follow(policy, self.term.market())["equity"].iloc[-1] / SETTINGS.capital)

    def quick_share(self, choose: Chooser, stretch: int = 100) -> float:
        """The share of the best policy's growth, with the unseen days traded as many stretches side by side."""
        exchange, starts = self.course.exchange, np.array(self.term.days[::stretch])
        account, total = Account(np.full(len(starts), 1e10), 0.0 * starts, 0.0 * starts), 0.0
        for days in starts + np.arange(stretch)[:, None]:
            account, _, rewards = exchange.step(account, days, choose(days, exchange.position(account, days)))
            total += rewards.sum()
        return total / self.best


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
        encoded = agent.encode(market.lesson.windows)
        return market.quick_share(
            lambda days, own: agent.values(encoded[days], own[:, None])[:, 0].argmax(axis=1)
        )

    watch, term = Stopwatch(share, math.inf), Term(market.course, 0, market.seed)
    pretrained = term.forecaster(SETTINGS.agent).encoder if design.mode == "frozen" else None
    agent = Agent.new(market.lesson, design, SETTINGS.agent, market.seed, pretrained)
    all(watch.running() for _ in agent.study(market.lesson))
    watch.held = watch.streak  # when training ends, it stays where it is
    return watch


class RivalSettings(NamedTuple):
    encoder: str
    width: int
    environments: int
    steps_per_update: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    gamma: float
    target_update_interval: int
    exploration: float
    halving: int
    """The learning rate is halved after this many updates, a third after twice as many, and so on."""


RIVAL_SPACE = RivalSettings(
    *(("lstm", "flat"), (16, 32, 64), (8, 16, 32, 64), (1, 2), (128, 256, 512), (0.003, 0.01, 0.02, 0.04)),
    *((0.0, 1.0, 3.0), (0.5, 0.8, 0.95), (250, 1000), (0.2, 0.5, 1.0), (10, 30, 100, 10_000)),
)
RIVAL_BEST = {
    "touched": RivalSettings("lstm", 64, 32, 1, 512, 0.01, 0.0, 0.5, 250, 1.0, 10_000),
    "held": RivalSettings("lstm", 64, 32, 1, 512, 0.02, 3.0, 0.8, 250, 1.0, 30),
}


def race_rival(market: Planted, settings: RivalSettings, limit: float) -> Stopwatch:
    """It gets the same scaled windows and rewards and may use the same encoder."""
    from stable_baselines3 import DQN
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv

    lesson = market.lesson
    shape = lesson.windows.shape[1:]

    def flat(window: np.ndarray, position: np.ndarray) -> np.ndarray:
        """One array is quicker for it than a dictionary."""
        return np.concatenate([window.reshape(*position.shape[:-1], -1), position], axis=-1)

    class Scaled(gymnasium.Wrapper):
        def __init__(self) -> None:
            super().__init__(Market(lesson.exchange, lesson.windows, range(lesson.until), Account(1e10), 250))
            self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (math.prod(shape) + 3,))

        def reset(self, **arguments: Any) -> Any:
            seen, info = self.env.reset(**arguments)
            return flat(**seen), info

        def step(self, action: int) -> Any:
            seen, reward, ended, over, _ = self.env.step(action)
            return flat(**seen), float(reward) / lesson.unit, ended, over, {}

    class Recurrent(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space) -> None:
            super().__init__(space, SETTINGS.agent.units + 3)
            self.encoder = new_encoder(SETTINGS.agent)

        def forward(self, seen: torch.Tensor) -> torch.Tensor:
            return torch.cat([self.encoder(seen[:, :-3].unflatten(1, shape)), seen[:, -3:]], dim=1)

    def choose(days: np.ndarray, own: np.ndarray) -> np.ndarray:
        return model.predict(flat(lesson.windows[days], own), deterministic=True)[0]

    def rate(remaining: float) -> float:
        updates = (1 - remaining) * _ENDLESS / (settings.environments * settings.steps_per_update)
        return settings.learning_rate / (1 + updates / settings.halving)

    network = {"net_arch": [settings.width], "optimizer_class": torch.optim.AdamW}
    network["optimizer_kwargs"] = {"weight_decay": settings.weight_decay, "fused": True}
    model = DQN(
        "MlpPolicy",
        DummyVecEnv([Scaled] * settings.environments),
        learning_rate=rate,
        buffer_size=100_000,
        learning_starts=settings.batch_size,
        train_freq=settings.steps_per_update,
        exploration_initial_eps=settings.exploration,
        exploration_final_eps=settings.exploration,
        policy_kwargs=network
        | ({"features_extractor_class": Recurrent} if settings.encoder == "lstm" else {}),
        seed=market.seed,
        device="cpu",
        **{key: getattr(settings, key) for key in ("batch_size", "gamma", "target_update_interval")},
    )
    watch = Stopwatch(lambda: market.quick_share(choose), limit)
    model.learn(_ENDLESS, callback=lambda *_: watch.running())
    return watch


def install_rival() -> None:
    folder = Path(__file__).parent / ".envs" / "sb3"
    if not (folder / "stable_baselines3").exists():
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, RIVAL], check=True
        )
    sys.path.append(str(folder))


def markets(options: argparse.Namespace, rule: Rule) -> Iterator[Planted]:
    return (Planted(rule, options.days, seed) for seed in range(options.markets))


def planted(options: argparse.Namespace) -> None:
    for rule in RULES:
        shares: dict[str, list[float]] = {design.name: [] for design in SETTINGS.designs}
        for market in markets(options, rule):
            for design in SETTINGS.designs:
                agent, _ = market.term.train(design, SETTINGS.agent)
                shares[design.name].append(market.growth(market.term.policy(agent)) / market.best)
        for name, each in shares.items():
            print(f"{rule:9}{name:22} mean {np.mean(each):.0%}, worst {min(each):.0%}", flush=True)


def walk(options: argparse.Namespace) -> None:
    settings = TradingSettings.parse({"data": {}, "seeds": 1, "backtest": {"folds": 2}})
    for seed in range(options.markets):
        bars = simulate("none", options.days, seed).bars
        folds = Folds.plan(bars, settings.backtest)
        course = Course(bars, folds, fit_fold_scalers(bars, folds), settings)
        agents = {design.name: settings.agent for design in settings.designs}
        scores = score(walk_forward(course, agents, seed, Workers(1)), settings.capital).dropna()
        returns, chance = scores["annual_return"], scores["p_vs_cash"]
        print(
            f"walk {seed}: {returns.min():+.1f}% to {returns.max():+.1f}% a year, smallest p {chance.min():.2f}, "
            f"{(chance < LEVEL).sum()} significant",
            flush=True,
        )


def race(options: argparse.Namespace) -> None:
    """A time beyond the limit counts as the limit."""
    warm_up()
    watches: dict[str, list[Stopwatch]] = defaultdict(list)
    for market in (each for rule in RULES for each in markets(options, rule)):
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
    warm_up()
    random, tried = (
        np.random.default_rng(0),
        [Planted(rule, options.days, seed) for seed in (100, 101) for rule in RULES],
    )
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
    install_rival()
    market = Planted("volume", 500, 100)
    race_rival(market, RIVAL_BEST["held"], 0.1)
    race_agent(market, SETTINGS.designs[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["planted", "walk", "race", "tune"])
    parser.add_argument("--days", type=int, default=5000, help="days to learn from, or in a random walk")
    parser.add_argument("--markets", type=int, default=5)
    parser.add_argument(
        "--limit", type=float, default=3, help="CPU seconds for each run of Stable-Baselines3"
    )
    parser.add_argument("--trials", type=int, default=30)
    chosen = parser.parse_args()
    torch.set_num_threads(1)
    globals()[chosen.what](chosen)
