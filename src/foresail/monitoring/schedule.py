"""Running pipelines at the times of cron expressions, for months on end."""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.options import Options

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class _Done(Options):
    format: Literal[1] = 1
    until: datetime


@dataclass(frozen=True)
class Job:
    """`folder` keeps the time up to which the job has been done, so that a missed run is noticed."""

    pipeline: str
    trigger: BaseTrigger
    folder: Path

    @property
    def _path(self) -> Path:
        return (
            self.folder
            / f"{self.pipeline}.{hashlib.sha256(repr(self.trigger).encode()).hexdigest()[:8]}.json"
        )

    def first_run(self, now: datetime) -> datetime | None:
        """`now` if any run was missed or cut short, and otherwise the next on the schedule."""
        try:
            done = _Done.model_validate_json(self._path.read_bytes()).until
        except (FileNotFoundError, ValueError):  # a damaged record is as good as none
            self.done_until(done := now)
        due = self.trigger.get_next_fire_time(None, done + timedelta(microseconds=1))
        return due and max(due, now.astimezone(due.tzinfo))

    def done_until(self, moment: datetime) -> None:
        with replacing(self._path) as draft:
            draft.write_text(_Done(until=moment).model_dump_json())


def start_scheduler(jobs: Sequence[Job], run: Callable[[str], bool]) -> BackgroundScheduler:
    """Call `run(pipeline)`, which says whether it ran to an end, at each job's times.

    A time that comes while the job is still running is passed over, and any number of missed times make one run.
    """
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)

    def perform(job: Job) -> None:
        started = datetime.now(UTC)
        if run(job.pipeline):
            job.done_until(started)

    scheduler = BackgroundScheduler(
        timezone=UTC, job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None}
    )
    for job in jobs:
        scheduler.add_job(perform, job.trigger, [job], next_run_time=job.first_run(datetime.now(UTC)))
    scheduler.start()
    return scheduler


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
