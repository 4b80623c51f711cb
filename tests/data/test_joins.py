import numpy as np
import pandas as pd
import pytest

from foresail.errors import ForesailError

NAN = np.nan
DAILY = {"date": pd.date_range("2024-01-01", "2024-03-31"), "y": 1.0}


@pytest.fixture
def joined(save, table_of):
    """The column `x` by time, after joining a file with these `columns` to `main`."""

    def joined(columns, role="past", main=DAILY, entry=None, **options):
        join = {"path": save(pd.DataFrame(columns)), "columns": {"x": "v"}, **(entry or {})}
        return table_of(main, join=join, **{role: "x"}, **options)

    return joined


def by_time(table):
    return table.frame.set_index("time")["x"]


def first_seen(table):
    values = by_time(table).dropna().drop_duplicates()
    return dict(zip(values.index.strftime("%m-%d"), values, strict=True))


def test_a_value_appears_after_its_delay_and_never_earlier(joined):
    fridays = {"day": pd.date_range("2024-01-05", periods=3, freq="7D"), "v": [1, 2, 3]}
    table = joined(fridays, entry={"delay": "3D"})
    assert first_seen(table) == {"01-08": 1, "01-15": 2, "01-22": 3}
    assert by_time(table).isna().sum() == 7 + 2


@pytest.mark.parametrize(
    ("stamps", "entry", "expected"),
    [
        (["Dec-2023", "Jan-2024", "Feb-2024"], {}, ["01-01", "02-01", "03-01"]),
        (["2023-12-31", "2024-01-31", "2024-02-29"], {}, ["01-01", "02-01", "03-01"]),
        (["2024-01-01", "2024-01-08", "2024-01-15"], {}, ["01-08", "01-15", "01-22"]),
        (["2024-01-07", "2024-01-14", "2024-01-21"], {"stamps": "end"}, ["01-08", "01-15", "01-22"]),
        (["2024-01-07", "2024-01-08", "2024-01-09"], {}, ["01-07", "01-08", "01-09"]),
    ],
)
def test_without_a_delay_a_period_must_be_over(joined, stamps, entry, expected):
    assert list(first_seen(joined({"period": stamps, "v": [1, 2, 3]}, entry=entry))) == expected


def test_a_days_figure_is_not_seen_during_that_day(joined):
    hourly = {"time": pd.date_range("2024-01-01", periods=72, freq="h"), "y": 1.0}
    values = by_time(joined({"date": DAILY["date"][:3], "v": [1, 2, 3]}, main=hourly))
    np.testing.assert_array_equal(values[:72], np.repeat([NAN, 1, 2], 24))


def test_the_change_of_a_sum(joined):
    fleet = {
        "month": ["Dec-2023", "Jan-2024", "Feb-2024", "Mar-2024"],
        "a": [1, 2, 4, 8],
        "b": [10, 20, 40, 80],
    }
    entry = {"columns": {"x": {"sum": ["a", "B"], "change": True}}, "delay": 0}
    assert first_seen(joined(fleet, entry=entry)) == {"01-01": 11, "02-01": 22, "03-01": 44}


def test_a_known_column_reaches_the_future_and_stops_where_its_file_does(joined):
    hours = pd.date_range("2024-01-01", periods=50, freq="h")
    weather = {"time": hours.tz_localize("Asia/Seoul").tz_convert("UTC"), "v": range(50)}
    main = {"time": hours[:48], "y": 1.0}
    table = joined(weather, "known", main, {"delay": "3D"}, horizon=4, timezone="Asia/Seoul")
    np.testing.assert_array_equal(by_time(table), [*range(50), NAN, NAN])


@pytest.mark.parametrize("step", ["MS", "ME"])
def test_a_known_monthly_value_covers_its_own_month(joined, step):
    table = joined(
        {"month": pd.date_range("2024-01-01", periods=4, freq=step), "v": [1, 2, 3, 4]}, "known", horizon=32
    )
    np.testing.assert_array_equal(by_time(table), np.repeat([1, 2, 3, 4, NAN], [31, 29, 31, 30, 2]))


def test_hourly_values_are_averaged_over_each_whole_day(joined):
    weather = {"time": pd.date_range("2024-03-30", periods=80, freq="h"), "v": range(80)}
    np.testing.assert_array_equal(by_time(joined(weather, "known"))[-5:], [NAN, 11.5, 35.5, 59.5, NAN])


def test_a_file_that_has_stopped_is_reported(joined):
    fridays = pd.date_range("2024-01-05", "2024-03-31", freq="7D")
    assert not any("out of date" in note for note in joined({"day": fridays, "v": 1}).notes)
    assert any("out of date" in note for note in joined({"day": fridays[:4], "v": 1}).notes)


def test_series_take_their_own_values_or_share_them(joined):
    days = list(DAILY["date"][:2])
    main = {"date": days * 3, "shop": list("aabbcc"), "y": 1.0}
    own = joined(
        {"date": days * 2, "Shop": list("ccaa"), "v": [1, 2, 3, 4]}, main=main, series="shop", horizon=0
    )
    np.testing.assert_array_equal(own.frame["x"], [3, 4, NAN, NAN, 1, 2])
    shared = joined({"date": days, "v": [1, 2]}, main=main, series="shop", horizon=0)
    assert shared.frame["x"].tolist() == [1, 2] * 3


def test_a_frame_that_holds_the_joined_column_needs_no_file(table_of):
    table = table_of({**DAILY, "x": 7}, past="x", join={"path": "absent.csv", "columns": "x"}, horizon=0)
    assert set(table.frame["x"]) == {7}


@pytest.mark.parametrize("role", ["past", "known"])
def test_a_file_from_other_years_is_an_error(joined, role):
    with pytest.raises(ForesailError, match=r"'x'.*Check the dates"):
        joined({"date": pd.date_range("2030-01-01", periods=3), "v": 1}, role)
