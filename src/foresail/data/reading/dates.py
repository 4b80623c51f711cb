"""Dates and times of day: the ways one is written, and the one format in which a column is read."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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

_MONTH_NAMES = (
    "january januar jänner janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "kst": 9, "jst": 9, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ZONE_HOURS |= {"est": -5, "edt": -4, "pst": -8, "pdt": -7, "aest": 10, "aedt": 11}
_DECORATION = re.compile(
    r"\(?\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b[.)]?|\(\w\)|\w요일|\w曜日|\s[월화수목금토일]$"  # weekdays
    r"|^(?:mo|di|mi|do|fr|sa|so)\b\.?|(?<=\d)(?:st|nd|rd|th)\b"
    r"|\s?[pe]\)$|\*+$"  # marks for provisional figures
    r"|^['=\"]+|\"$"  # what keeps a spreadsheet from converting the cell
    r"|(?: - | ?~ ?| to )\d.{5,}$"  # the end of a range
)
_QUARTER = re.compile(
    r"(?P<y>\d{4})[-./ 년]*(?:q(?P<a>[1-4])|(?P<b>[1-4]) ?(?:q|분기))"
    r"|(?P<z>\d{4})[-. 년]+(?P<c>[1-4])/4(?:분기)?"
    r"|(?:q(?P<d>[1-4])|(?P<e>[1-4])q)[-/ ']*(?P<x>\d{4}|\d\d)"
)
_CLOCK = re.compile(
    r"(?P<lead>오전|오후|午前|午後|[ap]m)? ?(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"|[시時](?: ?(?P<part>\d\d?)[분分])?|(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?|uhr|h|dst)?"
    r"(?: ?\(?(?P<zone>[a-z]{1,4})?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?\)?| \(\w+/\w+\))"
    r"(?:(?: - | ?~ ?)\d.*)?"
)
# Splits lower-case text into a date and a time of day. Both Python and Arrow can run it.
_STAMP = (
    r"^(?P<date>.*?)(?:[ t_,]+"
    r"(?P<clock>(?:(?:오전|오후|午前|午後|[ap]m) ?)?\d\d?(?::\d\d|시|時| ?[ap]\.?m).*))?$"
)
_LONGEST = 80
_CENTURY_PIVOT = 50
_YEARS = range(1700, 2201)
SECOND = np.timedelta64(1_000_000, "us")
_LAST_YEAR = 9000  # Python's dates end in 9999, and a horizon follows.
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", "ym": "year and month"}
_EVEN_ENOUGH = 0.6


class Clock(NamedTuple):
    """Seconds since midnight, and the seconds by which the clock is ahead of UTC if the text says so."""

    seconds: int
    offset: int | None = None


@lru_cache(maxsize=4096)
def read_clock(text: str) -> Clock | None:
    """The time of day in `plain` text, where 24:00 is the day's end; None if it is not one."""
    parts = _CLOCK.fullmatch(text)
    if parts is None or (parts["zone"] and parts["zone"] not in _ZONE_HOURS):
        return None
    hour, minute = int(parts["hour"]), int(parts["minute"] or parts["part"] or 0)
    if half := parts["lead"] or parts["half"]:
        hour = hour % 12 + (12 if half in ("오후", "午後", "pm", "p") or hour > 12 else 0)
    seconds = round(3600 * hour + 60 * minute + float((parts["second"] or "0").replace(",", ".")))
    if minute > 59 or seconds > 24 * 3600 or int(parts["hours"] or 0) > 14:
        return None
    if parts["sign"]:
        offset = 3600 * int(parts["hours"]) + 60 * int(parts["minutes"] or 0)
        return Clock(seconds, -offset if parts["sign"] == "-" else offset)
    return Clock(seconds, 3600 * _ZONE_HOURS[parts["zone"]] if parts["zone"] else None)


def read_date(text: str) -> dict[str, dt.datetime]:
    """Each reading of the date in `plain` text, by the order of its parts (`ymd`, `dmy` or `mdy`).

    Text that has only one possible order is under `any`. A month, quarter or year stands for its first day.
    """
    if len(text) > _LONGEST:
        return {}
    text = _DECORATION.sub("", text).strip(" ,.")
    readings = {}
    for order, parts in _arrangements(text).items():
        year, month, day, hour, minute, second = (*parts, *("1", "1", "0", "0", "0")[len(parts) - 1 :])
        if len(year) not in (2, 4) or max(map(len, (month, day, hour))) > 2:
            continue
        number = int(year) + (0 if len(year) == 4 else 2000 if int(year) < _CENTURY_PIVOT else 1900)
        if number in _YEARS and int(hour) <= 24 and max(int(minute), int(second)) < 60:
            try:
                clock = dt.timedelta(hours=int(hour), minutes=int(minute), seconds=int(second))
                readings[order] = dt.datetime(number, int(month), int(day)) + clock
            except ValueError:
                continue
    return readings


def _arrangements(text: str) -> dict[str, tuple[str, ...]]:
    """The year, month, day and so on that `text` could hold, as far as it goes."""
    if parts := _QUARTER.fullmatch(text):
        quarter = next(parts[group] for group in "abcde" if parts[group])
        return {"any": (parts["y"] or parts["z"] or parts["x"], str(3 * int(quarter) - 2))}
    if parts := re.fullmatch(r"(\d{4})-?w([0-4]\d|5[0-3])", text):
        january_4 = dt.date(max(int(parts[1]), 2), 1, 4)
        monday = january_4 + dt.timedelta(weeks=int(parts[2]) - 1, days=-january_4.weekday())
        return {"any": tuple(monday.isoformat().split("-"))} if int(parts[1]) in _YEARS else {}
    if parts := re.fullmatch(r"([0-9]{8})[ t_-]?((?:[0-9]{2}){0,3})", text):
        day, clock = parts[1], re.findall("..", parts[2])
        if clock or (int(day[:4]) in _YEARS and int(day[4:6]) <= 12):
            return {"any": (day[:4], day[4:6], day[6:], *clock)}
        return _in_each_order(day[:2], day[2:4], day[4:])
    if re.fullmatch(r"[0-9]{6}", text):
        return {"ym": (text[:4], text[4:]), "ymd": (text[:2], text[2:4], text[4:])}
    return _from_tokens(text)


