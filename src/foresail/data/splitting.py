"""Building a large table shard by shard, so that no process ever holds all of it.

The source's rows are first dealt out by series. Each shard's rows then become a table as any small file's do.
"""

import hashlib
import math
import pickle
import shutil
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from foresail.data import shards
from foresail.data.assembly import build_table
from foresail.data.horizon import Horizon
from foresail.data.reading.categories import folded
from foresail.data.reading.ids import series_ids, with_one_id, with_usual_columns
from foresail.data.reading.parquet import ParquetPart
from foresail.data.reading.sheet import MAX_CLUSTER_ROWS, MAX_ROWS, Sheet, require_forecasts, require_size
from foresail.data.settings import DataSettings, Levels
from foresail.data.sources import Sources
from foresail.data.table import Schema, Shards, Table
from foresail.errors import ForesailError
from foresail.execution.workers import Pool, Workers
from foresail.messages import Message

_WIDE = 200  # columns, from which on they are taken to be dates
_FEWEST_SERIES = 16  # in a shard, for it to be read as the whole file would be
_SAMPLE = "sample.parquet"
_ZEROS_LEFT_OUT = 4  # steps for each row, as a guess


def build_in_shards(
    sources: Sources,
    settings: DataSettings,
    horizon: Horizon,
    levels: Levels | None,
    folder: Path,
    workers: Workers,
) -> Table:
    """As `build_table`, but a large table's shards are stored under `folder`, in place of any earlier ones."""
    sheets = sources.main or (sources.unread[0].head(),)
    settings, columns = with_usual_columns(sheets, settings), sheets[0].cells.shape[1]
    rows = sum(part.rows for part in sources.unread) + sum(len(sheet.cells) for sheet in sources.main)
    rows *= columns if columns > _WIDE else 1
    steps = rows * max(len(settings.targets), 1) * (_ZEROS_LEFT_OUT if settings.absent == "zero" else 1)
    if not workers.cluster:
        require_size("The data", rows)
    elif rows > MAX_CLUSTER_ROWS:
        raise ForesailError(f"The data has {rows:,} rows, and the limit is {MAX_CLUSTER_ROWS:,}.")
    folder, fits = _fresh_folder(folder), rows <= MAX_ROWS
    # A hierarchy's sums need all of their series at once.
    if (
        steps > shards.LARGE_ROWS
        and settings.ids
        and levels is None
        and not (fits and _has_plans(sources, settings))
    ):
        setup = _Setup(
            replace(sources, main=(), unread=()),
            settings,
            horizon,
            folder,
            math.ceil(steps / shards.SHARD_ROWS),
        )
        setup.pieces.mkdir(parents=True)
        try:
            with workers.seeing(folder).sharing(setup) as pool:
                dealt = pool.map(_deal, [*enumerate(_batched(sources.unread))], "Reading")
                dealt.append(
                    _deal_sheets(setup, 0, (piece for sheet in sources.main for piece in _pieces_of(sheet)))
                )
                series = len(set().union(*dealt))
                if series >= _FEWEST_SERIES * setup.count or not fits:
                    built = _build_alike(pool, setup)
                    require_forecasts(series, horizon.steps(built[0].recent.schema.spacing))
                    return _gathered(built, folder)
        finally:
            shutil.rmtree(setup.pieces, ignore_errors=True)
    table = build_table(Sources.of(sources, settings), settings, horizon, levels=levels)
    return _stored(table, horizon, folder) if shards.is_large(table) else table


def _has_plans(sources: Sources, settings: DataSettings) -> bool:
    """A plan may name only a few series, so that a shard by itself would seem to lack it."""
    by_series = any(
        join.ids or any(sheet.find(name) for sheet in sheets for name in settings.ids)
        for join, sheets in zip(settings.join, sources.joined, strict=True)
    )
    return by_series or bool(settings.known and settings.absent == "zero")


