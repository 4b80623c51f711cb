from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toys import shop

from foresail.data.spacing import Spacing
from foresail.forecaster.intervals import BOUNDS, Spread
from foresail.report.brief import Brief
from foresail.report.outlook import Outlook
from foresail.report.paths import Paths
from foresail.report.periods import continues, periods_for


def paths_with(errors):
    """Forecasts of 0, on a scale on which a score is the error itself."""
    ones = np.ones((len(errors), 1))
    return Paths(errors, np.zeros_like(errors), Spread(1e6 * ones, 1e-6 * ones, -np.inf * ones))


def figures(findings, period, statistic):
    return Brief(findings).outlook.aggregates.query("period == @period and statistic == @statistic")


@pytest.mark.parametrize(("shared", "deviation"), [(False, 1 / 4), (True, 1)])
def test_a_mean_has_the_range_of_its_errors_whether_they_cancel_or_not(shared, deviation):
    errors = np.random.default_rng(0).normal(size=(4000, 1 if shared else 16)) * np.ones(16)
    margins = paths_with(errors).margins(slice(0, 16), "mean")
    assert margins == pytest.approx(deviation * np.array([0, -1.282, 1.282, -1.96, 1.96]), rel=0.05)


def test_a_peak_is_raised_to_the_median_of_the_highest_of_its_errors():
    errors = np.random.default_rng(0).normal(size=(4000, 24))
    best, low, high, *_ = paths_with(errors[:2000]).margins(slice(0, 24), "peak")
    later = errors[2000:].max(axis=1)
    assert (later > best).mean() == pytest.approx(0.5, abs=0.04)
    assert ((low < later) & (later < high)).mean() == pytest.approx(0.8, abs=0.04)


def test_a_few_paths_give_honest_ranges_and_two_give_none():
    draws = np.random.default_rng(0).normal(size=(1000, 6, 1))
    inside = [abs(each[5, 0]) < paths_with(each[:5]).margins(slice(0, 1), "mean")[4] for each in draws]
    assert np.mean(inside) == pytest.approx(0.95, abs=0.025)
    assert np.isnan(paths_with(draws[0, :2]).margins(slice(0, 1), "mean")[1:]).all()


def test_a_begun_week_is_completed_from_actuals_and_a_cut_one_is_marked(one_shop):
    actual = one_shop.table.frame.set_index("time")["sales"]
    path = actual.fillna(one_shop.forecast.set_index("time")["forecast"])
    totals, peaks = figures(one_shop, "week", "total"), figures(one_shop, "week", "peak")
    assert list(totals["start"].astype(str)) == ["2022-01-24", "2022-01-31", "2022-02-07"]
    assert totals[["steps", "actual_steps", "partial"]].to_numpy().tolist() == [
        [7, 3, 0],
        [7, 0, 0],
        [3, 0, 1],
    ]
    weeks = path["2022-01-24":].resample("W")
    assert list(totals["forecast"]) == pytest.approx(list(weeks.sum()))
    assert list(figures(one_shop, "week", "mean")["forecast"]) == pytest.approx(list(weeks.mean()))
    assert (peaks["forecast"].to_numpy() >= weeks.max()).all()
    assert list(peaks["peak_time"]) == list(weeks.apply(pd.Series.idxmax))
    assert peaks["lo95"].iloc[0] >= actual["2022-01-24":].max()
    assert figures(one_shop, "horizon", "peak")["forecast"].item() >= peaks["forecast"].iloc[1:].max()


def test_a_missing_actual_makes_its_week_partial(one_shop):
    frame = one_shop.table.frame.copy()
    frame.loc[frame["time"] == "2022-01-25", "sales"] = np.nan
    week = figures(replace(one_shop, table=replace(one_shop.table, frame=frame)), "week", "total").iloc[0]
    assert (week["partial"], week["actual_steps"], week["steps"]) == (True, 2, 6)


def test_ranges_are_ordered_and_narrower_than_summed_bounds_when_errors_cancel(odd_names):
    outlook = Brief(odd_names).outlook
    for table in (outlook.aggregates, outlook.forecast):
        assert (np.diff(table[["lo95", "lo80", "forecast", "hi80", "hi95"]]) >= 0).all()
    whole = figures(odd_names, "horizon", "total").iloc[0]
    summed = odd_names.forecast[["forecast", *BOUNDS]].sum()
    assert (whole["series"], whole["forecast"]) == ("(total)", pytest.approx(summed["forecast"]))
    assert whole["hi80"] - whole["lo80"] < 0.7 * (summed["hi80"] - summed["lo80"])


def test_the_total_leaves_out_a_series_that_ended_earlier_and_takes_no_series_name(findings_of):
    shops = [
        shop(days, days).assign(shop=name) for name, days in (("(total)", 150), ("b", 150), ("closed", 120))
    ]
    findings = findings_of(pd.concat(shops), {"target": "sales", "series": "shop"})
    outlook = Brief(findings).outlook
    assert (outlook.total, list(outlook.summed)) == ("((total))", ["(total)", "b"])
    total = outlook.forecast[outlook.forecast["series"] == outlook.total]["forecast"].sum()
    assert total == pytest.approx(findings.forecast.query("series != 'closed'")["forecast"].sum())


def test_nothing_after_the_origin_changes_the_figures(one_shop):
    rows = Brief(one_shop).accuracy.rows
    origin = rows["origin"].iloc[0]
    frame = one_shop.table.frame.copy()
    frame.loc[frame["time"] > origin, "sales"] *= 7
    made = [
        Outlook.of(
            one_shop.forecaster.scaled(table), rows[rows["origin"] == origin], one_shop.backtest.validation
        )
        for table in (one_shop.table, replace(one_shop.table, frame=frame))
    ]
    pd.testing.assert_frame_equal(made[0].aggregates, made[1].aggregates)


def test_a_day_follows_the_local_clock_when_it_changes(findings_of):
    times = pd.date_range(end="2023-10-27 23:00", periods=24 * 30, freq="h", tz="Europe/Berlin")
    load = 100 + 10 * np.sin(times.hour / 4) + np.random.default_rng(0).normal(size=len(times))
    findings = findings_of(
        pd.DataFrame({"time": times, "load": load}), {"timezone": "Europe/Berlin"}, horizon=60
    )
    days = figures(findings, "day", "total")
    assert days[["steps", "partial"]].to_numpy().tolist() == [[24, False], [25, False], [11, True]]


@pytest.mark.parametrize(
    ("spacing", "horizon", "periods"),
    [
        (Spacing(unit="minute", count=60), 168, ["day", "week"]),
        (Spacing(unit="day"), 28, ["week", "month"]),
        (Spacing(unit="market_day"), 1, []),
        (Spacing(unit="week"), 13, ["month", "quarter"]),
        (Spacing(unit="month"), 12, ["quarter", "year"]),
    ],
)
def test_periods_suit_the_spacing_and_horizon(spacing, horizon, periods):
    assert periods_for(spacing, horizon) == [*periods, "horizon"]


def test_a_market_week_ends_on_its_last_open_day():
    thursdays = np.array(
        ["2024-03-21", "2024-03-28"], dtype="datetime64[us]"
    )  # the second is before Good Friday
    assert list(continues(thursdays, "week", Spacing(unit="market_day", market="lse"), 1)) == [True, False]
