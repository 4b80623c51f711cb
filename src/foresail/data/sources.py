"""A study's data as it was found, before its columns are given a meaning."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from foresail.data.reading.columns import Wanted
from foresail.data.reading.files import find_files, read_sheets, read_text
from foresail.data.reading.ids import with_usual_columns
from foresail.data.reading.parquet import ParquetPart, parquet_parts
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import Sheet
from foresail.data.settings import DataSettings
from foresail.errors import ForesailError
from foresail.messages import Message

UNDERSTOOD = "understood_by_foresail"
"""The key in `DataFrame.attrs` that marks a frame which has been read once already."""
_AS_WRITTEN = "written_as"


@dataclass(frozen=True)
class Sources:
    """The main files in order, and the files of each entry of `data.join`.

    `supplied` names the joined columns that the main data holds already; an entry with no others has no
    files. `unread` stands in for `main` while those are Parquet files, which may be too large to read at once.
    """

    main: tuple[Sheet, ...]
    joined: tuple[tuple[Sheet, ...], ...] = ()
    supplied: frozenset[str] = frozenset()
    unread: tuple[ParquetPart, ...] = ()

    @classmethod
    def of(cls, source: "Sources | pd.DataFrame", settings: DataSettings) -> "Sources":
        """Either of the things that a study's `source` dataset may load, with all of it read."""
        if not isinstance(source, Sources):
            return cls.from_frame(source, settings)
        return replace(source, main=read_sheets(settings), unread=()) if source.unread else source

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, settings: DataSettings) -> Self:
        """Take `frame` in place of the main files. A joined file is read only for columns that it lacks."""
        sheet = Sheet.from_frame(frame, Message("reading.the_data"))
        if found := frame.attrs.get(_AS_WRITTEN):
            sheet = Sheet(cells=frame, **found)
        supplied = frozenset(name for name in settings.joined if sheet.find(name))
        joined = tuple(
            () if supplied.issuperset(join.columns) else read_sheets(join) for join in settings.join
        )
        return cls((sheet,), joined, supplied)


def read_sources(settings: DataSettings) -> Sources:
    """Read every file that `settings` names, and its table or query."""
    return Sources.of(open_sources(settings), settings)


def open_sources(settings: DataSettings) -> Sources:
    """As `read_sources`, but with main files of Parquet left unread."""
    unread = () if settings.sql else tuple(parquet_parts(find_files(settings)))
    if settings.sql:
        from foresail.data.sql import read_sql

        main: tuple[Sheet, ...] = (read_sql(settings.sql),)
    elif settings.path:
        main = () if unread else read_sheets(settings)
    else:
        raise ForesailError(
            "data.path is required: give a file, a glob such as exports/*.csv, or a list. "
            "For a database, give data.sql."
        )
    return Sources(main, tuple(read_sheets(join) for join in settings.join), unread=unread)


def read_request(body: bytes, settings: DataSettings) -> pd.DataFrame:
    """The cells of a request's CSV, found as a file's are and still text, for `Sources.from_frame`.

    Its `attrs` keep what the cells do not show, such as the separator, which bears on the decimal mark.
    """
    found = vars(read_text(body, "the request", settings)).copy()
    frame = found.pop("cells")
    frame.attrs[_AS_WRITTEN] = found
    return frame


def understand(sources: Sources, settings: DataSettings) -> Records:
    """The main data's own rows, with nothing cut, filled or joined: the target and the inputs that are
    named, or without a target every column under the file's headers. `to_frame()` gives them after `series`
    and `time`."""
    wanted, settings = Wanted(everything=True, text=True), with_usual_columns(sources.main, settings)
    if settings.target:
        past, known = (
            tuple(name for name in names if name not in settings.joined)
            for names in (settings.past, settings.known)
        )
        wanted = Wanted(
            settings.targets[0], (*settings.targets[1:], *past), known, settings.statics, text=True
        )
    return read_records(sources.main, settings, wanted, repeats="lines" if settings.resample else "none")


def settings_for(frame: pd.DataFrame, settings: DataSettings) -> DataSettings:
    """`settings` adapted to a frame in Foresail's own layout, where the columns are `series` and `time`."""
    own = {
        role: role for role in ("time", "series") if role in frame and getattr(settings, role) not in frame
    }
    if len(settings.ids) != 1:
        own.pop("series", None)
    return settings.model_copy(update=own | ({"stamps": "start"} if frame.attrs.get(UNDERSTOOD) else {}))
