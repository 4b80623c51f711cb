"""The daily step of paper trading: learn a little online, decide, and send the order at most once.

An order carries no id of ours, so the broker cannot recognise a repeat. The intent is therefore written down before
it is sent, and from then on the order is only ever looked up, unless the broker has plainly refused it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.trading.agent import Agent
from foresail.trading.bars import Bars, check_bars, read_bars
from foresail.trading.brokers.base import Broker, Order, RefusedError, UnansweredError
from foresail.trading.brokers.kiwoom import KiwoomBroker
from foresail.trading.brokers.kiwoom_client import Keys, KiwoomClient
from foresail.trading.brokers.local import LocalBroker
from foresail.trading.exchange import Account, Action, Exchange, allowed_actions
from foresail.trading.inputs import moves_of, windows_of
from foresail.trading.journal import Checkpoint, Entry, Journal, Status
from foresail.trading.learning import HistoricalEnv, State
from foresail.trading.settings import TradingSettings

_OUTCOME = {"number", "quantity", "filled", "price"}
_ONLINE_RATE = 0.05  # of the training rate, so that no one day undoes what the history taught
_LARGEST_REWARD = 0.4  # beyond the price limit, a change in equity was a deposit or a withdrawal


@dataclass(frozen=True)
class PaperDay:
    """`repeated` is set if the newest bar had been decided on by an earlier run."""

    table: Table
    entry: Entry
    repeated: bool
    journal: pd.DataFrame


def trade_on_paper(
    folder: Path, agent: Agent, sources: Sources, settings: TradingSettings, credentials: Mapping[str, Any]
) -> PaperDay:
    """One step with the study's broker, whose records are kept in a folder of its own under `folder`."""
    paper = settings.paper
    broker: Broker
    if paper.broker == "kiwoom" and paper.code:
        broker = KiwoomBroker(KiwoomClient(paper.url, Keys.among(credentials, paper.credentials)), paper.code)
        _require_usable(broker.bars(), agent, settings)
        with Journal.open(folder / f"kiwoom_{paper.code}") as journal:
            return paper_step(broker, agent, journal, settings)
    # Opening the account fills its orders, so bad data must be stopped before that.
    table = read_bars(sources, settings)
    _require_usable(table, agent, settings)
    records = folder / ("local_simulated" if table.schema.simulated else "local")
    with Journal.open(records) as journal:
        broker = LocalBroker(records / "account.json", table, settings.costs, settings.capital)
        return paper_step(broker, agent, journal, settings)


def paper_step(broker: Broker, agent: Agent, journal: Journal, settings: TradingSettings) -> PaperDay:
    """Settle earlier orders, learn, decide at the newest close, and place the order, each at most once a bar."""
    table = broker.bars()
    exchange = Exchange(Bars.of(table), settings.costs)
    date = str(exchange.bars.dates[-1])
    entries = [follow_up(broker, journal, entry) for entry in journal.entries()]
    if entries and entries[-1].date > date:
        raise ForesailError(f"The bars end on {date}, but {entries[-1].date} has been traded on already.")
    repeated = bool(entries) and entries[-1].date == date
    entry = entries[-1] if repeated else _decide(broker, agent, journal, exchange, settings.paper.learn)
    if entry.status in ("decided", "refused"):
        action = Action[entry.action.upper()]
        shares = exchange.order(broker.account(), len(exchange.bars) - 1, action, broker.headroom)
        entry = send(broker, journal, entry, int(shares))
    return PaperDay(table, entry, repeated, journal.to_frame())


def _decide(broker: Broker, agent: Agent, journal: Journal, exchange: Exchange, learns: bool) -> Entry:
    """With the agent as it has learned so far, or afresh if the study has trained a new one."""
    bars, day, weights = exchange.bars, len(exchange.bars) - 1, agent.weights()
    date, origin = str(bars.dates[day]), hashlib.sha256(weights).hexdigest()
    checkpoint = journal.checkpoint()
    if checkpoint is None or checkpoint.origin != origin:
        checkpoint = Checkpoint(origin, weights, checkpoint.learned_until if checkpoint else "")
    agent = agent.with_weights(checkpoint.weights)
    windows = windows_of(moves_of(bars), agent.scalers, agent.manifest.settings.window)
    if learns and date > agent.manifest.until:
        unlearned = [entry for entry in journal.entries() if entry.date >= checkpoint.learned_until]
        learn_online(agent, exchange, windows, unlearned)
        checkpoint = Checkpoint(origin, agent.weights(), unlearned[-1].date if unlearned else "")
    account = broker.account()
    action = agent.policy(exchange, windows, range(day, day + 1))(day, account)
    entry = Entry.parse(
        account._asdict()
        | {"date": date, "close": bars.close[day], "equity": exchange.equity(account, day)}
        | {"action": action.name.lower(), "status": "no_order" if action == Action.HOLD else "decided"}
    )
    journal.add(entry, checkpoint)
    return entry


