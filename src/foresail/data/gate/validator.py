"""Great Expectations, run in memory and offline, and its results as checks."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation

from foresail.data.gate.result import Check
from foresail.data.gate.settings import Severity
from foresail.data.times import spell
from foresail.messages import Message

_ONE_AT_A_TIME = threading.Lock()


class Rule(NamedTuple):
    """An expectation, with the sentence for when it holds and one made from its result for when it does not."""

    name: str
    column: str | None
    expectation: Expectation
    held: Message
    broken: Callable[[dict[str, Any]], Message]
    severity: Severity = "stop"


def check(rows: pd.DataFrame, rules: Sequence[Rule]) -> list[Check]:
    return [
        Check(
            name=rule.name,
            column=rule.column,
            passed=bool(found.success),
            severity=rule.severity,
            message=rule.held if found.success else rule.broken(found.result),
        )
        for rule, found in zip(rules, validate(rows, [rule.expectation for rule in rules]), strict=True)
    ]


def validate(rows: pd.DataFrame, suite: Sequence[Expectation]) -> list[ExpectationValidationResult]:
    """The result of each expectation on `rows`, in the order given."""
    # Finding the unexpected rows takes as long again, so that waits until there are some.
    results = _results(rows, suite, "BOOLEAN_ONLY")
    return results if all(each.success for each in results) else _results(rows, suite, "SUMMARY")


def _results(
    rows: pd.DataFrame, suite: Sequence[Expectation], detail: str
) -> list[ExpectationValidationResult]:
    if not suite:
        return []
    with _ONE_AT_A_TIME, _quiet():
        batch = _batches().get_batch({"dataframe": rows})
        # A suite returns its results in an order of its own.
        numbered = [each.copy(update={"meta": {"place": place}}) for place, each in enumerate(suite)]
        results = batch.validate(gx.ExpectationSuite("gate", numbered), result_format=detail).results
    return sorted(results, key=lambda result: result.expectation_config.meta["place"])


def first_unexpected(rows: pd.DataFrame, result: dict[str, Any]) -> pd.DataFrame:
    return rows.loc[result["partial_unexpected_index_list"][:1]]


def span(times: pd.Series) -> Message:
    first, last = spell(times.min()), spell(times.max())
    return (
        Message("gate.at", time=first) if first == last else Message("gate.between", first=first, last=last)
    )


def in_series(rows: pd.DataFrame, among: pd.DataFrame) -> str:
    """Which series `rows` belong to, if there is more than one `among` all the rows."""
    if among["series"].iloc[0] == among["series"].iloc[-1]:
        return ""
    names = rows["series"].unique()
    if len(names) > 1:
        return Message("gate.in_several", series=names[0], more=len(names) - 1)
    return Message("gate.in_series", series=names[0])


@cache
def _batches() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("study").add_dataframe_asset("table")
    return asset.add_batch_definition_whole_dataframe("rows")


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
