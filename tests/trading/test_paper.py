import sqlite3
from contextlib import closing

import numpy as np
import pytest
from markets import QUICK_AGENT, frame_of, settings_of, table_of, trainer_of

from foresail.data.sources import Sources
from foresail.errors import ForesailError
from foresail.trading.agent import Agent
from foresail.trading.bars import Bars
from foresail.trading.brokers.base import RefusedError, UnansweredError
from foresail.trading.exchange import Action
from foresail.trading.journal import Journal
from foresail.trading.market import run_episode
from foresail.trading.paper import ReplayEnv, paper_step, trade_on_paper
from foresail.trading.settings import Design
from foresail.trading.simulated import simulate


class Death(BaseException):
    """Stands for the process being killed."""


@pytest.fixture(scope="module")
def agent(frame):
    trainer = trainer_of(Bars.of(table_of(frame)), 270, agent=QUICK_AGENT)
    return trainer.train(Design("sarsa", "end_to_end"), trainer.experiment.settings.agent)[0]


@pytest.fixture
def step(agent, tmp_path, monkeypatch):
    """A step of an agent that trades every day."""
    monkeypatch.setattr(
        Agent, "policy", lambda *_: lambda _, account: Action.SELL if account.shares else Action.BUY
    )

    def step(broker):
        with Journal.open(tmp_path) as journal:
            return paper_step(broker, agent, journal, settings_of())

    return step


def checkpoint(folder):
    with Journal.open(folder) as journal:
        return journal.checkpoint()


def test_running_twice_orders_once_and_learns_once(desk, step, tmp_path, agent):
    weights = [agent.weights()]
    for day in range(3):
        first = step(desk.broker())
        weights.append(checkpoint(tmp_path).weights)
        second = step(desk.broker())
        assert (first.repeated, second.repeated, second.entry) == (False, True, first.entry)
        assert (desk.count_orders(), checkpoint(tmp_path).weights) == (day + 1, weights[-1])
        desk.next_day()
    assert len(set(weights)) == 4 and agent.weights() == weights[0]
    assert second.journal["action"].tolist() == ["buy", "sell", "buy"]
    assert second.journal["status"][1] == "filled"


@pytest.mark.parametrize("write", range(3))
@pytest.mark.parametrize("written", [False, True])
def test_dying_at_any_write_never_doubles_an_order(desk, step, monkeypatch, write, written):
    """The writes are the decision, the intent to send, and the order's number."""
    count = iter(range(99))

    def mortal(method):
        def call(*arguments, **changes):
            if next(count) != write:
                return method(*arguments, **changes)
            if written:
                method(*arguments, **changes)
            raise Death

        return call

    for name in ("add", "amend"):
        monkeypatch.setattr(Journal, name, mortal(getattr(Journal, name)))
    with pytest.raises(Death):
        step(desk.broker())
    step(desk.broker())
    never_sent = (write, written) == (1, True)
    assert desk.count_orders() == (0 if never_sent else 1)
    desk.next_day()
    first = step(desk.broker()).journal.iloc[0]
    assert (first["status"] == "lost", first["filled"] > 0) == (never_sent, not never_sent)


