"""Finding files, telling their formats apart, and splitting workbooks and CSV text into cells."""

import bz2
import codecs
import csv
import datetime as dt
import glob
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foresail.data.reading.date_formats import is_date
from foresail.data.reading.layout import HEAD_ROWS, find_layout, to_sheet
from foresail.data.reading.numbers import is_number
from foresail.data.reading.parquet import MARK, parquet_parts, read_parquet
from foresail.data.reading.sheet import (
    MAX_BYTES,
    MAX_FILES,
    TO_DASK,
    Sheet,
    cell_text,
    name_key,
    quoted,
    require_size,
)
from foresail.data.settings import FileSettings
from foresail.errors import ForesailError, suggest
from foresail.messages import Message

_ZIP_MARK, _XLS_MARK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PACKERS: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
# The library trusts valid UTF-8 and CP949 over look-alikes only once it has ruled out ASCII.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp949", "cp932", "cp1252"]
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 2_000_000
_TAIL_BYTES = 20_000


def find_files(settings: FileSettings) -> list[Path]:
    """Those of `settings.path`, in the order listed, and by name within a glob or a folder."""
    listed = [path for pattern in settings.path for path in _expand(pattern)]
    paths = list(dict.fromkeys(reversed(listed)))[::-1]
    if len(paths) > MAX_FILES:
        raise ForesailError(f"The path matches {len(paths):,} files, and the limit is {MAX_FILES:,}.")
    return paths


def read_sheets(settings: FileSettings) -> tuple[Sheet, ...]:
    """The tables in the files of `settings.path`."""
    paths = find_files(settings)
    require_size("The data", sum(part.rows for part in parquet_parts(paths)))
    _require_bytes(", ".join(settings.path), sum(path.stat().st_size for path in paths))
    sheets = []
    for path in paths:
        try:
            sheets += _read(path.read_bytes(), str(path), settings)
        except _DAMAGED as error:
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
        if files := [each for each in path.rglob("[!._]*.parquet") if each.is_file()]:
            return sorted(files, key=_natural_order)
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
        raise ForesailError(f"{source} is larger than the limit of {MAX_BYTES / 1e9:g} GB. {TO_DASK}")


def _read(raw: bytes, source: str, settings: FileSettings, is_unpacked: bool = False) -> list[Sheet]:
    """One layer of packing is undone, so that an archive which holds itself cannot go on for ever."""
    if raw.startswith(_ZIP_MARK):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            _require_bytes(source, sum(entry.file_size for entry in archive.infolist()))
            try:
                members = {name: archive.read(name) for name in archive.namelist()}
            except RuntimeError as error:  # a password, or a rare method of compression
                raise ForesailError(f"{source} cannot be unpacked ({error}). Unpack it first.") from None
        if not is_unpacked and not members.keys() & {"[Content_Types].xml", "mimetype"}:
            name = _only_table(list(members), source)
            return _read(members[name], f"{source}, {name}", settings, is_unpacked=True)
        return _read_workbook(_repacked(members), source, settings)
    if raw.startswith(_XLS_MARK):
        return _read_workbook(raw, source, settings)
    if raw.startswith(MARK):
        return [read_parquet(raw, source)]
    for mark, opened in _PACKERS.items():
        if raw.startswith(mark) and not is_unpacked:
            stream, unpacked = opened(io.BytesIO(raw)), bytearray()
            while block := stream.read(1 << 24):
                unpacked += block
                _require_bytes(source, len(unpacked))
            return _read(bytes(unpacked), source, settings, is_unpacked=True)
    return [read_text(raw, source, settings)]


