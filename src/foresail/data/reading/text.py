"""Cells as text."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa

_SAMPLE_ROWS = 60


def cell_text(cell: object) -> str:
    """One cell of any type as a person would write it: 11.0 is "11", and a missing value is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)


def as_text(column: pd.Series) -> pd.Series:
    """`cell_text` of every cell."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("").str.strip()
    codes, distinct = pd.factorize(column.map(cell_text) if column.dtype == object else column)
    spelled = pd.array([*map(cell_text, distinct), ""], dtype="str")
    return pd.Series(spelled.take(codes), column.index, name=column.name)


def starts_with_digit(text: pd.Series) -> np.ndarray:
    """For text with no missing cell. Looking at first bytes is many times quicker than a pattern."""
    found = []
    for chunk in pa.chunked_array(text.astype("str")).cast(pa.large_string()).chunks:
        _, offsets, data = chunk.buffers()
        starts = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        first = np.frombuffer(data or b" ", np.uint8).take(starts[:-1], mode="clip")
        found.append((first >= ord("0")) & (first <= ord("9")) & (starts[1:] > starts[:-1]))
    return np.concatenate(found)


def sample(column: pd.Series) -> list[str]:
    """Some of a column's cells that are not empty, from all along it."""
    stride = 1 + len(column) // _SAMPLE_ROWS
    array = column.array
    cells = [text for row in range(0, len(array), stride) if (text := cell_text(array[row]))]
    if len(cells) >= _SAMPLE_ROWS // 4 or stride == 1:
        return cells
    filled = column[column.notna() & (column != "")]
    return [cell_text(cell) for cell in filled.array[:: 1 + len(filled) // _SAMPLE_ROWS].tolist()]


def shown(cell: object) -> str:
    """A cell as a message quotes it: short, on one line, and without control characters."""
    text = cell_text(cell)
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
