"""Reading a whole column of dates, in the one format and order that suit all its cells."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.reading.date_formats import (
    STAMP,
    YEARS,
    is_plain_number,
    parse_format,
    period_named,
    period_starts,
    read_clock,
    read_date,
    restore_zeros,
    year_and_number,
)
from foresail.data.reading.sheet import (
    AmbiguityError,
    Sheet,
    as_text,
    cell_text,
    plain,
    require_cells,
    sample,
    shown,
)
from foresail.data.times import instants, wall_clock
from foresail.messages import Message

SECOND = np.timedelta64(1_000_000, "us")
_LAST_YEAR = 9000  # Python's dates end in 9999, and a horizon follows.
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", "ym": "year and month"}
_EVEN_ENOUGH = 0.6


@dataclass(frozen=True)
class Timestamps:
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
    notes: tuple[Message, ...] = ()


def read_stamps(
    sheet: Sheet, column: pd.Series, order: str | None, date_format: str | None = None
) -> Timestamps:
    """The times in `column`, whose index is that of `sheet`. Every cell must hold one."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) and column.dtype.kind == "M":
        _require_dates(sheet, column, column.notna().to_numpy())
        wall, utc = wall_clock(column), instants(column)
        stamps = Timestamps(wall)
        if column.dt.tz is not None:
            stamps = Timestamps(wall, utc, getattr(column.dt.tz, "key", None) or _fixed_zone(wall - utc))
    elif column.dtype == object and (mixed := _from_cells_and_text(sheet, column, order, date_format)):
        stamps = mixed
    elif date_format:
        stamps = _from_format(sheet, as_text(column), date_format)
    else:
        stamps = _from_iso(column) or _from_text(sheet, as_text(column), order)
    ticks = stamps.wall.view(np.int64)
    first, last = (np.datetime64(str(year), "us").astype(np.int64) for year in (YEARS.start, YEARS.stop))
    if not (usual := (ticks >= first) & (ticks < last)).all():
        _require_dates(sheet, column, usual | _in_yearly_run(stamps.wall))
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


def _from_cells_and_text(
    sheet: Sheet, column: pd.Series, order: str | None, date_format: str | None
) -> Timestamps | None:
    """For a column in which a spreadsheet has turned some of the text into dates; None for any other."""
    typed = np.array([isinstance(cell, dt.date) and pd.notna(cell) for cell in column])
    if typed.all() or not typed.any() or any(getattr(cell, "tzinfo", None) for cell in column):
        return None
    written = read_stamps(sheet, as_text(column[~typed]), order, date_format)
    if written.utc is not None:
        return None
    cells = pd.DatetimeIndex(column[typed]).as_unit("us")
    if (cells.day <= 12).all():
        # One in another locale converts only the dates it can, and swaps their day and month.
        swapped = pd.DatetimeIndex([cell.replace(month=cell.day, day=cell.month) for cell in cells])
        after = np.cumsum(~typed)[typed]
        neighbours = written.wall.take([after - 1, after], mode="clip")
        kept, turned = (
            np.abs((each.to_numpy() - neighbours) / SECOND).min(axis=0) for each in (cells, swapped)
        )
        if turned.sum() < kept.sum():
            problem = (
                "{cell} seems to have had its day and month swapped by a spreadsheet. Use the file as it was "
                "exported, or correct the dates that are not text."
            )
            require_cells(sheet, column[typed], turned >= kept, problem)
    wall = np.empty(len(column), "datetime64[us]")
    wall[typed], wall[~typed] = cells, written.wall
    return replace(written, wall=wall)


def _from_format(sheet: Sheet, text: pd.Series, date_format: str) -> Timestamps:
    codes, distinct = pd.factorize(text)
    utc = parse_format(distinct, date_format).to_numpy("datetime64[us]")[codes]
    # Date cells, and the times that Foresail itself writes, are ISO 8601 whatever the study's file has.
    if np.isnat(utc).all() and (stamps := _from_iso(text)):
        return stamps
    problem = f"{{cell}} does not fit the date_format '{date_format}'. Correct the row or the setting."
    require_cells(sheet, text, ~np.isnat(utc), problem)
    if "%z" not in date_format:
        return Timestamps(utc)
    local = distinct.str.replace(r"Z$|[+-]\d\d:?\d\d$", "", regex=True).str.strip()
    wall = parse_format(local, date_format.replace("%z", "").strip()).to_numpy("datetime64[us]")[codes]
    return Timestamps(wall, utc, _fixed_zone(wall - utc))


