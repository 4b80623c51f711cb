"""From a broker's or vendor's export to a table of bars, through the reader that forecasting uses."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.assembly import build_table
from foresail.data.reading.parts import Wanted
from foresail.data.reading.records import read_records
from foresail.data.reading.sheet import Sheet, quoted
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.data.times import wall_clock
from foresail.errors import ForesailError
from foresail.trading.bars import FIELDS
from foresail.trading.settings import TradingSettings

_PRICES = list(FIELDS[:4])
_HEADERS = {
    "open": ("open", "시가", "open price", "시가(원)"),
    "high": ("high", "고가", "high price", "고가(원)"),
    "low": ("low", "저가", "low price", "저가(원)"),
    "close": ("close", "종가", "close price", "종가(원)", "현재가", "close/last", "last", "price"),
    "volume": ("volume", "거래량", "거래량(주)", "vol.", "vol"),
}


def read_bars(sources: Sources, settings: TradingSettings) -> Table:
    """The study's table, with the columns `FIELDS` and the declared splits undone."""
    named = settings.columns.model_dump() | {"close": settings.columns.close or settings.data.target}
    headers = {field: named[field] or _header(sources.main, field) for field in ("close", *FIELDS)}
    close, *others = headers.values()
    records = read_records(sources.main, settings.data, Wanted(close, tuple(others)))
    if len(records.names) > 1:
        raise ForesailError(
            f"A trading study follows one stock, and the data has {quoted(list(records.names))}. "
            "Give each its own file and study."
        )
    frame = records.values.set_axis(list(headers), axis=1).assign(time=records.times)
    table = bars_table(frame, settings.data, settings.splits)
    return replace(table, notes=(*records.notes, *table.notes))


def bars_table(frame: pd.DataFrame, data: DataSettings, splits: Mapping[str, float]) -> Table:
    """A table from a frame of `time` and `FIELDS`. A day with a blank open or volume counts as halted."""
    frame = frame[["time", *FIELDS]].astype(dict.fromkeys(FIELDS, float))
    # Kiwoom signs a price by the day's direction.
    frame[_PRICES] = frame[_PRICES].abs()
    frame["close"] = frame["close"].replace(0, np.nan)
    # Left blank, these would be filled from the day before, and an order would trade at a stale open.
    frame = frame.fillna({"open": 0, "volume": 0, "high": frame["close"], "low": frame["close"]})
    notes = []
    for date, ratio in splits.items():
        before = wall_clock(frame["time"]) < np.datetime64(date)
        frame.loc[before, _PRICES] /= ratio
        frame.loc[before, "volume"] *= ratio
        if ratio != 1:
            notes.append(f"Prices before {date} are divided by {ratio:g} for the declared split.")
    roles = {"time": "time", "series": None, "target": "close", "past": ("open", "high", "low", "volume")}
    data = data.model_copy(update=roles | {"sheet": None, "stamps": "start"})
    table = build_table(Sources.from_frame(frame, data), data, horizon=1)
    if table.schema.spacing.steps_per_day != 1:
        raise ForesailError(
            f"A trading study needs one bar a day, and these rows are {table.schema.spacing.describe()}."
        )
    return replace(table, notes=(*notes, *table.notes))


def _header(sheets: tuple[Sheet, ...], field: str) -> str:
    for name in _HEADERS[field]:
        if any(sheet.find(name) for sheet in sheets):
            return name
    english, korean = _HEADERS[field][:2]
    raise ForesailError(
        f"{sheets[0].source} has no column '{english}' or '{korean}' among {quoted(list(sheets[0].cells))}. "
        f"Name it in the study, as in columns: {{{field}: HEADER}}."
    )
