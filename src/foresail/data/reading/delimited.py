"""CSV, TSV and their relatives."""

import codecs
import csv
import io
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from foresail.data.reading.layout import HEAD_ROWS, find_layout
from foresail.data.reading.numbers import is_number
from foresail.data.reading.sheet import Sheet, require_size
from foresail.data.reading.spellings import is_date
from foresail.data.reading.trimming import to_sheet
from foresail.errors import ForesailError

# The library trusts valid UTF-8 and CP949 over look-alikes only once it has ruled out ASCII.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp949", "cp932", "cp1252"]
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 2_000_000
_TAIL_BYTES = 20_000


def read_delimited(raw: bytes, source: str) -> Sheet:
    """The table in a text file, with every cell as text."""
    try:
        return _read_utf8(_as_utf8(raw), source)
    except UnicodeError:
        pass
    except csv.Error as error:
        raise ForesailError(f"{source} is not a well-formed CSV file: {error}.") from None
    raise ForesailError(f"{source} is not text in a known encoding. Save it as CSV UTF-8.")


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
        blocks = np.array_split(np.frombuffer(body, np.uint8)[:-1], 1 + len(body) // 500_000)
        count = 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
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