def _from_numbered_periods(sheet: Sheet, text: pd.Series) -> Timestamps | None:
    """2020-03 may be a month, a quarter or a week: a word or the header says which, or else how far the numbers
    run. None if they are months, or not such numbers at all."""
    if not any(year_and_number(plain(cell).removesuffix(".0")) for cell in text.iloc[:5]):
        return None
    codes, distinct = pd.factorize(text)
    dates = restore_zeros([plain(each) for each in distinct])
    parsed = [year_and_number(date) for date in dates]
    if 2 * parsed.count(None) > len(parsed):
        return None
    years, numbers, marks, words = map(np.array, zip(*filter(None, parsed), strict=True))
    good = np.array([each is not None for each in parsed])
    if len(years) > 1 and not any(words) and (numbers % 100 == (years + 1) % 100).all():
        _require_dates(sheet, text, good[codes])
        note = Message("reading.split_year", cell=shown(text.iloc[0]))
        return Timestamps(
            (years - 1970).astype("datetime64[Y]").astype("datetime64[us]")[codes], notes=(note,)
        )
    # A header is believed only where the numbers bear it out: "quarter" may stand over 2020-03, 2020-06.
    headed, top = period_named(plain(str(text.name))), numbers.max()
    fits = {"week": top > 12 or len(set(years)) == 1, "quarter": top <= 4, "half": top <= 2, "month": True}
    period = (
        "day" if words[0] == "day" else period_named(words[0]) or (headed if fits.get(headed or "") else None)
    )
    if period is None and top <= 4 and len(set(years)) > 1 and len(set(numbers)) > 1:
        if top == 3 or any(re.search(r"0\d$", date[4:]) for date in dates):
            problem = (
                "{cell} could be a month or a quarter. Set date_format (--date-format) to '%Y-%m' or '%Y-%q'."
            )
            require_cells(sheet, text, np.zeros(1, bool), problem.replace("Y-", f"Y{marks[0]}"))
        period = "quarter" if top == 4 else "half"
    # Beyond 12 by a slip or two they are still months, and 200131 may be the last day of January 2020.
    highest = 52 if len(set(years)) > 1 else 15 if marks[0] else 32
    if period in (None, "month") and len(set(numbers[numbers > 12])) >= 3 and top >= highest:
        period = "week"
    if period in (None, "month"):
        return None
    _require_dates(sheet, text, good[codes])
    starts = period_starts(years, numbers, period)
    problem = f"{{cell}} is not a {period} of that year. Correct the row, or set date_format (--date-format)."
    require_cells(sheet, text, (~np.isnat(starts) & (words == words[0]))[codes], problem)
    return Timestamps(starts.astype("datetime64[us]")[codes])


def _from_text(sheet: Sheet, text: pd.Series, order: str | None) -> Timestamps:
    stamps = _from_iso(text) or _from_counts(sheet, text) or _from_numbered_periods(sheet, text)
    if stamps is None and re.fullmatch(r"\d{12}(\d\d)?", text.iloc[0]):
        parts = r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(?:00)?$"
        stamps = _from_iso(text.str.replace(parts, r"\1-\2-\3 \4:\5", regex=True))
    return stamps or _from_any_format(sheet, text, order)


def _fixed_zone(offsets: np.ndarray) -> str | None:
    return str(dt.timezone(offsets[0].item())) if (offsets == offsets[0]).all() else None