def _from_tokens(text: str) -> dict[str, tuple[str, ...]]:
    spaced = re.sub(r"[년월일年月日]|(?<=\d)[mt](?=\d)", " ", text)
    tokens = re.findall(r"[0-9]+|[^\W\d_]+|[^-./,'_ ]", spaced)
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    words = [token for token in tokens if token not in numbers]
    if words:
        if len(words) > 1 or words[0] not in _MONTHS or len(numbers) not in (1, 2):
            return {}
        year, *day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return {"any": (year, str(_MONTHS[words[0]]), *day)}
    if not numbers or "," in text or text[0] == "-":
        return {}
    if len(numbers[0]) == 4 or re.search("[년年]", text):
        return {"any": tuple(numbers)} if len(numbers) <= 4 else {}
    if len(numbers) == 2:
        return {"any": (numbers[1], numbers[0])} if len(numbers[1]) == 4 else {}
    return _in_each_order(*numbers) if len(numbers) in (3, 4) else {}


def _in_each_order(first: str, second: str, third: str, *hour: str) -> dict[str, tuple[str, ...]]:
    return {
        "dmy": (third, second, first, *hour),
        "mdy": (third, first, second, *hour),
        "ymd": (first, second, third, *hour),
    }


def month_number(text: str) -> int | None:
    """The month that `plain` text names, such as "jan" or "1월"."""
    numbered = re.fullmatch(r"(1[0-2]|0?[1-9]) ?[월月]", text)
    return int(numbered[1]) if numbered else _MONTHS.get(text.rstrip("."))


def is_plain_number(text: str) -> bool:
    return re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", text) is not None


@lru_cache(maxsize=4096)
def is_date(text: str) -> bool:
    """Whether a cell is unmistakably a date. Short numbers such as 2020 or 2020.01 might be anything."""
    if len(text) > _LONGEST or (is_plain_number(text) and not re.fullmatch(r"(\d\d){4,7}(\.0)?", text)):
        return False
    parts = re.match(_STAMP, plain(text).removesuffix(".0"))
    return parts is not None and bool(read_date(parts["date"]))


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


def read_stamps(sheet: Sheet, column: pd.Series, order: str | None) -> Timestamps:
    """The times in `column`, whose index is that of `sheet`. Every cell must hold one."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) and column.dtype.kind == "M":
        _require_dates(sheet, column, column.notna().to_numpy())
        wall, utc = wall_clock(column), instants(column)
        stamps = Timestamps(wall)
        if column.dt.tz is not None:
            stamps = Timestamps(wall, utc, getattr(column.dt.tz, "key", None) or _fixed_zone(wall - utc))
    else:
        stamps = _from_iso(column) or _from_text(sheet, as_text(column), order)
    ticks = stamps.wall.view(np.int64)
    first, last = (np.datetime64(str(year), "us").astype(np.int64) for year in (_YEARS.start, _YEARS.stop))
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


def _from_text(sheet: Sheet, text: pd.Series, order: str | None) -> Timestamps:
    stamps = _from_iso(text) or _from_counts(sheet, text)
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
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), _STAMP)
    date_codes, dates = pd.factorize(pc.struct_field(parts, "date").to_pandas())
    clock_codes, clock_texts = pd.factorize(pc.struct_field(parts, "clock").to_pandas())
    date_codes, clock_codes = date_codes[codes], clock_codes[codes]

    clocks = [read_clock(plain(each) or "0:00") for each in clock_texts]
    _require_dates(sheet, text, np.array([clock is not None for clock in clocks])[clock_codes])
    days, order = _read_days(sheet, text, _restore_zeros([plain(each) for each in dates]), date_codes, order)
    wall = days[date_codes] + np.array([clock.seconds for clock in clocks if clock])[clock_codes] * SECOND
    offsets = np.array([clock.offset for clock in clocks if clock], dtype=float)[clock_codes]
    stated = ~np.isnan(offsets)
    # Some files name the zone only around a clock change, where the order of the rows says the same.
    if stated.mean() < 0.05:
        return Timestamps(wall, order=order)
    _require_dates(sheet, text, stated, like=text.iloc[stated.argmax()])
    ahead = offsets.astype(np.int64) * SECOND
    return Timestamps(wall, wall - ahead, _fixed_zone(ahead), order=order)


def _restore_zeros(dates: list[str]) -> list[str]:
    """Undo what reading dates as numbers does: 20140101 gains a ".0", and October, 2020.10, loses its
    zero."""
    padded = any(re.fullmatch(r"\d{4}\.0\d", date) for date in dates)
    dates = [date.removesuffix(".0") if is_plain_number(date) else date for date in dates]
    return [f"{date}0" if padded and re.fullmatch(r"\d{4}\.1", date) else date for date in dates]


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


def _require_dates(sheet: Sheet, column: pd.Series, good: np.ndarray, like: object = None) -> None:
    problem = "{cell} is not a date" + ("" if like is None else f" written like {shown(like)}")
    if not cell_text(column.iloc[good.argmin()]):
        problem = "the date is empty"
    advice = "Correct or remove the row." if good.any() else "Write dates as 2014-01-31, or set data.time."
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
