"""The contract of every broker, then what is particular to each."""

import numpy as np
import pytest
from markets import settings_of

from foresail.errors import ForesailError
from foresail.trading.bars import FIELDS, Bars
from foresail.trading.brokers.base import RefusedError, UnansweredError
from foresail.trading.brokers.kiwoom_client import Keys


def test_the_bars_are_the_finished_days(desk, frame):
    bars = Bars.of(desk.broker().bars())
    assert np.array_equal(bars.dates, frame["date"][:281])
    assert all(np.array_equal(getattr(bars, name), frame[name][:281]) for name in FIELDS)


def test_a_round_trip(desk, frame):
    bought, sold = frame["open"][281:283]
    broker = desk.broker()
    assert (broker.account(), broker.orders(broker.today())) == ((10_000_000, 0, 0), [])
    date, number = broker.today(), broker.place(10)
    assert [(order.number, order.quantity) for order in desk.broker().orders(date)] == [(number, 10)]
    desk.next_day()
    broker = desk.broker()
    (order,) = broker.orders(date)
    assert (order.filled, order.price, order.open) == (10, bought, False)
    assert broker.today() > date and broker.orders(broker.today()) == []
    assert broker.account() == (10_000_000 - 10 * bought, 10, bought)
    broker.place(-10)
    desk.next_day()
    assert desk.broker().account() == (10_000_000 + 10 * (sold - bought), 0, 0)


@pytest.mark.parametrize("shares", [-1, 10**6])
def test_shorting_and_borrowing_are_refused(desk, shares):
    with pytest.raises(RefusedError):
        desk.broker().place(shares)
    assert desk.count_orders() == 0


def test_a_local_order_lapses_on_a_halted_day(local_desk, frame):
    local_desk.frame = frame.assign(volume=frame["volume"].mask(frame.index == 281, 0))
    date = (broker := local_desk.broker()).today()
    broker.place(10)
    local_desk.day += 2
    (order,) = local_desk.broker().orders(date)
    assert (order.filled, order.open) == (0, False)


@pytest.mark.parametrize("ratio", [50, 1.1, 0.5])
def test_a_local_account_follows_a_split(local_desk, frame, ratio):
    local_desk.broker().place(10)
    local_desk.next_day()
    cash, _, paid = local_desk.broker().account()
    local_desk.frame = frame.assign(**{name: frame[name] / ratio for name in FIELDS[:4]})
    assert local_desk.broker().account() == pytest.approx((cash, 10 * ratio, paid / ratio))


def test_a_corrected_close_is_no_split(local_desk, frame):
    local_desk.broker().place(10)
    local_desk.next_day()
    local_desk.frame = frame.assign(close=frame["close"].mask(frame.index == 281, 1.25 * frame["close"]))
    mistyped = local_desk.broker().account()
    local_desk.frame = frame
    assert local_desk.broker().account() == mistyped


def test_a_local_account_is_not_wound_back_or_overwritten(local_desk):
    local_desk.broker()
    local_desk.day -= 1
    with pytest.raises(ForesailError, match="no bar for that day"):
        local_desk.broker()
    local_desk.path.write_text("{")
    with pytest.raises(ForesailError, match="damaged"):
        local_desk.broker()
    assert local_desk.path.read_text() == "{"


def test_pages_are_followed_at_a_pace_that_meets_no_rate_limit(kiwoom, kiwoom_desk):
    kiwoom.interval = 0.05
    assert len(Bars.of(kiwoom_desk.broker(spacing=0.06).bars())) == 281
    assert kiwoom.calls == ["ka10081"] * 3


@pytest.mark.parametrize("fault", ["expired", "unauthorised"])
def test_a_bad_token_is_renewed_once(kiwoom, kiwoom_desk, fault):
    broker = kiwoom_desk.broker()
    kiwoom.faults["kt10000"] = [fault]
    broker.place(1)
    assert (len(kiwoom.tokens), len(kiwoom.orders)) == (2, 1)
    kiwoom.faults["kt10000"] = [fault] * 2
    with pytest.raises(RefusedError):
        broker.place(1)
    assert (len(kiwoom.tokens), len(kiwoom.orders)) == (3, 1)


def test_a_token_is_kept_until_its_time_is_up(kiwoom, kiwoom_desk):
    broker = kiwoom_desk.broker()
    broker.account()
    assert len(kiwoom.tokens) == 1
    kiwoom.day += 1
    broker.account()
    assert (len(kiwoom.tokens), len(kiwoom.calls)) == (2, 4)


def test_a_rate_limit_is_waited_out_but_not_for_ever(kiwoom, kiwoom_desk):
    kiwoom.faults["kt10000"] = ["busy"] * 2
    kiwoom_desk.broker().place(1)
    kiwoom.faults["kt10000"] = ["busy"] * 9
    with pytest.raises(RefusedError, match="1700"):
        kiwoom_desk.broker().place(1)
    assert len(kiwoom.orders) == 1


def test_an_unknown_stock_shares_its_code_with_a_rate_limit_and_is_not_retried(kiwoom, kiwoom_desk):
    with pytest.raises(RefusedError, match=r"Check paper\.code"):
        kiwoom_desk.broker(code="999999").bars()
    assert len(kiwoom.calls) == 1


def test_only_a_question_is_asked_again_after_no_answer(kiwoom, kiwoom_desk):
    kiwoom.faults["kt00001"], kiwoom.faults["kt10000"] = ["gateway"], ["gateway"]
    assert kiwoom_desk.broker().account().cash == 10_000_000
    with pytest.raises(UnansweredError):
        kiwoom_desk.broker().place(1)
    assert len(kiwoom.orders) == 1


def test_try_again_is_obeyed_for_a_question_but_not_for_ever(kiwoom, kiwoom_desk):
    kiwoom.faults["kt00001"] = ["later"] * 2
    assert kiwoom_desk.broker().account().cash == 10_000_000
    kiwoom.faults["kt00001"] = ["later"] * 9
    with pytest.raises(RefusedError, match=r"RC9002.*in a few minutes"):
        kiwoom_desk.broker().account()
    assert kiwoom.calls.count("kt00001") == 3 + 4


@pytest.mark.parametrize(("fault", "orders"), [("later", 0), ("later_but_done", 1)])
def test_try_again_never_sends_an_order_twice(kiwoom, kiwoom_desk, fault, orders):
    kiwoom.faults["kt10000"] = [fault]
    with pytest.raises(UnansweredError, match="RC9002"):
        kiwoom_desk.broker().place(1)
    assert (kiwoom.calls.count("kt10000"), len(kiwoom.orders)) == (1, orders)


def test_no_message_shows_a_key(kiwoom_desk):
    with pytest.raises(RefusedError, match="Check the appkey") as refused:
        kiwoom_desk.broker(secretkey="wrong-secret").account()
    with pytest.raises(ForesailError, match=r"credentials\.yml") as missing:
        Keys.among({"kiwoom": {"appkey": "wrong-secret"}}, "kiwoom")
    assert "wrong-secret" not in f"{refused.value} {missing.value}"


@pytest.mark.parametrize("url", ["https://api.kiwoom.com", "http://127.0.0.1:80@broker.invalid"])
def test_the_settings_have_no_way_to_real_money(url):
    with pytest.raises(ForesailError, match="no real-money mode"):
        settings_of(paper={"url": url})
