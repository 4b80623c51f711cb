"""Expectations of a file in the light of earlier ones: its spacing, length, series, and the units of its inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from great_expectations import expectations as gxe

from foresail.data.gate.history import history_rows
from foresail.data.gate.precedent import Precedent
from foresail.data.gate.result import Check, severity_of
from foresail.data.gate.validator import Rule, check
from foresail.data.table import Table
from foresail.data.times import spell
from foresail.messages import Message

_SAME_RANGE = 0.3  # of a range, by which a revision may move its ends
_HOLIDAY = pd.Timedelta(days=4)


def check_changes(table: Table, sample: Table, precedent: Precedent) -> list[Check]:
    """Of a large table, the `sample` shows how long its history is, and in which units."""
    history = sample.frame[history_rows(sample)]
    then, now = precedent.spacing.describe(), table.schema.spacing.describe()
    lasts = table.starts + np.add.reduceat(history_rows(table), table.starts, dtype=int) - 1
    steps = np.add.reduceat(history_rows(sample), sample.starts, dtype=int).max()
    ends = table.frame.iloc[lasts][["series", "time"]].assign(steps=steps, spacing=str(now))
    advice = Message("gate.if_meant", date=ends["time"].max().date())
    if now != then:
        return check(ends, [_same_spacing(then, now, advice)])
    rules = [_same_spacing(then, now, advice), _long_enough(history, precedent, advice)]
    checks = check(ends, rules)
    if precedent.sizes is not None and len(precedent.sizes) > 1:
        ends = ends[~ends["series"].isin(table.ended) | (ends["time"] < ends["time"].max())]
        checks += _check_series(ends, precedent.sizes, table.schema.spacing.keeps_own_rows, advice)
    return checks + _check_units(history, precedent, advice)


def _same_spacing(then: Message, now: Message, advice: Message) -> Rule:
    return Rule(
        "same_spacing",
        "time",
        gxe.ExpectColumnValuesToBeInSet(column="spacing", value_set=[str(then)]),
        Message("gate.same_spacing", spacing=then),
        lambda _: Message("gate.other_spacing", then=then, now=now, advice=advice),
    )


def _long_enough(history: pd.DataFrame, precedent: Precedent, advice: Message) -> Rule:
    return Rule(
        "same_length",
        "time",
        gxe.ExpectColumnMaxToBeBetween(column="steps", min_value=precedent.fewest_steps),
        Message("gate.long_enough"),
        lambda result: Message(
            "gate.cut_short",
            steps=result["observed_value"],
            time=spell(history["time"].min()),
            trained=precedent.steps,
            fewest=precedent.fewest_steps,
            advice=advice,
        ),
    )


def _check_series(ends: pd.DataFrame, sizes: pd.Series, is_market: bool, advice: Message) -> list[Check]:
    newest, ends = ends["time"].max(), ends[ends["series"].isin(sizes.index)]
    due = newest - _HOLIDAY if is_market else newest  # markets close on different days
    gone, late = sizes.index.difference(ends["series"]), ends[ends["time"] < due].set_index("series")["time"]

    def rule(
        name: str, expectation: Any, held: Message, found: pd.Index, fault: Callable[[str], Message]
    ) -> Rule:
        def broken(_result: dict[str, Any]) -> Message:
            largest = sizes[found].idxmax()
            return Message(
                "gate.series_fault",
                series=largest,
                fault=fault(largest),
                count=len(found),
                total=len(sizes),
                share=share,
                advice=advice,
            )

        share = sizes[found].sum() / (sizes.sum() or 1)
        return Rule(name, "series", expectation, held, broken, severity_of(share, len(found) / len(sizes)))

    def behind(series: str) -> Message:
        return Message("gate.series_late", end=spell(late[series]), newest=spell(newest))

    all_there = gxe.ExpectColumnUniqueValueCountToBeBetween(column="series", min_value=len(sizes))
    on_time = gxe.ExpectColumnValuesToBeBetween(column="time", min_value=due.to_pydatetime())
    return check(
        ends,
        [
            rule(
                "same_series",
                all_there,
                Message("gate.same_series"),
                gone,
                lambda _: Message("gate.series_gone"),
            ),
            rule("series_on_time", on_time, Message("gate.series_on_time"), late.index, behind),
        ],
    )


def _check_units(history: pd.DataFrame, precedent: Precedent, advice: Message) -> list[Check]:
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
                Message("gate.same_units", column=name),
                lambda result, name=name, high=high: Message(  # type: ignore[misc]
                    "gate.other_units", column=name, now=result["observed_value"], then=high, advice=advice
                ),
            )
        )
    return check(rows, rules)
