"""Cron expressions as cron itself reads them."""

import re

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from foresail.errors import ForesailError

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


def trigger_of(expression: str, timezone: str | None) -> BaseTrigger:
    """In `timezone`, or the machine's.

    APScheduler's own reading differs from cron's twice: its weekday 0 is Monday, and it wants both the day of
    the month and the weekday to match.
    """
    try:
        minute, hour, day, month, weekday = expression.lower().split()

        def on(days: str, weekdays: str) -> CronTrigger:
            return CronTrigger(
                minute=minute,
                hour=hour,
                day=days,
                month=month,
                day_of_week=_named(weekdays),
                timezone=timezone,
            )

        if day.startswith("*") or weekday.startswith("*"):
            return on(day, weekday)
        return OrTrigger([on(day, "*"), on("*", weekday)])
    except (ValueError, KeyError):
        raise ForesailError(
            f"'{expression}' is not a cron expression. Write minute, hour, day, month and weekday, "
            "as in '30 6 * * mon'."
        ) from None


def _named(field: str) -> str:
    days = set()
    for part in field.replace("*", "0-6").split(","):
        found = re.fullmatch(r"(\w+)(?:-(\w+))?(?:/(\d+))?", part)
        if found is None:
            raise ValueError(part)
        first, last = (_number(each) for each in (found[1], found[2] or found[1]))
        days |= set(range(first, last + (8 if last < first else 1), int(found[3] or 1)))
    return ",".join(sorted({_WEEKDAYS[day % 7] for day in days}))


def _number(day: str) -> int:
    return int(day) if re.fullmatch("[0-7]", day) else _WEEKDAYS.index(day)
