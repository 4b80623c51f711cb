"""Training on the past and trading what follows, fold by fold, for every agent, baseline and seed."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from foresail.evaluation.folds import Role
from foresail.execution.workers import Workers
from foresail.trading.agent import Agent
from foresail.trading.exchange import Account
from foresail.trading.folds import TRADED, Experiment, TrainingSet
from foresail.trading.market import Market, Policy, buy_and_hold, cash, run_episode, threshold_rule
from foresail.trading.network import PriceForecaster
from foresail.trading.performance import YEAR
from foresail.trading.settings import BUY_AND_HOLD, CASH, THRESHOLD, AgentSettings, Design


@dataclass
class FoldTrainer:
    """Trains agents for one fold under one seed, and gives the market that they then trade in.

    Whatever has the same settings shares its windows and its price forecaster.
    """

    experiment: Experiment
    fold: int
    seed: int
    _training_sets: dict[int, TrainingSet] = field(default_factory=dict)
    _forecasters: dict[AgentSettings, PriceForecaster] = field(default_factory=dict)

    @property
    def days(self) -> range:
        return self.experiment.folds.all[self.fold].days

    def training_set(self, length: int) -> TrainingSet:
        experiment = self.experiment
        fresh = TrainingSet(
            experiment.exchange, experiment.moves, experiment.scalers[self.fold], self.days.start, length
        )
        return self._training_sets.setdefault(length, fresh)

    def forecaster(self, settings: AgentSettings) -> PriceForecaster:
        if settings not in self._forecasters:
            self._forecasters[settings] = PriceForecaster.fit(
                self.training_set(settings.window), settings, self.seed
            )
        return self._forecasters[settings]

    def train(self, design: Design, settings: AgentSettings) -> tuple[Agent, list[float]]:
        """The agent and its loss by round."""
        training_set = self.training_set(settings.window)
        pretrained = self.forecaster(settings).encoder if design.mode == "frozen" else None
        agent = Agent.new(training_set, design, settings, self.seed, pretrained)
        return agent, list(agent.train(training_set))

    def policy(self, agent: Agent) -> Policy:
        windows = self.training_set(agent.manifest.settings.window).windows
        return agent.policy(self.experiment.exchange, windows, self.days)

    def baselines(self) -> dict[str, Policy]:
        settings = self.experiment.settings
        growth = self.forecaster(settings.agent).week_ahead(self.training_set(settings.agent.window).windows)
        rule = threshold_rule(self.experiment.bars, growth, settings.threshold)
        return {BUY_AND_HOLD: buy_and_hold, CASH: cash, THRESHOLD: rule}

    def market(self, account: Account | None = None) -> Market:
        """By default with the study's capital in cash."""
        settings = self.experiment.settings
        windows = self.training_set(settings.agent.window).windows
        return Market(
            self.experiment.exchange, windows, self.days, account or Account(float(settings.capital))
        )


def validation_growth(
    design: Design, seed: int, experiment: Experiment, settings: AgentSettings, fold: int
) -> float:
    """A search's objective: the yearly change in log equity, in percent."""
    trainer = FoldTrainer(experiment, experiment.folds.numbers("validation")[fold], seed)
    ledger = run_episode(trainer.policy(trainer.train(design, settings)[0]), trainer.market())
    return 100 * math.log(ledger["equity"].iloc[-1] / experiment.settings.capital) * YEAR / len(ledger)


def walk_forward(
    experiment: Experiment, agents: Mapping[str, AgentSettings], seed: int, workers: Workers
) -> pd.DataFrame:
    """The ledgers of `run_episode` under `role`, `strategy`, `seed` and `fold`, with `agents` named by their design.

    An account runs on through the test's folds; only the agent is replaced. `attrs["losses"]` has each agent's
    loss by round, in the last fold under the first seed.
    """
    seeds = range(seed, seed + experiment.settings.seeds)
    jobs = [(role, each) for role in TRADED for each in seeds]
    with workers.sharing(experiment) as pool:
        ledgers, losses = zip(*pool.map(partial(_trade_folds, agents), jobs, "Training"), strict=True)
    joined = pd.concat(ledgers, ignore_index=True)
    joined.attrs["losses"] = losses[0]
    return joined


def _trade_folds(
    agents: Mapping[str, AgentSettings], experiment: Experiment, job: tuple[Role, int]
) -> tuple[pd.DataFrame, dict[str, list[float]]]:
    role, seed = job
    accounts: dict[str, Account] = {}
    ledgers, losses = defaultdict(list), {}
    for fold in experiment.folds.numbers(role):
        trainer = FoldTrainer(experiment, fold, seed)
        policies = trainer.baselines() if role == "test" else {}
        for design in experiment.settings.designs:
            agent, losses[design.name] = trainer.train(design, agents[design.name])
            policies[design.name] = trainer.policy(agent)
        for name, policy in policies.items():
            market = trainer.market(accounts.get(name))
            ledgers[name].append(run_episode(policy, market).assign(strategy=name, fold=fold))
            accounts[name] = market.account
    ledger = pd.concat([part for parts in ledgers.values() for part in parts])
    return ledger.assign(role=role, seed=seed), losses


def fit_selected(
    experiment: Experiment, agents: Mapping[str, AgentSettings], scores: pd.DataFrame, seed: int
) -> Agent:
    """The agent that validation chose, trained on every bar."""
    name = scores.loc[scores["selected"], "strategy"].item()
    design = next(design for design in experiment.settings.designs if design.name == name)
    return FoldTrainer(experiment, experiment.folds.numbers("final")[0], seed).train(design, agents[name])[0]
