"""Running suites of Great Expectations in memory, quietly and offline."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation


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


class Validator:
    """One context in memory, for any number of suites."""

    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
        )
        with _quiet():
            context = gx.get_context(project_config=config, mode="ephemeral")
            asset = context.data_sources.add_pandas("study").add_dataframe_asset("table")
            self._rows = asset.add_batch_definition_whole_dataframe("rows")

    def validate(
        self, frame: pd.DataFrame, suite: Sequence[Expectation]
    ) -> list[ExpectationValidationResult]:
        """The result of each expectation on `frame`, in the order given."""
        if not suite:
            return []
        with _quiet():
            # A suite returns its results in an order of its own.
            numbered = [each.copy(update={"meta": {"place": place}}) for place, each in enumerate(suite)]
            batch = self._rows.get_batch({"dataframe": frame})
            results = batch.validate(gx.ExpectationSuite("gate", numbered)).results
        return sorted(results, key=lambda result: result.expectation_config.meta["place"])  # type: ignore[union-attr]
