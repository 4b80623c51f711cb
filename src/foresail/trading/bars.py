"""A stock's daily bars: the arrays, reading them from a broker's or vendor's export, and their data checks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.assembly import build_table
from foresail.data.gate.result import Check, GateResult
from foresail.data.gate.settings import Severity
from foresail.data.gate.suite import check_table
from foresail.data.reading.columns import Wanted
from foresail.data.reading.records import read_records
from foresail.data.reading.sheet import Sheet, quoted
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.table import Table
from foresail.data.times import wall_clock
from foresail.errors import ForesailError
from foresail.messages import Message
from foresail.trading.settings import TradingSettings

FIELDS = ("open", "high", "low", "close", "volume")
_PRICES = list(FIELDS[:4])
_HEADERS = {
    "open": ("open", "시가", "open price", "시가(원)"),
    "high": ("high", "고가", "high price", "고가(원)"),
    "low": ("low", "저가", "low price", "저가(원)"),
    "close": ("close", "종가", "close price", "종가(원)", "현재가", "close/last", "last", "price"),
    "volume": ("volume", "거래량", "거래량(주)", "vol.", "vol"),
}
_PRICE_LIMIT = 0.31  # KRX stops a day's move at 30%; adjusted prices carry some rounding
_ROUNDING = 0.02


@dataclass(frozen=True)
class Bars:
    """N days, oldest first, each with a close. A day is named by its position here."""

    dates: np.ndarray
    """[N] datetime64[D]"""
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    volume: np.ndarray
    simulated: bool = False

    @classmethod
    def of(cls, table: Table) -> Self:
        frame = table.frame[table.frame["close"].notna()]
        dates = wall_clock(frame["time"]).astype("datetime64[D]")
        return cls(
            dates, **{name: frame[name].to_numpy() for name in FIELDS}, simulated=table.schema.simulated
        )

    def __len__(self) -> int:
        return len(self.dates)

    @cached_property
    def halted(self) -> np.ndarray:
        """[N] the days on which nothing traded. Vendors mark them by an open or a volume of zero."""
        return (self.open == 0) | (self.volume == 0)

    def find(self, date: str) -> int:
        """The first day on or after an ISO date, or N if there is none."""
        return int(np.searchsorted(self.dates, np.datetime64(date, "D")))


def read_bars(sources: Sources, settings: TradingSettings) -> Table:
    """The study's table, with the columns `FIELDS` and the declared splits undone."""
    named = settings.columns.model_dump() | {
        "close": settings.columns.close or next(iter(settings.data.targets), None)
    }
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
            notes.append(Message("bars.adjusted", date=date, ratio=ratio))
    roles = {"time": "time", "series": None, "target": "close", "past": ("open", "high", "low", "volume")}
    # An order needs a price, so a wild one stops the run.
    gate = data.gate.model_copy(update={"set_aside": False})
    data = data.model_copy(update=roles | {"sheet": None, "stamps": "start", "missing": (), "gate": gate})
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


def check_bars(table: Table, data: DataSettings, splits: Mapping[str, float]) -> GateResult:
    bars = Bars.of(table)
    own = (_check_jumps(bars, splits), _check_ranges(bars), _check_halts(bars))
    return GateResult(checks=(*own, *check_table(table, data).checks))


def _check_jumps(bars: Bars, splits: Mapping[str, float]) -> Check:
    """A split declared with a ratio of 1 lets a real jump through."""
    before, close = bars.close[:-1], bars.close[1:]
    opening = np.where(bars.halted, bars.close, bars.open)[1:]
    jumped = (np.abs(close / before - 1) > _PRICE_LIMIT) | (np.abs(opening / before - 1) > _PRICE_LIMIT)
    declared = {bars.find(date) - 1: ratio for date, ratio in splits.items()}
    days = [day for day in np.flatnonzero(jumped).tolist() if declared.get(day) != 1]
    message = Message("bars.within_limit")
    if days:
        # A split declared on the wrong day makes one jump and leaves another.
        day = next((day for day in days if day in declared), days[0])
        date = bars.dates[day + 1]
        after = max(opening[day], close[day], key=lambda price: abs(np.log(price / before[day])))
        move = {"before": _price(before[day]), "after": _price(after), "date": date}
        if day in declared:
            message = Message("bars.wrong_split", **move, ratio=declared[day])
        else:
            message = Message(
                "bars.undeclared_split", **move, ratio=_likely_ratio(before[day] / opening[day])
            )
    return Check(name="unadjusted_split", column="close", passed=not days, message=message)


def _price(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def _likely_ratio(fall: float) -> float:
    larger = max(fall, 1 / fall)
    simple = round(larger) if larger > 1.75 else round(2 * larger) / 2
    return simple if fall > 1 else 1 / simple


def _check_ranges(bars: Bars) -> Check:
    above = np.maximum(bars.open, bars.close) > bars.high * (1 + _ROUNDING)
    below = np.minimum(bars.open, bars.close) < bars.low * (1 - _ROUNDING)
    wrong = np.flatnonzero((above | below) & ~bars.halted)
    message = Message("bars.in_range")
    if len(wrong):
        message = Message("bars.out_of_range", count=len(wrong), total=len(bars), date=bars.dates[wrong[0]])
    severity: Severity = "stop" if len(wrong) > 0.01 * len(bars) else "note"
    return Check(name="bar_ranges", passed=not len(wrong), severity=severity, message=message)


def _check_halts(bars: Bars) -> Check:
    halted = bars.dates[bars.halted]
    message = Message("bars.never_halted")
    if len(halted):
        message = Message("bars.halted", count=len(halted), total=len(bars), date=halted[0])
    severity: Severity = "stop" if len(halted) > len(bars) / 2 else "note"
    return Check(name="halted_days", passed=not len(halted), severity=severity, message=message)
