"""Reading a whole column of dates, in one format."""

import datetime as dt
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.reading.order import read_days, require_dates
from foresail.data.reading.sheet import Sheet
from foresail.data.reading.spellings import STAMP, YEARS, is_plain_number, plain, read_clock, read_date
from foresail.data.reading.text import as_text, sample
from foresail.data.times import instants, wall_clock

SECOND = np.timedelta64(1_000_000, "us")
_LAST_YEAR = 9000  # Python's dates end in 9999, and a horizon follows.
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")


@dataclass(frozen=True)
class Stamps:
    """Times as a file gives them, each array datetime64[us].

    `wall` is the time written. `utc` is the instant, if the file says, and `zone` is then the file's own zone
    if it has just one. `days` is set where `wall` came from numbered hours of those days, which already stand
    at their start. `order` is the order of day and month that the column proved to have.
    """

    wall: np.ndarray
    utc: np.ndarray | None = None
    zone: str | None = None
    days: np.ndarray | None = None
    order: str | None = None
    is_epoch: bool = False


def read_stamps(sheet: Sheet, column: pd.Series, order: str | None) -> Stamps:
    """The times in `column`, whose index is that of `sheet`. Every cell must hold one."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) and column.dtype.kind == "M":
        require_dates(sheet, column, column.notna().to_numpy())
        stamps = Stamps(wall_clock(column))
        if column.dt.tz is not None:
            stamps = replace(stamps, utc=instants(column), zone=_zone_name(column))
    else:
        stamps = _from_iso(column) or _from_text(sheet, as_text(column), order)
    ticks = stamps.wall.view(np.int64)
    first, last = (np.datetime64(str(year), "us").astype(np.int64) for year in (YEARS.start, YEARS.stop))
    if not (usual := (ticks >= first) & (ticks < last)).all():
        require_dates(sheet, column, usual | _in_yearly_run(stamps.wall))
    if isinstance(column.dtype, pd.StringDtype) and "." not in "".join(sample(column)):
        return stamps
    # Spreadsheets hold times as fractions of a day, which come back a moment early or late.
    stray = (ticks - (ticks + 500_000) // 1_000_000 * 1_000_000).view("timedelta64[us]")
    return replace(stamps, wall=stamps.wall - stray, utc=None if stamps.utc is None else stamps.utc - stray)


def _in_yearly_run(wall: np.ndarray) -> np.ndarray:
    """Whether each time is one of several years in a row in yearly data. Long records and invented dates run
    far from today, where a mistyped year would stand alone."""
    years, months = np.divmod(wall.astype("datetime64[M]").astype(np.int64) + 1970 * 12, 12)
    seen = np.unique(years)
    middles = seen[np.isin(seen - 1, seen) & np.isin(seen + 1, seen)]
    in_run = np.isin(years, [middles - 1, middles, middles + 1])
    return in_run & (years > 0) & (years < _LAST_YEAR) & (months == months[0]).all()


def _from_text(sheet: Sheet, text: pd.Series, order: str | None) -> Stamps:
    stamps = _from_iso(text) or _from_counts(sheet, text)
    if stamps is None and re.fullmatch(r"\d{12}(\d\d)?", text.iloc[0]):
        parts = r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(?:00)?$"
        stamps = _from_iso(text.str.replace(parts, r"\1-\2-\3 \4:\5", regex=True))
    return stamps or _from_spellings(sheet, text, order)


def _zone_name(times: pd.Series) -> str | None:
    zone = times.dt.tz
    return getattr(zone, "key", None) or _fixed_zone(wall_clock(times) - instants(times))


def _fixed_zone(offsets: np.ndarray) -> str | None:
    return str(dt.timezone(offsets[0].item())) if (offsets == offsets[0]).all() else None


def _from_iso(text: pd.Series) -> Stamps | None:
    first = text.iloc[0]
    if not isinstance(text.dtype, pd.StringDtype) or not re.match(r"\d{4}-\d\d-\d\d", str(first)):
        return None
    cells = pa.array(text)
    offset = re.search(r"(?<=:\d\d)(Z|[+-]\d\d:\d\d)$", first)
    try:
        if offset is None:
            return Stamps(pc.cast(cells, pa.timestamp("us")).to_numpy(zero_copy_only=False))
        utc = pc.cast(cells, pa.timestamp("us", "UTC")).to_numpy(zero_copy_only=False)
        if not pc.all(
            pc.match_substring_regex(cells, r"[+-]\d\d:\d\d$" if offset[0] != "Z" else "Z$")
        ).as_py():
            return None
        local = pc.utf8_slice_codeunits(cells, 0, -len(offset[0]))
        wall = pc.cast(local, pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return Stamps(wall, utc, _fixed_zone(wall - utc))


def _from_counts(sheet: Sheet, text: pd.Series) -> Stamps | None:
    """Spreadsheet serial days, or seconds (or their thousandths and so on) since 1970."""
    cells = sample(text)
    if not cells or not all(map(is_plain_number, cells)):
        return None
    if sum(bool(read_date(cell.removesuffix(".0"))) for cell in cells) > 0.9 * len(cells):
        return None
    counts = pd.to_numeric(text, errors="coerce").to_numpy(float)
    usual, largest = np.nanmedian(counts), np.nanmax(np.abs(counts))
    if 10_000 <= usual < 80_000:
        require_dates(sheet, text, (counts > 366) & (counts < 110_000))
        return Stamps(_SERIAL_EPOCH + np.rint(counts * 86_400).astype(np.int64) * SECOND)
    if not 1e8 <= usual < 1e19:
        return None
    require_dates(sheet, text, np.isfinite(counts))
    seconds = counts / next((unit for unit in (1, 1e3, 1e6) if largest / unit < 1e10), 1e9)
    require_dates(sheet, text, np.abs(seconds) < 1e10)
    moments = np.datetime64(0, "us") + np.rint(seconds).astype(np.int64) * SECOND
    return Stamps(moments, moments, is_epoch=True)


def _from_spellings(sheet: Sheet, text: pd.Series, order: str | None) -> Stamps:
    codes, distinct = pd.factorize(text)
    cells = pc.utf8_lower(pa.array(distinct))
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), STAMP)
    date_codes, dates = pd.factorize(pc.struct_field(parts, "date").to_pandas())
    clock_codes, clock_texts = pd.factorize(pc.struct_field(parts, "clock").to_pandas())
    date_codes, clock_codes = date_codes[codes], clock_codes[codes]

    clocks = [read_clock(plain(each) or "0:00") for each in clock_texts]
    require_dates(sheet, text, np.array([clock is not None for clock in clocks])[clock_codes])
    days, order = read_days(sheet, text, _restore_zeros([plain(each) for each in dates]), date_codes, order)
    wall = days[date_codes] + np.array([clock.seconds for clock in clocks if clock])[clock_codes] * SECOND
    offsets = np.array([clock.offset for clock in clocks if clock], dtype=float)[clock_codes]
    stated = ~np.isnan(offsets)
    # Some files name the zone only around a clock change, where the order of the rows says the same.
    if stated.mean() < 0.05:
        return Stamps(wall, order=order)
    require_dates(sheet, text, stated, like=text.iloc[stated.argmax()])
    ahead = offsets.astype(np.int64) * SECOND
    return Stamps(wall, wall - ahead, _fixed_zone(ahead), order=order)


def _restore_zeros(dates: list[str]) -> list[str]:
    """Undo what reading dates as numbers does: 20140101 gains a ".0", and October, 2020.10, loses its
    zero."""
    padded = any(re.fullmatch(r"\d{4}\.0\d", date) for date in dates)
    dates = [date.removesuffix(".0") if is_plain_number(date) else date for date in dates]
    return [f"{date}0" if padded and re.fullmatch(r"\d{4}\.1", date) else date for date in dates]