def _from_iso(text: pd.Series) -> Timestamps | None:
    first = text.iloc[0]
    if not isinstance(text.dtype, pd.StringDtype) or not re.match(r"\d{4}-\d\d-\d\d", str(first)):
        return None
    cells = pa.array(text)
    offset = re.search(r"(?<=:\d\d)(Z|[+-]\d\d:\d\d)$", first)
    try:
        if offset is None:
            return Timestamps(pc.cast(cells, pa.timestamp("us")).to_numpy(zero_copy_only=False))
        utc = pc.cast(cells, pa.timestamp("us", "UTC")).to_numpy(zero_copy_only=False)
        if not text.str.contains("Z$" if offset[0] == "Z" else r"[+-]\d\d:\d\d$").all():
            return None
        local = pc.utf8_slice_codeunits(cells, 0, -len(offset[0]))
        wall = pc.cast(local, pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return Timestamps(wall, utc, _fixed_zone(wall - utc))


def _from_counts(sheet: Sheet, text: pd.Series) -> Timestamps | None:
    """Spreadsheet serial days, or seconds (or their thousandths and so on) since 1970."""
    cells = sample(text)
    if not cells or not all(map(is_plain_number, cells)):
        return None
    if sum(bool(read_date(cell.removesuffix(".0"))) for cell in cells) > 0.9 * len(cells):
        return None
    counts = pd.to_numeric(text, errors="coerce").to_numpy(float)
    usual, largest = np.nanmedian(counts), np.nanmax(np.abs(counts))
    if 10_000 <= usual < 80_000:
        _require_dates(sheet, text, (counts > 366) & (counts < 110_000))
        return Timestamps(_SERIAL_EPOCH + np.rint(counts * 86_400).astype(np.int64) * SECOND)
    if not 1e8 <= usual < 1e19:
        return None
    _require_dates(sheet, text, np.isfinite(counts))
    seconds = counts / next((unit for unit in (1, 1e3, 1e6) if largest / unit < 1e10), 1e9)
    _require_dates(sheet, text, np.abs(seconds) < 1e10)
    moments = np.datetime64(0, "us") + np.rint(seconds).astype(np.int64) * SECOND
    return Timestamps(moments, moments, is_epoch=True)


def _from_any_format(sheet: Sheet, text: pd.Series, order: str | None) -> Timestamps:
    codes, distinct = pd.factorize(text)
    cells = pc.utf8_lower(pa.array(distinct))
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), STAMP)
    date_codes, dates = pd.factorize(pc.struct_field(parts, "date").to_pandas())
    clock_codes, clock_texts = pd.factorize(pc.struct_field(parts, "clock").to_pandas())
    date_codes, clock_codes = date_codes[codes], clock_codes[codes]

    clocks = [read_clock(plain(each) or "0:00") for each in clock_texts]
    _require_dates(sheet, text, np.array([clock is not None for clock in clocks])[clock_codes])
    days, order = _read_days(sheet, text, restore_zeros([plain(each) for each in dates]), date_codes, order)
    wall = days[date_codes] + np.array([clock.seconds for clock in clocks if clock])[clock_codes] * SECOND
    offsets = np.array([clock.offset for clock in clocks if clock], dtype=float)[clock_codes]
    stated = ~np.isnan(offsets)
    # Some files name the zone only around a clock change, where the order of the rows says the same.
    if stated.mean() < 0.05:
        return Timestamps(wall, order=order)
    _require_dates(sheet, text, stated, like=text.iloc[stated.argmax()])
    ahead = offsets.astype(np.int64) * SECOND
    return Timestamps(wall, wall - ahead, _fixed_zone(ahead), order=order)


