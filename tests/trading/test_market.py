import math

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from markets import bars_of, settings_of, trainer_of

from foresail.trading.exchange import Account, Action, Exchange
from foresail.trading.market import Market, run_episode, threshold_rule
from foresail.trading.simulated import simulate

HOLD, BUY, SELL = Action
WEEK = [
    ("2019-05-28", 42_000, 42_550),
    ("2019-05-29", 42_650, 41_800),
    ("2019-05-30", 42_200, 42_550),
    ("2019-05-31", 42_600, 42_500),
    ("2019-06-03", 42_950, 43_800),
    ("2019-06-04", 0, 43_800),
    ("2019-06-05", 44_050, 43_900),
]


def market_of(rows, cash=10_000_000, **costs):
    exchange = Exchange(bars_of(rows), settings_of(costs=costs).costs)
    return Market(exchange, np.zeros((len(rows), 1, 1), "float32"), range(len(rows) - 1), Account(cash))


def test_the_accounts_match_a_worked_example_to_the_won():
    """The example in docs/trading.md, and then a round trip under the next tax rate and across a halt."""
    actions = [BUY, HOLD, SELL, BUY, SELL, SELL]
    ledger = run_episode(lambda day, _: actions[day], market_of(WEEK))
    assert ledger.drop(columns="day").to_numpy().tolist() == [
        # shares, value, slippage, commission, tax, held, equity
        [234, 9_980_100, 4_990, 1_497, 0, 234, 13_413 + 234 * 41_800],
        [0, 0, 0, 0, 0, 234, 13_413 + 234 * 42_550],
        [-234, 9_968_400, 4_984, 1_494, 29_890, 0, 9_945_445],
        # 233 are asked for at the close, and the higher open leaves room for 231.
        [231, 9_921_450, 4_961, 1_488, 0, 231, 17_546 + 231 * 43_800],
        [0, 0, 0, 0, 0, 231, 17_546 + 231 * 43_800],
        [-231, 10_175_550, 5_088, 1_525, 25_426, 0, 10_161_057],
    ]


def test_the_state_and_the_reward():
    market = market_of(WEEK)
    assert market.reset()[0]["position"] == pytest.approx([0, 0, 0.00065])
    seen, reward, *_ = market.step(BUY)
    assert seen["position"] == pytest.approx([1, 41_800 / (9_985_090 / 234) - 1, 0.00365])
    assert reward == pytest.approx(math.log(9_794_613 / 10_000_000))


def test_a_fee_that_floats_would_round_down_is_whole():
    exchange = market_of([("2024-01-02", 10_000, 10_000)] * 2, slippage=0, tax=0.0023).exchange
    _, fill = exchange.fill(Account(0, 1000, 1), 1, -1000)
    assert (fill.commission, fill.tax) == (1_500, 23_000)


def test_the_market_passes_gymnasiums_checker():
    trainer = trainer_of(simulate("none", 300).bars, until=200)
    check_env(trainer.market(), skip_render_check=True)
    short = Market(
        trainer.experiment.exchange, trainer.training_set(5).windows, range(200), Account(1e7), length=20
    )
    check_env(short, skip_render_check=True)
    assert len(run_episode(lambda *_: HOLD, short)) == 20


@given(st.lists(st.sampled_from(Action), min_size=30, max_size=30), st.integers(1, 10**9), st.integers(0, 99))
def test_no_debt_no_shorting_and_every_won_accounted_for(actions, cash, seed):
    bars = simulate("none", 31, seed).bars
    bars.volume[seed % 31] = 0
    market = Market(Exchange(bars, settings_of().costs), np.zeros((31, 1, 1)), range(30), Account(cash))
    ledger = run_episode(lambda day, _: actions[day], market)
    spent = ledger["shares"] * bars.open[1:] + ledger[["slippage", "commission", "tax"]].sum(axis=1)
    left = cash - spent.cumsum()
    assert (left == ledger["equity"] - ledger["held"] * bars.close[1:]).all()
    assert (left >= 0).all() and (ledger["held"] >= 0).all() and (ledger % 1 == 0).all(axis=None)
    assert not ledger["shares"][bars.halted[1:]].any()


def test_many_accounts_at_once_move_as_each_would_alone():
    exchange, actions = market_of(WEEK).exchange, np.array([BUY, SELL, SELL, BUY])
    accounts = Account(np.array([1e6, 1e6, 0, 5e5]), np.array([0, 0, 9.0, 9]), np.array([0, 0, 4e4, 4e4]))
    together, _, rewards = exchange.step(accounts, np.arange(4), actions)
    for at, account in enumerate(zip(*accounts, strict=True)):
        alone, _, reward = exchange.step(Account(*account), at, actions[at])
        assert (*alone, reward) == (*(each[at] for each in together), rewards[at])


def test_the_threshold_rule():
    rule = threshold_rule(
        bars_of([("2024-01-02", 100, 100)] * 2), np.array([1.004, 1.006]), settings_of().threshold
    )
    assert [rule(day, Account(1000)) for day in (0, 1)] == [HOLD, BUY]
    assert [rule(0, Account(0, 10, paid)) for paid in (95, 100, 106)] == [SELL, HOLD, SELL]
