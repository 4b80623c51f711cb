"""The checks of the newest stretch, on simulated series with planted faults and on real events."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresail.data.assembly import build_table
from foresail.data.gate.history import History, quantile
from foresail.data.gate.target import blank_since, measure_latest, measure_missing, scan_latest
from foresail.data.samples import SAMPLES
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.spacing import Spacing
from foresail.data.table import Schema, Table

DAILY, HOURLY = Spacing(unit="day"), Spacing(unit="minute", count=60)
MARKET, WEEKLY, MONTHLY = Spacing(unit="market_day"), Spacing(unit="week"), Spacing(unit="month")
NO_DAYS = np.array([], "datetime64[D]")


def table_of(values, spacing=DAILY):
    """A table from a Series, or a DataFrame with a column for each series."""
    wide = pd.DataFrame(values).rename(columns=str).astype(float).rename_axis("time")
    frame = wide.reset_index().melt("time", var_name="series", value_name="y")[["series", "time", "y"]]
    return Table(frame, Schema(target="y", spacing=spacing))


def latest(table, settings):
    recent = History.of(table)
    return measure_latest(scan_latest(table, recent, settings), recent, table.schema.target, settings)


def raised(values, spacing=DAILY, **settings):
    measures = latest(table_of(values, spacing), DataSettings(path="unused", **settings))
    return {each.severity: each.message for each in measures if each.value > each.limit}


def sample(name):
    frame = SAMPLES[name]()
    frame = frame.set_index(frame.columns[0]).astype(float)
    if name == "load":
        return pd.Series(
            frame.to_numpy().ravel(), pd.date_range(frame.index[0], periods=frame.size, freq="h")
        )
    return frame.iloc[:, 0]


def scaled(values, since, factor):
    values = values.copy()
    values.loc[since:] *= factor
    return values


def counts(mean, series=1, days=400, seed=0):
    draws = np.random.default_rng(seed).poisson(mean, (days, series))
    return pd.DataFrame(draws, pd.date_range(end="2024-11-30", periods=days), dtype=float)


@pytest.mark.parametrize(("name", "spacing"), [("bdi", MARKET), ("load", HOURLY), ("claims", DAILY)])
@pytest.mark.parametrize("factor", [0, 0.001, 0.5, 2, 1000])
@pytest.mark.parametrize("since", ["2024-11-21", "2024-11-27", "2024-11-29"])
def test_a_planted_fault_stops_and_is_dated(name, spacing, factor, since):
    found = raised(scaled(sample(name)[:"2024-11-29"], since, factor), spacing)
    assert f"from {since}." in found["stop"]


@pytest.mark.parametrize(("spacing", "freq"), [(WEEKLY, "W"), (MONTHLY, "MS")])
def test_longer_steps_are_judged_against_their_own_season(spacing, freq):
    times = pd.date_range("2019-01-01", "2024-12-08", freq=freq)
    noise = np.random.default_rng(0).normal(1, 0.03, len(times))
    sales = pd.Series(np.where(times.month == 12, 250, 100) * noise, times)
    assert not raised(sales, spacing)
    assert "stop" in raised(scaled(sales[:"2024-10"], sales[:"2024-10"].index[-1], 0.5), spacing)


def test_hours_not_yet_reported_are_found_in_a_time_zone():
    load = scaled(sample("load"), "2024-12-01 20:00", 0).tz_localize("Asia/Seoul")
    assert "zero from 2024-12-01 20:00" in raised(load, HOURLY)["stop"]


@pytest.mark.parametrize("holidays", ["KR", None])
def test_lunar_holidays_pass(holidays):
    cold = sample("claims")
    for day in [*pd.date_range("2024-02-08", "2024-02-16"), *pd.date_range("2024-09-15", "2024-09-23")]:
        assert not raised(cold[:day], holidays=holidays)


def test_a_holiday_does_not_excuse_other_units():
    assert "stop" in raised(scaled(sample("claims")[:"2024-09-18"], "2024-09-16", 1000), holidays="KR")


def test_a_listed_closure_passes_and_so_does_reopening():
    sales = counts(500)
    sales["2024-11-10":"2024-11-20"] = 0
    assert "stop" in raised(sales[:"2024-11-12"])
    assert not raised(sales[:"2024-11-12"], extra_holidays=["2024-11-10", "2024-11-11", "2024-11-12"])
    for day in pd.date_range("2024-11-21", "2024-11-30"):
        assert "stop" not in raised(sales[:day], gate={"accept_shifts": "2024-11-10"})


def test_a_shop_that_closes_on_sundays_passes_and_is_still_checked():
    sales = counts(500)
    sales[sales.index.day_of_week == 6] = 0
    assert not raised(sales[:"2024-11-24"])
    assert "stop" in raised(scaled(sales[:"2024-11-24"], "2024-11-18", 0.5))


def test_accepting_one_shift_does_not_accept_the_next():
    gate = {"accept_shifts": ["2024-11-18"]}
    once = scaled(sample("claims"), "2024-11-18", 0.5)
    assert "stop" not in raised(once, gate=gate)
    assert "from 2024-11-28" in raised(scaled(once, "2024-11-28", 0.5), gate=gate)["stop"]


def test_a_shift_that_lasts_is_an_alert_unless_it_is_absurd_or_shapeless():
    cold = sample("claims")
    assert list(raised(scaled(cold, "2024-11-04", 0.5))) == ["alert"]
    assert list(raised(scaled(cold, "2024-11-04", 1000))) == ["stop"]
    assert list(raised(scaled(cold, "2024-11-04", 0))) == ["stop"]
    assert list(raised(cold.mask(cold.index >= "2024-11-04", 90_000))) == ["stop"]


def test_a_gradual_collapse_never_stops_and_ends_in_an_alert():
    cold = sample("claims")
    cold[-42:] *= np.geomspace(1, 0.2, 42)
    assert not any("stop" in raised(cold[:day]) for day in cold.index[-42::3])
    assert "alert" in raised(cold)


def test_series_that_change_sign_pass_but_not_in_other_units():
    margin = counts(100) - 100.5
    assert not any(raised(margin[:day]) for day in margin.index[-20:])
    assert "stop" in raised(scaled(margin, "2024-11-24", 1000))


@pytest.mark.parametrize("mean", [0.05, 0.5, 3])
def test_intermittent_series_pass(mean):
    assert not any("stop" in raised(counts(mean, seed=seed)) for seed in range(15))
    assert "stop" not in raised(counts(mean, series=200))


def test_one_small_series_among_many_is_a_note_and_a_large_one_or_many_stop():
    def halved(columns, size=1):
        sales = counts(500, series=100)
        sales[columns] *= size
        sales.loc["2024-11-24":, columns] /= 2
        return raised(sales)

    assert list(halved([7])) == ["note"]
    assert list(halved([7], size=5)) == ["alert"]
    assert "series '7' (1 of 100 series)" in halved([7], size=50)["stop"]
    assert "(30 of 100 series)" in halved(list(range(30)))["stop"]


def test_a_fault_hidden_in_each_noisy_series_shows_in_their_sum():
    sales = counts(1, series=200)
    sales["2024-11-24":] = counts(0.5, series=200, days=7)
    assert "over all series" in raised(sales)["stop"]


def test_many_series_ending_a_week_early_stop_and_long_discontinued_ones_do_not():
    sales = counts(500, series=10)
    sales.loc["2024-11-24":, :4] = np.nan
    assert "blank from 2024-11-24" in raised(sales)["stop"]
    sales.loc["2024-06-01":, :4] = np.nan
    assert not raised(sales)


def ending_early(sales, days_by_series):
    for column, days in enumerate(days_by_series):
        sales.iloc[len(sales) - days :, column] = np.nan
    return sales


def test_series_that_have_always_ended_on_different_dates_are_not_late():
    assert not raised(ending_early(counts(500, series=20), [7] * 5 + [40] * 4 + [60, 90, 200]))
    assert not raised(ending_early(counts(500, series=10, days=40), [11] * 4))
    # A few that were discontinued one by one excuse nothing.
    assert "stop" in raised(ending_early(counts(500, series=20), [7] * 5 + [40, 60, 90, 200]))


def test_the_longest_series_does_not_speak_for_a_panel_that_has_ended():
    sales = ending_early(counts(500, series=100), [0, 0, *range(100, 198)])
    found = raised(scaled(sales, "2024-11-24", 0.5))
    assert "stop" not in found
    assert any("(2 of 100 series)" in message for message in found.values())


def restless(series=1):
    """Sales that halve or double for a few days about once a month."""
    sales = counts(500, series=series, days=700)
    for number, day in enumerate(range(20, 660, 30)):
        sales.iloc[day : day + 3] *= 2 if number % 2 else 0.5
    return sales


def test_a_jump_in_a_series_that_often_jumps_is_an_alert_unless_it_is_absurd():
    assert list(raised(scaled(restless(), "2024-11-24", 0.3))) == ["alert"]
    assert list(raised(scaled(restless(), "2024-11-24", 1000))) == ["stop"]
    assert list(raised(scaled(restless(), "2024-11-24", 0))) == ["stop"]


def test_a_calm_series_shares_the_habit_of_its_panel_unless_it_is_the_bulk():
    def halved(size):
        calm = scaled(counts(500 * size, days=700, seed=1)[0], "2024-11-24", 0.5)
        return raised(restless(series=4).assign(calm=calm))

    assert list(halved(1)) == ["alert"]
    assert "stop" in halved(20)


@pytest.mark.parametrize("closed", [0, "refit"])
@pytest.mark.parametrize("reported", [0, np.nan])
def test_a_closure_that_a_known_input_announces_passes(closed, reported):
    def stops(announced):
        shops = counts(500, series=10).rename_axis("day").melt(var_name="shop", ignore_index=False)
        shops = shops.reset_index()
        earlier = shops["day"].between("2024-03-01", "2024-03-02")
        now = (shops["shop"] < 4) & (shops["day"] >= "2024-11-18")
        shops["state"] = np.where(earlier | (now & announced), closed, "open" if closed else 1)
        shops["value"] = (
            shops["value"].mask(earlier, 0).mask(now, reported).where(shops["day"] < "2024-11-25")
        )
        settings = DataSettings(series="shop", target="value", known="state")
        table = build_table(Sources.from_frame(shops, settings), settings, 6)
        measures = latest(table, settings)
        return [each.name for each in measures if each.severity == "stop" and each.value > each.limit]

    assert not stops(announced=True)
    assert stops(announced=False) == ["newest_level" if reported == 0 else "newest_blank"]


def test_a_mostly_blank_last_week_stops_and_a_gap_or_two_does_not():
    sales = counts(500)
    sales["2024-11-28":"2024-11-29"] = np.nan
    assert not raised(sales)
    sales["2024-11-24":"2024-11-29"] = np.nan
    assert "data.end: 2024-11-23" in raised(sales)["stop"]


def test_blank_rows_after_the_last_value_count_from_a_whole_day():
    load = History.of(table_of(sample("load"), HOURLY))
    assert np.isnat(blank_since(load, {"0": 5}, NO_DAYS)[0])
    assert blank_since(load, {"0": 24}, NO_DAYS)[0] == np.datetime64("2024-12-02")


def test_hours_that_never_have_values_are_not_missing():
    load = sample("load")
    office = load.where((load.index.hour >= 9) & (load.index.hour < 17))
    assert measure_missing(History.of(table_of(office, HOURLY)), "y").value == 0
    assert not raised(office, HOURLY)


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.sampled_from([np.nan, 0, 1, -3, 0.25, 1e9]), max_size=60),
    st.integers(1, 4),
    st.sampled_from([(DAILY, "D"), (HOURLY, "h"), (WEEKLY, "W"), (MONTHLY, "MS"), (MARKET, "B")]),
)
def test_any_short_or_odd_series_gets_a_verdict(values, repeats, step):
    values = [1, *values, 2] * repeats
    wide = pd.DataFrame(
        {"a": values, "b": values[::-1]}, pd.date_range("2020-01-01", periods=len(values), freq=step[1])
    )
    for table in (table_of(wide["a"], step[0]), table_of(wide, step[0])):
        assert all(0 <= each.value <= 1 for each in latest(table, DataSettings(path="unused")))


def test_quantile_agrees_with_numpy():
    random = np.random.default_rng(0)
    values = np.where(random.random((20, 50)) < 0.3, np.nan, random.normal(size=(20, 50)))
    np.testing.assert_allclose(quantile(values, 0.9), np.nanquantile(values, 0.9, axis=1))


def test_the_real_bdi_low_of_2016_and_its_rebound_pass(real_data):
    bdi = pd.read_csv(real_data / "bdi" / "panel.csv", index_col=0, parse_dates=True)["bdi"]
    assert not any("stop" in raised(bdi[:day], MARKET) for day in pd.date_range("2016", "2017", freq="W"))


def test_real_claims_in_2020_raise_an_alert_and_never_lock_retraining_out(real_data):
    cold = pd.read_csv(real_data / "claims" / "nhis_national.csv", index_col=0, parse_dates=True)["cold"]
    weeks = [raised(cold[:day], holidays="KR") for day in pd.date_range("2020-01", "2020-09", freq="W")]
    assert {severity for found in weeks for severity in found} == {"alert"}
