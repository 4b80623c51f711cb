import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.triggers.interval import IntervalTrigger
from toys import foresail

from foresail.errors import ForesailError
from foresail.monitoring.schedule import Job, start_scheduler, trigger_of

WEDNESDAY = datetime(2025, 1, 1, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "first"),
    [
        ("30 6 * * 1", "Mon 06 06:30"),
        ("30 6 * * MON", "Mon 06 06:30"),
        ("0 6 * * 0", "Sun 05 06:00"),
        ("0 6 * * 7", "Sun 05 06:00"),
        ("0 6 * * sat-sun", "Sat 04 06:00"),
        ("5 9 * * 1-5", "Thu 02 09:05"),
        ("0 6 3 * mon", "Fri 03 06:00"),
        ("*/20 13 * * *", "Wed 01 13:00"),
    ],
)
def test_an_expression_means_what_it_does_to_cron(cron, first):
    due = trigger_of(cron, "Asia/Seoul").get_next_fire_time(None, WEDNESDAY)
    assert f"{due:%a %d %H:%M %Z}" == f"{first} KST"


@pytest.mark.parametrize("cron", ["weekly", "61 * * * *", "0 6 * * 8", "0 6 * *"])
def test_a_wrong_expression_is_refused(cron):
    with pytest.raises(ForesailError, match="not a cron expression"):
        trigger_of(cron, "UTC")


def test_missed_runs_are_made_up_once(tmp_path):
    job, ran = Job("toy.retrain", trigger_of("0 0 29 2 *", "UTC"), tmp_path), threading.Semaphore(0)
    now = datetime.now(UTC)
    assert job.first_run(now) > now  # a new schedule has missed nothing
    job.done_until(now - timedelta(days=4000))
    scheduler = start_scheduler([job], lambda pipeline: ran.release() or True)
    assert ran.acquire(timeout=30)
    scheduler.shutdown()
    assert not ran.acquire(blocking=False)
    later = datetime.now(UTC)
    assert job.first_run(later) > later


def test_a_job_never_overlaps_itself_and_outlives_a_failure(tmp_path):
    events = []

    def run(pipeline):
        events.append("start")
        time.sleep(0.15)
        events.append("end")
        raise RuntimeError

    scheduler = start_scheduler([Job("toy", IntervalTrigger(seconds=0.05), tmp_path)], run)
    while len(events) < 6:
        time.sleep(0.05)
    scheduler.shutdown()
    assert events[:6] == ["start", "end"] * 3


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("[]", "has a schedule"),
        ("{cron: '0 6 * * *', run: retrian}", "Did you mean 'retrain'"),
        ("{cron: '0 6 * * *', timezone: Seoul}", "Asia/Seoul"),
    ],
)
def test_a_mistake_in_a_schedule_is_named_at_the_start(tmp_path, schedule, cause):
    (tmp_path / "s.yml").write_text(f"s: {{data: {{path: a.csv}}, schedule: {schedule}}}")
    result = foresail(tmp_path, "schedule", "s.yml")
    assert result.exit_code == 1 and cause in result.output