def _read_days(
    sheet: Sheet, text: pd.Series, dates: list[str], codes: np.ndarray, order: str | None
) -> tuple[np.ndarray, str | None]:
    """The distinct `dates` read in the one order that suits them all, and that order if it mattered."""
    _require_years(sheet, text, dates)
    readings = [read_date(date) for date in dates]
    found = [each for each in _ORDER_WORDS if any(each in reading for reading in readings)]
    orders = [order] if order and found and found != ["ym"] else found or ["any"]
    options = {
        each: pd.DatetimeIndex([reading.get(each, reading.get("any")) for reading in readings]).as_unit("us")
        for each in orders
    }
    for each, days in options.items():
        if not re.search(r"\d{4}", dates[0]) or (each == "ymd" and re.fullmatch(r"\d{6}", dates[0])):
            options[each] = _in_one_run(days)
    best = max(options, key=lambda each: options[each].notna().sum())
    good = options[best].notna()[codes]
    _require_dates(sheet, text, good, like=text.iloc[good.argmax()] if good.any() else None)
    fixed = np.array(["any" in reading for reading in readings])
    if fixed.any() and not fixed.all():
        # A spreadsheet in another locale converts only the dates it can, and swaps their day and month.
        usual = fixed[codes] == (fixed.mean() > 0.5)
        _require_dates(sheet, text, usual, like=text.iloc[usual.argmax()])
    valid = {each: days for each, days in options.items() if not days.hasnans}
    if any(not days.equals(options[best]) for days in valid.values()):
        best = _only_sensible(valid, dates) or _refuse(sheet, text, valid, codes)
    elif len(valid) > 1:
        return options[best].to_numpy(), None
    return options[best].to_numpy(), best if best in ("dmy", "mdy", "ymd") else None


def _in_one_run(days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Two-digit years that pass from 49 to 50 are one run, which began in the last century."""
    years = np.unique(days.dropna().year)
    if len(years) < 2 or years[0] + 100 - years[-1] > np.diff(years).max():
        return days
    gaps = np.diff(years)
    last = years[gaps.argmax()] if gaps.max() > 1 else dt.date.today().year
    return days.where(days.year <= last, days - pd.DateOffset(years=100))


def _require_dates(sheet: Sheet, column: pd.Series, good: np.ndarray, like: object = None) -> None:
    problem = "{cell} is not a date" + ("" if like is None else f" written like {shown(like)}")
    if not cell_text(column.iloc[good.argmin()]):
        problem = "the date is empty"
    advice = (
        "Correct or remove the row."
        if good.any()
        else "Set date_format (--date-format), or write dates as 2014-01-31."
    )
    require_cells(sheet, column, good, f"{problem}. {advice}")


def _require_years(sheet: Sheet, text: pd.Series, dates: list[str]) -> None:
    """Jan-13 is a month if Feb-13 follows it, but a day without its year if Jan-14 does."""
    shapes = [re.fullmatch(r"([a-z]+)\W+\d\d?|\d\d?\W+([a-z]+)", date) for date in dates[:60]]
    months = [shape[1] or shape[2] for shape in shapes if shape]
    if 2 * sum(one == other for one, other in pairwise(months)) > len(shapes):
        problem = "dates such as {cell} seem to have no year. Save them with all four of its digits."
        require_cells(sheet, text, np.zeros(1, bool), problem)


def _only_sensible(options: dict[str, pd.DatetimeIndex], dates: list[str]) -> str | None:
    """The one order that spaces the dates evenly; failing that, 01.02.2024 is day first wherever it is
    used."""
    even = []
    for order, days in options.items():
        gaps = np.diff(np.unique(days.to_numpy()))
        if len(gaps) >= 5 and np.median(gaps) / gaps.mean() > _EVEN_ENOUGH:
            even.append(order)
    if len(even) == 1:
        return even[0]
    if "ym" in options:
        return "ym"
    return "dmy" if "dmy" in options and re.search(r"\d\. ?\d\d?\. ?\d{4}", dates[0]) else None


def _refuse(sheet: Sheet, text: pd.Series, options: dict[str, pd.DatetimeIndex], codes: np.ndarray) -> str:
    first, *others = options.values()
    row = int(np.any([first != other for other in others], axis=0)[codes].argmax())
    readings = " or ".join(
        f"{days[codes[row]]:%Y-%m-%d} ({_ORDER_WORDS[order]})" for order, days in options.items()
    )
    raise AmbiguityError(
        f"{sheet.where(text.index[row])}, column '{text.name}': {shown(text.iloc[row])} could be {readings}, "
        f"and no other date settles it. Set date_order (--date-order) to {' or '.join(options)}."
    )