def _fresh_folder(parent: Path) -> Path:
    """The last whole set of shards stays, since it is still the study's if this run fails."""
    whole = sorted(parent.glob(f"*/{_SAMPLE}"), key=lambda path: path.stat().st_mtime)
    for folder in set(parent.glob("*")) - {path.parent for path in whole[-1:]}:
        shutil.rmtree(folder, ignore_errors=True)
    return parent.resolve() / uuid.uuid4().hex[:8]


@dataclass(frozen=True)
class _Setup:
    joined: Sources
    settings: DataSettings
    horizon: Horizon
    folder: Path
    count: int

    @property
    def pieces(self) -> Path:
        """Where the rows wait, in a file for each shard and dealer."""
        return self.folder / "pieces"


class _Built(NamedTuple):
    """What the main process is told of a shard."""

    path: Path
    recent: Table
    rows: int
    fingerprint: str
    first_seen: dict[str, pd.Series]
    """For each text input, the time at which each of its labels first appears."""


def _batched(parts: Sequence[ParquetPart]) -> list[list[ParquetPart]]:
    batch = np.cumsum([part.rows for part in parts]) // shards.SHARD_ROWS
    return [[parts[at] for at in np.flatnonzero(batch == each).tolist()] for each in np.unique(batch)]


def _pieces_of(sheet: Sheet) -> Iterator[Sheet]:
    for start in range(0, len(sheet.cells), shards.SHARD_ROWS):
        yield replace(sheet, cells=sheet.cells.iloc[start : start + shards.SHARD_ROWS])


def _deal(setup: _Setup, job: tuple[int, list[ParquetPart]]) -> set[str]:
    return _deal_sheets(setup, job[0], (sheet for part in job[1] for sheet in part.sheets(shards.SHARD_ROWS)))


def _deal_sheets(setup: _Setup, dealer: int, sheets: Iterable[Sheet]) -> set[str]:
    """Returns the names of the series."""
    ids, hands, seen = setup.settings.ids, defaultdict(list), set[str]()
    for sheet in sheets:
        named = with_one_id(sheet, ids, ()) if len(ids) > 1 else sheet
        names = series_ids(named, named.column(str(setup.settings.id)))
        seen.update(names.categories.tolist())
        owners = shards.shard_numbers(names.categories, setup.count).astype(np.uint16)[names.codes]
        order, counts = owners.argsort(kind="stable"), np.bincount(owners)
        for number, rows in enumerate(np.split(order, counts.cumsum()[:-1])):
            if len(rows):
                packed = pickle.dumps(replace(sheet, cells=sheet.cells.take(rows)), pickle.HIGHEST_PROTOCOL)
                hands[number].append((pa.compress(packed, "zstd", asbytes=True), len(packed)))
    for number, hand in hands.items():
        (setup.pieces / f"{number}-{dealer:06}").write_bytes(pickle.dumps(hand))
    return seen


def _dealt(setup: _Setup, number: int) -> tuple[Sheet, ...]:
    pieces = (
        pickle.loads(pa.decompress(packed, size, "zstd"))
        for path in sorted(setup.pieces.glob(f"{number}-*"))
        for packed, size in pickle.loads(path.read_bytes())
    )
    files = ([*group] for _, group in groupby(pieces, lambda piece: piece.source))
    return tuple(replace(file[0], cells=pd.concat([piece.cells for piece in file])) for file in files)


def _build_alike(pool: Pool[_Setup], setup: _Setup) -> list[_Built]:
    """Each shard is read by itself. One that saw too little to agree with the others is read again, like them."""
    numbers = sorted({int(path.name.partition("-")[0]) for path in setup.pieces.iterdir()})
    built = pool.map(_build, [(number, None, None) for number in numbers], "Building the table")

    def kind(each: _Built) -> str:
        schema = each.recent.schema
        return f"{schema.model_dump_json(exclude={'categories'})} {sorted(schema.categories)}"

    usual = Counter(map(kind, built)).most_common(1)[0][0]
    schema = next(each.recent.schema for each in built if kind(each) == usual)
    schema = schema.model_copy(update={"categories": _categories(built, schema)})
    newest = max(each.recent.newest for each in built) if setup.settings.absent == "zero" else None
    odd = [
        at for at, each in enumerate(built) if kind(each) != usual or (newest and each.recent.newest < newest)
    ]
    for at, again in zip(odd, pool.map(_build, [(numbers[at], schema, newest) for at in odd]), strict=True):
        built[at] = again
    return [each._replace(recent=each.recent.recoded(schema.categories)) for each in built]


