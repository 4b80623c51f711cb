import holidays
import numpy as np
import pandas as pd
import pytest

from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.spacing import Spacing
from foresail.errors import ForesailError

NAN = np.nan


def days(count, start="2024-01-01", step="D"):
    return pd.date_range(start, periods=count, freq=step)


def last_days(table, count):
    return table.frame["time"].dt.strftime("%Y-%m-%d").tolist()[-count:]


@pytest.mark.parametrize(
    ("step", "words", "season", "per_year"),
    [
        ("min", "every minute", 1440, 525_960),
        ("5min", "every 5 minutes", 288, 105_192),
        ("15min", "every 15 minutes", 672, 35_064),
        ("h", "hourly", 168, 8766),
        ("5h", "every 5 hours", 1, 1753.2),
        ("D", "daily", 7, 365.25),
        ("B", "market days", 5, 250),
        ("2D", "every 2 days", 1, 182.6),
        ("W-FRI", "weekly", 52, 52.18),
        ("2W", "every 2 weeks", 26, 26.09),
        ("4W", "every 4 weeks", 13, 13.04),
        ("MS", "monthly", 12, 12),
        ("ME", "monthly", 12, 12),
        ("QS", "quarterly", 4, 4),
        ("QE", "quarterly", 4, 4),
        ("YS", "yearly", 1, 1),
    ],
)
def test_spacing_is_inferred_and_continued(table_of, step, words, season, per_year):
    times = days(63, "1990-01-01", step)
    table = table_of({"date": times[:60], "y": 1.0}, horizon=3)
    spacing = table.schema.spacing
    assert (spacing.describe(), spacing.season) == (words, season)
    assert spacing.steps_per_year == pytest.approx(per_year, rel=1e-3)
    assert table.frame["time"].tolist() == list(times)
    assert Spacing.model_validate_json(spacing.model_dump_json()) == spacing


@pytest.mark.parametrize("step", ["h", "D", "W", "MS", "ME"])
def test_absent_steps_are_empty_rows(table_of, step):
    times = days(30, step=step)
    table = table_of({"date": times.delete([4, 5, 17]), "y": 1.0}, horizon=0)
    assert table.frame["time"].tolist() == list(times)
    assert np.flatnonzero(table.frame["y"].isna()).tolist() == [4, 5, 17]


def test_the_horizon_defaults_to_a_season(table_of):
    assert table_of({"date": days(20), "y": 1.0}, horizon=None).frame["y"].isna().sum() == 7


def test_a_weekly_stamp_may_move_for_a_holiday(table_of):
    fridays = days(10, "2024-01-26", "W-FRI")
    table = table_of({"date": [*fridays[:-1], pd.Timestamp("2024-03-28")], "y": 1.0})
    assert last_days(table, 3) == ["2024-03-28", "2024-04-05", "2024-04-12"]


@pytest.mark.parametrize("stray", ["2024-01-01 05:30", "2024-01-02 23:20"])
def test_a_row_between_steps_is_named(table_of, stray):
    with pytest.raises(ForesailError, match=f"hourly, but the one at {stray}"):
        table_of({"date": [*days(48, step="h"), pd.Timestamp(stray)], "y": 1.0})


@pytest.mark.parametrize("months", [3, 36])
@pytest.mark.parametrize(
    ("of_month", "cause"),
    [
        ((1, 15), "twice a month .on days 1 and 15"),
        ((1, 16), "twice a month .on days 1 and 16"),
        ((15, 31), "twice a month .on days 15 and the last"),
        ((1, 11, 21), "three times a month .on days 1, 11 and 21"),
    ],
)
def test_parts_of_months_are_refused_by_name_and_read_as_series(table_of, of_month, cause, months):
    starts = pd.date_range("2020-01-01", periods=months, freq="MS")
    dates = [start + pd.DateOffset(day=day) for start in starts for day in of_month]
    with pytest.raises(ForesailError, match=cause):
        table_of({"date": dates, "y": 1.0})
    table = table_of({"date": dates, "part": of_month * months, "y": 1.0}, series="part")
    assert table.schema.spacing.describe() == "monthly"


@pytest.mark.parametrize(
    ("step", "name"), [("10D", "every 10 days"), ("14D", "every 2 weeks"), ("15D", "every 15 days")]
)
def test_even_steps_are_not_taken_for_parts_of_months(table_of, step, name):
    for count in range(6, 30):
        dates = pd.date_range("2021-01-01", periods=count, freq=step).delete(3)
        assert table_of({"date": dates, "y": 1.0}).schema.spacing.describe() == name


