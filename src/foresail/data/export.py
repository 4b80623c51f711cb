"""The one way that tables are written as CSV."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.spacing import Spacing
from foresail.data.times import format_times
from foresail.files import replacing

_ROWS_AT_ONCE = 100_000
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"[+-]?\d*\.?\d+(?:[eE][+-]?\d+)?%?|[+-]"


def write_csv(frame: pd.DataFrame, path_or_buffer: Path | str | IO[str], spacing: Spacing | None) -> None:
    """Write `frame` without its index, as UTF-8 with ISO 8601 times.

    Text that a spreadsheet would run as a formula gets a leading apostrophe; text that is a number does not.
    A path is replaced whole or not at all.
    """
    if isinstance(path_or_buffer, str | Path):
        with replacing(Path(path_or_buffer)) as draft, draft.open("wb") as file:
            file.writelines(_blocks(frame, spacing))
    else:
        path_or_buffer.writelines(str(block, "utf-8") for block in _blocks(frame, spacing))


def _blocks(frame: pd.DataFrame, spacing: Spacing | None) -> Iterator[bytes | pa.Buffer]:
    def lines(start: int) -> pa.Buffer:
        rows = frame.iloc[start : start + _ROWS_AT_ONCE]
        cells = [pa.array(_spelled(column, spacing), pa.large_string()) for _, column in rows.items()]
        joined = pc.binary_join_element_wise(*cells, _text(","), null_handling="replace")
        together = pa.LargeListArray.from_arrays([0, len(rows)], pa.chunked_array(joined).combine_chunks())
        return pc.binary_join(together, _text("\n"))[0].as_buffer()

    yield (",".join(_quoted(_defuse(pd.Series(frame.columns)))) + "\n").encode()
    starts, threads = range(0, len(frame), _ROWS_AT_ONCE), pa.cpu_count()
    with ThreadPoolExecutor(threads) as pool:
        for at in range(0, len(starts), 2 * threads):  # a few at a time, since text is larger than its table
            for block in pool.map(lines, starts[at : at + 2 * threads]):
                yield from (block, b"\n")


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _defuse(column: pd.Series) -> pd.Series:
    """`column` as text that no spreadsheet takes for a formula."""
    text = column.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)


def _quoted(text: pd.Series) -> pd.Series:
    return text.mask(text.str.contains(r'[,;\t"\r\n]'), '"' + text.str.replace('"', '""') + '"')


def _spelled(column: pd.Series, spacing: Spacing | None) -> pd.Series:
    if column.dtype.kind == "M":
        return format_times(column, spacing)
    codes, distinct = pd.factorize(column)
    spelled = (
        _numbers(pd.Series(distinct)) if column.dtype.kind in "iuf" else _quoted(_defuse(pd.Series(distinct)))
    )
    return pd.Series(spelled.array.take(codes, allow_fill=True))


def _numbers(column: pd.Series) -> pd.Series:
    text = pc.cast(pa.array(column), pa.large_string()).to_pandas().astype("str")
    if column.dtype.kind != "f":
        return text
    # Arrow writes 12 for 12.0, and 1.2e+10 where an amount of money would have all its digits.
    values = column.to_numpy(float, na_value=np.nan)
    large = np.abs(values) >= 1e10
    if (whole := (values == np.trunc(values)) & ~large).any():
        text = text.mask(whole, text + ".0")
    if large.any():
        text[large] = [repr(value) for value in values[large].tolist()]
    return text
