"""The levels above a table's series: their names, and their rows as the sums of those below."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from foresail.data.reading.ids import SEPARATOR
from foresail.data.reading.records import Records
from foresail.data.reading.sheet import name_key, table_name
from foresail.data.table import EXCLUDED, Table
from foresail.data.targets import TARGET
from foresail.errors import ForesailError, suggest
from foresail.messages import Message

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOTAL, BOTTOM = "(total)", "(bottom)"

Parents = Mapping[str, tuple[str, ...]]
"""By level, the name of each bottom series' parent."""

SAME_TOTAL = 0.02
"""A publisher's total may hold a small remainder that no series has."""

_MOSTLY_WHOLE = 0.75
_MOST_LABELS = 24


def parents_of(kinds: pd.DataFrame, ids: tuple[str, ...], levels: tuple[tuple[str, ...], ...]) -> Parents:
    """`kinds` has the ids and static inputs of each series, as text. Several targets never add up to one."""
    if len(kinds) <= (kinds[TARGET].nunique() if TARGET in kinds else 1) and not ids:
        raise ForesailError(
            "A hierarchy needs several series. Name the columns that tell them apart in data.series."
        )
    columns = {name_key(name): name for name in kinds.columns.drop(TARGET, errors="ignore")}
    parents = {TOTAL: pd.Series(TOTAL, kinds.index)}
    for level in levels:
        for name in level:
            if name_key(table_name(name)) not in columns:
                raise ForesailError(
                    f"hierarchy: '{name}' is not among data.series and data.static. {suggest(name, columns.values())}"
                )
        names = [columns[name_key(table_name(name))] for name in level]
        if len(blank := kinds.index[kinds[names].isna().any(axis=1)]):
            raise ForesailError(
                f"hierarchy: the series '{blank[0]}' has no value of {' or '.join(names)}. Give it one."
            )
        if names and not {name_key(table_name(name)) for name in ids} <= {*map(name_key, names)}:
            first, *others = (f"{name}=" + kinds[name] for name in names)
            parents[SEPARATOR.join(names)] = first.str.cat(others, SEPARATOR) if others else first
    if TARGET in kinds:
        parents = {level: each + SEPARATOR + kinds[TARGET] for level, each in parents.items()}
    for each in parents.values():
        if len(taken := kinds.index.intersection(each.unique().tolist())):
            raise ForesailError(
                f"hierarchy: a series is named '{taken[0]}', like a level. Rename or remove it."
            )
    return {level: tuple(each) for level, each in parents.items()}


def without_own_total(records: Records) -> Records:
    """A file may hold the nation among its provinces, which the total would then count twice."""
    values, tick = records.values.iloc[:, 0].to_numpy(), pd.factorize(records.times)[0]
    sizes = np.nan_to_num(values)
    is_own = records.codes == (largest := np.bincount(records.codes, np.abs(sizes)).argmax())
    gaps = np.abs(values[is_own] - np.bincount(tick, sizes * ~is_own)[tick[is_own]])
    if len(records.names) < 3 or not np.nanquantile(gaps, 0.95) < SAME_TOTAL * np.nanmedian(
        np.abs(values[is_own])
    ):
        return records
    note = Message("assembly.own_total", series=records.names[largest], total=TOTAL)
    return replace(records.only(~is_own), notes=(*records.notes, note))


def is_upper(names: pd.Series, levels: tuple[tuple[str, ...], ...] | None) -> pd.Series:
    """Whether each is named as a sum of others is."""
    starts = () if levels is None else (TOTAL, *(f"{level[0].lower()}=" for level in levels if level))
    return names.str.lower().str.startswith(starts) if starts else pd.Series(False, names.index)


def level_of(parents: Parents, names: np.ndarray) -> np.ndarray:
    """The level of each of `names`."""
    levels = {name: level for level, each in parents.items() for name in each}
    return np.array([levels.get(name, BOTTOM) for name in names], dtype=object)


def summing_matrix(parents: Parents, names: np.ndarray) -> "csr_array":
    """[upper series, bottom series] 1 where one is part of the other. `names` has the upper ones first."""
    from scipy.sparse import csr_array  # slow to import

    rows = pd.Index(names).get_indexer(pd.Index([name for each in parents.values() for name in each]))
    count = len(parents[TOTAL])
    return csr_array((np.ones(len(rows)), (rows, np.tile(np.arange(count), len(parents)))))


def with_levels(table: Table, parents: Parents, horizon: int) -> Table:
    """`table`, whose series share their last times, with every upper series before them."""
    frame, target = table.frame, table.schema.target
    (codes, names), (tick, timeline) = pd.factorize(frame["series"]), pd.factorize(frame["time"], sort=True)
    values, is_history = frame[target].to_numpy(), tick < len(timeline) - horizon
    # A series adds nothing once it has ended, and in a gap what it adds is unknown.
    filled = frame[target].groupby(codes).ffill().to_numpy()
    over = names.isin(table.ended)[codes] & frame[target].groupby(codes).bfill().isna().to_numpy()
    lacking = np.isnan(values) & ~over
    parts, behind = [], dict[str, int]()
    for each in parents.values():
        owner, uppers = pd.factorize(pd.Index(each), sort=True)
        cell = owner[codes] * len(timeline) + tick
        used = np.bincount(cell) > 0
        cells, cell = np.flatnonzero(used), (used.cumsum() - 1)[cell]
        upper, size, gaps = cells // len(timeline), np.bincount(cell), np.bincount(cell, lacking)
        due = (gaps < size) & (np.bincount(cell, is_history) > 0)
        # Among very many series one is always missing, so there its last value must stand in.
        is_strict = np.bincount(upper, due & (gaps == 0)) >= _MOSTLY_WHOLE * np.bincount(upper, due)
        sums = np.bincount(cell, np.nan_to_num(filled) * ~over)
        columns = {target: np.where(due & ((gaps == 0) | ~is_strict[upper]), sums, np.nan)}
        for name in frame.columns[3:]:
            column = frame[name].to_numpy()
            if name in table.schema.static:
                shared = frame[name].groupby(owner[codes]).agg(["min", "max"])
                columns[name] = shared["min"].where(shared["min"] == shared["max"]).to_numpy()[upper]
            elif name in table.schema.categories:
                labels = frame[name].value_counts().index[:_MOST_LABELS].to_numpy()
                columns[name] = labels[
                    np.argmax([np.bincount(cell, column == label) for label in labels], axis=0)
                ]
            else:
                columns[name] = frame[name].groupby(cell).mean().to_numpy()
        if EXCLUDED in columns:
            columns[EXCLUDED] = 1.0 * (columns[EXCLUDED] == 1)
        parts.append(
            pd.DataFrame({"series": uppers.take(upper), "time": timeline[cells % len(timeline)]} | columns)
        )
        last = pd.Series(cells % len(timeline))[~np.isnan(columns[target])].groupby(parts[-1]["series"]).max()
        behind |= (len(timeline) - horizon - 1 - last).to_dict()
        live = np.bincount(owner, ~names.isin(table.ended)) > 0
        table = replace(table, ended=(*table.ended, *uppers[~live]))
    return replace(
        table,
        frame=pd.concat([*parts, frame], ignore_index=True),
        parents=parents,
        behind={name: steps for name, steps in behind.items() if steps} | dict(table.behind),
    )
