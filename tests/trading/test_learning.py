import json
import math

import gymnasium
import numpy as np
import pytest
import torch
from markets import QUICK_AGENT, trainer_of
from torch import nn

from foresail.errors import ForesailError
from foresail.trading.agent import Agent
from foresail.trading.learning import Choice, QFunction, State, choose, learn, next_values
from foresail.trading.market import run_episode
from foresail.trading.settings import Design, LearningSettings
from foresail.trading.simulated import simulate

LEARNERS = ("dqn", "sarsa", "expected_sarsa")
START, GOAL, COLUMNS = 36, 47, 12


class Cliff:
    """Gymnasium's cliff walk as a `BatchEnv` with one empty exogenous state. Episodes start on every safe cell."""

    steps = 3

    def __init__(self):
        rules = gymnasium.make("CliffWalking-v1").unwrapped.P
        outcomes = np.array([[rules[cell][move][0][1:3] for move in range(4)] for cell in range(48)])
        outcomes[GOAL] = GOAL, 0
        self.leads_to, self.rewards = outcomes[..., 0], outcomes[..., 1]

    def start(self, random):
        self.cells = np.tile(np.arange(START + 1), (4, 10))
        return self.state(self.cells), random.integers(4, size=self.cells.shape)

    def step(self, actions):
        self.cells, rewards = self.leads_to[self.cells, actions], self.rewards[self.cells, actions]
        return self.state(self.cells), rewards

    def state(self, cells):
        return State(np.zeros(len(cells), int), cells[..., None], np.ones((*cells.shape, 4), bool))


class Lookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(48, 4))

    def forward(self, encoded, own):
        return nn.functional.embedding(own[..., 0], self.table)


@pytest.mark.parametrize("learner", LEARNERS)
def test_on_the_cliff_dqn_walks_the_edge_and_the_others_keep_away(learner):
    cliff, random = Cliff(), np.random.default_rng(0)
    q = QFunction(torch.zeros(1, 0), nn.Identity(), Lookup())
    settings = LearningSettings(rounds=150, batch_size=2, learning_rate=0.2, weight_decay=0, discount=1)
    list(learn(q, cliff, learner, settings, random))
    path = [START]
    while path[-1] != GOAL and len(path) < 30:
        move = choose(q, cliff.state(np.array([[path[-1]]])), 0, random).actions.item()
        path.append(cliff.leads_to[path[-1], move])
    above_the_cliff = [cell for cell in path if cell // COLUMNS == 2 and 0 < cell % COLUMNS < COLUMNS - 1]
    assert path[-1] == GOAL
    if learner == "dqn":
        assert (len(path) - 1, len(above_the_cliff)) == (13, 10)
        assert q.head.table[START].max().item() == pytest.approx(-13, abs=0.5)
    else:
        assert len(path) - 1 in (15, 17) and not above_the_cliff


def test_the_three_targets():
    choice = Choice(np.array([[[4.0, -np.inf, 2.0]]]), np.array([[[0.9, 0, 0.1]]]), np.array([[2]]))
    assert [next_values(learner, choice).item() for learner in LEARNERS] == pytest.approx([4, 2, 3.8])


def test_sarsa_learns_from_the_action_that_the_environment_then_receives(monkeypatch):
    cliff, in_targets, taken = Cliff(), [], []
    step = cliff.step
    cliff.step = lambda actions: (taken.append(actions), step(actions))[1]
    monkeypatch.setattr(
        "foresail.trading.learning.next_values",
        lambda learner, choice: (in_targets.append(choice.actions), next_values(learner, choice))[1],
    )
    q = QFunction(torch.zeros(1, 0), nn.Identity(), Lookup())
    list(learn(q, cliff, "sarsa", LearningSettings(rounds=1, exploration=0.5), np.random.default_rng(0)))
    assert len(np.unique(taken[1])) == 4
    assert np.array_equal(in_targets[:-1], taken[1:])


@pytest.fixture(scope="module")
def planted():
    market = simulate("volume", 7000, seed=0)
    trainer = trainer_of(market.bars, until=5000, capital=10**10)
    return trainer, growth(trainer, market.best_policy(trainer.experiment.exchange))


def growth(trainer, policy):
    return math.log(
        run_episode(policy, trainer.market())["equity"].iloc[-1] / trainer.experiment.settings.capital
    )


@pytest.mark.parametrize("mode", ["end_to_end", "frozen"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_each_agent_earns_most_of_what_the_best_policy_does_on_unseen_days(planted, learner, mode):
    trainer, best = planted
    agent, _ = trainer.train(Design(learner, mode), trainer.experiment.settings.agent)
    assert best > 1
    assert growth(trainer, trainer.policy(agent)) >= 0.8 * best
    pretrained = trainer.forecaster(trainer.experiment.settings.agent).encoder.state_dict()
    kept = all(
        torch.equal(pretrained[name], each) for name, each in agent.network["encoder"].state_dict().items()
    )
    assert kept == (mode == "frozen")


@pytest.mark.parametrize("design", [Design("sarsa", "end_to_end"), Design("dqn", "frozen")])
@pytest.mark.parametrize("encoder", ["lstm", "gru"])
def test_an_agent_repeats_with_its_seed_and_survives_storage(design, encoder, tmp_path):
    def trained(seed):
        trainer = trainer_of(
            simulate("volume", 300).bars, 250, seed, agent=QUICK_AGENT | {"encoder": encoder}
        )
        return trainer, trainer.train(design, trainer.experiment.settings.agent)[0]

    trainer, agent = trained(0)
    assert agent.weights() == trained(0)[1].weights() != trained(1)[1].weights()
    agent.save(tmp_path)
    loaded = Agent.load(tmp_path)
    assert (loaded.manifest, loaded.weights()) == (agent.manifest, agent.weights())
    assert np.array_equal(loaded.scalers.span, agent.scalers.span)
    assert growth(trainer, trainer.policy(loaded)) == growth(trainer, trainer.policy(agent))
    manifest = tmp_path / "agent.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(ForesailError, match="another version"):
        Agent.load(tmp_path)
