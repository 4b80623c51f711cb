"""The one long table that every layer above works on."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from foresail.data.reading.categories import folded
from foresail.data.spacing import Spacing
from foresail.messages import Message
from foresail.options import Options

EXCLUDED = "(excluded)"
"""A column that is 1 at the steps of `data.exclude`."""

UNSEEN = -1
"""The code of a category that a stored model's schema lacks."""


class Schema(Options):
    """What a table's columns mean. Stored with a model, so that new data is read the same way.

    `categories` lists, for each text input, the labels that its codes stand for.
    """

    target: str
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    # Left out of dumps when empty, because ledgers hold hashes of those.
    static: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    categories: dict[str, tuple[str, ...]] = Field(default={}, exclude_if=lambda names: not names)
    spacing: Spacing
    timezone: str | None = None
    simulated: bool = False
    targets: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The columns that `target` was made of, if there are several."""
    levels: tuple[tuple[str, ...], ...] | None = Field(default=None, exclude_if=lambda levels: levels is None)
    """Those of the study's hierarchy."""
    issued: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The known inputs that are forecasts, of which each origin sees its own."""
    adds_up: bool = Field(default=True, exclude_if=bool)
    """Whether a sum of different series can mean anything."""

    @property
    def nature(self) -> str:
        """The word by which runs and models are tagged."""
        return "simulated" if self.simulated else "real"


class Wild(Options):
    """Values that were taken as missing, because they cannot be right. `value` is the first, found at `where`."""

    column: str
    series: str
    time: datetime
    steps: int
    value: float
    expected: float
    where: Message


class Shards(Options):
    """The files that hold a large table, each with all the history of some of its series."""

    paths: tuple[Path, ...]
    owners: tuple[int, ...]
    """For each series, the position of its file in `paths`."""
    sample: Path
    """The file of the series that models learn from."""
    fingerprint: str

    def moved(self, where: Callable[[Path], Path]) -> "Shards":
        """The paths are stored relative to the table's own file, so that a project can be moved."""
        return self.model_copy(update={"paths": tuple(map(where, self.paths)), "sample": where(self.sample)})


@dataclass(frozen=True)
class Table:
    """A study's data, ready for modelling.

    `frame` has the columns `series` (text), `time` (zone-aware if the schema has a zone), the target, and the
    `past`, `known` and `static` inputs (all float64), sorted by series and time under a default index. A text
    input holds positions in `schema.categories`, or `UNSEEN`. Each series has one row for every step from its
    first target value to its origin; a step without a value holds NaN. After them come its future rows, where
    only `known` and `static` inputs have values. `notes` are sentences for the report about what was done to
    the data. `unreported` counts, by series, the rows that the source has after the last target value
    although one was due. For each input in `schema.issued`, the column `NAME@K` holds what was forecast at that
    row for K steps later.
    """

    frame: pd.DataFrame
    schema: Schema
    notes: tuple[Message, ...] = ()
    unreported: Mapping[str, int] = field(default_factory=dict)
    set_aside: tuple[Wild, ...] = ()
    behind: Mapping[str, int] = field(default_factory=dict)
    """By series, the steps without a value between its last one and its origin, if there are any."""
    ended: tuple[str, ...] = ()
    """The series that were discontinued, and are not forecast."""
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By level of a hierarchy, the parent of each bottom series. The parents' rows come first in `frame`."""

    shards: Shards | None = None
    """If there are any, `frame` holds only the recent steps of each series."""

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each series."""
        names = self.frame["series"].array
        return np.append(0, np.flatnonzero(names[1:] != names[:-1]) + 1)

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows of each series."""
        return np.diff(self.starts, append=len(self.frame))

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.frame["series"].array.take(self.starts))

    @cached_property
    def origins(self) -> np.ndarray:
        """The row from which each series is forecast."""
        rows = np.where(self.frame[self.schema.target].isna(), 0, np.arange(len(self.frame)))
        return np.maximum.reduceat(rows, self.starts) + self._behind

    @property
    def _behind(self) -> np.ndarray:
        return np.array([self.behind.get(name, 0) for name in self.names.tolist()] if self.behind else 0)

    @property
    def newest(self) -> pd.Timestamp:
        """The latest origin."""
        return self.frame["time"].iloc[self.origins].max()

    def bottom(self) -> "Table":
        """Without the upper levels of a hierarchy."""
        if not self.parents:
            return self
        is_upper = self.frame["series"].isin([name for each in self.parents.values() for name in set(each)])
        return replace(self, frame=self.frame[~is_upper].reset_index(drop=True), parents={})

    def only(self, kept: np.ndarray) -> "Table":
        """The series that are marked in `kept`, which are no longer a whole hierarchy."""
        names = set(self.names[kept])
        return replace(
            self,
            frame=self.frame[kept.repeat(self.sizes)].reset_index(drop=True),
            unreported={name: count for name, count in self.unreported.items() if name in names},
            set_aside=tuple(each for each in self.set_aside if each.series in names),
            behind={name: steps for name, steps in self.behind.items() if name in names},
            ended=tuple(name for name in self.ended if name in names),
            parents={},
            shards=None,
        )

    def tail(self, steps: int) -> "Table":
        """Each series from so many steps before its origin, and at least from its last value."""
        since = self.origins - np.maximum(steps - 1, self._behind)
        kept = np.arange(len(self.frame)) >= since.repeat(self.sizes)
        return replace(self, frame=self.frame[kept].reset_index(drop=True))

    def recoded(self, categories: dict[str, tuple[str, ...]]) -> "Table":
        """With its text under a model's `categories`, since another export may meet them in another order."""
        if categories == self.schema.categories:
            return self
        frame = self.frame.copy(deep=False)
        for name, ours in self.schema.categories.items():
            theirs = folded(pd.Index(categories[name], dtype="str")).get_indexer(
                folded(pd.Index(ours, dtype="str"))
            )
            frame[name] = np.append(theirs, [np.nan, UNSEEN])[frame[name].fillna(len(ours)).to_numpy(int)]
        return replace(self, frame=frame, schema=self.schema.model_copy(update={"categories": categories}))

    def fingerprint(self) -> str:
        """A short hash that changes whenever a name, time or value does."""
        return self.shards.fingerprint if self.shards else self._fingerprint

    def save(self, path: Path) -> None:
        """As Parquet, with every field but the frame as JSON in the file's metadata."""
        frame = self.frame.copy(deep=False)
        table = replace(
            self,
            shards=self.shards
            and self.shards.moved(lambda each: Path(os.path.relpath(each, path.parent.resolve()))),
        )
        frame.attrs = {
            name: kind.dump_python(getattr(table, name), mode="json") for name, kind in _described().items()
        }
        frame.to_parquet(path)

    @classmethod
    def load(cls, path: Path) -> "Table":
        frame = pd.read_parquet(path)
        stored, frame.attrs = frame.attrs, {}
        table = cls(frame, **{name: _described()[name].validate_python(stored[name]) for name in stored})
        return replace(table, shards=table.shards and table.shards.moved(path.parent.resolve().joinpath))

    @cached_property
    def _fingerprint(self) -> str:
        digest = hashlib.sha256(self.schema.model_dump_json().encode())
        names = pd.Categorical.from_codes(np.arange(len(self.names)).repeat(self.sizes), self.names)
        digest.update(pd.util.hash_pandas_object(self.frame.assign(series=names), index=False).to_numpy())
        return digest.hexdigest()[:16]


@cache
def _described() -> dict[str, TypeAdapter]:
    hints = get_type_hints(Table, include_extras=True)
    return {name: TypeAdapter(kind) for name, kind in hints.items() if name != "frame"}
