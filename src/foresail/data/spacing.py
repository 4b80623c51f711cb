"""How far apart a table's rows are."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from foresail.messages import Message
from foresail.options import Options

Market = Annotated[
    Literal["baltic", "krx", "nyse", "lse", "jpx"],
    BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name),
]
"""An exchange whose holidays are known."""

DAY_MINUTES = 1440
YEAR_DAYS = 365.25
_OPEN_SHARE = 250 / (YEAR_DAYS * 5 / 7)
_NAMES = {
    ("minute", 1): "spacing.every_minute",
    ("minute", 30): "spacing.half_hourly",
    ("hour", 1): "spacing.hourly",
    ("day", 1): "spacing.daily",
    ("market_day", 1): "spacing.market_days",
    ("week", 1): "spacing.weekly",
    ("month", 1): "spacing.monthly",
    ("month", 3): "spacing.quarterly",
    ("month", 12): "spacing.yearly",
}
_EVERY = {
    "minute": "spacing.minutes",
    "hour": "spacing.hours",
    "day": "spacing.days",
    "week": "spacing.weeks",
    "month": "spacing.months",
}


class Spacing(Options):
    """One step of a series: `count` units. A market day is a day on which the series has a row.

    The other fields describe a market and place its future rows: the `weekdays` it opens (Monday is 0), whose
    holidays it keeps, further `closures` as ISO dates, and for intraday bars the `session`, which is the
    minute of the local day at which each bar starts.
    """

    unit: Literal["minute", "day", "market_day", "week", "month"]
    count: int = 1
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4)
    market: Market | None = None
    closures: tuple[str, ...] = ()
    session: tuple[int, ...] = ()

    @property
    def keeps_own_rows(self) -> bool:
        """Whether a series steps along the rows it has, so that an absent time is not a gap."""
        return self.unit == "market_day" or bool(self.session)

    @property
    def steps_per_day(self) -> float:
        """Steps in a day on which the series is open."""
        if self.session:
            return float(len(self.session))
        per_unit = {"minute": DAY_MINUTES, "week": 1 / 7, "month": 12 / YEAR_DAYS}
        return per_unit.get(self.unit, 1) / self.count

    @property
    def steps_per_year(self) -> float:
        if self.unit == "month":
            return 12 / self.count
        if self.keeps_own_rows and len(self.weekdays) < 7:
            return round(YEAR_DAYS * len(self.weekdays) / 7 * _OPEN_SHARE) * self.steps_per_day
        return YEAR_DAYS * self.steps_per_day

    @property
    def season(self) -> int:
        """Steps in the default season: a day under 15 minutes, a week up to daily, a year beyond."""
        if self.unit in ("week", "month"):
            year = 52 if self.unit == "week" else 12
            return year // self.count if year % self.count == 0 else 1
        days = len(self.weekdays) if self.keeps_own_rows else 7
        steps = self.steps_per_day * (1 if self.unit == "minute" and self.count < 15 else days)
        return round(steps) if abs(steps - round(steps)) < 1e-9 else 1

    @property
    def cycle(self) -> int:
        """Steps in the pattern by which odd values are judged: a week, a market's day, or a year of months."""
        if self.unit == "month":
            return self.season
        return max(round(self.steps_per_day * (1 if self.keeps_own_rows else 7)), 1)

    def describe(self) -> Message:
        """The spacing in a word or three, such as "hourly" or "market days"."""
        in_hours = self.unit == "minute" and self.count % 60 == 0
        unit, count = ("hour", self.count // 60) if in_hours else (self.unit, self.count)
        name = Message(_NAMES[unit, count]) if (unit, count) in _NAMES else Message(_EVERY[unit], count=count)
        return Message("spacing.in_session", spacing=name) if self.session else name