def _require_usable(table: Table, agent: Agent, settings: TradingSettings) -> None:
    check_bars(table, settings.data, settings.splits).raise_if_failed()
    manifest, newest = agent.manifest, str(Bars.of(table).dates[-1])
    if manifest.simulated and not table.schema.simulated:
        raise ForesailError(
            "The agent was trained on simulated data, and these bars are real. Run the study on real bars first."
        )
    if newest < manifest.until:
        raise ForesailError(
            f"The finished bars end on {newest}, but the agent was trained up to {manifest.until} and has seen what "
            "follows. Wait for newer bars, or run the study again with an earlier data.end."
        )


def send(broker: Broker, journal: Journal, entry: Entry, shares: int) -> Entry:
    """`shares` is negative to sell. A refusal is recorded and raised, and a later run may try again."""
    if shares == 0:
        return journal.amend(entry, status="no_order")
    today = broker.today()
    earlier = broker.orders(today)
    if waiting := [order.number for order in earlier if order.open]:
        raise RefusedError(
            f"Order {waiting[0]} for this stock is still open at the broker, so no other was sent. Run again once it "
            "is filled or cancelled."
        )
    numbers = [order.number for order in earlier]
    entry = journal.amend(
        entry, status="unconfirmed", quantity=abs(shares), sent_on=today, earlier_orders=numbers
    )
    try:
        entry = journal.amend(entry, status="placed", number=broker.place(shares))
    except RefusedError:
        journal.amend(entry, status="refused")
        raise
    except UnansweredError as error:
        entry = follow_up(broker, journal, entry)
        if entry.status == "unconfirmed":
            raise UnansweredError(
                f"{error.message} The broker does not list the order yet. It will not be sent again; the next run "
                "looks for it."
            ) from None
        return entry
    return follow_up(broker, journal, entry)


def follow_up(broker: Broker, journal: Journal, entry: Entry) -> Entry:
    """`entry` with what the broker now says of its order, if that was still unsettled."""
    if entry.status not in ("unconfirmed", "placed"):
        return entry
    order = next((order for order in broker.orders(entry.sent_on) if _matches(order, entry)), None)
    if order is None:
        return journal.amend(entry, status="lost") if entry.sent_on < broker.today() else entry
    return journal.amend(entry, status=_status(order), **order.model_dump(include=_OUTCOME))


def _matches(order: Order, entry: Entry) -> bool:
    if entry.number:
        return order.number == entry.number
    return order.number not in entry.earlier_orders and order.quantity == entry.quantity


def _status(order: Order) -> Status:
    if order.open:
        return "placed"
    return "filled" if order.filled == order.quantity else "partial" if order.filled else "lapsed"


class ReplayEnv:
    """A `BatchEnv` that replays journal entries one bar apart, with their real actions and rewards in `unit`s."""

    steps = 1

    def __init__(self, exchange: Exchange, pairs: Sequence[tuple[Entry, Entry]], unit: float) -> None:
        self.exchange, self.pairs, self.unit = exchange, pairs, unit

    def start(self, random: np.random.Generator) -> tuple[State, np.ndarray]:
        earlier = [before for before, _ in self.pairs]
        return self._state(earlier), _taken(earlier)

    def step(self, actions: np.ndarray) -> tuple[State, np.ndarray]:
        rewards = np.array([[_reward(*pair)] for pair in self.pairs])
        return self._state([after for _, after in self.pairs]), rewards / self.unit

    def _state(self, entries: list[Entry]) -> State:
        bars = self.exchange.bars
        days = np.array([bars.find(entry.date) for entry in entries])
        # The gain is kept as it was, although a split may have changed the prices since.
        cash, shares, paid = np.array(
            [(each.cash, each.shares, each.paid / each.close) for each in entries]
        ).T
        position = self.exchange.position(Account(cash, shares, paid * bars.close[days]), days)[:, None]
        return State(days, position, allowed_actions(position), _taken(entries))


def learn_online(agent: Agent, exchange: Exchange, windows: np.ndarray, entries: Sequence[Entry]) -> None:
    """One round on all the bars, then one on each step between `entries`, whose orders are all settled."""
    manifest, bars = agent.manifest, exchange.bars
    rate = _ONLINE_RATE * manifest.settings.learning_rate
    gentle = manifest.settings.model_copy(update={"rounds": 1, "learning_rate": rate})
    seed = manifest.seed + int(bars.dates[-1].astype(int))
    list(agent.learn(HistoricalEnv(exchange, range(len(bars) - 1), manifest.unit), windows, gentle, seed))
    pairs = [
        (before, after)
        for before, after in pairwise(entries)
        if bars.find(before.date) + 1 == bars.find(after.date)
        and min(before.equity, after.equity) > 0
        and abs(_reward(before, after)) < _LARGEST_REWARD
    ]
    if pairs:
        list(agent.learn(ReplayEnv(exchange, pairs, manifest.unit), windows, gentle, seed))


def _taken(entries: list[Entry]) -> np.ndarray:
    """[S, 1] An order that was never filled counts as a hold."""
    return np.array([[Action[entry.action.upper()] if entry.filled else Action.HOLD] for entry in entries])


def _reward(before: Entry, after: Entry) -> float:
    return float(np.log(after.equity / before.equity))
