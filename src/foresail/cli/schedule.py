"""`foresail schedule`."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foresail.cli.studies import (
    choose_studies,
    ledger_folder,
    params_option,
    run_pipeline,
    source_argument,
    study_option,
)
from foresail.errors import AlertsRaised, ForesailError, suggest
from foresail.startup import prepare_process

if TYPE_CHECKING:
    from foresail.monitoring.settings import ScheduleSettings
    from foresail.study import BaseStudy

_WAKE_SECONDS = 30  # timers stand still while a machine sleeps
_ENDINGS = {0: "finished", AlertsRaised.exit_code: "finished with alerts"}


@click.command()
@source_argument
@study_option
@params_option
@click.option("--cron", metavar="'30 6 * * mon'", help="When to run, in place of the studies' `schedule`.")
@click.option("--timezone", metavar="TZ", help="The zone of --cron, such as Asia/Seoul.")
def schedule(
    source: str | None, only: str | None, params: dict[str, Any], cron: str | None, timezone: str | None
) -> None:
    """Run studies on their cron schedules until stopped."""
    from foresail.monitoring.schedule import Job, start_scheduler
    from foresail.monitoring.settings import ScheduleSettings

    if timezone and not cron:
        raise ForesailError(
            "--timezone goes with --cron. In a study, write schedule: {cron: ..., timezone: ...}."
        )
    file, studies = choose_studies(source, only, params)
    given = (ScheduleSettings.parse({"cron": cron, "timezone": timezone}),) if cron else ()
    jobs = [
        Job(
            _pipeline(study, each),
            study.cron_of(each),
            ledger_folder(name) / "schedule",
        )
        for name, study in studies.items()
        for each in given or study.schedule
    ]
    if not jobs:
        raise ForesailError(
            f"No study in {file} has a schedule. Add schedule: {{cron: '30 6 * * mon', timezone: Asia/Seoul}} "
            "to one, or give --cron."
        )
    for job in jobs:
        if (first := job.first_run(datetime.now(UTC))) is None:
            raise ForesailError(f"The schedule of {job.pipeline} names a date that never comes.")
        _say(f"{job.pipeline} runs next at {first.astimezone(job.trigger.zone):%a %Y-%m-%d %H:%M %Z}.")
    os.environ["PYTHONSAFEPATH"] = "1"  # or a run would take a random.py in this folder for Python's own
    runner = _Runner(file, params)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    scheduler = start_scheduler(jobs, runner.run)
    try:
        while True:
            time.sleep(_WAKE_SECONDS)
            scheduler.wakeup()
    except KeyboardInterrupt:
        runner.stop()
        scheduler.shutdown()
        _say("Stopped.")


class _Runner:
    """Each run is a process of its own, which reads the settings afresh and cannot take the scheduler down."""

    def __init__(self, file: Path, params: dict[str, Any]) -> None:
        self.file, self.params, self.stopping = file, params, False
        self.turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def run(self, pipeline: str) -> bool:
        with self.turns[pipeline.partition(".")[0]]:
            if self.stopping:
                return False
            _say(f"{pipeline} started.")
            process = multiprocessing.get_context("spawn").Process(
                target=_run_alone, args=(self.file, self.params, pipeline)
            )
            process.start()
            process.join()
            code = process.exitcode or 0
            _say(
                f"{pipeline} {'was stopped' if self.stopping else _ENDINGS.get(code, f'failed (exit code {code})')}."
            )
            return not self.stopping

    def stop(self) -> None:
        self.stopping = True
        for process in multiprocessing.active_children():
            process.terminate()


def _run_alone(file: Path, params: dict[str, Any], pipeline: str) -> None:
    prepare_process()
    try:
        run_pipeline(file, params, pipeline)
    except ForesailError as error:
        error.show()
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(1)


def _pipeline(study: "BaseStudy", settings: "ScheduleSettings") -> str:
    choices = (*study.routines, "all")
    routine = settings.run or choices[0]
    if routine not in choices:
        raise ForesailError(
            f"{study.name}.schedule.run: there is no '{routine}'. {suggest(routine, choices)}"
        )
    return study.name if routine == "all" else f"{study.name}.{routine}"


def _say(text: str) -> None:
    click.echo(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}")
