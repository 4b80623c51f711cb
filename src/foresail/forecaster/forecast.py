"""The forecast that is issued: one distribution, with joint paths, for the steps after each series' last value."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from foresail.features.panel import Panel
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import Distribution
from foresail.forecaster.overrides import with_final
from foresail.messages import Message
from foresail.models.catalogue import SELECTED

_VALUES_IN_ALL, _VALUES_AT_ONCE = 20_000_000, 1_000_000
_PATHS = (200, 10_000)
_MOST_THREADS = 8
T = TypeVar("T")


@dataclass(frozen=True)
class Forecast:
    panel: Panel
    origins: np.ndarray
    """A row of the panel for each series that has not ended."""
    distribution: Distribution
    copula: Copula
    notes: tuple[Message, ...] = ()
    """Sentences on members that failed."""
    adds_up: bool = True
    """Whether its series are to be given a total."""
    overrides: pd.DataFrame | None = None
    """A person's figures: series, time, final and reason."""

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows of forecast.csv."""
        frame = self.panel.long_frame(self.origins, self.distribution.columns(self.panel.task))
        frame.insert(4, "model", SELECTED)
        frame = frame[self.panel.wanted(self.origins).ravel()].reset_index(drop=True)
        if self.overrides is None:
            return frame
        return with_final(frame, self.overrides, self.panel.parents, self.panel.names)

    def over_paths(
        self, work: Callable[[int, np.ndarray, np.ndarray], T], groups: list[np.ndarray]
    ) -> Iterator[T]:
        """`work` on each batch of joint paths: its group, its place in `origins`, and [series, horizon, paths]."""
        horizon = self.panel.task.horizon
        count = 2 * (
            int(np.clip(min(_VALUES_IN_ALL // len(self.origins), 2 * _VALUES_AT_ONCE) // horizon, *_PATHS))
            // 2
        )
        size = max(_VALUES_AT_ONCE // (horizon * count), 1)
        batches = [
            (number, group[at : at + size])
            for number, group in enumerate(groups)
            for at in range(0, len(group), size)
        ]
        sample = self.copula.sampler(max(len(series) for _, series in batches), horizon, count)

        def on_batch(batch: int) -> T:
            number, series = batches[batch]
            scores = sample(self.panel.series[self.origins[series]], batch)
            part = self.distribution.take(series)
            # The paths are centred on the mean: by scaling where they cannot be negative, and otherwise by shifting.
            mean, implied = part.mean, part.implied_mean
            scalable = (part.knots[..., 0] >= 0) & (implied > 0)
            factor = np.divide(mean, implied, out=np.ones(mean.shape), where=scalable).clip(max=2)
            paths = part.at(scores)
            paths *= factor[..., None]
            paths += (mean - implied * factor)[..., None]
            return work(number, series, paths)

        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            yield from pool.map(on_batch, range(len(batches)))
