"""Finding and opening files."""

import io
from pathlib import Path

import charset_normalizer
import pandas as pd

from foresail.data.reading.sheet import Sheet
from foresail.data.settings import FileSettings
from foresail.errors import ForesailError


def read_sheets(settings: FileSettings) -> tuple[Sheet, ...]:
    return tuple(_read(Path(path)) for path in settings.path)


def _read(path: Path) -> Sheet:
    if not path.is_file():
        raise ForesailError(f"There is no file at {path}.")
    if path.suffix == ".parquet":
        return Sheet.from_frame(pd.read_parquet(path), str(path))
    encodings = ["utf_8", "utf_16", "cp949", "cp932", "cp1252"]
    text = str(charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=encodings).best())
    return Sheet.from_frame(pd.read_csv(io.StringIO(text), dtype=str), str(path))