def test_a_few_market_days_without_a_weekend_keep_the_stored_spacing(table_of):
    schema = table_of({"date": pd.bdate_range("2024-01-01", periods=60), "y": 1.0}).schema
    table = table_of({"date": pd.bdate_range("2024-04-02", periods=4), "y": 1.0}, schema=schema)
    assert table.frame["time"].dt.day.tolist() == [2, 3, 4, 5, 8, 9]


@pytest.mark.parametrize(
    ("market", "calendar", "end", "expected"),
    [
        ("krx", holidays.financial_holidays("XKRX"), "2024-09-13", ["2024-09-19", "2024-09-20"]),
        ("nyse", holidays.financial_holidays("XNYS"), "2024-07-03", ["2024-07-05", "2024-07-08"]),
    ],
)
def test_a_markets_holidays_are_recognised_and_skipped(table_of, market, calendar, end, expected):
    open_days = [day for day in pd.bdate_range("2023-01-02", end) if day not in calendar]
    table = table_of({"date": open_days, "y": 1.0})
    assert table.schema.spacing.market == market
    assert last_days(table, 2) == expected
    assert len(table.frame) == len(open_days) + 2
    assert table_of({"date": open_days, "y": 1.0}, market="none").schema.spacing.market is None


def test_a_named_market_and_listed_closures(table_of):
    columns = {"date": pd.bdate_range(end="2024-12-24", periods=30), "y": 1.0}
    assert last_days(table_of(columns), 2) == ["2024-12-25", "2024-12-26"]
    assert last_days(table_of(columns, market="Baltic", closures=20250103), 2) == ["2025-01-02", "2025-01-06"]


def test_a_blank_on_a_market_day_stays_and_known_inputs_reach_the_future(table_of):
    columns = {"date": days(10, step="B"), "y": [1, 2, NAN, 4, 5, 6, 7, NAN, NAN, NAN], "k": range(10)}
    frame = table_of(columns, horizon=4, known="k").frame
    np.testing.assert_array_equal(frame["y"], [1, 2, NAN, 4, 5, 6, 7, NAN, NAN, NAN, NAN])
    np.testing.assert_array_equal(frame["k"], [*range(10), NAN])


def test_six_day_weeks_skip_only_sundays(table_of):
    times = days(40)[days(40).day_of_week < 6]
    table = table_of({"date": times, "y": 1.0})
    assert table.schema.spacing.season == 6
    assert last_days(table, 3) == ["2024-02-09", "2024-02-10", "2024-02-12"]


def test_three_fixed_days_a_week(table_of):
    times = days(70)[days(70).day_of_week.isin([0, 2, 4])]
    assert table_of({"date": times[:-2], "y": 1.0}).frame["time"].tolist() == list(times)


def test_a_named_market_drops_blank_weekends(table_of):
    table = table_of({"date": days(19), "y": np.where(days(19).day_of_week < 5, 1, NAN)}, market="krx")
    assert table.frame["time"].tolist() == list(days(17, step="B"))


def test_blank_last_rows_are_counted_for_the_gate(table_of):
    assert table_of({"date": days(9), "y": [1] * 6 + [NAN] * 3}).unreported == {"y": 3}


def test_bars_in_trading_hours_are_not_padded(table_of):
    hours = days(24 * 22, step="h")
    bars = hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 16)]
    table = table_of({"time": bars[:-9], "y": 1.0}, horizon=9)
    assert table.frame["time"].tolist() == list(bars)
    assert (table.schema.spacing.season, table.schema.spacing.steps_per_day) == (35, 7)


def test_an_outage_does_not_turn_a_series_into_a_market(table_of):
    hours = days(24 * 30, step="h")
    table = table_of({"time": hours.delete(range(24 * 5, 24 * 7)), "y": 1.0}, horizon=0)
    assert len(table.frame) == len(hours)


def test_inputs_are_filled_from_the_past_within_their_series(table_of):
    columns = {
        "date": [*days(4), *days(4)],
        "id": ["000660"] * 4 + ["005930"] * 4,
        "y": [1, NAN, 3, NAN, 5, 6, 7, 8],
        "p": [1, NAN, 3, 4, NAN, 6, NAN, 8],
        "k": ["Y", "", "N", "Y", "N", "N", "N", "Y"],
    }
    frame = table_of(columns, series="id", past="p", known="k").frame
    assert frame["series"].tolist() == ["000660"] * 5 + ["005930"] * 6
    np.testing.assert_array_equal(frame["y"], [1, NAN, 3, NAN, NAN, 5, 6, 7, 8, NAN, NAN])
    np.testing.assert_array_equal(frame["p"], [1, 1, 3, NAN, NAN, NAN, 6, 6, 8, NAN, NAN])
    np.testing.assert_array_equal(frame["k"], [1, 1, 0, 1, NAN, 0, 0, 0, 1, NAN, NAN])


