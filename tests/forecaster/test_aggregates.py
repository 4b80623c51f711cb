from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from toys import forecaster_of, shop, study_of, with_future

from foresail.data.periods import continues, periods_for
from foresail.data.spacing import Spacing
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.copula import Copula
from foresail.forecaster.distribution import BOUNDS

ORDERED = ["lo95", "lo80", "forecast", "hi80", "hi95"]
SHOPS = {"target": "sales", "series": "shop"}


def issued(frame, data=None, **settings):
    return forecaster_of(frame, study_of(data, **{"models": ["linear"]} | settings)).issue(frame)


def test_the_peak_of_a_smooth_market_is_little_above_its_mean():
    moves = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=3000))
    prices = pd.DataFrame(
        {"date": pd.bdate_range("2010", periods=3000), "price": np.exp(0.01 * moves.cumsum())}
    )
    forecast = issued(prices, horizon=60)
    peaks, means = (figures(forecast, "week", each)["mean"].to_numpy()[4:-1] for each in ("peak", "mean"))
    weeks = prices["price"].to_numpy().reshape(-1, 5)
    assert np.mean(peaks / means - 1) == pytest.approx(
        np.mean(weeks.max(axis=1) / weeks.mean(axis=1) - 1), rel=0.5
    )


def figures(forecast, period, statistic):
    return aggregate(forecast).table.query("period == @period and statistic == @statistic")


@pytest.fixture(scope="module")
def one_shop():
    """Fourteen days ahead from Wednesday 2022-01-26."""
    return issued(with_future(shop(402), 14, "sales"), {"target": "sales", "known": "promotion"}, horizon=14)


def sampled(errors):
    """Scores drawn from the copula of [origins, series, steps] `errors`, as [series, steps, paths]."""
    origins, count, steps = errors.shape
    series, times = np.tile(np.arange(count), origins), np.repeat(np.arange(origins) * steps, count)
    copula = Copula.fit(errors.reshape(-1, steps), series, times, np.ones(count), 7)
    return copula.sampler(count, steps, 4000)(np.arange(count), 0)


NOISE = np.random.default_rng(0).normal(size=(200, 6, 21))
ERRORS = {
    "independent": NOISE,
    "lasting": NOISE[..., :1] + 0 * NOISE,
    "walking": NOISE.cumsum(axis=2) / np.sqrt(np.arange(1, 22)),
    "weekly": np.tile(NOISE[..., :7], 3),
    "shared by all": 0.8 * NOISE[:, :1] + 0.6 * NOISE[::-1],
    "opposed in pairs": np.concatenate([NOISE[:, :3], -0.9 * NOISE[:, :3] + 0.436 * NOISE[:, 3:]], axis=1),
}


@pytest.mark.parametrize("kind", ERRORS)
def test_paths_keep_the_errors_correlation_over_steps_and_series(kind):
    errors = ERRORS[kind]
    paths = np.moveaxis(sampled(errors), 2, 0)
    assert paths.std(axis=0) == pytest.approx(1, abs=0.1)
    for axes in (2, 1, (1, 2)):
        assert paths.sum(axis=axes).std() == pytest.approx(errors.sum(axis=axes).std(), rel=0.2)


def test_a_begun_week_is_completed_from_actuals_and_a_cut_one_is_marked(one_shop):
    actual = pd.Series(one_shop.panel.target, one_shop.panel.timeline)
    path = actual.fillna(one_shop.frame.set_index("time")["forecast"])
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
    target = np.where(one_shop.panel.timeline == "2022-01-25", np.nan, one_shop.panel.target)
    week = figures(replace(one_shop, panel=replace(one_shop.panel, target=target)), "week", "total").iloc[0]
    assert (week["partial"], week["actual_steps"], week["steps"]) == (True, 2, 6)


def test_ranges_are_ordered_and_narrower_than_summed_bounds_when_errors_cancel():
    forecast = issued(pd.concat([shop(214, seed).assign(shop=seed) for seed in range(4)]), SHOPS, horizon=14)
    found = aggregate(forecast)
    for table in (found.table, found.total):
        assert (np.diff(table[ORDERED]) >= 0).all()
    whole, summed = figures(forecast, "horizon", "total").iloc[0], forecast.frame[["mean", *BOUNDS]].sum()
    assert (whole["series"], whole["mean"]) == ("(total)", pytest.approx(summed["mean"]))
    assert whole["hi80"] - whole["lo80"] < 0.5 * (summed["hi80"] - summed["lo80"])


@pytest.mark.parametrize("days", [30, 400])
@pytest.mark.parametrize("metric", [{}, {"metric": "wape"}])
def test_a_peak_never_exceeds_its_total_and_no_range_is_blank(days, metric):
    random = np.random.default_rng(0)
    sales = [random.poisson(rate, days) * size for rate, size in ((0.02, 1), (0.2, 9), (3, 1), (0.1, 2.5))]
    frame = pd.concat([shop(days).assign(sales=each, shop=name) for name, each in enumerate(sales)])
    table = aggregate(issued(frame, SHOPS, horizon=28, **metric)).table
    totals, peaks = (table[table["statistic"] == name][[*ORDERED, "mean"]] for name in ("total", "peak"))
    assert (peaks.to_numpy() <= totals.to_numpy()).all() and (peaks >= 0).all(axis=None)


def test_the_total_leaves_out_a_series_that_ended_earlier_and_takes_no_series_name():
    shops = [
        shop(days, days).assign(shop=name) for name, days in (("(total)", 150), ("b", 150), ("closed", 120))
    ]
    forecast = issued(pd.concat(shops), SHOPS)
    found = aggregate(forecast)
    assert (found.total_name, list(found.summed)) == ("((total))", ["(total)", "b"])
    assert found.total["mean"].sum() == pytest.approx(
        forecast.frame.query("series != 'closed'")["mean"].sum()
    )


def test_nothing_after_the_origin_changes_the_figures(one_shop):
    earlier, panel = replace(one_shop, origins=one_shop.origins - 30), one_shop.panel
    target = np.where(np.arange(len(panel.target)) > earlier.origins, 7, 1) * panel.target
    changed = replace(earlier, panel=replace(panel, target=target))
    pd.testing.assert_frame_equal(aggregate(earlier).table, aggregate(changed).table)


def test_a_day_follows_the_local_clock_when_it_changes():
    times = pd.date_range(end="2023-10-27 23:00", periods=24 * 30, freq="h", tz="Europe/Berlin")
    load = 100 + 10 * np.sin(times.hour / 4) + np.random.default_rng(0).normal(size=len(times))
    forecast = issued(pd.DataFrame({"time": times, "load": load}), {"timezone": "Europe/Berlin"}, horizon=60)
    days = figures(forecast, "day", "total")
    assert days[["steps", "partial"]].to_numpy().tolist() == [[24, False], [25, False], [11, True]]


@pytest.mark.parametrize(
    ("spacing", "horizon", "periods"),
    [
        (Spacing(unit="minute", count=60), 168, ["day", "week"]),
        (Spacing(unit="day"), 28, ["week", "month"]),
        (Spacing(unit="day"), 365, ["week", "month", "quarter", "year"]),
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
