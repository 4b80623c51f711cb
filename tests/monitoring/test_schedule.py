import threading
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from apscheduler.triggers.interval import IntervalTrigger
from toys import foresail

from foresail.errors import ForesailError
from foresail.monitoring.schedule import Cron, Job, start_scheduler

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
    due = Cron(cron, "Asia/Seoul").get_next_fire_time(None, WEDNESDAY)
    assert f"{due.astimezone(ZoneInfo('Asia/Seoul')):%a %d %H:%M %Z}" == f"{first} KST"


@pytest.mark.parametrize(
    "cron", ["weekly", "61 * * * *", "0 6 * * 8", "0 6 * *", "0 0 6 * * *", "0 6 30 2 *", "0 6 * * 6-1/0"]
)
def test_a_wrong_expression_is_refused(cron):
    with pytest.raises(ForesailError, match="not a cron expression"):
        Cron(cron, "UTC")


@pytest.mark.parametrize(
    ("cron", "zone", "start", "times"),
    [
        ("30 1 * * *", "America/New_York", "2025-11-02 00:00", ["11-02 05:30", "11-03 06:30"]),
        ("30 1 * * *", "America/New_York", "2025-11-02 06:10", ["11-03 06:30"]),  # in the repeated hour
        ("30 * * * *", "America/New_York", "2025-11-02 05:00", ["11-02 05:30", "11-02 06:30", "11-02 07:30"]),
        ("30 2 * * *", "America/New_York", "2025-03-09 00:00", ["03-09 07:00", "03-10 06:30"]),
        ("0 6 1 jan-dec/3 *", "UTC", "2025-01-02 00:00", ["04-01 06:00", "07-01 06:00", "10-01 06:00"]),
        ("0 6 * * fri-tue/2", "UTC", "2025-01-01 00:00", ["01-03 06:00", "01-05 06:00", "01-07 06:00"]),
        ("0 6 */10 * mon", "UTC", "2025-01-01 00:00", ["03-31 06:00", "04-21 06:00"]),
        ("0 6 * * *", "UTC+05:30", "2025-01-01 00:00", ["01-01 00:30"]),
    ],
)
def test_clock_changes_steps_and_names_keep_crons_meaning(cron, zone, start, times):
    """The times are in UTC."""
    trigger, now, due = Cron(cron, zone), datetime.fromisoformat(f"{start}Z"), None
    assert [f"{(due := trigger.get_next_fire_time(due, now)):%m-%d %H:%M}" for _ in times] == times


@pytest.mark.parametrize(("days_ago", "runs"), [(4000, ["toy.retrain"]), (0, [])])
def test_a_record_of_release_0_2_0_is_honoured(tmp_path, days_ago, runs):
    until = datetime.now(UTC) - timedelta(days=days_ago)
    (tmp_path / "toy.retrain.ca2da8fb.json").write_text(f'{{"format":1,"until":"{until.isoformat()}"}}')
    jobs, ran = [Job(name, Cron("0 0 29 2 *", "UTC"), tmp_path) for name in ("toy", "toy.retrain")], []
    scheduler = start_scheduler(jobs, lambda pipeline: ran.append(pipeline) or True)
    while any(job.first_run(now := datetime.now(UTC)) == now for job in jobs):
        time.sleep(0.01)
    scheduler.shutdown()
    assert ran == runs and not jobs[1].released_records


def test_missed_runs_are_made_up_once(tmp_path):
    job, ran = Job("toy.retrain", Cron("0 0 29 2 *", "UTC"), tmp_path), threading.Semaphore(0)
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
