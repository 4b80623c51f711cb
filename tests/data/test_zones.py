import numpy as np
import pandas as pd
import pytest

from foresail.errors import ForesailError

ZONE = "America/Chicago"
HOUR = pd.Timedelta(hours=1)
CHANGES = ["2023-03-11", "2023-11-04"]


def hours_around(day, step="h"):
    return pd.date_range(day, pd.Timestamp(day) + pd.Timedelta(days=3), freq=step, tz=ZONE, inclusive="left")


def assert_whole(records, hours):
    assert records.times.tolist() == list(hours)
    assert records.values.iloc[:, 0].tolist() == list(range(1, len(hours) + 1))


@pytest.mark.parametrize("day", CHANGES)
@pytest.mark.parametrize("step", ["h", "15min"])
@pytest.mark.parametrize(
    "arrange", [lambda rows: rows, lambda rows: rows[::-1], lambda rows: pd.concat([rows] * 2)]
)
@pytest.mark.parametrize(
    ("stamps", "written"),
    [
        ("start", lambda starts: starts.tz_localize(None)),
        ("start", lambda starts: starts.tz_convert("UTC")),
        ("end", lambda starts: starts.tz_localize(None) + starts.freq),
        ("end", lambda starts: (starts + starts.freq).tz_localize(None)),
        ("end", lambda starts: starts + starts.freq),
    ],
)
def test_clock_changes_lose_and_invent_nothing(read_file, day, step, arrange, stamps, written):
    hours = hours_around(day, step)
    rows = pd.DataFrame({"time": written(hours), "load": range(1, len(hours) + 1)})
    assert_whole(read_file(arrange(rows), timezone=ZONE, stamps=stamps), hours)


@pytest.mark.parametrize("day", CHANGES)
@pytest.mark.parametrize("wide", [True, False])
def test_hours_counted_from_midnight_make_days_of_23_and_25(read_file, day, wide):
    hours = hours_around(day)
    rows = pd.DataFrame({"date": hours.date, "hour": (hours - hours.normalize()) // HOUR + 1})
    rows["load"] = range(1, len(hours) + 1)
    if wide:
        rows = rows.pivot(index="date", columns="hour", values="load").reset_index()
    assert_whole(read_file(rows, timezone=ZONE), hours)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_filler_in_the_skipped_hour_is_dropped(read_file, filler):
    hours = hours_around(CHANGES[0])
    rows = pd.DataFrame({"date": hours.date, "hour": hours.hour + 1, "load": range(1, len(hours) + 1)})
    wide = rows.pivot(index="date", columns="hour", values="load").fillna(filler).reset_index()
    assert_whole(read_file(wide, timezone=ZONE), hours)


def test_a_value_in_the_skipped_hour_names_the_settings_that_could_explain_it(read_file):
    rows = pd.DataFrame({"time": pd.date_range(CHANGES[0], periods=72, freq="h"), "load": 5})
    with pytest.raises(ForesailError, match=r"line 28: 2023-03-12 02:00 never happened.*stamps.*Etc/GMT\+6"):
        read_file(rows, timezone=ZONE)


def test_a_repeated_hour_without_a_zone_asks_for_one(read_file):
    hours = hours_around(CHANGES[1])
    with pytest.raises(ForesailError, match="--timezone"):
        read_file(pd.DataFrame({"time": hours.tz_localize(None), "load": range(len(hours))}))


def test_a_header_that_says_utc_is_believed(read_file):
    records = read_file("Time (UTC),load\n2023-01-01 00:00,1\n2023-01-01 01:00,2\n", timezone="Asia/Seoul")
    assert records.times.dt.hour.tolist() == [9, 10]


def test_offsets_keep_their_zone_when_none_is_set(table_of):
    table = table_of({"time": ["2023-01-01T09:00+09:00", "2023-01-01T10:00+09:00"], "load": [1, 2]})
    assert table.schema.timezone == "UTC+09:00"
    assert table.frame["time"].dt.hour.tolist() == [9, 10, 11, 12]


@pytest.mark.parametrize(("step", "expected"), [("h", [1, 1, 2]), ("D", [0, 0, 0])])
def test_future_rows_cross_a_clock_change(table_of, step, expected):
    times = pd.date_range(end="2023-11-05", periods=30, freq=step)
    table = table_of({"time": times, "load": 1.0}, horizon=3, timezone=ZONE)
    assert table.frame["time"].dt.hour.tolist()[-3:] == expected
    assert table.frame["time"].is_unique


def test_six_hourly_rows_may_keep_to_the_local_clock(table_of):
    table = table_of({"time": pd.date_range("2023-11-01", periods=40, freq="6h"), "load": 1.0}, timezone=ZONE)
    assert table.frame["time"].dt.hour.tolist() == [0, 6, 12, 18] * 10 + [0, 6]
