"""The forecast that is issued: one distribution, with joint paths, for the steps after each series' last value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foresail.features.panel import Panel
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import Distribution
from foresail.forecaster.overrides import with_final
from foresail.messages import Message
from foresail.models.catalogue import SELECTED

_VALUES_IN_ALL, _VALUES_AT_ONCE = 20_000_000, 1_000_000
_PATHS = (200, 10_000)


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

    def paths(self, groups: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Joint sample paths, a batch at a time: its group, its place in `origins`, and [series, horizon, paths]."""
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
        for (number, series), scores in zip(
            batches,
            self.copula.sample(
                [self.panel.series[self.origins[each]] for _, each in batches], horizon, count
            ),
            strict=True,
        ):
            part = self.distribution.take(series)
            # The paths are centred on the mean: by scaling where they cannot be negative, and otherwise by shifting.
            mean, implied = part.mean, part.implied_mean
            scalable = (part.knots[..., 0] >= 0) & (implied > 0)
            factor = np.divide(mean, implied, out=np.ones(mean.shape), where=scalable).clip(max=2)
            yield number, series, part.at(scores) * factor[..., None] + (mean - implied * factor)[..., None]
