"""The ways in which one date, one numbered period or one time of day is written."""

import datetime as dt
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.data.reading.sheet import plain
from foresail.data.times import DAY
from foresail.errors import ForesailError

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
    r"|^fy ?(?=\d{4}$)"  # a fiscal year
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
STAMP = (
    r"^(?P<date>.*?)(?:[ t_,]+"
    r"(?P<clock>(?:(?:오전|오후|午前|午後|[ap]m) ?)?\d\d?(?::\d\d|시|時| ?[ap]\.?m).*))?$"
)
_NUMBERED = re.compile(
    r"(?:fy ?)?(\d{4})([-–./_ 년]*)(w|wk|week|[ck]w|[qhsmp]|) ?(\d{1,4}) ?(주차?|분기|반기|)"
)
_PERIOD_WORDS = {
    "week": r"week(?!ly)|wk|woche|주차|[주週]$|^[ck]?w$",
    "quarter": r"quart|qtr|분기|^q$",
    "half": r"half|semester|반기|^[hs]$",
    "month": r"month|monat|mm|월|月|^m$",
}
_PERIOD_MONTHS = {"month": 1, "quarter": 3, "half": 6}
_LONGEST = 80
_CENTURY_PIVOT = 50
YEARS = range(1700, 2201)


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
        if number in YEARS and int(hour) <= 24 and max(int(minute), int(second)) < 60:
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
        return {"any": tuple(monday.isoformat().split("-"))} if int(parts[1]) in YEARS else {}
    if parts := re.fullmatch(r"([0-9]{8})[ t_-]?((?:[0-9]{2}){0,3})", text):
        day, clock = parts[1], re.findall("..", parts[2])
        if clock or (int(day[:4]) in YEARS and int(day[4:6]) <= 12):
            return {"any": (day[:4], day[4:6], day[6:], *clock)}
        return _in_each_order(day[:2], day[2:4], day[4:])
    if re.fullmatch(r"[0-9]{6} ?[월月]", text):
        return {"any": (text[:4], text[4:6])}
    if re.fullmatch(r"[0-9]{6}", text):
        return {"ym": (text[:4], text[4:]), "ymd": (text[:2], text[2:4], text[4:])}
    return _from_tokens(text)


def _from_tokens(text: str) -> dict[str, tuple[str, ...]]:
    spaced = re.sub(r"[년월일年月日]|(?<=\d)-?[mt](?=\d)", " ", text)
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
    if len(numbers[0]) == 4 or (len(numbers) > 1 and re.search("[년年]", text)):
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


def could_be_date(text: str) -> bool:
    """Whether `plain` text is a date, or a year with a numbered period of it."""
    return bool(read_date(text) or year_and_number(text))


def year_and_number(text: str) -> tuple[int, int, str, str] | None:
    """The year and the number in 2020-14, 2020w14 or 14/2020, the mark between them, and any word."""
    parts = _NUMBERED.fullmatch(re.sub(r"^([a-z]{0,4} ?\d\d?)([-./ ])(\d{4})$", r"\3\2\1", text))
    if parts is None or int(parts[1]) not in YEARS:
        return None
    year, mark, word, number = int(parts[1]), parts[2], parts[3] or parts[5], int(parts[4])
    is_day = len(parts[4]) == 3 and number <= 366 and mark != "."
    if is_day or (len(parts[4]) < 3 and number <= 53) or (mark and number in (year + 1, (year + 1) % 100)):
        return year, number, mark, "day" if is_day else word
    return None


@lru_cache(maxsize=4096)
def is_date(text: str, date_format: str | None = None) -> bool:
    """Whether a cell is unmistakably a date. Short numbers such as 2020 or 2020.01 might be anything."""
    if len(text) > _LONGEST or (is_plain_number(text) and not re.fullmatch(r"(\d\d){4,7}(\.0)?", text)):
        return False
    if date_format and text and parse_format(pd.Index([text]), date_format).notna().all():
        return True
    parts = re.match(STAMP, plain(text).removesuffix(".0"))
    return parts is not None and could_be_date(parts["date"])


def months_spanned(text: str) -> int:
    """12 for a cell that names a year, 6 for a half, 3 for a quarter and 1 for a month; 0 for any other."""
    text = _DECORATION.sub("", plain(text).removesuffix(".0")).strip(" ,.")
    if re.fullmatch(r"\d{4}\W*(?:[hs][12]|[12] ?반기)", text):
        return 6
    if _QUARTER.fullmatch(text):
        return 3
    readings = _arrangements(text) if read_date(text) else {}
    return {1: 12, 2: 1}.get(len(readings.get("any") or readings.get("ym") or ()), 0)


def in_date_order(figures: list[str]) -> bool:
    """Whether numbers such as 2020.01 follow each other as a header's dates do, and data that resembles them does
    not: they run one way, and months are no more than a year apart."""
    readings = [read_date(date) for date in restore_zeros(figures)]
    steps = [
        (later - earlier).days
        for earlier, later in pairwise(each["any"] for each in readings if "any" in each)
    ]
    against = min(sum(step > 0 for step in steps), sum(step < 0 for step in steps))
    has_months = any("." in figure.removesuffix(".0") for figure in figures)
    return against <= len(steps) / 10 and not (has_months and steps and np.median(np.abs(steps)) > 366)


def parse_format(cells: pd.Index, date_format: str) -> pd.DatetimeIndex:
    """`strptime` in UTC, with NaT for a misfit. A week needs no weekday, and %q is a quarter."""
    if re.search("%[UVW]", date_format) and not re.search("%[aAuw]", date_format):
        cells, date_format = cells + (" 0" if "%U" in date_format else " 1"), f"{date_format} %w"
    try:
        times = pd.to_datetime(cells, format=date_format.replace("%q", "%m"), errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise ForesailError(f"The date_format cannot be used: {error}") from None
    if "%q" not in date_format:
        return times
    months = times.to_numpy("datetime64[M]") + 2 * (times.month.fillna(1).to_numpy(int) - 1)
    return pd.DatetimeIndex(months).where(times.month <= 4)


def restore_zeros(dates: list[str]) -> list[str]:
    """Undo what reading dates as numbers does: 20140101 gains a ".0", and October, 2020.10, loses its
    zero."""
    padded = any(re.fullmatch(r"\d{4}\.0\d", date) for date in dates)
    dates = [date.removesuffix(".0") if is_plain_number(date) else date for date in dates]
    return [f"{date}0" if padded and re.fullmatch(r"\d{4}\.1", date) else date for date in dates]


def period_named(text: str) -> str | None:
    return next((period for period, words in _PERIOD_WORDS.items() if re.search(words, text)), None)


def period_starts(years: np.ndarray, numbers: np.ndarray, period: str) -> np.ndarray:
    """The first day of each numbered period, or NaT if its year has no such."""
    year = (years - 1970).astype("datetime64[Y]")
    if period == "week":
        # A week belongs to the year of its fourth day. ISO's start on Monday; a 53rd that ISO lacks shows that
        # they start on Sunday, as epidemiological weeks do.
        calendars = [np.busday_offset(year + 3 * DAY, numbers - 1, "backward", day) for day in ("Mon", "Sun")]
        starts = max(calendars, key=lambda days: ((days + 3).astype(year.dtype) == year).all())
    else:
        step = DAY if period == "day" else np.timedelta64(_PERIOD_MONTHS[period], "M")
        starts = (year + (numbers - 1) * step).astype("datetime64[D]")
    middles = starts + 3 * (period == "week")
    return np.where(middles.astype(year.dtype) == year, starts, np.datetime64("NaT"))
