"""CSV, TSV and their relatives."""

import codecs
import csv
import io
import re
from itertools import islice

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from foresail.data.reading.layout import HEAD_ROWS, find_layout, to_sheet
from foresail.data.reading.numbers import is_number
from foresail.data.reading.sheet import Sheet, require_size
from foresail.data.reading.spellings import is_date
from foresail.errors import ForesailError

_ENCODINGS = ["utf_8", "utf_16", "cp949", "cp932", "cp1252"]
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 2_000_000


def read_delimited(raw: bytes, source: str) -> Sheet:
    """The table in a text file, with every cell as text."""
    decoded = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS).best()
    try:
        if decoded is not None:
            return _read_utf8(raw if decoded.encoding == "utf_8" else str(decoded).encode(), source)
    except UnicodeError:
        pass
    except csv.Error as error:
        raise ForesailError(f"{source} is not a well-formed CSV file: {error}.") from None
    raise ForesailError(f"{source} is not text in a known encoding. Save it as CSV UTF-8.")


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
        found = "has no rows with a date and a number" if data.strip() else "is empty"
        raise ForesailError(f"{source} {found}. It should hold a header, then lines like 2024-01-31,1250.")
    skipped = line_ends[layout.first - 1] if layout.first else 0
    start = sum(map(len, first_lines[:skipped]))
    width = max(len(row) for row in (*layout.headers, *head[layout.first : layout.first + 3]))
    body = _even_body(data, start, separator, width, source)
    if body is None:
        body = _ragged_body(data[start:].decode(), separator, width, skipped, source)
    return to_sheet(
        Sheet(source, body.set_axis(body.index + skipped + 1), separator=separator, numbering="line"), layout
    )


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


def _even_body(data: bytes, start: int, separator: str, width: int, source: str) -> pd.DataFrame | None:
    """The cells from byte `start` on under their positions, if each line is one row of `width` cells."""
    body = pa.py_buffer(data)[start:]
    lines = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) + (not data.endswith(b"\n"))
    require_size(source, int(lines))
    if separator == " " or (b'"' in data and f'{separator} "'.encode() in data):
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas().set_axis(range(width), axis=1) if table.num_rows == lines else None


def _ragged_body(text: str, separator: str, width: int, skipped: int, source: str) -> pd.DataFrame:
    """The slower way, for uneven rows and cells with line breaks. Cells past `width` share one more
    column."""
    # A quote that is never closed would swallow the rest of the file, this last empty line included.
    reader = csv.reader(io.StringIO(f"{text}\n\n", newline=None), delimiter=separator, skipinitialspace=True)
    numbered = ((row, reader.line_num) for row in reader)
    chunks, ends, row, padding = [], [0], [""], [""] * width
    try:
        while chunk := list(islice(numbered, 100_000)):
            ends += [end for _, end in chunk]
            rows = [[*(row + padding)[:width], "".join(row[width:])] for row, _ in chunk]
            chunks.append(pd.DataFrame(rows, dtype="str"))
            row = chunk[-1][0]
    except csv.Error:
        ends.append(reader.line_num)
    if row:
        raise ForesailError(f"{source}, line {skipped + ends[-2] + 1}: a double quote is never closed.")
    return pd.concat(chunks).set_axis(ends[:-1])