def _build(setup: _Setup, job: tuple[int, Schema | None, pd.Timestamp | None]) -> _Built:
    number, schema, newest = job
    sources = replace(setup.joined, main=_dealt(setup, number))
    table = build_table(sources, setup.settings, setup.horizon, schema, newest=newest)
    table.save(path := setup.folder / f"{number}.parquet")
    first_seen = {}
    for name, labels in table.schema.categories.items():
        first = table.frame["time"].groupby(table.frame[name]).min()
        first_seen[name] = first.set_axis(pd.Index(labels, dtype="str")[first.index.astype(int)])
    recent = shards.recent_part(table, setup.horizon.steps(table.schema.spacing))
    return _Built(path, recent, len(table.frame), table.fingerprint(), first_seen)


def _categories(built: list[_Built], schema: Schema) -> dict[str, tuple[str, ...]]:
    """In order of first appearance, as those of one table are."""
    found = {}
    for name in schema.categories:
        first = pd.concat([each.first_seen[name] for each in built if name in each.first_seen])
        rows = pd.DataFrame({"time": first.array, "key": folded(first.index), "label": first.index})
        found[name] = tuple(rows.sort_values(["time", "key", "label"]).drop_duplicates("key")["label"])
    return found


def _gathered(built: list[_Built], folder: Path) -> Table:
    notes, categories = _merged([each.recent.notes for each in built]), built[0].recent.schema.categories
    table = replace(shards.united([each.recent for each in built]), notes=notes)
    size = shards.sample_size(sum(each.rows for each in built), len(table.names))
    if size == len(table.names):  # order lines, say, which add up to a small table
        return replace(
            shards.united([Table.load(each.path).recoded(categories) for each in built]), notes=notes
        )
    owners = np.empty(len(table.names), int)
    for number, each in enumerate(built):
        owners[table.names.get_indexer(each.recent.names)] = number
    stored = Shards(
        paths=tuple(each.path for each in built),
        owners=tuple(owners.tolist()),
        sample=folder / _SAMPLE,
        fingerprint=hashlib.sha256("".join(each.fingerprint for each in built).encode()).hexdigest()[:16],
    )
    table = replace(table, shards=stored)
    shards.whole_history(table, shards.drawn(table, size)).save(stored.sample)
    return table


def _merged(notes: list[tuple[Message, ...]]) -> tuple[Message, ...]:
    """What the shards said alike is said once, with the sum of its counts."""
    alike = defaultdict(list)
    for note in (note for each in notes for note in each):
        alike[note.key or note, note.facts.get("column")].append(note)
    return tuple(
        Message(first.key, **{**first.facts, "count": sum(each.facts["count"] for each in (first, *others))})
        if "count" in first.facts
        else first
        for first, *others in alike.values()
    )


def _stored(table: Table, horizon: Horizon, folder: Path) -> Table:
    """A large table that is in memory, with its shards moved to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    loaders = shards.shards_of(table)
    stored = Shards(
        paths=tuple(folder / f"{number}.parquet" for number in range(len(loaders))),
        owners=tuple(np.unique(shards.owners_of(table), return_inverse=True)[1].tolist()),
        sample=folder / _SAMPLE,
        fingerprint=table.fingerprint(),
    )
    for load, path in zip(loaders, stored.paths, strict=True):
        load().save(path)
    shards.sample_of(table).save(stored.sample)
    return replace(shards.recent_part(table, horizon.steps(table.schema.spacing)), shards=stored)
