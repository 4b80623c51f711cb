from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markets import QUICK_AGENT, experiment_of, trainer_of

from foresail.errors import ForesailError
from foresail.execution.workers import Workers
from foresail.trading.agent import state_maps
from foresail.trading.bars import FIELDS
from foresail.trading.performance import score, verdict
from foresail.trading.settings import Design
from foresail.trading.simulated import simulate
from foresail.trading.tuning import tune_agents
from foresail.trading.walk_forward import walk_forward

FREE = {"tax": 0, "slippage": 0, "commission": 0}


def ledgers_of(bars, **settings):
    experiment = experiment_of(bars, **({"seeds": 1, "backtest": {"folds": 2}} | settings))
    agents = {design.name: experiment.settings.agent for design in experiment.settings.designs}
    return walk_forward(experiment, agents, 0, Workers(1))


def test_changing_future_prices_changes_no_earlier_action():
    bars, other, cut = simulate("momentum", 500).bars, simulate("none", 500, seed=9).bars, 420
    changed = {name: np.append(getattr(bars, name)[:cut], 3 * getattr(other, name)[cut:]) for name in FIELDS}
    settings = {"learners": "sarsa", "agent": {"rounds": 8, "window": 5}, "costs": FREE}
    before, after = (ledgers_of(each, **settings) for each in (bars, replace(bars, **changed)))
    earlier = before["day"] < cut
    pd.testing.assert_frame_equal(before[earlier], after[earlier])
    traded = before[earlier & (before["shares"] != 0)]["strategy"].value_counts()
    assert traded["sarsa"] > 10 and traded["sarsa_frozen"] > 10
    on_the_day = before["day"] == cut  # filled at a changed price, but decided before it
    assert np.sign(before["shares"][on_the_day]).equals(np.sign(after["shares"][on_the_day]))
    assert not before["equity"].equals(after["equity"])


def test_no_agent_shows_a_significant_profit_on_a_random_walk():
    ledgers = ledgers_of(simulate("none", 1500).bars, agent={"rounds": 20}, backtest={"folds": 1})
    scores = score(ledgers, 10_000_000)
    assert scores["p_vs_cash"].count() == 6 and scores["p_vs_cash"].min() > 0.05
    assert verdict(scores) != "beats"


def test_an_account_runs_on_through_the_folds():
    ledgers = ledgers_of(simulate("none", 400).bars, learners="dqn", modes="end_to_end", agent=QUICK_AGENT)
    held = ledgers[ledgers["strategy"] == "buy_and_hold"]
    assert held["day"].tolist() == list(range(200, 400)) and held["fold"].nunique() == 2
    assert np.flatnonzero(held["shares"]).tolist() == [0]
    assert ledgers.loc[ledgers["role"] == "validation", "day"].max() == 199


def made_up(growth, validation=None):
    """Ledgers from each strategy's daily changes in log equity, with 100 traded and 3 paid on the first day."""
    parts = []
    for role, strategies in (("test", growth), ("validation", validation or {"dqn": [0.0]})):
        for name, changes in strategies.items():
            first = np.arange(len(changes)) == 0
            columns = {
                "equity": 100 * np.exp(np.cumsum(changes)),
                "held": 1,
                "shares": 1 * first,
                "value": 100 * first,
            }
            fees = dict.fromkeys(("slippage", "commission", "tax"), 1 * first)
            parts.append(pd.DataFrame(columns | fees).assign(role=role, strategy=name, seed=0))
    return pd.concat(parts, ignore_index=True)


def test_the_figures_of_a_known_curve():
    returns = np.array([-0.1, 0.25, -0.2, -0.25, 1.0] + [0] * 495)
    still = np.zeros(500)
    ledgers = made_up(
        {"dqn": np.log1p(returns), "sarsa": still, "buy_and_hold": still, "cash": still, "threshold": still},
        validation={"dqn": [0.001], "sarsa": [0.002]},
    )
    scores = score(ledgers, 100).set_index("strategy")
    expected = {
        "total_return": 35,
        "annual_return": 100 * (1.35**0.5 - 1),
        "max_drawdown": 40,
        "turnover": 0.5,
    }
    expected |= {"sharpe": returns.mean() / returns.std() * 250**0.5, "costs": 3, "trades": 1}
    assert scores.loc["dqn", list(expected)].to_dict() == pytest.approx(expected)
    assert scores.index[scores["selected"]].tolist() == ["sarsa"]
    assert scores.loc["sarsa", ["sharpe", "p_vs_cash"]].tolist() == [0, 1]


