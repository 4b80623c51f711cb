"""Finding the column, or columns, that say when each row is."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.reading.date_formats import (
    could_be_date,
    is_date,
    is_plain_number,
    months_spanned,
    parse_format,
    read_clock,
)
from foresail.data.reading.dates import SECOND, Timestamps, read_stamps
from foresail.data.reading.sheet import (
    Sheet,
    as_text,
    cell_text,
    name_key,
    plain,
    quoted,
    require_cells,
    sample,
    shown,
)
from foresail.data.settings import FileSettings
from foresail.data.times import are_dates
from foresail.errors import ForesailError
from foresail.messages import Message

_TIME_WORDS = re.compile(
    r"date|time|day|month|year|period|week|quarter|qtr|half|semester|stamp|epoch|^(?:ds|dt|ts?|tm|ym|index|column1)$|^yyyy"
    r"|날짜|주차|분기|일자|일시|시점|시간|기간|기준|연도|연월|[년월日年]|datum|zeit|jahr|monat"
)
_PARTS = {
    "year": r"(?:iso|epi|mmwr)?_?year|yr|yyyy|[연년]도?|年|jahr",
    "quarter": r"quarter|qtr|분기",
    "month": r"month|mo|mm|월|月|monat",
    "week": r"(?:iso|epi|mmwr)?_?week_?(?:no\.?|num(?:ber)?)?|wk|[ck]w|woche|주차?|週",
    "half": r"half|semester|반기",
    "period": r"period",
    "day": r"day(?:_?of_?year)?|doy|dy|dd|일|日|tag",
    "hour": r"(?:local|trading|delivery|opr)?_?(?:hour|hr|time|period|interval)"
    r"_?(?:ending|end|beginning|ofday)?"
    r"|he|hh|settlement_?period|(?:거래|기준|체결|측정)?(?:시간대?|시각?)|時刻(?:コード)?|時間?|stunde|(?:uhr)?zeit",
    "minute": r"minute|min|분|分",
}
_WHOLE_YEAR = r"total|annual|year|m13|q0?5|합계|연간|계"
_HOUR = 3600 * SECOND


def read_timestamps(
    sheet: Sheet, settings: FileSettings, taken: Collection[str]
) -> tuple[Timestamps, list[str]]:
    """The time of each row, and the columns that hold times and so are not data.

    They come from the column that `settings.time` names, or else the only one that can be meant. Its time of day
    may be in another column, and its date spread over year, month and day. The `taken` columns have other roles.
    """
    free = [name for name in sheet.cells if name not in taken]
    named = sheet.column(settings.time) if settings.time else None
    parts = {part: name for name in reversed(free) for part in _PARTS if _is_part(name, part)}
    clock = named if named and _holds_clocks(sheet.cells[named]) else None
    if named and not clock and _holds_dates(sheet.cells[named], settings):
        dated = [named]
    else:
        dated = [name for name in free if _holds_dates(sheet.cells[name], settings)]
    if named and named == parts.get("hour") and dated and named not in dated:
        clock = named
    if clock:
        named = None

    used = _date_parts(sheet, parts)
    if used and (named in parts.values() or not (named or dated)):
        dates = _joined_date(sheet, used, parts)
    else:
        used = [named or _choose(sheet, dated or _counted(sheet, free, settings), settings)]
        dates = sheet.cells[used[0]]
        _refuse_side_by_side(sheet, used[0])

    clocks = [clock] if clock else _clock_columns(sheet, [name for name in free if name not in used], parts)
    if clocks and dates.dtype.kind == "O":
        # A merged cell gives the date once for all its hours.
        dates = dates.mask(as_text(dates) == "").ffill()
    stamps = read_stamps(sheet, dates, settings.date_order, settings.date_format)
    if dates.dtype.kind == "O" and not re.search(r"\d{4}", cell_text(dates.iloc[0])):
        problem = "{cell} would be over ten years from now. Save the years with all four digits."
        require_cells(sheet, dates, stamps.wall < np.datetime64("today") + 3653, problem)
    if clocks and are_dates(stamps.wall):
        repeats = len(pd.unique(stamps.wall)) < len(stamps.wall)
        if clock or repeats or _holds_clocks(sheet.cells[clocks[0]]):
            stamps = _with_clock(sheet, stamps, clocks[0], parts.get("minute"))
            used += [clocks[0], *([parts["minute"]] if "minute" in parts else [])]
    headed_utc = re.search(r"(?<![a-z])(utc|gmt)(?![a-z+-])", used[0].lower())
    if headed_utc and stamps.utc is None and settings.timezone:
        stamps = replace(stamps, utc=stamps.wall, zone="UTC")
    return stamps, [*used, *dated]


def _is_part(name: str, part: str) -> bool:
    return re.fullmatch(_PARTS[part], re.sub(r"[(\[].*|[<>]", "", name_key(name))) is not None


def _holds_dates(column: pd.Series, settings: FileSettings) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind == "b" or (column.dtype.kind in "iuf" and not column.max() > 1e7):
        return False
    cells = sample(column)
    cells = cells[:: 1 + len(cells) // 12]
    share = 0.9 if all(map(is_plain_number, cells)) else 0.5
    return bool(cells) and sum(is_date(cell, settings.date_format) for cell in cells) >= share * len(cells)


def _counted(sheet: Sheet, names: list[str], settings: FileSettings) -> list[str]:
    """Columns of plain numbers that their headers and sizes show to be years, months or counted time."""
    if settings.date_format:
        for name in names:
            times = parse_format(pd.Index(sample(sheet.cells[name]), "str"), settings.date_format)
            if times.notna().sum() > 0.9 * len(times):
                return [name]

    def could_be_time(cell: str) -> bool:
        counted = is_plain_number(cell) and (10_000 <= float(cell) < 80_000 or float(cell) >= 1e8)
        return counted or could_be_date(plain(cell))

    samples = {name: sample(sheet.cells[name]) for name in names if _TIME_WORDS.search(name_key(name))}
    found = [
        name for name, cells in samples.items() if cells and np.mean([*map(could_be_time, cells)]) >= 0.9
    ]
    return found[:1] if found[:1] == names[:1] else found


def _choose(sheet: Sheet, names: list[str], settings: FileSettings) -> str:
    """Among several columns of times: the one with a time of day, or the start of a from-to pair."""
    if not names:
        raise ForesailError(
            f"{sheet.source} has no column of dates among {quoted(list(sheet.cells))}: {sheet.numbering} "
            f"{sheet.cells.index[0]} starts with {shown(sheet.cells.iloc[0, 0])}. Write dates as 2014-01-31, or name "
            "their column with data.time (--time) and their form with date_format (--date-format)."
        )
    if len(names) > 1:
        _refuse_side_by_side(sheet, names[0])
        names = [name for name in names if sheet.cells[name].nunique() > 1] or names
    if len(names) == 1:
        return names[0]
    try:
        walls = {
            name: read_stamps(sheet, sheet.cells[name], settings.date_order, settings.date_format).wall
            for name in names
        }
    except ForesailError:
        walls = {}
    if walls and all((wall == walls[names[0]]).all() for wall in walls.values()):
        return names[0]
    timed = [name for name, wall in walls.items() if not are_dates(wall)]
    if len(timed) == 1 and all(
        (np.abs(wall - walls[timed[0]]) < 48 * _HOUR).all() for wall in walls.values()
    ):
        return timed[0]
    if len(timed) == 2:
        start, end = (walls[name] for name in timed)
        if (end[:-1] == start[1:]).mean() > 0.9 or (end[1:] == start[:-1]).mean() > 0.9:
            return timed[bool(end[0] > start[0]) == (settings.stamps == "end")]
    raise ForesailError(f"{sheet.source} has dates in {quoted(names)}. Choose one with data.time (--time).")


def _refuse_side_by_side(sheet: Sheet, name: str) -> None:
    """Series pasted beside each other, each under its own date column, need not line up."""
    for other in sheet.cells:
        if re.fullmatch(rf"{re.escape(name)} \(\d+\)", other):
            differs = (as_text(sheet.cells[name]) != as_text(sheet.cells[other])).to_numpy()
            if differs.any():
                raise ForesailError(
                    f"{sheet.where(sheet.cells.index[differs.argmax()])}: the columns headed '{name}' hold "
                    "different dates. Put each table in a file or sheet of its own, and use data.join."
                )


def _date_parts(sheet: Sheet, parts: dict[str, str]) -> list[str]:
    """The column of years and those that date a row within its year, if the sheet has them."""
    if "year" not in parts:
        return []
    # Beside a month, a week may count from the month's start.
    weeks_of_year = "week" in parts and ("month" not in parts or sheet.cells[parts["week"]].nunique() > 6)
    choices = ["month day", *["week"] * weeks_of_year, "month", "quarter", "half", "day", "period"]
    if sheet.cells[parts["year"]].is_unique:  # then a week or a day is something measured once a year
        choices = ["month day", "month", "quarter"]
    within = next((each for each in map(str.split, choices) if parts.keys() >= set(each)), None)
    return [parts[part] for part in ("year", *within)] if within else []


def _joined_date(sheet: Sheet, names: list[str], parts: dict[str, str]) -> pd.Series:
    """Under a name that holds their headers, which say what a number after the year counts."""
    year, *rest = (
        as_text(sheet.cells[name]).str.replace(r"(\.0+|[년월일年月日])$", "", regex=True) for name in names
    )
    if names[1] == parts.get("quarter"):
        rest = [rest[0].str.replace(r"/4|\D", "", regex=True)]
    elif names[1] == parts.get("day"):
        rest = [rest[0].str.zfill(3)]
    return year.replace("", None).ffill().str.cat(rest, sep="-").rename(", ".join(names))


def _clock_columns(sheet: Sheet, names: list[str], parts: dict[str, str]) -> list[str]:
    found = [name for name in names[:8] if _holds_clocks(sheet.cells[name])]
    hour = parts.get("hour")
    if hour in names and not found and all(map(is_plain_number, sample(sheet.cells[hour]) or [""])):
        return [hour]
    return sorted(found, key=lambda name: name != hour)


def has_times(sheet: Sheet, settings: FileSettings) -> bool:
    """Whether `sheet` has a column that could date its rows, as a sheet of notes or contents has not."""
    names = list(sheet.cells)
    if settings.time:
        return sheet.find(settings.time) is not None
    return len(sheet.cells) > 1 and bool(
        any(_holds_dates(sheet.cells[name], settings) for name in names) or _counted(sheet, names, settings)
    )


def _holds_clocks(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    cells = sample(column)[:12]
    return bool(cells) and 2 * sum(read_clock(_range_start(cell)) is not None for cell in cells) > len(cells)


def _range_start(cell: str) -> str:
    return re.sub(r" ?[-~–] ?\d\d?(:\d\d|시|時)?$", "", plain(cell))


def _with_clock(sheet: Sheet, days: Timestamps, name: str, minute: str | None) -> Timestamps:
    """Add a column of times of day. Hours numbered 1 to 24 stand at their start, as hour columns do."""
    text = as_text(sheet.cells[name])
    codes, distinct = pd.factorize(text)
    cells = [_range_start(cell) for cell in distinct]
    numbers = pd.to_numeric(pd.Series(cells).str.rstrip("시時*"), errors="coerce").to_numpy(float)
    numbered = False
    if 2 * np.isnan(numbers).sum() >= len(numbers):
        clocks = map(read_clock, cells)
        seconds = np.array([np.nan if clock is None else clock.seconds for clock in clocks])
    else:
        seconds, numbered = _numbered_seconds(numbers)
    seconds = seconds[codes]
    problem = "{cell} is not a time of day. Write it as 13:30, or as an hour from 0 to 24."
    require_cells(sheet, text, ~np.isnan(seconds), problem)
    if minute and not numbered:
        seconds += 60 * pd.to_numeric(as_text(sheet.cells[minute]), errors="coerce").fillna(0).to_numpy()
    wall = days.wall + np.rint(seconds).astype(np.int64) * SECOND
    return Timestamps(wall, days=days.wall if numbered else None, order=days.order)


def _numbered_seconds(numbers: np.ndarray) -> tuple[np.ndarray, bool]:
    """Seconds into the day (NaN if impossible), and whether the numbers count the day's periods from 1."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if 0 < high <= 1 and (numbers % 1 > 0).any():
        return np.where(numbers >= 0, numbers * 86_400, np.nan), False
    for periods, spare in ((96, 4), (48, 2), (24, 1)):
        if low >= 1 and periods <= high <= periods + spare and len(numbers) > periods / 2:
            return np.where(numbers % 1 == 0, (numbers - 1) * 86_400 / periods, np.nan), True
    if np.nanmedian(numbers) < 100:
        return np.where((numbers >= 0) & (numbers <= 24), numbers * 3600, np.nan), False
    hours, rest = np.divmod(numbers * (100 if high <= 2400 else 1), 10_000)
    minutes, seconds = np.divmod(rest, 100)
    valid = (numbers >= 0) & (hours <= 24) & (minutes < 60) & (seconds < 60)
    return np.where(valid, 3600 * hours + 60 * minutes + seconds, np.nan), False


