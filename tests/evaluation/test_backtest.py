import numpy as np
import pandas as pd
import pytest
from toys import backtest_of, experiment_of, shop, study_of

from foresail.errors import ForesailError

SALES = {"target": "sales"}


def test_origins_start_before_the_first_time_forecast_and_have_whole_horizons():
    study = study_of(SALES, horizon=7, models=[], backtest={"start": "2022-01-01", "every": 10})
    frame = shop()  # ends on 2022-02-07
    rows = backtest_of(frame, study).forecasts.query("model == 'naive'")
    assert rows["origin"].unique().tolist() == pd.date_range("2021-12-31", "2022-01-30", freq="10D").tolist()
    assert ((rows["time"] - rows["origin"]).dt.days == rows["step"]).all()
    sales = frame.set_index("date")["sales"]
    np.testing.assert_array_equal(rows["actual"], sales[rows["time"]])
    np.testing.assert_array_equal(rows["forecast"], sales[rows["origin"]])


def test_validation_ends_before_the_test_and_refits_slide():
    backtest = {"start": "2022-01-01", "every": 5, "refit": 3, "window": 200}
    experiment = experiment_of(shop(), study_of(SALES, horizon=7, backtest=backtest))
    validation, tests = (
        [experiment.folds[n] for n in experiment.numbers(role)] for role in ("validation", "test")
    )
    assert validation[-1].origins[-1] + 7 == tests[0].until
    assert [len(fold.origins) for fold in tests] == [3, 3, 1]
    assert all(fold.until == fold.origins[0] and fold.until - fold.since == 199 for fold in tests)


def test_refitting_learns_a_new_effect():
    frame = shop(700)
    frame.loc[400:, "sales"] /= (1 + 0.3 * frame["promotion"]) ** 2
    errors = []
    for refit in ("never", 4):
        backtest = {"start": "2022-02-08", "refit": refit, "window": 150}
        study = study_of(SALES | {"known": "promotion"}, horizon=7, models=["linear"], backtest=backtest)
        errors.append(backtest_of(frame, study).leaderboard.set_index("model").loc["linear", "mape"])
    assert errors[1] < 0.7 * errors[0]


def test_intervals_are_ordered_hold_their_level_and_widen_when_errors_do():
    random = np.random.default_rng(0)
    moves = random.normal(size=2400) * np.where(np.arange(2400) < 1600, 0.01, 0.03)
    frame = pd.DataFrame(
        {"date": pd.date_range("2015-01-01", periods=2400), "price": 100 * np.exp(moves.cumsum())}
    )
    backtest = backtest_of(
        frame, study_of(horizon=4, models=["linear"], backtest={"start": "2018-01-01", "every": 1})
    )
    rows = backtest.forecasts
    assert (rows[["lo95", "lo80", "forecast", "hi80", "hi95"]].diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    assert backtest.by_step["coverage80"].between(76, 84).all()
    assert backtest.by_step["coverage95"].between(92, 97.5).all()
    assert backtest.by_step["width80"].is_monotonic_increasing
    assert "better than naive" not in set(backtest.by_step["verdict"])  # a random walk cannot be forecast
    late = rows[rows["origin"] > frame["date"][1700]].query("model == 'selected'")
    assert 0.75 < late["actual"].between(late["lo80"], late["hi80"]).mean() < 0.85


def test_many_series_of_any_length_scale_and_sign():
    random = np.random.default_rng(0)
    branches = {
        "large": shop(level=1e9),
        "tiny": shop(seed=1, level=1e-4),
        "negative": shop(seed=2).assign(sales=lambda f: f["sales"] - 110),
        "rare": shop(seed=3).assign(sales=random.poisson(0.2, 400)),
        "constant": shop().assign(sales=5.0),
        "closed": shop(200, seed=4),
        "new": shop(seed=5).tail(30),
    }
    frame = pd.concat([rows.assign(branch=name) for name, rows in branches.items()])
    data = SALES | {"series": "branch", "known": "promotion"}
    backtest = backtest_of(
        frame, study_of(data, horizon=7, models=["linear", "xgboost"], backtest={"start": "2022-01-01"})
    )
    rows = backtest.forecasts
    assert set(rows["series"]) == set(branches) - {"closed"}
    assert np.isfinite(rows.select_dtypes("number")).all(axis=None)
    assert (rows.query("series != 'negative'")["lo95"] >= 0).all()
    assert (rows.query("series == 'negative' and model == 'selected'")["forecast"] < 0).any()
    error = (
        (rows["forecast"] - rows["actual"]).abs().groupby([rows["series"], rows["model"]]).mean().unstack()
    )
    assert (error["selected"] < 0.7 * error["seasonal_naive"])[["large", "tiny", "negative"]].all()
    late = rows.query("series == 'new' and origin > '2022-01-17'").pivot(
        index="time", columns="model", values="forecast"
    )
    np.testing.assert_allclose(late["xgboost"], late["seasonal_naive"])


def test_a_missing_target_is_never_scored():
    frame = shop().drop(index=[380, 381])
    rows = backtest_of(frame, study_of(SALES, horizon=7, models=["linear"])).forecasts
    assert rows["actual"].notna().all()
    assert set(rows["time"]) <= set(frame["date"])


def test_three_years_of_months_are_enough_for_a_year_ahead():
    frame = pd.DataFrame(
        {"month": pd.date_range("2020-01-01", periods=36, freq="MS"), "y": np.arange(36.0) % 12 + 20}
    )
    board = backtest_of(frame, study_of()).leaderboard.set_index("model")
    assert board.loc["selected", "mae"] < 0.5 * board.loc["naive", "mae"]


@pytest.mark.parametrize(
    ("days", "start", "message"),
    [
        (4, None, "Too little history: the data has 4 steps.*at least 5"),
        (400, "2021-01-06", "Too little history before backtest.start.*2021-01-08"),
        (400, "2022-02-05", "No whole horizon of data follows backtest.start.*2022-02-01"),
    ],
)
def test_too_little_history_is_named(days, start, message):
    with pytest.raises(ForesailError, match=message):
        experiment_of(shop(days), study_of(SALES, horizon=7, backtest={"start": start}))


@pytest.mark.parametrize("start", [None, "2017-06-01", "2017-06-03"])
def test_weekly_series_on_different_weekdays_are_all_scored(start):
    frame = pd.concat(
        shop(160, seed).assign(date=pd.date_range("2015-01-01", periods=160, freq=f"W-{day}"), day=day)
        for seed, day in enumerate(["FRI", "MON"])
    )
    study = study_of(
        {"target": "sales", "series": "day"}, horizon=4, backtest={"start": start}, models=["linear"]
    )
    backtest = backtest_of(frame, study)
    rows = backtest.forecasts.query("model == 'selected'")
    assert rows["series"].value_counts()["FRI"] == rows["series"].value_counts()["MON"] >= 28
    assert not rows.duplicated(["series", "time"]).any()
    assert set(backtest.validation["series"]) == {"FRI", "MON"}
    assert backtest.validation["time"].max() <= rows["origin"].min()
    assert start is None or rows["origin"].min() < pd.Timestamp(start) <= rows["time"].min()
