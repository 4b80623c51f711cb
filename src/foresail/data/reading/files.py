"""Finding files and telling their formats apart."""

import glob
import gzip
import re
import zlib
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet

from foresail.data.limits import MAX_BYTES, MAX_FILES
from foresail.data.reading.delimited import read_delimited
from foresail.data.reading.sheet import Sheet, require_size
from foresail.data.reading.workbooks import read_workbook
from foresail.data.settings import FileSettings
from foresail.errors import ForesailError, suggest

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheets(settings: FileSettings) -> tuple[Sheet, ...]:
    """The tables in the files of `settings.path`, in the order listed, and by name within a glob."""
    listed = [path for pattern in settings.path for path in _expand(pattern)]
    paths = list(dict.fromkeys(reversed(listed)))[::-1]
    if len(paths) > MAX_FILES:
        raise ForesailError(f"The path matches {len(paths):,} files, and the limit is {MAX_FILES:,}.")
    _require_bytes(", ".join(settings.path), sum(path.stat().st_size for path in paths))
    sheets = []
    for path in paths:
        try:
            sheets += _read(path, settings.sheet)
        except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise ForesailError(f"{path} cannot be read: {reason}.") from None
        require_size("The data", sum(len(sheet.cells) for sheet in sheets))
    return tuple(sheets)


def _expand(pattern: str) -> list[Path]:
    if "://" in pattern:
        raise ForesailError(
            "The path is a URL, and only local files are read. Download the file, or supply it as a "
            "dataset in the Kedro catalog."
        )
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise ForesailError(f"{pattern} is a folder. Name the files in it, as in {path / '*.csv'}.")
    if path.exists():
        return [path]
    matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    # Excel keeps a lock file, ~$name.xlsx, beside an open workbook.
    if files := [match for match in matches if match.is_file() and not match.name.startswith("~$")]:
        return sorted(files, key=_natural_order)
    neighbours = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path.name, neighbours)
    raise ForesailError(
        f"No file matches {pattern}. "
        + (hint if hint.startswith("Did") else f"A relative path starts from {Path.cwd()}.")
    )


def _natural_order(path: Path) -> str:
    """Puts week_9 before week_10, and "export.csv" before a browser's "export (1).csv"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path.with_suffix("")))


def _require_bytes(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise ForesailError(
            f"{source} is larger than the limit of {MAX_BYTES / 1e9:g} GB. Export fewer columns or years, or "
            "save it as Parquet."
        )


def _read(path: Path, sheet: str | None) -> list[Sheet]:
    with path.open("rb", buffering=0) as file:
        mark = file.read(4)
        file.seek(0)
        if mark in _WORKBOOK_MARKS:
            return read_workbook(path, sheet)
        if mark == b"PAR1":
            parquet = pyarrow.parquet.ParquetFile(path)
            require_size(str(path), parquet.metadata.num_rows, parquet.metadata.num_columns)
            return [Sheet.from_frame(parquet.read().to_pandas(date_as_object=False), str(path))]
        raw = _unpacked(file, path) if mark.startswith(b"\x1f\x8b") else file.read()
    return [read_delimited(raw, str(path))]


def _unpacked(file: BinaryIO, path: Path) -> bytes:
    stream, raw = gzip.GzipFile(fileobj=file), bytearray()
    while block := stream.read(1 << 24):
        raw += block
        _require_bytes(str(path), len(raw))
    return bytes(raw)
