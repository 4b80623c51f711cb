"""A paper account in a file, filled by the rules of the backtest."""

import statistics
from pathlib import Path
from typing import Literal

from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.options import Options
from foresail.trading.bars import Bars
from foresail.trading.brokers.base import Order, RefusedError
from foresail.trading.exchange import Account, Exchange
from foresail.trading.settings import CostSettings

_CLOSES_KEPT = 5  # a split changes them all, and a correction only one or two
_ROUNDING = 0.01


class _Filed(Order):
    date: str
    side: Literal[-1, 1]


class _Book(Options):
    """The account as of the bar at `date`, with the `closes` up to it by date, as they were given then."""

    format: Literal[1] = 1
    date: str
    closes: dict[str, float]
    cash: float
    shares: float = 0
    paid: float = 0
    orders: tuple[_Filed, ...] = ()


class LocalBroker:
    """The account at `path`, opened with `capital` if there is none. Its clock is the newest bar of `table`, and
    an order is filled at the open of the first bar after it."""

    headroom = 0.0

    def __init__(self, path: Path, table: Table, costs: CostSettings, capital: int) -> None:
        self.path, self.table, self.exchange = path, table, Exchange(Bars.of(table), costs)
        bars = self.exchange.bars
        self._closes = dict(zip(bars.dates.astype(str).tolist(), bars.close.tolist(), strict=True))
        newest = {"date": str(bars.dates[-1]), "closes": dict(list(self._closes.items())[-_CLOSES_KEPT:])}
        book = self._settled(self._read()) if path.exists() else _Book.parse(newest | {"cash": capital})
        self._write(book.model_copy(update=newest))

    def bars(self) -> Table:
        return self.table

    def today(self) -> str:
        return self.book.date

    def account(self) -> Account:
        return Account(self.book.cash, self.book.shares, self.book.paid)

    def orders(self, date: str) -> list[Order]:
        return [order for order in self.book.orders if order.date == date]

    def place(self, shares: int) -> str:
        book = self.book
        if not -book.shares <= shares <= book.cash // book.closes[book.date]:
            raise RefusedError(
                f"The account has too little {'cash' if shares > 0 else 'stock'} for this order."
            )
        number = str(len(book.orders) + 1)
        order = _Filed(number=number, quantity=abs(shares), date=book.date, side=1 if shares > 0 else -1)
        self._write(book.model_copy(update={"orders": (*book.orders, order)}))
        return number

    def _settled(self, book: _Book) -> _Book:
        bars = self.exchange.bars
        if book.date not in self._closes:
            raise ForesailError(
                f"The paper account stands at {book.date}, and the data has no bar for that day (it ends on "
                f"{bars.dates[-1]}). Restore the newer data, or move {self.path.parent} away to start again."
            )
        book, day = _after_split(book, self._closes), bars.find(book.date)
        account, orders = Account(book.cash, book.shares, book.paid), []
        for order in book.orders:
            if order.open and day + 1 < len(bars):
                account, fill = self.exchange.fill(account, day + 1, order.side * order.quantity)
                filled = int(abs(fill.shares))
                price = float(fill.value + order.side * fill.slippage) / max(filled, 1)
                order = order.model_copy(update={"filled": filled, "price": price, "open": False})
            orders.append(order)
        amounts = {name: float(amount) for name, amount in account._asdict().items()}
        return book.model_copy(update=amounts | {"orders": tuple(orders)})

    def _read(self) -> _Book:
        try:
            return _Book.model_validate_json(self.path.read_bytes())
        except ValueError:
            raise ForesailError(
                f"The paper account {self.path} is damaged or from another version of Foresail. Restore it, or "
                "move its folder away to start again."
            ) from None

    def _write(self, book: _Book) -> None:
        with replacing(self.path) as draft:
            draft.write_text(book.model_dump_json(indent=1), encoding="utf-8")
        self.book = book


def _after_split(book: _Book, closes: dict[str, float]) -> _Book:
    """The book in new shares, if its closes have been restated in `closes`. A fraction of a share is paid out."""
    ratio = statistics.median(close / closes[date] for date, close in book.closes.items() if date in closes)
    if abs(ratio - 1) <= _ROUNDING:
        return book
    shares, fraction = divmod(round(book.shares * ratio, 6), 1)
    orders = tuple(
        order.model_copy(update={"quantity": int(round(order.quantity * ratio, 6))}) if order.open else order
        for order in book.orders
    )
    cash = book.cash + round(fraction * closes[book.date])
    return book.model_copy(
        update={"cash": cash, "shares": shares, "paid": book.paid / ratio, "orders": orders}
    )
