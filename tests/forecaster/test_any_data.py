"""The default models on awkward simulated data, where the right forecast is known."""

import numpy as np
import pandas as pd
import pytest
from toys import experiment_of, shop, study_of, with_future

import foresail
from foresail.errors import ForesailError
from foresail.evaluation.experiment import Job, fit_model
from foresail.models.catalogue import BASELINES, suited
from foresail.models.settings import ModelSettings


def series(values, freq="D", start="2021-01-04", **columns):
    return pd.DataFrame(
        {"time": pd.date_range(start, periods=len(values), freq=freq), "value": values, **columns}
    )


def fit(history, horizon, **settings):
    return foresail.fit(history, target="value", horizon=horizon, workers=1, **settings)


def forecast(history, horizon, **settings):
    return foresail.forecast(fit(history, horizon, **settings), history)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def test_a_steady_trend_is_carried_on_whole():
    found = forecast(series(200 + 4.0 * np.arange(60) + 2 * noise(60), "MS"), 12)
    assert found["forecast"].iloc[-1] == pytest.approx(200 + 4 * 71, abs=10)


def test_a_random_walk_comes_out_level_with_naive():
    ratios = []
    for seed in range(3):
        walk = series(100 * np.exp(0.01 * noise(800, seed).cumsum()), "B")
        board = foresail.backtest(walk, horizon=10, workers=1).leaderboard.set_index("model")
        ratios.append(board.loc["selected", "mase"] / board.loc["naive", "mase"])
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("freq", "count", "horizon"), [("YS", 14, 5), ("W", 29, 13), ("YS", 7, 6)])
def test_a_short_history_is_forecast_with_ranges(freq, count, horizon):
    history = series(100 + 3.0 * np.arange(count) + noise(count), freq, "2001-01-01")
    model = fit(history, horizon)
    found = foresail.forecast(model, history)
    truth = 100 + 3 * np.arange(count, count + horizon)
    assert found["forecast"].to_numpy() == pytest.approx(truth, rel=0.1)
    assert ((found["lo95"] < truth) & (truth < found["hi95"])).all()
    assert ("beyond step 3" in " ".join(model.ensemble.notes)) == (count == 7)


def test_series_that_start_and_end_apart_are_each_forecast_from_their_own_end():
    parts = [
        series(
            50.0 * (1 + at) * 1.05 ** np.arange(12 + at % 9), "YS", f"{1950 + 2 * at}-01-01", series=f"s{at}"
        )
        for at in range(25)
    ]
    found = forecast(pd.concat(parts), 4).groupby("series").last()
    for part in parts:
        name, last = part["series"][0], part.iloc[-1]
        assert found.loc[name, "time"].year == last["time"].year + 4
        assert found.loc[name, "forecast"] == pytest.approx(last["value"] * 1.05**4, rel=0.05)


def test_each_category_of_a_known_input_has_its_own_effect():
    lifts = {"none": 1.0, "flyer": 1.2, "closed": 0.5, "coupon": 1.6}
    offers = np.random.default_rng(0).choice([*lifts], 508, p=[0.7, 0.1, 0.1, 0.1])
    offers[500:] = [*lifts] * 2
    history = series(100 * pd.Series(offers).map(lifts).to_numpy() + 2 * noise(508), offer=offers)
    history.loc[500:, "value"] = np.nan
    model = fit(history, 8, known=["offer"])
    assert foresail.forecast(model, history)["forecast"].to_numpy() == pytest.approx(
        [100, 120, 50, 160] * 2, rel=0.06
    )
    changed = foresail.what_if(
        model, history, pd.DataFrame({"time": history["time"][[500]], "offer": "Coupon"})
    )
    assert changed["what_if"].iloc[0] == pytest.approx(160, rel=0.06)


def test_a_static_input_tells_a_series_what_its_first_event_will_do():
    """A festival, which comes once to each place, fills resorts and empties offices."""
    parts = []
    for at in range(400):
        festival = np.arange(25) == 24 - at // 2 % 20
        values = 100 + festival * (30, -30)[at % 2] + 3 * noise(25, at)
        values[24] = np.nan
        parts.append(series(values, series=f"s{at}", kind=("resort", "office")[at % 2], festival=festival))
    found = forecast(pd.concat(parts), 1, static=["kind"], known=["festival"], models=["xgboost", "mlp"])
    assert found.set_index("series").loc[["s0", "s1"], "forecast"].tolist() == pytest.approx(
        [130, 70], abs=15
    )


def test_a_daily_pattern_follows_the_local_clock_when_it_changes():
    times = pd.date_range("2023-01-09", "2023-03-25 23:00", freq="h", tz="Europe/Berlin")
    busy = (times.hour >= 8) & (times.hour <= 17)
    history = pd.DataFrame({"time": times, "value": 100 + 30 * busy + noise(len(times))})
    found = forecast(history, 48, timezone="Europe/Berlin")
    hours = found["time"].dt.hour
    assert found["forecast"].to_numpy() == pytest.approx(100 + 30 * hours.between(8, 17), abs=5)


