import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sklearn
from toys import backtest_of, shop, study_of
from utilsforecast import losses

from foresail.evaluation.metrics import METRICS, Truth
from foresail.evaluation.significance import p_value, verdict


def truth(*actual):
    return Truth(
        np.array([actual], dtype=float),
        np.array([[2.0]]),
        np.array([[10.0]]),
        np.array([[3.0]]),
        np.zeros(1, int),
    )


def test_the_leaderboard_matches_other_libraries():
    frame = pd.concat([shop(seed=k, level=10**k).assign(branch=str(k)) for k in range(3)])
    study = study_of(
        {"target": "sales", "series": "branch"},
        horizon=7,
        models=["linear"],
        quantiles=[k / 10 for k in range(1, 10)],
        backtest={"start": "2022-01-01"},
    )
    backtest = backtest_of(frame, study)
    names = {
        "series": "unique_id",
        "branch": "unique_id",
        "actual": "y",
        "sales": "y",
        "time": "ds",
        "date": "ds",
    }
    rows = backtest.forecasts.query("model == 'linear'").rename(columns=names)
    before = frame[frame["date"] < "2022-01-01"].rename(columns=names)
    y, f = rows["y"], rows["forecast"]
    quantiles = {"lo95": 0.025, "lo80": 0.1, "forecast": 0.5, "hi80": 0.9, "hi95": 0.975}
    expected = {
        "mse": sklearn.mean_squared_error(y, f),
        "rmse": sklearn.root_mean_squared_error(y, f),
        "mae": sklearn.mean_absolute_error(y, f),
        "mape": 100 * sklearn.mean_absolute_percentage_error(y, f),
        "r2": sklearn.r2_score(y, f),
        "smape": 200 * losses.smape(rows, ["forecast"])["forecast"].mean(),
        "mase": losses.mase(rows, ["forecast"], 7, before)["forecast"].mean(),
        "rmsse": losses.rmsse(rows, ["forecast"], 7, before)["forecast"].mean(),
        "sql": 2
        * np.mean(
            [
                losses.scaled_quantile_loss(rows, {"q": f"q{k}0"}, 7, before, k / 10)["q"].mean()
                for k in range(1, 10)
            ]
        ),
        "bias": losses.bias(rows, ["forecast"])["forecast"].mean(),
        "wape": 100 * (y - f).abs().sum() / y.abs().sum(),
        "coverage80": 100 * y.between(rows["lo80"], rows["hi80"]).mean(),
        "pinball": np.mean(
            [sklearn.mean_pinball_loss(y, rows[name], alpha=q) for name, q in quantiles.items()]
        ),
    }
    board = backtest.leaderboard.set_index("model")
    assert board.loc["linear", list(expected)].to_dict() == pytest.approx(expected)
    assert board.loc["linear", "skill"] == pytest.approx(
        100 * (1 - expected["mase"] / board.loc["seasonal_naive", "mase"])
    )


def test_a_zero_actual_is_charged_and_stays_finite():
    forecast = np.array([[5.0, 10.0]])
    assert truth(0, 10).score("mape", forecast) == 25
    assert truth(0, 10).score("smape", forecast) == 100
    assert truth(0, 10).score("smape", np.array([[0.0, 10.0]])) == 0
    assert np.isnan(truth(0, 0).score("wape", forecast))


@pytest.mark.parametrize("metric", METRICS)
def test_a_missing_actual_is_not_scored(metric):
    assert truth(4, np.nan, 8).score(metric, np.array([[5.0, 99, 6]])) == truth(4, 8).score(
        metric, np.array([[5.0, 6]])
    )


def test_p_values_hold_their_size_when_origins_overlap():
    random = np.random.default_rng(0)
    rejected = naive_rejected = 0
    for _ in range(300):
        gaps = np.convolve(random.normal(size=409), np.ones(10), "valid")[:, None]
        rejected += p_value(gaps, 0 * gaps, np.arange(400), lead=10) < 0.05
        naive_rejected += stats.ttest_1samp(gaps, 0).pvalue[0] < 0.05
    assert rejected / 300 < 0.1 < 0.4 < naive_rejected / 300


def test_a_real_gain_is_significant_and_a_few_origins_are_not_tested():
    gaps = np.random.default_rng(0).normal(-1, 1, size=(40, 1))
    assert verdict(10, p_value(gaps, 0 * gaps, np.arange(40), 1)) == "better than naive"
    assert np.isnan(p_value(gaps[:5], 0 * gaps[:5], np.arange(5), 1))
    assert np.isnan(p_value(gaps, 0 * gaps, np.zeros(40, dtype=int), 1))  # many series, one origin time