def without_longer_periods(sheet: Sheet, settings: FileSettings) -> Sheet:
    """Some tables list years, quarters and months together. The longer periods only sum up the shortest."""
    names = [sheet.find(settings.time)] if settings.time else list(sheet.cells.columns[:4])
    for name in filter(None, names):
        column = sheet.cells[name]
        if column.dtype.kind != "O" or name == sheet.find(settings.id or ""):
            continue
        if (longer := _longer_periods(sheet, column, is_named=bool(settings.time))).any():
            where, cell = sheet.where(column.index[longer.argmax()]), shown(column.iloc[longer.argmax()])
            note = Message("reading.longer_periods", count=longer.sum(), where=where, cell=cell)
            return replace(sheet, cells=sheet.cells[~longer], notes=(*sheet.notes, note))
    return sheet


def _longer_periods(sheet: Sheet, column: pd.Series, is_named: bool) -> np.ndarray:
    name, cells = str(column.name), sample(column)
    is_time = is_named or _TIME_WORDS.search(name_key(name)) or any(map(is_date, cells))
    if not (cells and is_time and all(map(months_spanned, cells))):
        is_part = any(_is_part(name, part) for part in ("month", "quarter", "period"))
        return (
            as_text(column).str.fullmatch(_WHOLE_YEAR, case=False).to_numpy()
            if is_part
            else np.zeros(0, bool)
        )
    codes, distinct = pd.factorize(as_text(column))
    spans = np.array([months_spanned(cell) for cell in distinct])
    shortest = spans[spans > 0].min()
    if (spans == shortest).sum() <= 1.5 * (spans > shortest).sum():
        problem = "{cell} is a shorter period than those of other rows. Keep one length of period in a file."
        require_cells(sheet, column, (spans != shortest)[codes], problem)
    return (spans > shortest)[codes]
