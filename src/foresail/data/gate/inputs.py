"""Expectations of the inputs: that they are there, and that the values ahead are like those of the history."""

from typing import Any

import numpy as np
import pandas as pd
from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled
from great_expectations.expectations import ExpectColumnValuesToBeBetween as Between

from foresail.data.gate.result import Check
from foresail.data.gate.validator import Rule, check, first_unexpected, in_series, span
from foresail.data.table import Table
from foresail.data.times import spell
from foresail.messages import Message

_FEW_VALUES = 20
_SPIKY = 2.5  # the whole range, over that of the middle nine tenths
_MARGIN, _GROSS_MARGIN = 0.5, 20  # in ranges of the history
_JUMP = 2  # times the largest so far
_NEWEST_DAYS = 28


def check_inputs(table: Table, is_history: np.ndarray, accepted: np.ndarray) -> list[Check]:
    """`accepted` (datetime64[D]) are days on which a real change began."""
    schema, history, future = table.schema, table.frame[is_history], table.frame[~is_history]
    checks = check(history, [_present(name, history) for name in (*schema.past, *schema.known)])
    if future.empty or not schema.known:
        return checks
    checks += check(future, [_known_ahead(name, future) for name in schema.known])
    # A feed that has changed its units may have done so some days ago, so those days set no standard.
    newest, oldest = history["time"].max(), history["time"].min()
    settled = table.frame["time"] <= newest - min(pd.Timedelta(days=_NEWEST_DAYS), (newest - oldest) / 10)
    settled &= is_history
    days = table.frame["time"][~settled].dt.tz_localize(None).to_numpy("datetime64[D]")
    if settled.any() and not ((accepted >= days.min()) & (accepted <= days.max())).any():
        checks += _check_values_ahead(table, settled.to_numpy(), is_history)
    return checks


def _present(name: str, history: pd.DataFrame) -> Rule:
    return Rule(
        "input_present",
        name,
        Filled(column=name, min_value=0, strict_min=True),
        Message("gate.input_present", column=name),
        lambda _: Message("gate.input_empty", column=name, span=span(history["time"])),
    )


def _known_ahead(name: str, future: pd.DataFrame) -> Rule:
    def broken(_result: dict[str, Any]) -> Message:
        missing = future[future[name].isna()]
        return Message(
            "gate.unknown_ahead",
            column=name,
            count=len(missing),
            total=len(future),
            span=span(missing["time"]),
            series=in_series(missing, future),
        )

    held = Message("gate.known_ahead", column=name)
    return Rule("known_ahead", name, Filled(column=name, min_value=1), held, broken)


def _check_values_ahead(table: Table, settled: np.ndarray, is_history: np.ndarray) -> list[Check]:
    """A flag or a price list may take a new value, and rain a record, so those are held only to a gross limit."""
    frame = table.frame
    rows, rules = frame[~settled].copy(), []
    for name in (name for name in table.schema.known if name not in table.schema.categories):
        values = frame[name].to_numpy()
        seen = values[settled & ~np.isnan(values)]
        if not seen.any():
            continue
        low, high, change = seen.min(), seen.max(), np.diff(values, prepend=0)
        change[table.starts] = 0
        middle = np.ptp(np.quantile(seen[:: len(seen) // 100_000 + 1], [0.05, 0.95]))
        smooth = len(pd.unique(seen)) > _FEW_VALUES and high - low < _SPIKY * middle
        further = 2 * (~settled).sum() / settled.sum()  # that a trend may go
        margin = (high - low) * (_MARGIN + further) if smooth else _GROSS_MARGIN * np.abs(seen).max()
        rows[name] = rows[name].mask(is_history[~settled])
        within = Between(column=name, min_value=low - margin, max_value=high + margin)
        rules.append(_plausible(name, within, rows, frame, Message("gate.out_of_range", low=low, high=high)))
        if smooth:
            # Other units may keep within the range, as a mild winter in Fahrenheit does, but not without a jump.
            largest = np.nanmax(np.abs(change[settled]))
            limit = max(_JUMP * largest, (high - low) / 3)
            rows[f"{name}:change"] = change[~settled]
            steady = Between(column=f"{name}:change", min_value=-limit, max_value=limit)
            rules.append(_plausible(name, steady, rows, frame, Message("gate.input_jump", largest=largest)))
    checks = sorted(check(rows, rules), key=lambda each: each.passed)
    return [
        each for at, each in enumerate(checks) if each.column not in (other.column for other in checks[:at])
    ]


def _plausible(
    name: str, expectation: Between, rows: pd.DataFrame, frame: pd.DataFrame, fault: Message
) -> Rule:
    def broken(result: dict[str, Any]) -> Message:
        first = frame.loc[first_unexpected(rows, result).index]
        time = first["time"].iloc[0]
        return Message(
            "gate.implausible",
            column=name,
            value=first[name].iloc[0],
            time=spell(time),
            series=in_series(first, frame),
            fault=fault,
            date=time.date(),
        )

    return Rule("known_range", name, expectation, Message("gate.plausible", column=name), broken)
