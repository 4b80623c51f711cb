"""Training on the past and trading what follows, fold by fold, for every agent, baseline and seed."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from foresail.evaluation.folds import Role
from foresail.execution.workers import Workers
from foresail.trading.agent import Agent
from foresail.trading.course import TRADED, Course
from foresail.trading.exchange import Account
from foresail.trading.market import follow
from foresail.trading.settings import AgentSettings
from foresail.trading.term import Term


class _Walk(NamedTuple):
    role: Role
    seed: int
    agents: Mapping[str, AgentSettings]


def walk_forward(
    course: Course, agents: Mapping[str, AgentSettings], seed: int, workers: Workers
) -> pd.DataFrame:
    """The ledgers of `follow` under `role`, `strategy`, `seed` and `fold`, with `agents` named by their design.

    An account runs on through the test's folds; only the agent is replaced. `attrs["losses"]` has each agent's
    loss by round, in the last fold under the first seed.
    """
    seeds = range(seed, seed + course.settings.seeds)
    walks = [_Walk(role, each, agents) for role in TRADED for each in seeds]
    with workers.sharing(course) as pool:
        ledgers, losses = zip(*pool.map(_walk, walks, "Training"), strict=True)
    joined = pd.concat(ledgers, ignore_index=True)
    joined.attrs["losses"] = losses[0]
    return joined


def _walk(course: Course, walk: _Walk) -> tuple[pd.DataFrame, dict[str, list[float]]]:
    accounts: dict[str, Account] = {}
    ledgers, losses = defaultdict(list), {}
    for fold in course.folds.numbers(walk.role):
        term = Term(course, fold, walk.seed)
        policies = term.baselines() if walk.role == "test" else {}
        for design in course.settings.designs:
            agent, losses[design.name] = term.train(design, walk.agents[design.name])
            policies[design.name] = term.policy(agent)
        for name, policy in policies.items():
            market = term.market(accounts.get(name))
            ledgers[name].append(follow(policy, market).assign(strategy=name, fold=fold))
            accounts[name] = market.account
    ledger = pd.concat([part for parts in ledgers.values() for part in parts])
    return ledger.assign(role=walk.role, seed=walk.seed), losses


def fit_selected(
    course: Course, agents: Mapping[str, AgentSettings], scores: pd.DataFrame, seed: int
) -> Agent:
    """The agent that validation chose, trained on every bar."""
    name = scores.loc[scores["selected"], "strategy"].item()
    design = next(design for design in course.settings.designs if design.name == name)
    return Term(course, course.folds.numbers("final")[0], seed).train(design, agents[name])[0]