def _only_table(names: list[str], source: str) -> str:
    """The one file of an archive, leaving aside folders, hidden files and documents that come with the data."""
    files = [name for name in names if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    tables = [name for name in files if not re.search(r"(?i)readme|licen[cs]e|\.(pdf|md|html?|docx?)$", name)]
    if len(tables) != 1:
        raise ForesailError(
            f"{source} holds {quoted(files) or 'nothing'}. Unpack it, and name the files to read."
        )
    return tables[0]


def _repacked(members: dict[str, bytes]) -> bytes:
    """Some spreadsheets write archive headers that the workbook library rejects and Python accepts."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _read_workbook(raw: bytes, path: str, settings: FileSettings) -> list[Sheet]:
    """The worksheet that `settings` names, or every visible one that holds a table of numbers."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(raw)) as book:
            names = _sheet_names(book, path, settings.sheet)
            tables = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            grids = {name: table.to_python(skip_empty_area=False) for name, table in tables.items()}
    except CalamineError as error:
        raise ForesailError(
            f"{path} cannot be opened as a workbook ({error}). Unpack it if it is an archive, or remove its "
            "password, or download it again."
        ) from None
    sheets = []
    for name, grid in grids.items():
        source = Message("reading.worksheet", file=path, name=name) if len(grids) > 1 else path
        require_size(source, len(grid), len(grid[0]) if grid else 0)
        rows = [[_typed(cell) for cell in row] for row in grid]
        if layout := find_layout(
            [[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], settings.date_format
        ):
            body = pd.DataFrame(rows[layout.first :], range(layout.first + 1, len(rows) + 1), dtype=object)
            try:
                sheets.append(to_sheet(Sheet(source, body, workbook=path), layout))
            except ForesailError as problem:
                advice = " To read another worksheet, set sheet (--sheet)." if len(grids) > 1 else ""
                raise ForesailError(f"{problem}{advice}") from None
    if not sheets:
        raise ForesailError(f"{path} has no worksheet with rows of dates and numbers.")
    return sheets


def _sheet_names(book: CalamineWorkbook, path: str, wanted: str | None) -> list[str]:
    if wanted is None:
        visible = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == visible]
    if names := [name for name in book.sheet_names if name_key(name) == name_key(wanted)]:
        return names[:1]
    raise ForesailError(f"{path} has no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")


def _typed(cell: object) -> object:
    """A duration is how a workbook holds 24:00."""
    if isinstance(cell, dt.timedelta):
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return cell


def read_text(raw: bytes, source: str, settings: FileSettings) -> Sheet:
    """The table in the bytes of a CSV file, with every cell as text, or in those of a JSON file."""
    try:
        data = raw.decode(settings.encoding).encode() if settings.encoding else _as_utf8(raw)
        data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a\0")
        if re.match(rb"\s*(\{\s*\"|\[\s*[{\[])", data[:200]):
            return _read_json(data, source)
        return _read_delimited(data, source, settings.date_format)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            source += ", line {}".format(1 + error.object.count(b"\n", 0, error.start))
        raise ForesailError(
            f"{source} is not text in {settings.encoding or 'a known encoding'}. Name its encoding with encoding "
            "(--encoding), or save it as CSV UTF-8."
        ) from None
    except csv.Error as error:
        raise ForesailError(f"{source} is not a well-formed CSV file: {error}.") from None


def _read_json(data: bytes, source: str) -> Sheet:
    """Records in a list or one to a line, or columns; at the top, or under the key that holds the most."""
    notes: tuple[Message, ...] = ()
    try:
        is_lines = re.match(rb"\s*\{.*\}[ \t\r]*\n\s*\{", data) is not None
        table = (
            [json.loads(line) for line in data.splitlines() if line.strip()] if is_lines else json.loads(data)
        )
        while isinstance(table, dict) and not _are_columns(table) and not {"columns", "data"} <= table.keys():
            key, table = max(table.items(), key=lambda item: len(str(item[1])))
            notes = (Message("reading.nested_table", key=key, source=source),)
        if isinstance(table, dict) and not _are_columns(table):
            frame = pd.DataFrame(table["data"], table.get("index"), table["columns"])
        else:
            frame = (
                pd.DataFrame(table)
                if isinstance(table, dict) or isinstance(table[0], list)
                else pd.json_normalize(table)
            )
    except json.JSONDecodeError as error:
        raise ForesailError(f"{source} is not well-formed JSON: {error}. Download it again.") from None
    except (ValueError, TypeError, LookupError, RecursionError, NotImplementedError):
        raise ForesailError(
            f'{source} is JSON with no table. It should list records like {{"date": "2024-01-31", "sales": 1250}}.'
        ) from None
    flat = frame.map(lambda cell: str(cell) if isinstance(cell, list | dict) else cell)
    return replace(Sheet.from_frame(flat, source), notes=notes)


def _are_columns(table: dict) -> bool:
    lengths = {len(value) if isinstance(value, list | dict) else 0 for value in table.values()}
    return len(table) > 1 and len(lengths) == 1 and lengths != {0} and "columns" not in table


def _as_utf8(raw: bytes) -> bytes:
    # Other encodings are hardly ever valid as UTF-8, while a guess often takes UTF-8's accents for Korean.
    with suppress(UnicodeError):
        if raw.isascii() or raw.decode():
            return raw
    # A few headers and ids are easily missed among the numbers, and are too little text to guess a language from.
    found = charset_normalizer.from_bytes(raw, steps=40, cp_isolation=_ENCODINGS, language_threshold=1).best()
    if found is None:
        raise UnicodeError
    return raw.decode(found.encoding).encode()


def _read_delimited(data: bytes, source: str, date_format: str | None) -> Sheet:
    if re.search(rb"\r[^\n]", data[:10_000]):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if re.match(rb"(?!<\w+>[,;\t])\s*<[!?a-zA-Z]", data[:200]):
        raise ForesailError(
            f"{source} is a web page or XML. Open it in a spreadsheet and save it as .xlsx or CSV."
        )
    first_lines = list(islice(io.BytesIO(data[:_HEAD_BYTES]), HEAD_ROWS))
    if sum(map(len, first_lines)) == _HEAD_BYTES:
        first_lines.pop()
    lines = [line.decode() for line in first_lines]
    separator = _separator(lines)
    head, line_ends = _rows(lines, separator)
    require_size(source, 0, max(map(len, head), default=0))
    layout = find_layout(head, date_format)
    if layout is None:
        if b"\0" in data[:200]:
            raise UnicodeError
        found = "has no rows with a date and a number" if data.strip() else "is empty"
        raise ForesailError(f"{source} {found}. It should hold a header, then lines like 2024-01-31,1250.")
    skipped = line_ends[layout.first - 1] if layout.first else 0
    start = sum(map(len, first_lines[:skipped]))
    width = max(len(row) for row in (*layout.headers, *head[layout.first : layout.first + 3]))
    body = _Body(data, separator, width, source).read(start, skipped + 1)
    return to_sheet(Sheet(source, body, separator=separator, numbering="line"), layout)


def _rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Stripped cells, and the line on which each row ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in numbered], [line for _, line in numbered]


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most rows with a whole date, then with nothing but whole numbers."""
    lines = [line for line in lines if any(map(str.isdigit, line))]
    lines = lines[:: 1 + len(lines) // 20]

    def merit(separator: str) -> tuple[int, int, int]:
        try:
            rows = [row[:30] for row in _rows(lines, separator)[0] if len(row) > 1]
        except csv.Error:
            rows = []
        dated = sum(any(map(is_date, row)) for row in rows)
        counted = sum(any(map(is_number, row)) for row in rows)
        mixed = sum(any(mark in cell for cell in row for mark in ";\t|") for row in rows)
        return dated, counted - mixed, len(rows)

    best = max(_SEPARATORS[:-1], key=merit)
    return best if 2 * merit(best)[2] >= len(lines) else max(_SEPARATORS, key=merit)


@dataclass(frozen=True)
class _Body:
    """Splits the lines of `data` into `width` text columns under their positions, indexed by line number.

    Cells past `width` share one more column.
    """

    data: bytes
    separator: str
    width: int
    source: str

    def read(self, start: int, line: int) -> pd.DataFrame:
        """From byte `start`, which begins `line`. Footnotes do not slow the reading of what is above them."""
        end = len(self.data)
        if (whole := self._even(start, end, line)) is not None:
            return whole
        cut = self.data.rfind(b"\n", start, max(start, end - _TAIL_BYTES)) + 1
        if cut and (most := self._even(start, cut, line)) is not None:
            most[self.width] = ""
            return pd.concat([most, self._uneven(cut, line + len(most))])
        return self._uneven(start, line)

    def _even(self, start: int, end: int, line: int) -> pd.DataFrame | None:
        """The quick way, if each line is one row of `width` cells."""
        body = pa.py_buffer(self.data)[start:end]
        count = 1 + self.data.count(b"\n", start, end - 1)
        require_size(self.source, count)
        if self.separator == " " or (b'"' in self.data and f'{self.separator} "'.encode() in self.data):
            return None
        names = list(map(str, range(self.width)))
        try:
            table = pyarrow.csv.read_csv(
                body,
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=not self.data.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != count:
            return None
        return table.to_pandas().set_axis(range(self.width), axis=1).set_axis(range(line, line + count))

    def _uneven(self, start: int, line: int) -> pd.DataFrame:
        """The slower way, for rows of differing lengths and cells with line breaks."""
        text, width = self.data[start:].decode(), self.width
        # A quote that is never closed would swallow the rest of the file, this last empty line included.
        lines = io.StringIO(f"{text}\n\n", newline=None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        numbered = ((row, reader.line_num) for row in reader)
        chunks, ends, padding = [], [0], [""] * width
        last_rows: deque[list[str]] = deque(maxlen=10)
        try:
            while chunk := list(islice(numbered, 10_000)):
                ends += [end for _, end in chunk]
                last_rows += (row for row, _ in chunk)
                rows = [[*(row + padding)[:width], "".join(row[width:])] for row, _ in chunk]
                chunks.append(pd.DataFrame(rows, dtype="str"))
        except csv.Error as error:
            raise csv.Error(
                f"{error} by line {line + reader.line_num - 1}; look for an unclosed quote"
            ) from None
        if last_rows.pop():
            raise ForesailError(f"{self.source}, line {line + ends[-2]}: a double quote is never closed.")
        *before, last = last_rows
        if before and len(last) < min(map(len, before)) and len(last) > 1 and any(map(is_date, last[:1])):
            raise ForesailError(
                f"{self.source}, line {line + ends[-3]} stops in mid-row, as an interrupted download does. "
                "Download the file again, or remove the line."
            )
        return pd.concat(chunks).set_axis(pd.Index(ends[:-1]) + line)