def test_end_cuts_the_target_and_past_but_not_known_inputs(table_of):
    columns = {"time": days(72, step="h"), "y": range(72), "p": range(72), "k": range(72)}
    frame = table_of(columns, past="p", known="k", start="2024-01-02", end="2024-01-02").frame
    assert frame["k"].tolist() == list(range(24, 50))
    np.testing.assert_array_equal(frame[["y", "p"]].T, [[*range(24, 48), NAN, NAN]] * 2)


def test_rows_after_the_end_change_nothing(table_of):
    times = [*days(30, step="B"), *days(200, "2024-03-01")]
    whole = table_of({"date": times, "y": range(230)}, end="2024-02-20")
    assert whole.fingerprint() == table_of({"date": times[:30], "y": range(30)}).fingerprint()


def test_finer_rows_after_the_end_are_not_in_the_way(table_of):
    times = [*days(24, step="h"), *days(400, "2024-01-02", "15min")]
    table = table_of({"time": times, "y": 1.0, "k": range(424)}, known="k", end="2024-01-01")
    assert table.frame["k"].tolist()[-3:] == [23, 24, 28]


def test_inputs_named_like_the_tables_own_columns(table_of):
    columns = {"day": days(5), "series": range(5), "time": range(5, 10)}
    table = table_of(columns, target="series", past="time")
    assert list(table.frame) == ["series", "time", "series_", "time_"]
    assert table.frame["time_"].tolist()[:5] == [5, 6, 7, 8, 9]
    assert table_of(columns, schema=table.schema).frame.equals(table.frame)


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame.set_index("date"),
        lambda frame: frame.set_index("date").rename_axis(None),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype(object),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.assign(date=frame["date"].dt.date),
        lambda frame: frame.assign(date=frame["date"].dt.as_unit("ms").astype("int64")),
        lambda frame: frame.assign(date=frame["date"].dt.strftime("%Y%m%d").astype(int)),
        lambda frame: frame.astype({"date": "category"}).sample(frac=1, random_state=0),
    ],
)
def test_frames_of_any_types_give_the_same_table(table_of, shape):
    frame = pd.DataFrame({"date": days(10), "y": [1.5, NAN, *range(8)]})
    given = shape(frame)
    before = given.copy()
    assert table_of(given).fingerprint() == table_of(frame).fingerprint()
    assert given.equals(before)


def test_a_stored_schema_serves_a_short_history(table_of):
    schema = table_of(
        {"date": days(40, step="B"), "y": 1.0, "p": 2.0}, past="p", timezone="Asia/Seoul"
    ).schema
    table = table_of({"P": [3], "Y": [4], "other": [5], "date": ["2024-03-08"]}, schema=schema)
    assert table.schema == schema
    assert table.frame["time"].tolist() == list(days(3, "2024-03-08", "B").tz_localize("Asia/Seoul"))
    for step in ("h", "W"):
        with pytest.raises(ForesailError, match="fitted on rows that are market days"):
            table_of({"date": days(9, step=step), "y": 1.0, "p": 2.0}, schema=schema)


def test_a_series_without_values_is_left_out_with_a_note(table_of):
    table = table_of({"date": [*days(3)] * 2, "id": list("aaabbb"), "y": [NAN] * 3 + [1] * 3}, series="id")
    assert set(table.frame["series"]) == {"b"}
    assert "such as 'a'" in table.notes[0]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"date": days(3), "a": 1, "b": 2}, {}, "'a', 'b'.*--target"),
        ({"date": days(3), "y": NAN}, {"target": "y"}, "'y' is empty"),
        ({"date": days(3), "y": 1}, {"start": "2025-01-01"}, "runs from 2024-01-01 to 2024-01-03"),
        ({"date": days(1), "y": 1}, {}, "more than one row"),
        ({"date": days(9, step="s"), "y": 1}, {}, "finest spacing is one minute"),
        ({"date": days(3), "y": 1}, {"past": "x"}, "no column 'x'"),
        ({"date": days(3), "y": 1}, {"target": "y", "known": "Y"}, "named twice"),
        ({"date": [*days(9, step="min"), pd.Timestamp("2190-01-01")], "y": 1}, {}, "limit.*mistyped date"),
        ({"date": [], "y": []}, {}, "no rows"),
    ],
)
def test_mistakes_say_what_to_do(table_of, columns, options, message):
    with pytest.raises(ForesailError, match=message):
        table_of(columns, **options)


def test_only_a_frame_is_taken_for_data():
    with pytest.raises(ForesailError, match="not list"):
        Sources.from_frame([1, 2], DataSettings())