def test_the_interval_and_the_verdict_allow_for_luck():
    random, wins, covered = np.random.default_rng(0), 0, 0
    for _ in range(40):
        growth = {
            name: random.normal(0, 0.01, 250) for name in ("dqn", "sarsa", "c", "d", "e", "buy_and_hold")
        }
        scores = score(made_up(growth | dict.fromkeys(("cash", "threshold"), np.zeros(250))), 100)
        wins += verdict(scores) == "beats"
        own = scores.set_index("strategy").loc["dqn"]
        covered += own["sharpe_lo95"] < 0.005 * 250**0.5 < own["sharpe_hi95"]
    assert wins <= 5 and covered >= 35
    assert own["sharpe_hi95"] - own["sharpe_lo95"] == pytest.approx(2 * 1.96, rel=0.25)
    rivals = {"buy_and_hold": growth["dqn"], "cash": np.zeros(250), "threshold": np.zeros(250)}
    leads = {"beats": 0.005, "ahead": 0.0001, "behind": -0.0001}
    noise = growth["sarsa"] - growth["sarsa"].mean()
    for expected, lead in leads.items():
        assert verdict(score(made_up(rivals | {"dqn": growth["dqn"] + noise + lead}), 100)) == expected


def test_the_maps_show_the_planted_rule():
    trainer = trainer_of(simulate("volume", 3000).bars, 2900, agent={"rounds": 15})
    agent, _ = trainer.train(Design("dqn", "end_to_end"), trainer.experiment.settings.agent)
    in_cash, in_shares = state_maps(agent, trainer.experiment.exchange)
    buys, values = in_cash.trades.mean(axis=1), in_cash.value.mean(axis=1)
    assert buys.iloc[0] < 25 and buys.iloc[-1] > 60 and values.iloc[-1] > values.iloc[0]
    assert in_shares.trades.shape == (7, 7)


def test_a_search_sees_only_the_validation_days():
    bars = simulate("momentum", 400, seed=3).bars
    search = {"method": "grid", "space": {"agent": {"rounds": [1, 12]}}}

    def searched(bars, search=search):
        experiment = experiment_of(
            bars, learners="dqn", modes="end_to_end", agent=QUICK_AGENT, search=search, costs=FREE
        )
        return tune_agents(experiment, 0, Workers(1), "")

    tuning, blind = (
        searched(bars),
        searched(replace(bars, close=np.append(bars.close[:200], bars.close[:199:-1]))),
    )
    scores = [(trial.score, trial.point["rounds"]) for trial in tuning.searches["dqn"].trials]
    assert scores == [(trial.score, trial.point["rounds"]) for trial in blind.searches["dqn"].trials]
    assert len(dict(scores)) > 1 and (max(scores)[0], tuning.agents["dqn"].rounds) in scores
    with pytest.raises(ForesailError, match="Did you mean 'dqn'"):
        searched(bars, {"space": {"dqm": {"rounds": [1]}}})


def test_a_search_run_again_gives_each_agent_its_own_trials(tmp_path):
    search = {"method": "random", "trials": 2}
    bars = simulate("momentum", 400).bars
    experiment = experiment_of(bars, learners="dqn", agent=QUICK_AGENT, search=search, costs=FREE)
    first, again = (tune_agents(experiment, 0, Workers(1), "", tmp_path).searches for _ in range(2))
    assert first["dqn"].trials != first["dqn_frozen"].trials
    assert again == first


@pytest.mark.parametrize(
    ("days", "settings", "message"),
    [
        (100, {}, "at least 260"),
        (400, {"backtest": {"start": "2026-02-01"}}, "can be from 2026-10-12"),
        (400, {"capital": 1000}, "too little for a share"),
        (400, {"costs": {"commission": 0.35}}, "0.00015 for 0.015%"),
        (400, {"data": {"past": ["news"]}}, "Remove 'past'"),
    ],
)
def test_settings_that_cannot_work_are_refused(days, settings, message):
    with pytest.raises(ForesailError, match=message):
        experiment_of(simulate("none", days).bars, **settings)
