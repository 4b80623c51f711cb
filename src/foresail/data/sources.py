"""A study's data as it was found, before its columns are given a meaning."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from foresail.data.reading.files import read_sheets
from foresail.data.reading.sheet import Sheet
from foresail.data.settings import DataSettings
from foresail.errors import ForesailError


@dataclass(frozen=True)
class Sources:
    """The main files in order, and the files of each entry of `data.join` (none where the main data has its
    columns already)."""

    main: tuple[Sheet, ...]
    joined: tuple[tuple[Sheet, ...], ...] = ()

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, settings: DataSettings) -> Self:
        """Take `frame` in place of the main files. A joined file is read only for columns that it lacks."""
        sheet = Sheet.from_frame(frame, "the data")
        joined = tuple(
            () if all(sheet.find(name) for name in join.columns) else read_sheets(join)
            for join in settings.join
        )
        return cls((sheet,), joined)


def read_sources(settings: DataSettings) -> Sources:
    """Read every file that `settings` names."""
    if not settings.path:
        raise ForesailError("data.path is required: give a file, a glob such as exports/*.csv, or a list.")
    return Sources(read_sheets(settings), tuple(read_sheets(join) for join in settings.join))
