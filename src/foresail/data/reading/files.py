"""Finding files, telling their formats apart, and splitting workbooks and CSV text into cells."""

import codecs
import csv
import datetime as dt
import glob
import gzip
import io
import re
import zipfile
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foresail.data.reading.dates import is_date
from foresail.data.reading.layout import HEAD_ROWS, find_layout, to_sheet
from foresail.data.reading.numbers import is_number
from foresail.data.reading.sheet import MAX_BYTES, MAX_FILES, Sheet, cell_text, name_key, require_size
from foresail.data.settings import FileSettings
from foresail.errors import ForesailError, suggest

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The library trusts valid UTF-8 and CP949 over look-alikes only once it has ruled out ASCII.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp949", "cp932", "cp1252"]
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 2_000_000
_TAIL_BYTES = 20_000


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
            return _read_workbook(path, sheet)
        if mark == b"PAR1":
            parquet = pyarrow.parquet.ParquetFile(path)
            require_size(str(path), parquet.metadata.num_rows, parquet.metadata.num_columns)
            return [Sheet.from_frame(parquet.read().to_pandas(date_as_object=False), str(path))]
        raw = _unpacked(file, path) if mark.startswith(b"\x1f\x8b") else file.read()
    return [_read_delimited(raw, str(path))]


def _unpacked(file: BinaryIO, path: Path) -> bytes:
    stream, raw = gzip.GzipFile(fileobj=file), bytearray()
    while block := stream.read(1 << 24):
        raw += block
        _require_bytes(str(path), len(raw))
    return bytes(raw)


def _read_workbook(path: Path, wanted: str | None) -> list[Sheet]:
    """The worksheet named `wanted`, or every visible one that holds a table of numbers."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _require_bytes(str(path), sum(entry.file_size for entry in archive.infolist()))
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = _sheet_names(book, path, wanted)
            tables = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            grids = {name: table.to_python(skip_empty_area=False) for name, table in tables.items()}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ForesailError(
            f"{path} cannot be opened as a workbook ({error}). Unpack it if it is an archive, or remove its "
            "password, or download it again."
        ) from None
    sheets = []
    for name, grid in grids.items():
        source = f"{path}, sheet '{name}'" if len(grids) > 1 else str(path)
        require_size(source, len(grid), len(grid[0]) if grid else 0)
        rows = [[_typed(cell) for cell in row] for row in grid]
        if layout := find_layout([[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]):
            body = pd.DataFrame(rows[layout.first :], range(layout.first + 1, len(rows) + 1), dtype=object)
            try:
                sheets.append(to_sheet(Sheet(source, body, workbook=str(path)), layout))
            except ForesailError as problem:
                advice = " To read another worksheet, set sheet (--sheet)." if len(grids) > 1 else ""
                raise ForesailError(f"{problem}{advice}") from None
    if not sheets:
        raise ForesailError(f"{path} has no worksheet with rows of dates and numbers.")
    return sheets


def _sheet_names(book: CalamineWorkbook, path: Path, wanted: str | None) -> list[str]:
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


def _read_delimited(raw: bytes, source: str) -> Sheet:
    """The table in a text file, with every cell as text."""
    try:
        return _read_utf8(_as_utf8(raw), source)
    except UnicodeError:
        raise ForesailError(f"{source} is not text in a known encoding. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise ForesailError(f"{source} is not a well-formed CSV file: {error}.") from None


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


def _read_utf8(data: bytes, source: str) -> Sheet:
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a\0")
    if re.search(rb"\r[^\n]", data[:10_000]):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if re.match(rb"(?!<\w+>[,;\t])\s*(<[!?a-zA-Z]|\{\s*\"|\[\s*[{\[])", data[:200]):
        raise ForesailError(
            f"{source} is a web page, XML or JSON, not a table. Open it in a spreadsheet and save it as "
            ".xlsx or CSV."
        )
    first_lines = list(islice(io.BytesIO(data[:_HEAD_BYTES]), HEAD_ROWS))
    if sum(map(len, first_lines)) == _HEAD_BYTES:
        first_lines.pop()
    lines = [line.decode() for line in first_lines]
    separator = _separator(lines)
    head, line_ends = _rows(lines, separator)
    require_size(source, 0, max(map(len, head), default=0))
    layout = find_layout(head)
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
