"""A line is a sequence of models and forecasts that can be compared: one task on one history."""

import uuid
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.shards import sample_of, whole_history
from foresail.data.table import Table
from foresail.data.times import instants
from foresail.features.settings import Task
from foresail.messages import Message
from foresail.options import Options

_SAMPLED = 48
_SAME_VALUE = 0.05  # a relative difference that a revision may make
_FEW, _SAME_SIZE = 3, 0.5  # a short export shares only the newest values, which are revised the most


class Line(Options):
    id: str
    task: dict[str, str]
    spacing: Message | None = None
    """The spacing in `task`, with its facts. Lines stored by 0.2 have only its English."""
    sample: tuple[tuple[str, int, float], ...]
    """Series, time in microseconds and value, from across the history, by which that history is recognised."""

    @classmethod
    def of(cls, table: Table, task: Task, continuing: "Line | None" = None) -> Self:
        history = observed(sample_of(table))
        rows = history.iloc[np.unique(np.linspace(0, len(history) - 1, _SAMPLED).astype(int))]
        sample = zip(rows["series"], _microseconds(rows).tolist(), rows["actual"], strict=True)
        return cls(
            id=continuing.id if continuing else uuid.uuid4().hex[:8],
            task=_described(table, task),
            spacing=table.schema.spacing.describe(),
            sample=tuple(sample),
        )

    def other_task(self, table: Table, task: Task) -> Message | None:
        """What is forecast differently, as a clause."""
        words = [self.spacing, *map(Message, ("lines.none", "lines.real", "lines.simulated"))]
        for what, now in _described(table, task).items():
            if now != (then := self.task.get(what, "none")):
                then, now = (next((word for word in words if word == each), each) for each in (then, now))
                return Message("lines.changed", what=what, then=then, now=now)
        return None

    def respaced(self, table: Table) -> bool:
        schema = table.schema
        return self.task["data"] == schema.nature and self.task["spacing"] != schema.spacing.describe()

    def difference(self, table: Table, task: Task) -> Message | None:
        """Why `table` is not on this line, as a clause; None if it is. Revised values are no difference."""
        if clause := self.other_task(table, task):
            return clause
        sampled = pd.DataFrame(list(self.sample), columns=["series", "at", "then"])
        if not (among := table.names.isin(sampled["series"])).any():
            return Message("lines.other_series")
        sample = sample_of(table)  # which is quicker to read, and holds them unless the panel has grown
        inside = sample.names.isin(sampled["series"])
        history = observed(whole_history(sample, inside) if inside.any() else whole_history(table, among))
        both = sampled.merge(history.assign(at=_microseconds(history)))
        if both.empty:
            follows = _microseconds(history).min() > sampled["at"].max()
            return None if follows else Message("lines.other_period")
        telling = both[(both["then"] != 0) | (both["actual"] != 0)]
        tolerance = _SAME_VALUE if len(telling) > _FEW else _SAME_SIZE
        if 2 * np.isclose(telling["actual"], telling["then"], rtol=tolerance, atol=0).sum() < len(telling):
            return Message("lines.other_values")
        return None


def observed(table: Table) -> pd.DataFrame:
    """The columns series, time and actual, for the rows that have a target value."""
    frame = table.frame
    return frame[["series", "time"]].assign(actual=frame[table.schema.target]).dropna()


def _described(table: Table, task: Task) -> dict[str, str]:
    schema = table.schema
    return {
        Message("lines.data"): schema.nature,
        Message("lines.target"): f"'{schema.target}'",
        Message("lines.spacing"): schema.spacing.describe(),
        Message("lines.time_zone"): schema.timezone or "none",
        Message("lines.horizon"): str(task.extent.length),
        Message("lines.lead"): str(task.lead or "none"),
        Message("lines.targets"): str(list(schema.targets) or "none"),
        Message("lines.hierarchy"): "none"
        if schema.levels is None
        else str([list(level) for level in schema.levels]),
        Message("lines.past"): str(list(schema.past) or "none"),
        Message("lines.known"): str(list(schema.known) or "none"),
        Message("lines.static"): str(list(schema.static) or "none"),
    }


def _microseconds(rows: pd.DataFrame) -> np.ndarray:
    return instants(rows["time"]).astype(np.int64)
