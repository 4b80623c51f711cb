"""The daily step of paper trading."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.trading.agent import Agent
from foresail.trading.bars import Bars
from foresail.trading.brokers.base import Broker
from foresail.trading.brokers.kiwoom import KiwoomBroker
from foresail.trading.brokers.kiwoom_client import Keys, KiwoomClient
from foresail.trading.brokers.local import LocalBroker
from foresail.trading.checks import check_bars
from foresail.trading.exchange import Action, Exchange
from foresail.trading.inputs import moves_of, windows_of
from foresail.trading.journal import Entry, Journal, Progress
from foresail.trading.online import learn_online
from foresail.trading.orders import follow_up, send
from foresail.trading.reading import read_bars
from foresail.trading.settings import TradingSettings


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
    progress = journal.progress()
    if progress is None or progress.origin != origin:
        progress = Progress(origin, weights, progress.learned_until if progress else "")
    agent = agent.with_weights(progress.weights)
    windows = windows_of(moves_of(bars), agent.scalers, agent.manifest.settings.window)
    if learns and date > agent.manifest.until:
        lived = [entry for entry in journal.entries() if entry.date >= progress.learned_until]
        learn_online(agent, exchange, windows, lived)
        progress = Progress(origin, agent.weights(), lived[-1].date if lived else "")
    account = broker.account()
    action = agent.policy(exchange, windows, range(day, day + 1))(day, account)
    entry = Entry.parse(
        account._asdict()
        | {"date": date, "close": bars.close[day], "equity": exchange.equity(account, day)}
        | {"action": action.name.lower(), "status": "no_order" if action == Action.HOLD else "decided"}
    )
    journal.add(entry, progress)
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
