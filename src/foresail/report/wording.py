"""Names, times, spans, ranges and drivers in a page's words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import pandas as pd

from foresail.data.hierarchy import TOTAL
from foresail.data.settings import DataSettings
from foresail.data.spacing import Spacing
from foresail.data.table import Table
from foresail.forecaster.drivers import Driver
from foresail.messages import Language
from foresail.report.text import BLANK, Text, number, percent, with_zone


@dataclass(frozen=True)
class Wording:
    t: Text
    spacing: Spacing
    labels: Mapping[str, str] = field(default_factory=dict)
    unit: str | None = None

    @classmethod
    def of(cls, table: Table, data: DataSettings, language: Language) -> "Wording":
        t = Text(language)
        labels = data.labels | {TOTAL: t("series.all")} if table.parents else data.labels
        return cls(t, table.schema.spacing, labels, data.unit)

    def label(self, name: str) -> str:
        """That of a series, or else of each id in its name."""
        return self.labels.get(name) or re.sub("[^/=]+", lambda part: self.labels.get(part[0], part[0]), name)

    def in_unit(self, value: float) -> str:
        return f"{number(value)} {self.unit or ''}".strip()

    def with_unit(self, name: str) -> str:
        return f"{name} ({self.unit})" if self.unit else name

    def span(self, steps: int) -> str:
        """Such as "36 hours" or "60 trading days"."""
        unit: str = "step" if self.spacing.session else self.spacing.unit
        count = steps * (1 if self.spacing.session else self.spacing.count)
        if unit == "minute" and count % 60 == 0:
            unit, count = "hour", count // 60
        if unit == "hour" and count > 48 and count % 24 == 0:
            unit, count = "day", count // 24
        if unit == "month" and self.spacing.count in (3, 12):
            unit, count = "quarter" if self.spacing.count == 3 else "year", steps
        return self.t(f"time.{unit}{'' if count == 1 else 's'}", count=f"{count:,}")

    def step_axis(self) -> str:
        return self.t("time.steps_ahead", step=self.span(1))

    def weekday(self, day: int) -> str:
        """Monday is 0."""
        return self.t("time.weekdays").split()[day]

    def day(self, time: pd.Timestamp) -> str:
        if self.spacing.unit == "month":
            return f"{time:%Y-%m}"
        return self.t("time.date", date=f"{time:%Y-%m-%d}", weekday=self.weekday(time.day_of_week))

    def moment(self, time: pd.Timestamp) -> str:
        return self.day(time) + (f" {time:%H:%M}" if self.spacing.unit == "minute" else "")

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> str:
        if start.date() == end.date():
            return self.day(start)
        pattern = "%Y-%m" if self.spacing.unit == "month" else "%Y-%m-%d"
        return self.t("time.between", start=start.strftime(pattern), end=end.strftime(pattern))

    def interval(self, low: float, high: float) -> str:
        return BLANK if pd.isna(low) else self.t("time.range", low=number(low), high=number(high))

    def driver(self, driver: Driver) -> str:
        if driver.kind == "cycles":
            return self.t("drivers.cycles_years" if self.spacing.steps_per_day < 1 else "drivers.cycles")
        return driver.column or self.t(f"drivers.{driver.kind}")


def change(new: float, old: float) -> str:
    """In percent, or as a difference where a percentage would mislead."""
    if old > 0 and new >= 0:
        return percent(100 * (new / old - 1), signed=True)
    return number(new - old, signed=True)


def instant(time: datetime) -> str:
    """When something was done, by this computer's clock."""
    return with_zone(time.astimezone())


def short(name: str, most: int = 40) -> str:
    """A name that leaves room for the chart that it labels."""
    return name if len(name) <= most else f"{name[: most - 1]}…"
