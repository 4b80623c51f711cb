"""Sending an order at most once, and finding out what became of it.

An order carries no id of ours, so the broker cannot recognise a repeat. The intent is therefore written down before
it is sent, and from then on the order is only ever looked up, unless the broker has plainly refused it.
"""

from foresail.trading.brokers.base import Broker, Order, RefusedError, UnansweredError
from foresail.trading.journal import Entry, Journal, Status

_OUTCOME = {"number", "quantity", "filled", "price"}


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
