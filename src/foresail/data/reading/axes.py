"""Headers that are themselves times: the hours of a day, the months of a year, or dates."""

import re
from collections.abc import Sequence

import numpy as np

from foresail.data.reading.spellings import is_date, month_number, plain, read_date
from foresail.data.spacing import DAY_MINUTES

_HOUR = re.compile(
    r"(?:h|he|hr|hour|hour ending|stunde)?[ _]?(?P<hour>\d\d?)"
    r"(?:\.0|:(?P<minute>\d\d)(?::00)?)? ?(?:시간?|時|h|uhr)?"
    r"(?P<range> ?[-~–] ?\d\d?(?::\d\d)? ?(?:시|時|h|uhr)?)?(?: ?[(\[].*[)\]])?"
)
_FEWEST_HOURS = 20


def hour_columns(headers: Sequence[str]) -> dict[int, int]:
    """For headers that cover a day, each one's position and the minute at which its period starts.

    1..24 and 00:30..24:00 name the ends of periods, and 0..23 their starts. A 25th hour may follow, and whole
    numbers up to 48 or 96 count half or quarter hours.
    """
    labels = {
        place: parts for place, header in enumerate(headers) if (parts := _HOUR.fullmatch(plain(header)))
    }
    minutes = np.array([60 * int(parts["hour"]) + int(parts["minute"] or 0) for parts in labels.values()])
    if len(labels) < _FEWEST_HOURS:
        return {}
    if any(parts["range"] for parts in labels.values()):
        ends = False
    else:
        if len(minutes) in (48, 96) and minutes.max() == 60 * len(minutes):
            minutes = minutes * 24 // len(minutes)
        if minutes[-1] == 0 and (np.diff(minutes[:-1]) > 0).all():
            minutes[-1] = DAY_MINUTES
        ends = minutes.min() > 0
    distinct = np.unique(minutes)
    if len(distinct) != len(minutes):
        return {}
    step = int(np.diff(distinct).min())
    starts = minutes - step * ends
    if starts.min() != 0 or not DAY_MINUTES - step <= starts.max() <= DAY_MINUTES:
        return {}
    return dict(zip(labels, map(int, starts), strict=True))


def month_columns(headers: Sequence[str]) -> dict[int, int]:
    """For headers that name each month of a year once, each one's position and its month from 0."""
    months = {
        place: month - 1 for place, header in enumerate(headers) if (month := month_number(plain(header)))
    }
    return months if sorted(months.values()) == list(range(12)) else {}


def date_columns(headers: Sequence[str]) -> list[int]:
    """The positions of headers that are dates, if they come after some label and make up the rest."""
    filled = [place for place, header in enumerate(headers) if header]
    dated = [place for place in filled if is_date(headers[place]) or read_date(plain(headers[place]))]
    if len(dated) < 3 or dated[0] == 0 or len(dated) < 0.8 * sum(place >= dated[0] for place in filled):
        return []
    return dated
