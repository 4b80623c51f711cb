"""Running pipelines at the times of cron expressions, for months on end."""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.options import Options

_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKDAYS = {name: day for day, name in enumerate(_NAMES)} | {str(day): day for day in range(8)}


class Cron(BaseTrigger):
    """The times at which Debian's cron would run `expression` in `timezone`, or in the machine's."""

    def __init__(self, expression: str, timezone: str | None) -> None:
        self.zone = _zone_named(timezone)
        try:
            minute, hour, day, month, weekday = expression.lower().split()
            self.expression = f"{minute} {hour} {day} {month} {','.join(map(_unwrapped, weekday.split(',')))}"
            self.after(datetime.now(UTC))
        except (ValueError, CronSimError) as error:
            field = f" ({str(error).lower()})" if isinstance(error, CronSimError) else ""
            raise ForesailError(
                f"'{expression}' is not a cron expression{field}. Write minute, hour, day, month and weekday, "
                "as in '30 6 * * mon'."
            ) from None

    def __str__(self) -> str:
        return f"{self.expression} {self.zone}"

    def after(self, moment: datetime) -> datetime | None:
        """In UTC, because Python compares two times of one zone by their clocks, which repeat an hour."""
        times = (each.astimezone(UTC) for each in CronSim(self.expression, moment.astimezone(self.zone)))
        return next((each for each in times if each > moment), None)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return self.after(previous_fire_time or now - timedelta(microseconds=1))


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
            / f"{self.pipeline}.{hashlib.sha256(str(self.trigger).encode()).hexdigest()[:12]}.json"
        )

    @property
    def released_records(self) -> list[Path]:
        """Release 0.2.0 named them by another hash, so the latest stands for all of the pipeline's schedules."""
        return list(self.folder.glob(f"{self.pipeline}.{'[0-9a-f]' * 8}.json"))

    def first_run(self, now: datetime) -> datetime | None:
        """`now` if any run was missed or cut short, and otherwise the next on the schedule."""
        if (done := _read(self._path)) is None:
            self.done_until(done := max(filter(None, map(_read, self.released_records)), default=now))
        due = self.trigger.get_next_fire_time(None, done + timedelta(microseconds=1))
        return due and max(due, now)

    def done_until(self, moment: datetime) -> None:
        with replacing(self._path) as draft:
            draft.write_text(_Done(until=moment).model_dump_json(), encoding="utf-8")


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
    for path in {path for job in jobs for path in job.released_records}:  # every job now has its own
        path.unlink()
    scheduler.start()
    return scheduler


def _read(record: Path) -> datetime | None:
    try:
        return _Done.model_validate_json(record.read_bytes()).until
    except (FileNotFoundError, ValueError):  # a damaged record is as good as none
        return None


def _zone_named(name: str | None) -> tzinfo:
    if name is None:
        return get_localzone()
    offset = datetime.strptime(name, "UTC%z").tzinfo if name.startswith(("UTC+", "UTC-")) else None
    return offset or ZoneInfo(name)


def _unwrapped(weekdays: str) -> str:
    """A range that passes Sunday, such as fri-mon, as a list. Anything else is left to the library."""
    found = re.fullmatch(r"(\w+)-(\w+)(?:/(\d+))?", weekdays)
    if not (found and _WEEKDAYS.get(found[2], 7) < _WEEKDAYS.get(found[1], 0)):
        return weekdays
    days = range(_WEEKDAYS[found[1]], _WEEKDAYS[found[2]] + 8, int(found[3] or 1))
    return ",".join(str(day % 7) for day in days)
