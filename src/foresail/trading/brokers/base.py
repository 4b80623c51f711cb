"""The interface of a broker, for one stock."""

from typing import Protocol

from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.options import Options
from foresail.trading.exchange import Account


class RefusedError(ForesailError):
    """The broker certainly did not act on the request, so it is safe to send again."""


class UnansweredError(ForesailError):
    """The broker may or may not have acted on the request."""


class Order(Options):
    """A market order, good for one session. Counts are positive for a sale too; `price` is the fills' mean."""

    number: str
    quantity: int
    filled: int = 0
    price: float = 0.0
    open: bool = True


class Broker(Protocol):
    headroom: float
    """How far above the close a purchase must be able to pay, as a share of it."""

    def bars(self) -> Table:
        """The finished days."""

    def today(self) -> str:
        """The ISO date under which an order placed now is filed. Orders of earlier dates no longer change."""

    def account(self) -> Account: ...

    def orders(self, date: str) -> list[Order]: ...

    def place(self, shares: int) -> str:
        """Buy, or sell if `shares` is negative, and return the order's number. This is acceptance, not a fill."""
