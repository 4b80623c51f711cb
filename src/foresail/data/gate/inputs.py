"""Expectations of the inputs: that they are there, and that the values ahead are like those of the history."""

from typing import Any

import numpy as np
import pandas as pd
from great_expectations.expectations import ExpectColumnProportionOfNonNullValuesToBeBetween as Filled
from great_expectations.expectations import ExpectColumnValuesToBeBetween as Between

from foresail.data.gate.history import series_starts
from foresail.data.gate.result import Check
from foresail.data.gate.validator import Rule, check, first_unexpected, in_series, span
from foresail.data.table import Table
from foresail.data.times import spell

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
        f"'{name}' has values in the history.",
        lambda _: (
            f"The input '{name}' is empty {span(history['time'])}. Fill it in, or take it out of "
            "data.past or data.known."
        ),
    )


def _known_ahead(name: str, future: pd.DataFrame) -> Rule:
    def broken(_result: dict[str, Any]) -> str:
        missing = future[future[name].isna()]
        return (
            f"The known input '{name}' is missing at {len(missing):,} of the {len(future):,} steps to "
            f"forecast, {span(missing['time'])}{in_series(missing, future)}. Add rows for those "
            "times with the target left blank, shorten the horizon, or move it to data.past."
        )

    held = f"'{name}' is known over the whole horizon."
    return Rule("known_ahead", name, Filled(column=name, min_value=1), held, broken)


def _check_values_ahead(table: Table, settled: np.ndarray, is_history: np.ndarray) -> list[Check]:
    """A flag or a price list may take a new value, and rain a record, so those are held only to a gross limit."""
    frame, starts = table.frame, series_starts(table.frame)
    rows, rules = frame[~settled].copy(), []
    for name in (name for name in table.schema.known if name not in table.schema.categories):
        values = frame[name].to_numpy()
        seen = values[settled & ~np.isnan(values)]
        if not seen.any():
            continue
        low, high, change = seen.min(), seen.max(), np.where(starts, 0, np.diff(values, prepend=0))
        middle = np.ptp(np.quantile(seen[:: len(seen) // 100_000 + 1], [0.05, 0.95]))
        smooth = len(pd.unique(seen)) > _FEW_VALUES and high - low < _SPIKY * middle
        further = 2 * (~settled).sum() / settled.sum()  # that a trend may go
        margin = (high - low) * (_MARGIN + further) if smooth else _GROSS_MARGIN * np.abs(seen).max()
        rows[name] = rows[name].mask(is_history[~settled])
        within = Between(column=name, min_value=low - margin, max_value=high + margin)
        rules.append(
            _plausible(name, within, rows, frame, f"far outside the {low:.4g} to {high:.4g} of its history")
        )
        if smooth:
            # Other units may keep within the range, as a mild winter in Fahrenheit does, but not without a jump.
            largest = np.nanmax(np.abs(change[settled]))
            limit = max(_JUMP * largest, (high - low) / 3)
            rows[f"{name}:change"] = change[~settled]
            steady = Between(column=f"{name}:change", min_value=-limit, max_value=limit)
            rules.append(
                _plausible(name, steady, rows, frame, f"a jump far beyond its largest so far, {largest:.4g}")
            )
    checks = sorted(check(rows, rules), key=lambda each: each.passed)
    return [
        each for at, each in enumerate(checks) if each.column not in (other.column for other in checks[:at])
    ]


def _plausible(name: str, expectation: Between, rows: pd.DataFrame, frame: pd.DataFrame, fault: str) -> Rule:
    def broken(result: dict[str, Any]) -> str:
        first = frame.loc[first_unexpected(rows, result).index]
        time = first["time"].iloc[0]
        return (
            f"The known input '{name}' is {first[name].iloc[0]:.6g} at {spell(time)}{in_series(first, frame)}, "
            f"{fault}. Check its units and its marks for no value. If it is right, add {time.date()} to "
            "data.gate.accept_shifts."
        )

    return Rule(
        "known_range", name, expectation, f"The values of '{name}' ahead are like its history's.", broken
    )
