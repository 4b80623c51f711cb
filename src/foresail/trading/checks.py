"""The data gate, with the checks that only bars need."""

from collections.abc import Mapping

import numpy as np

from foresail.data.gate.result import Check, GateResult
from foresail.data.gate.settings import Severity
from foresail.data.gate.suite import check_table
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.trading.bars import Bars

_LIMIT = 0.31  # KRX stops a day's move at 30%; adjusted prices carry some rounding
_ROUNDING = 0.02


def check_bars(table: Table, data: DataSettings, splits: Mapping[str, float]) -> GateResult:
    bars = Bars.of(table)
    own = (_check_jumps(bars, splits), _check_ranges(bars), _check_halts(bars))
    return GateResult(checks=(*own, *check_table(table, data).checks))


def _check_jumps(bars: Bars, splits: Mapping[str, float]) -> Check:
    """A split declared with a ratio of 1 lets a real jump through."""
    before, close = bars.close[:-1], bars.close[1:]
    opening = np.where(bars.halted, bars.close, bars.open)[1:]
    jumped = (np.abs(close / before - 1) > _LIMIT) | (np.abs(opening / before - 1) > _LIMIT)
    declared = {bars.find(date) - 1: ratio for date, ratio in splits.items()}
    days = [day for day in np.flatnonzero(jumped).tolist() if declared.get(day) != 1]
    message = "No day's move is beyond the price limit."
    if days:
        # A split declared on the wrong day makes one jump and leaves another.
        day = next((day for day in days if day in declared), days[0])
        date = bars.dates[day + 1]
        after = max(opening[day], close[day], key=lambda price: abs(np.log(price / before[day])))
        message = f"The price goes from {_price(before[day])} to {_price(after)} on {date}"
        if day in declared:
            message += (
                f" once the declared split of {declared[day]:g} is applied. Correct its date or ratio under "
                "splits, or remove it if the prices are adjusted already."
            )
        else:
            message += (
                ", beyond the 30% daily limit. That looks like a split that the file is not adjusted for. Use "
                "adjusted prices, or "
                f"declare the new shares for each old one in the study: splits: {{{date}: "
                f"{_likely_ratio(before[day] / opening[day]):g}}}. If the move was real, declare a ratio of 1."
            )
    return Check(name="unadjusted_split", column="close", passed=not days, message=message)


def _price(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def _likely_ratio(fall: float) -> float:
    larger = max(fall, 1 / fall)
    simple = round(larger) if larger > 1.75 else round(2 * larger) / 2
    return simple if fall > 1 else 1 / simple


def _check_ranges(bars: Bars) -> Check:
    above = np.maximum(bars.open, bars.close) > bars.high * (1 + _ROUNDING)
    below = np.minimum(bars.open, bars.close) < bars.low * (1 - _ROUNDING)
    wrong = np.flatnonzero((above | below) & ~bars.halted)
    message = "Every open and close lies between the day's low and high."
    if len(wrong):
        message = (
            f"The open or close lies outside the day's low and high on {len(wrong):,} of {len(bars):,} days, first "
            f"on {bars.dates[wrong[0]]}. Check that the four prices are the right columns and adjusted alike."
        )
    severity: Severity = "stop" if len(wrong) > 0.01 * len(bars) else "note"
    return Check(name="bar_ranges", passed=not len(wrong), severity=severity, message=message)


def _check_halts(bars: Bars) -> Check:
    halted = bars.dates[bars.halted]
    message = "The stock traded on every day."
    if len(halted):
        message = (
            f"{len(halted):,} of {len(bars):,} days have no open or no volume, first {halted[0]}. "
            "They count as halted: no order is filled on them."
        )
    severity: Severity = "stop" if len(halted) > len(bars) / 2 else "note"
    return Check(name="halted_days", passed=not len(halted), severity=severity, message=message)
