"""A large panel as shards of series, which are worked on one at a time, and the sample that models learn from.

A hash of its name decides where a series belongs. So every shard is a random part of the panel, and the sample is the
same from week to week, however the rows are spread over files and whether the shards are stored or cut in memory.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from foresail.data.periods import longest_period
from foresail.data.reading.ids import SEPARATOR
from foresail.data.spacing import Spacing
from foresail.data.table import Table

if TYPE_CHECKING:
    from foresail.execution.workers import Workers

Shared = TypeVar("Shared")
Result = TypeVar("Result")

SHARD_ROWS = 2_000_000
LARGE_ROWS = 5_000_000
_SAMPLE_ROWS = 2_000_000
_VARIED, _MOST_SAMPLED = 200, 5  # to hold this many long series, a sample may be this many times as large
_FEW_PARENTS = 100
_RECENT_STEPS = 35


def lots(names: pd.Index) -> np.ndarray:
    """A number from 0 to 1 for each name, as if drawn at random."""
    return (pd.util.hash_array(names.to_numpy(object), categorize=False) >> 11) / 2**53


def shard_numbers(names: pd.Index, count: int) -> np.ndarray:
    return (lots(names) * count).astype(np.int32)


def sample_size(rows: int, series: int) -> int:
    """How many of the series the models learn from."""
    affordable = _SAMPLE_ROWS * series / rows
    size = math.ceil(max(affordable, min(_VARIED, _MOST_SAMPLED * affordable)))
    return size if rows > LARGE_ROWS and series > 1.5 * size else series


def is_large(table: Table) -> bool:
    return bool(table.shards) or (
        len(table.frame) > LARGE_ROWS and sample_size(len(table.frame), len(table.names)) < len(table.names)
    )


def drawn(table: Table, count: int) -> np.ndarray:
    """[series] marks the `count` that are drawn first. A smaller draw is a part of a larger one."""
    return _lots_of(table).argsort(kind="stable").argsort() < count


def sample_of(table: Table) -> Table:
    """The series that models learn from, with all their history: all of them, unless the table is large."""
    if table.shards:
        return _load_sample(table.shards.sample)
    if not is_large(table):
        return table
    few = [name for each in map(set, table.parents.values()) if len(each) <= _FEW_PARENTS for name in each]
    return table.only(drawn(table, sample_size(len(table.frame), len(table.names))) | table.names.isin(few))


def recent_steps(spacing: Spacing, horizon: int) -> int:
    """The history that is needed of every series at once: for charts, and for the periods that have begun."""
    return max(horizon * 3 // 2, longest_period(spacing, horizon), 2 * spacing.cycle, _RECENT_STEPS)


def recent_part(table: Table, horizon: int) -> Table:
    return table if table.shards else table.tail(recent_steps(table.schema.spacing, horizon))


def owners_of(table: Table) -> np.ndarray:
    """[series] the number of the shard that each belongs to."""
    if table.shards:
        return np.array(table.shards.owners)
    return (_lots_of(table) * math.ceil(len(table.frame) / SHARD_ROWS)).astype(np.int32)


def shards_of(table: Table, among: np.ndarray | None = None) -> list[Callable[[], Table]]:
    """For each shard, a function that gives its table, with only the series that are marked in `among`."""
    if not is_large(table):
        return [lambda: table]
    owners, loaders = owners_of(table), list[Callable[[], Table]]()
    among = np.ones(len(owners), bool) if among is None else among
    for number in np.unique(owners[among]).tolist():
        own = owners == number
        loaders.append(
            partial(_load, table.shards.paths[number], table.schema.categories, among[own])
            if table.shards
            else partial(table.only, own & among)
        )
    return loaders


def whole_history(table: Table, among: np.ndarray | None = None) -> Table:
    """Every series, or those marked in `among`, from its start and in memory."""
    if not table.shards:
        return table if among is None or among.all() else table.only(among)
    return united([load() for load in shards_of(table, among)], table.names)


def actuals_since(table: Table, since: pd.Timestamp) -> pd.DataFrame:
    """The columns series, time and actual, for the values from that time on."""
    is_cut = table.shards and table.frame["time"].iloc[table.starts].median() > since
    parts = (load().frame for load in shards_of(table)) if is_cut else [table.frame]
    found = pd.concat(
        each.loc[each["time"] >= since, ["series", "time", table.schema.target]] for each in parts
    )
    return found.set_axis(["series", "time", "actual"], axis=1).dropna()


def over_shards(
    work: Callable[[Shared, Table], Result],
    shared: Shared,
    table: Table,
    workers: "Workers | None" = None,
    label: str = "",
    among: np.ndarray | None = None,
) -> list[Result]:
    """`work(shared, shard)` for each shard. Those that are stored are read by the `workers` themselves."""
    shards = shards_of(table, among)
    if not (table.shards and workers):
        return [work(shared, load()) for load in shards]
    with workers.seeing(table.shards.sample.parent).sharing(shared) as pool:
        return pool.map(partial(_on_shard, work), shards, label)


def united(tables: Sequence[Table], names: pd.Index | None = None) -> Table:
    """Tables of different series as one, in the order of `names` or else by name. They share a schema."""
    found = tables[0].names.append([each.names for each in tables[1:]])
    order = found.argsort() if names is None else names.get_indexer(found).argsort()
    sizes = np.concatenate([each.sizes for each in tables])
    starts, sizes = (sizes.cumsum() - sizes)[order], sizes[order]
    rows = (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
    columns = {  # one at a time, so that only one is ever held twice
        name: pd.concat([each.frame[name] for each in tables], ignore_index=True).array.take(rows)
        for name in tables[0].frame
    }
    return replace(
        tables[0],
        frame=pd.DataFrame(columns, copy=False),
        unreported={name: count for each in tables for name, count in each.unreported.items()},
        set_aside=tuple(wild for each in tables for wild in each.set_aside),
        behind={name: steps for each in tables for name, steps in each.behind.items()},
        ended=tuple(sorted(name for each in tables for name in each.ended)),
    )


def _lots_of(table: Table) -> np.ndarray:
    """The targets of one id stay together, as they are in a file."""
    names = table.names
    has_ids = table.schema.targets and len(names) > len(table.schema.targets)
    return lots(names.str.rpartition(SEPARATOR).get_level_values(0) if has_ids else names)


def _load(path: Path, categories: dict[str, tuple[str, ...]], among: np.ndarray | None = None) -> Table:
    table = Table.load(path).recoded(categories)
    return table if among is None or among.all() else table.only(among)


_load_sample = lru_cache(maxsize=1)(
    Table.load
)  # many steps of a run ask for it, and its path is never used again


def _on_shard(work: Callable[[Any, Table], Result], shared: Any, load: Callable[[], Table]) -> Result:
    return work(shared, load())
