"""What a paper-trading step leaves and says."""

from foresail.report.outputs import Outputs
from foresail.trading.paper import PaperDay

_OUTCOMES = {
    "no_order": "No order.",
    "placed": "Order {number} to {action} {quantity:,} shares is placed, with {filled:,} filled so far.",
    "filled": "Order {number} to {action} {quantity:,} shares was filled at {price:,.0f}.",
    "partial": "Order {number} to {action} {quantity:,} shares ended with {filled:,} filled at {price:,.0f}.",
    "lapsed": "Order {number} to {action} {quantity:,} shares ended unfilled.",
    "unconfirmed": "An order to {action} {quantity:,} shares may have been sent, and is not sent again.",
    "lost": "An order to {action} {quantity:,} shares never reached the broker.",
}


def paper_outputs(day: PaperDay, agent: str, broker: str) -> Outputs:
    entry = day.entry
    lines = [
        f"Paper account ({broker}) at the close of {entry.date}: {entry.cash:,.0f} in cash and {entry.shares:,} "
        f"shares, {entry.equity:,.0f} in all.",
        f"No new bar: {agent} had already chosen to {entry.action}."
        if day.repeated
        else f"{agent} chose to {entry.action}.",
        _OUTCOMES[entry.status].format(**entry.model_dump()),
    ]
    return Outputs({"paper.csv": day.journal}, day.table.schema, "\n".join(lines))
