import json

import numpy as np
import pandas as pd
import pytest
from toys import backtest_of, forecaster_of, shop, study_of, with_future

from foresail.data.samples import SAMPLES
from foresail.errors import ForesailError
from foresail.forecaster.forecaster import Forecaster

DATA = {"target": "sales", "past": "visits", "known": "promotion"}
FRAME = with_future(shop(), 7, "sales", "visits")


@pytest.fixture(scope="module")
def forecaster():
    return forecaster_of(FRAME, study_of(DATA, horizon=7, models=["linear", "xgboost"]))


def test_forecasts_the_steps_after_the_data(forecaster):
    forecast = forecaster.forecast(FRAME)
    assert forecast["time"].tolist() == FRAME["date"].tail(7).tolist()
    np.testing.assert_allclose(forecast["forecast"], shop()["sales"].tail(7), rtol=0.08)


def test_survives_saving(forecaster, tmp_path):
    forecaster.save(tmp_path)
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).forecast(FRAME), forecaster.forecast(FRAME))


def test_a_newer_format_is_refused(forecaster, tmp_path):
    forecaster.save(tmp_path)
    manifest = tmp_path / "forecaster.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(ForesailError, match="newer Foresail"):
        Forecaster.load(tmp_path)


def test_missing_known_inputs_are_named(forecaster):
    with pytest.raises(ForesailError, match=r"'promotion'.*2022-02-05.*2022-02-07"):
        forecaster.forecast(FRAME.iloc[:-3])


def test_a_forecast_is_what_the_backtest_would_have_said():
    start = str(FRAME["date"].iloc[-7].date())
    later = backtest_of(shop(), study_of(DATA, horizon=7, models=["linear"], backtest={"start": start}))
    forecaster = forecaster_of(FRAME, study_of(DATA, horizon=7, models=["linear"]))
    scaled = forecaster.scaled(forecaster.table(FRAME))
    now = forecaster.members["linear"][0].forecast(scaled.view(scaled.panel.last)).median
    np.testing.assert_allclose(now[0], later.forecasts.query("model == 'linear'")["forecast"])


def test_a_model_of_the_simulated_sample_refuses_other_data():
    sample = SAMPLES["claims"]()
    forecaster = forecaster_of(sample, study_of({"target": "cold"}, models=["linear"]))
    assert len(forecaster.forecast(sample.head(900))) == 7
    with pytest.raises(ForesailError, match="simulated"):
        forecaster.forecast(sample.assign(cold=sample["cold"] * 1.07))


def test_a_short_history_far_from_any_own_holiday_is_served():
    study = study_of({"target": "sales", "extra_holidays": ["2021-02-10"]}, models=["linear"])
    forecast = forecaster_of(shop(), study).forecast(shop().tail(60))
    np.testing.assert_allclose(forecast["forecast"][4] / forecast["forecast"][5], 0.8 / 0.5, rtol=0.2)


def test_ranges_of_rare_sales_stay_near_what_can_happen():
    frame = shop()[["date"]].assign(sales=np.random.default_rng(0).poisson(0.1, 400))
    rows = backtest_of(frame, study_of(models=["linear"])).forecasts
    assert rows["hi95"].max() < 3 * frame["sales"].max()
    assert rows["actual"].between(rows["lo95"], rows["hi95"]).mean() > 0.9


def test_ids_that_pandas_read_as_numbers_are_the_fitted_series():
    frame = pd.concat([shop(200, seed).assign(code=code) for seed, code in enumerate(["000660", "005930"])])
    fitted = forecaster_of(frame, study_of({"target": "sales", "series": "code"}, models=["linear"]))
    pd.testing.assert_frame_equal(fitted.forecast(frame.astype({"code": int})), fitted.forecast(frame))
    assert set(fitted.forecast(shop(200).assign(code=7))["series"]) == {"7"}