def test_default_origins_keep_the_clock_time_and_weekday_of_the_real_forecast():
    history = series(100 + noise(24 * 200 + 11), "h")
    last = history["time"].iloc[-1]
    for horizon, same_weekday in ((20, False), (38, True)):
        tested = foresail.backtest(history, horizon=horizon, models=["naive"], workers=1)
        origins = tested.forecasts["origin"]
        assert set(origins.dt.hour) == {last.hour}
        assert (set(origins.dt.day_of_week) == {last.day_of_week}) == same_weekday


@pytest.mark.parametrize(
    ("history", "horizon", "added"),
    [
        (series(100 + noise(80).cumsum(), "QS"), 4, {"theta", "stl", "ets"}),
        (series(np.random.default_rng(0).poisson(0.3, 900)), 14, {"croston"}),
        (series(100 * np.exp(0.01 * noise(3000).cumsum()), "B"), 60, {"seasonal_ridge"}),
        (series(shop(1200)["sales"]), 90, {"last_year", "regression"}),
    ],
    ids=["quarters", "sparse", "market", "budget"],
)
def test_the_default_set_follows_the_data(history, horizon, added):
    study = study_of({"target": "value"}, horizon=horizon)
    chosen = suited(study.models, experiment_of(history, study).profile)
    assert set(chosen) - {"arima"} == {*BASELINES, "linear", "xgboost", "mlp", *added}


def test_a_scikit_learn_regressor_is_named_by_its_path_and_stored_without_a_pickle(tmp_path):
    history = series(shop()["sales"] / (1 + 0.3 * shop()["promotion"]))
    forest = {"kind": "sklearn.ensemble.RandomForestRegressor", "n_estimators": 5, "max_depth": 5}
    models = ["sklearn.linear_model.Ridge", {"forest": forest}]
    board = foresail.backtest(history, horizon=7, models=models, workers=1).leaderboard.set_index("model")
    assert (board.loc[["Ridge", "forest"], "mape"] < 2.5).all()
    model = fit(history, 7, models=models)
    model.save(tmp_path)
    pd.testing.assert_frame_equal(type(model).load(tmp_path).forecast(history), model.forecast(history))
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".safetensors", ".skops"}
    with pytest.raises(ForesailError, match=r"forest.*'trees'"):
        fit(history, 7, models={"forest": forest | {"trees": 3}})


def test_a_planned_closure_is_zero_and_teaches_nothing_about_open_days():
    frame = shop(420).assign(open=1.0)
    frame.loc[[0, 50, 51, *range(120, 140), 230, *range(385, 403), 410], "open"] = 0
    frame["sales"] *= frame["open"]
    history = with_future(frame[:414], 14, "sales")
    model = foresail.fit(
        history, target="sales", known=["open", "promotion"], horizon=14, models=["linear"], workers=1
    )
    forecast = foresail.forecast(model, history)
    assert forecast["forecast"].tolist() == pytest.approx(frame["sales"][400:414].tolist(), rel=0.1)
    assert (forecast["hi95"] == 0).tolist() == (frame["open"][400:414] == 0).tolist()


def test_weight_moves_to_the_regression_as_the_history_outgrows_the_model():
    frame = shop(800)
    model = foresail.fit(frame[:200], target="sales", models=["linear", "regression"], workers=1)

    def share(days):
        scaled = model.scaled(model.table(frame[:days]))
        blend = model.blend_for(scaled.view(scaled.panel.last))
        return blend.median[blend.members.index("regression")].sum() / blend.median.sum()

    assert share(200) == share(230) < 0.9 < share(800)


@pytest.mark.parametrize(("wander", "memory"), [(0, 512), (0.02, 90)])
def test_croston_learns_the_weekdays_of_slow_movers_and_how_fast_their_levels_move(wander, memory):
    random, week = np.random.default_rng(0), np.array([0.8, 0.8, 0.8, 0.8, 1, 1.4, 1.4])
    rates = 0.3 * np.resize(week, 700) * np.exp(random.normal(0, wander, (200, 700)).cumsum(axis=1))
    days = np.tile(pd.date_range("2022-01-03", periods=700), 200)
    frame = pd.DataFrame(
        {"unique_id": np.arange(200).repeat(700), "ds": days, "y": random.poisson(rates).ravel()}
    )
    experiment = experiment_of(frame, study_of(horizon=7))
    model = fit_model(experiment, Job("croston", ModelSettings(kind="croston"), len(experiment.folds) - 1, 0))
    mean = model.forecast(experiment.training(len(experiment.folds) - 1).newest).mean.sum(axis=0)
    np.testing.assert_allclose(mean / mean.mean(), week, rtol=0.05)
    assert model.memory == pytest.approx(memory)
