"""Expectations of a file in the light of earlier ones: its spacing, length, series, and the units of its inputs."""

from typing import Any

import numpy as np
import pandas as pd
from great_expectations import expectations as gxe

from foresail.data.gate.history import series_starts
from foresail.data.gate.precedent import Precedent
from foresail.data.gate.result import Check, severity_of
from foresail.data.gate.validator import Rule, check
from foresail.data.table import Table
from foresail.data.times import spell

_SAME_RANGE = 0.3  # of a range, by which a revision may move its ends
_HOLIDAY = pd.Timedelta(days=4)


def check_changes(table: Table, is_history: np.ndarray, precedent: Precedent) -> list[Check]:
    history = table.frame[is_history]
    starts = np.flatnonzero(series_starts(history))
    stops = np.append(starts[1:], len(history))
    ends = history.iloc[stops - 1][["series", "time"]].assign(
        steps=stops - starts, spacing=table.schema.spacing.describe()
    )
    advice = f"If that is meant, add {ends['time'].max().date()} to data.gate.accept_shifts."
    if table.schema.spacing.describe() != precedent.spacing.describe():
        return check(ends, [_same_spacing(ends, precedent, advice)])
    rules = [_same_spacing(ends, precedent, advice), _long_enough(history, precedent, advice)]
    checks = check(ends, rules)
    if precedent.sizes is not None and len(precedent.sizes) > 1:
        ends = ends[~ends["series"].isin(table.ended) | (ends["time"] < ends["time"].max())]
        checks += _check_series(ends, precedent.sizes, table.schema.spacing.keeps_own_rows, advice)
    return checks + _check_units(history, precedent, advice)


def _same_spacing(ends: pd.DataFrame, precedent: Precedent, advice: str) -> Rule:
    then = precedent.spacing.describe()
    return Rule(
        "same_spacing",
        "time",
        gxe.ExpectColumnValuesToBeInSet(column="spacing", value_set=[then]),
        f"The rows are {then}, as before.",
        lambda _: (
            f"The rows were {then}, and now they are {ends['spacing'].iloc[0]}. Check the dates. {advice}"
        ),
    )


def _long_enough(history: pd.DataFrame, precedent: Precedent, advice: str) -> Rule:
    return Rule(
        "same_length",
        "time",
        gxe.ExpectColumnMaxToBeBetween(column="steps", min_value=precedent.fewest_steps),
        "The history is not cut short.",
        lambda result: (
            f"The data holds only {result['observed_value']:,} steps, from {spell(history['time'].min())}, and the "
            f"model was trained on {precedent.steps:,}. Export the whole history, or at least "
            f"{precedent.fewest_steps:,} steps. {advice}"
        ),
    )


def _check_series(ends: pd.DataFrame, sizes: pd.Series, is_market: bool, advice: str) -> list[Check]:
    newest, ends = ends["time"].max(), ends[ends["series"].isin(sizes.index)]
    due = newest - _HOLIDAY if is_market else newest  # markets close on different days
    gone, late = sizes.index.difference(ends["series"]), ends[ends["time"] < due].set_index("series")["time"]

    def rule(name: str, expectation: Any, held: str, found: pd.Index, fault: str) -> Rule:
        def broken(_result: dict[str, Any]) -> str:
            largest = sizes[found].idxmax()
            return (
                f"The series '{largest}' {fault.format(spell(late.get(largest, newest)))} ({len(found):,} of "
                f"{len(sizes):,} series, {share:.0%} of the last forecast). Check the export. {advice}"
            )

        share = sizes[found].sum() / (sizes.sum() or 1)
        return Rule(name, "series", expectation, held, broken, severity_of(share, len(found) / len(sizes)))

    all_there = gxe.ExpectColumnUniqueValueCountToBeBetween(column="series", min_value=len(sizes))
    on_time = gxe.ExpectColumnValuesToBeBetween(column="time", min_value=due.to_pydatetime())
    behind = f"ends at {{}}, while the data runs to {spell(newest)}"
    return check(
        ends,
        [
            rule(
                "same_series",
                all_there,
                "Every series of the last run is there.",
                gone,
                "has ended, or is no longer in the data",
            ),
            rule("series_on_time", on_time, "No series has fallen behind.", late.index, behind),
        ],
    )


def _check_units(history: pd.DataFrame, precedent: Precedent, advice: str) -> list[Check]:
    """The rows that the champion learned from must still have the range that they had."""
    if precedent.low.columns.empty:
        return []
    rows = history[(history["time"] <= precedent.trained_until) & history["series"].isin(precedent.low.index)]
    rows = rows.groupby("series", sort=False).tail(precedent.steps)
    names, covered = (
        rows["series"].unique(),
        len(rows) and rows["series"].value_counts().max() >= precedent.steps,
    )
    rules = []
    for name in rows[precedent.low.columns].dropna(axis=1, how="all"):
        lows, highs = precedent.low[name][names], precedent.high[name][names]
        slack = _SAME_RANGE * (highs.max() - lows.min())
        high = highs.mask(np.isclose(highs - lows, 1), lows).max()  # a constant is stored with a range of 1
        least = (high if covered else lows.min()) - slack
        rules.append(
            Rule(
                "same_units",
                name,
                gxe.ExpectColumnMaxToBeBetween(column=name, min_value=least, max_value=highs.max() + slack),
                f"'{name}' is in the units that the model learned.",
                lambda result, name=name, high=high: (  # type: ignore[misc]
                    f"'{name}' now reaches {result['observed_value']:.6g} in the period that the model learned from, "
                    f"where it reached {high:.6g}. That looks like other units. Export it as before. {advice}"
                ),
            )
        )
    return check(rows, rules)
