"""Running pipelines at set times, for months on end."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from foresail.files import replacing
from foresail.options import Options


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
        if not self._path.exists():
            self.done_until(now)
        done = _Done.model_validate_json(self._path.read_bytes()).until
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
