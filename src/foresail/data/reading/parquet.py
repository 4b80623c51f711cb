"""Parquet files, of which large ones are read a part at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from foresail.data.reading.sheet import Sheet, require_size
from foresail.errors import ForesailError

MARK = b"PAR1"
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class ParquetPart(NamedTuple):
    """A row group that has not been read yet."""

    source: str
    path: Path
    group: int
    rows_before: int
    rows: int

    def sheets(self, size: int) -> Iterator[Sheet]:
        """Of `size` rows each, numbered as in the file."""
        before = self.rows_before
        try:
            with ParquetFile(self.path) as file:
                for batch in file.iter_batches(size, [self.group]):
                    sheet = sheet_of(batch, self.source)
                    yield replace(sheet, cells=sheet.cells.set_axis(sheet.cells.index + before))
                    before += len(batch)
        except (OSError, pa.ArrowException) as error:
            raise ForesailError(f"{self.source} cannot be read: {str(error).rstrip('.')}.") from None

    def head(self) -> Sheet:
        return next(self.sheets(1))


def parquet_parts(paths: Sequence[Path]) -> list[ParquetPart]:
    """From the files' footers alone. There are none unless every file is sound Parquet."""
    parts = []
    for path in paths:
        try:
            with ParquetFile(path) as file:
                sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        except (OSError, pa.ArrowException):
            return []
        parts += [
            ParquetPart(str(path), path.resolve(), group, sum(sizes[:group]), size)
            for group, size in enumerate(sizes)
            if size
        ]
    return parts


def read_parquet(raw: bytes, source: str) -> Sheet:
    file = ParquetFile(pa.BufferReader(raw))
    require_size(source, file.metadata.num_rows, file.metadata.num_columns)
    return sheet_of(file.read(), source)


def sheet_of(rows: pa.Table | pa.RecordBatch, source: str) -> Sheet:
    """Spark and Dask keep the columns by which they split a table in the names of folders, as in `store=12/`."""
    frame = rows.to_pandas(date_as_object=False)
    keys = [
        unquote(name).partition("=")
        for name in takewhile(lambda name: "=" in name, Path(source).parts[-2::-1])
    ]
    frame = frame.assign(
        **{name: "" if value == _NO_KEY else value for name, _, value in keys if name not in frame}
    )
    return Sheet.from_frame(frame, source)