def test_after_a_timeout_the_order_is_looked_up_and_told_from_an_earlier_one(kiwoom, kiwoom_desk, step):
    close = kiwoom.frame["close"][280]
    quantity = int(10_000_000 // (close * 1.3 * 1.0005 * 1.00015))
    kiwoom.trade(quantity, 1), kiwoom.trade(quantity, -1)
    kiwoom.faults["kt10000"] = ["silent"]
    entry = step(kiwoom_desk.broker(timeout=1)).entry
    assert (entry.status, entry.number, entry.quantity, kiwoom.calls.count("kt10000")) == (
        "filled",
        "3",
        quantity,
        1,
    )


def test_an_order_that_cannot_be_found_is_not_sent_again(kiwoom, kiwoom_desk, step):
    kiwoom.faults["kt10000"] = ["dropped"]
    with pytest.raises(UnansweredError, match="will not be sent again"):
        step(kiwoom_desk.broker(timeout=1))
    assert step(kiwoom_desk.broker()).entry.status == "unconfirmed"
    assert kiwoom.calls.count("kt10000") == 1


def test_an_order_refused_by_a_closed_market_is_tried_again(kiwoom, kiwoom_desk, step):
    kiwoom.closed = True
    with pytest.raises(RefusedError, match="between 09:00 and 15:20"):
        step(kiwoom_desk.broker())
    kiwoom.closed = False
    assert (step(kiwoom_desk.broker()).entry.status, len(kiwoom.orders)) == ("filled", 1)


def test_a_partial_fill_is_recorded_and_only_what_is_held_is_sold(kiwoom, kiwoom_desk, step):
    kiwoom.fill_share = 0.5
    bought = step(kiwoom_desk.broker()).entry
    assert (bought.status, bought.filled) == ("placed", bought.quantity // 2)
    assert step(kiwoom_desk.broker()).entry == bought
    kiwoom_desk.next_day()
    day = step(kiwoom_desk.broker())
    assert (day.journal["status"][0], day.entry.action, day.entry.quantity) == (
        "partial",
        "sell",
        bought.filled,
    )


def test_nothing_is_sent_beside_an_open_order(kiwoom, kiwoom_desk, step):
    kiwoom.fill_share = 0
    kiwoom.trade(5, 1)
    with pytest.raises(RefusedError, match="still open"):
        step(kiwoom_desk.broker())
    assert len(kiwoom.orders) == 1


def test_each_lived_day_is_learned_once_with_its_real_action_and_reward(local_desk, step, agent, monkeypatch):
    envs, learn = [], Agent.learn
    monkeypatch.setattr(
        Agent, "learn", lambda self, env, *rest: (envs.append(env), learn(self, env, *rest))[1]
    )
    for _ in range(4):
        journal = step(local_desk.broker()).journal
        local_desk.next_day()
    lived = []
    for env in (each for each in envs if isinstance(each, ReplayEnv)):
        (state, taken), (following, reward) = env.start(None), env.step(None)
        lived.append((state.exogenous.item(), taken.item(), following.logged.item(), reward.item()))
    rewards = np.diff(np.log(journal["equity"])) / agent.manifest.unit
    expected = [(280, Action.BUY, Action.SELL, rewards[0]), (281, Action.SELL, Action.BUY, rewards[1])]
    assert np.array(lived) == pytest.approx(np.array(expected))


def test_without_learning_the_local_account_repeats_the_backtest(tmp_path):
    bars = simulate("momentum", 1512).bars
    given = {"agent": {"rounds": 10}, "paper": {"learn": False}, "costs": {"tax": 0}}
    trainer, frame = trainer_of(bars, 1500, **given), frame_of(bars)
    agent, _ = trainer.train(Design("dqn", "end_to_end"), trainer.experiment.settings.agent)
    settings = settings_of(data={"simulated": True}, **given)
    for day in range(1500, 1512):
        journal = trade_on_paper(
            tmp_path, agent, Sources.from_frame(frame[: day + 1], settings.data), settings, {}
        ).journal
    ledger = run_episode(trainer.policy(agent), trainer.market())
    assert journal["equity"][1:].tolist() == ledger["equity"].tolist()
    assert np.count_nonzero(ledger["shares"]) >= 2
    real = settings_of(**given)
    with pytest.raises(ForesailError, match="trained on simulated data"):
        trade_on_paper(tmp_path, agent, Sources.from_frame(frame, real.data), real, {})
    with pytest.raises(ForesailError, match="has seen what follows"):
        trade_on_paper(tmp_path, agent, Sources.from_frame(frame[:1400], real.data), settings, {})


def test_an_account_on_real_bars_does_not_continue_a_simulated_one(agent, frame, tmp_path):
    for day, simulated in ((280, True), (281, False)):
        settings = settings_of(data={"simulated": simulated}, paper={"learn": False})
        sources = Sources.from_frame(frame[: day + 1], settings.data)
        journal = trade_on_paper(tmp_path, agent, sources, settings, {}).journal
    assert journal["date"].tolist() == [f"{frame['date'][281]:%Y-%m-%d}"]


def test_a_journal_is_used_by_one_step_and_one_version(tmp_path):
    with (
        Journal.open(tmp_path),
        pytest.raises(ForesailError, match="Another paper step"),
        Journal.open(tmp_path),
    ):
        pass
    with closing(sqlite3.connect(tmp_path / "journal.db")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(ForesailError, match="newer Foresail"), Journal.open(tmp_path):
        pass
