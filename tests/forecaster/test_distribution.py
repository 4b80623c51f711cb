"""Forecasts of simulated data whose true distribution is known, with default settings unless a test says otherwise."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from toys import backtest_of, shop, study_of

import foresail
from foresail.data.assembly import build_table
from foresail.data.gate.result import GateResult
from foresail.data.sources import read_sources
from foresail.errors import ForesailError
from foresail.features.settings import Task
from foresail.forecaster.distribution import KNOTS, Distribution
from foresail.study import parse_study
from foresail.workflows.steps import run_steps
from foresail.workflows.train import BACKTESTING

RANDOM = np.random.default_rng


def panel(values, step="D"):
    """`values` are [series, steps]."""
    count, steps = np.atleast_2d(values).shape
    times = pd.date_range("2021-01-04", periods=steps, freq=step)
    return pd.DataFrame(
        {
            "series": np.repeat(np.arange(count).astype(str), steps),
            "time": np.tile(times, count),
            "value": np.ravel(values),
        }
    )


def fit(history, **settings):
    return foresail.fit(history, workers=1, **settings)


def whole_horizon(model, history):
    rows = foresail.aggregates(model, history).query("period == 'horizon'")
    return rows[rows["series"] == rows["series"].iloc[0]].set_index("statistic")


def test_every_figure_of_a_known_distribution():
    truth = stats.lognorm(0.5, scale=100)
    distribution = Distribution(truth.ppf(KNOTS)[None, None], np.array([[False]]), np.array([[np.nan]]))
    task = Task(horizon=1, season=1, quantiles=(0.005, 0.333, 0.5), above=(150, 1e6))
    found = {name: values.item() for name, values in distribution.columns(task).items()}
    bounds = dict(zip(["lo80", "hi80", "lo95", "hi95"], truth.ppf([0.1, 0.9, 0.025, 0.975]), strict=True))
    expected = {
        "forecast": 100,
        **bounds,
        "mean": truth.mean(),
        "q0.5": truth.ppf(0.005),
        "q33.3": truth.ppf(0.333),
    }
    expected |= {"q50": 100, "above_150": truth.sf(150), "above_1000000": 0}
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("metric", [{}, {"metric": "mase"}], ids=["no metric", "mase"])
def test_four_weeks_of_sparse_counts_add_up(metric):
    history = panel(RANDOM(0).poisson(0.3, (5, 730)))
    model = fit(history, horizon=28, quantiles=[0.5, 0.9], above=[0], **metric)
    forecast, figures = foresail.forecast(model, history), whole_horizon(model, history)
    truth = stats.poisson(5 * 28 * 0.3)
    assert figures.loc["total", "forecast"] == pytest.approx(truth.mean(), rel=0.1)
    assert figures.loc["total", ["lo80", "hi80"]].tolist() == pytest.approx(truth.ppf([0.1, 0.9]), rel=0.15)
    assert forecast["mean"].sum() == pytest.approx(figures.loc["total", "mean"])
    assert forecast["forecast"].equals(forecast["q50" if metric else "mean"])
    assert (forecast[["lo95", "hi80", "hi95", "q90"]] % 1 == 0).all(axis=None) and (
        forecast["q50"] == 0
    ).all()
    assert forecast["above_0"].mean() == pytest.approx(1 - np.exp(-0.3), abs=0.05)


def test_four_weeks_of_lognormal_data_add_up():
    history = panel(RANDOM(0).lognormal(3, 1.1, (3, 1000)))
    model = fit(history, horizon=28, quantiles=[0.1, 0.5, 0.9])
    truth, forecast = stats.lognorm(1.1, scale=np.exp(3)), foresail.forecast(model, history)
    assert whole_horizon(model, history).loc["total", "forecast"] == pytest.approx(84 * truth.mean(), rel=0.1)
    assert forecast[["q10", "q50", "q90"]].mean().tolist() == pytest.approx(
        truth.ppf([0.1, 0.5, 0.9]), rel=0.2
    )


def test_the_total_of_ten_thousand_independent_series_is_right_and_narrow():
    history = panel(RANDOM(0).lognormal(0, 0.64, (10_000, 120)))
    days = foresail.aggregates(fit(history, horizon=7), history).query(
        "series == '(total)' and statistic == 'mean'"
    )
    truth, whole = 10_000 * np.exp(0.64**2 / 2), days.iloc[-1]
    assert whole["forecast"] == pytest.approx(truth, rel=0.03)
    assert whole["lo95"] < whole["forecast"] < whole["hi95"] < 1.05 * whole["lo95"]


@pytest.mark.parametrize("after", [2, 10, 30])
def test_ranges_hold_just_after_a_long_gap(after):
    values = 100 + 3 * RANDOM(after).normal(size=(8, 600))
    values[:, -after - 120 : -after] = np.nan
    history = panel(values)
    forecast = foresail.forecast(fit(history, horizon=7), history)
    held = stats.norm(100, 3).cdf(forecast["hi95"]) - stats.norm(100, 3).cdf(forecast["lo95"])
    assert 0.92 < held.mean() < 0.99


def test_ranges_do_not_narrow_when_a_weekly_pattern_resumes_after_a_gap():
    values = 100 + 20 * np.sin(np.arange(800) * 2 * np.pi / 7) + 3 * RANDOM(0).normal(size=800)
    values[-63:-3] = np.nan
    forecast = foresail.forecast(fit(history := panel(values), horizon=7), history)
    assert 2 * 1.96 * 3 < (forecast["hi95"] - forecast["lo95"]).mean() < 20


def test_sunshine_is_zero_at_night_and_never_above_capacity():
    sun = np.sin(np.pi * (np.arange(24 * 150) % 24 - 6) / 12).clip(0).round(6)
    history = panel((1400 * sun * np.repeat(RANDOM(0).uniform(0.3, 1, 150), 24)).clip(max=1000.5), "h")
    forecast = foresail.forecast(fit(history, horizon=24), history).set_index("step")
    assert (forecast.loc[sun[:24] == 0, ["forecast", "mean", "hi95"]] == 0).all(axis=None)
    assert forecast["hi95"].max() == 1000.5 and 300 < forecast["lo80"].max() < 700


def test_a_p99_peak_and_the_chance_of_a_months_mean():
    history = panel(100 + 10 * RANDOM(0).normal(size=(6, 1458)))  # to the last day of a year
    model = fit(history, horizon=31, quantiles=[0.99], above=[102])
    month = foresail.aggregates(model, history).query("period == 'month' and series != '(total)'")
    month = month.groupby("statistic").mean(numeric_only=True)
    assert month["actual_steps"].max() == 0
    assert month.loc["peak", "q99"] == pytest.approx(100 + 10 * stats.norm.ppf(0.99 ** (1 / 31)), abs=5)
    assert month.loc["mean", "above_102"] == pytest.approx(stats.norm.sf(2 / (10 / 31**0.5)), abs=0.08)


def test_a_point_is_given_ranges_that_follow_the_side_the_hour_and_the_series():
    hours = np.arange(24 * 400) % 24
    noise = (RANDOM(0).gamma(2, size=(2, len(hours))) - 2) * np.where((hours >= 8) & (hours < 20), 3, 1)
    frame = panel(500 + 40 * np.sin(hours / 24 * 2 * np.pi) + noise * [[1], [4]], "h")
    study = study_of({"series": "series"}, horizon=24, models=["linear"], backtest={"start": "2021-08-01"})
    rows = backtest_of(frame, study).forecasts.query("model == 'linear'")
    groups = [rows["series"], rows["time"].dt.hour.between(8, 19)]
    for outside in (rows["actual"] < rows["lo80"], rows["actual"] > rows["hi80"]):
        assert outside.groupby(groups).mean().between(0.06, 0.13).all()
    assert (rows["hi95"] - rows["forecast"]).mean() > 1.8 * (rows["forecast"] - rows["lo95"]).mean()


def test_quantiles_never_cross_and_band_edges_are_smooth():
    history = panel(100 * np.exp(0.01 * RANDOM(0).normal(size=(6, 1500)).cumsum(axis=1)))
    levels = [0.001, 0.02, 0.3, 0.5, 0.55, 0.99]
    forecast = foresail.forecast(fit(history, horizon=90, quantiles=levels), history)
    ordered = forecast[["q0.1", "q2", "lo95", "lo80", "q30", "q50", "q55", "hi80", "hi95", "q99"]]
    assert (np.diff(ordered) > 0).all()
    width = np.log(forecast["hi80"] / forecast["lo80"]).to_numpy().reshape(6, 90)
    assert np.abs(np.diff(np.log(width[:, 15:]))).max() < 0.1
    assert width[:, [0, 89]].mean(axis=0) == pytest.approx(0.0256 * np.sqrt([1, 90]), rel=0.35)


@pytest.mark.parametrize("setting", [{"quantiles": [50]}, {"quantiles": [0]}, {"above": ["high"]}])
def test_a_wrong_level_is_named(setting):
    with pytest.raises(ForesailError, match=next(iter(setting))):
        fit(shop(), target="sales", **setting)


def real_backtest(real_data, name, **changes):
    settings = yaml.safe_load((real_data.parent / "studies" / f"{name}.yml").read_text(encoding="utf-8"))[
        name
    ]
    settings["data"]["path"] = str(real_data / settings["data"]["path"].partition("data/")[2])
    study = parse_study(name, settings | {"workers": 1} | changes)
    table = build_table(read_sources(study.data), study.data, study.horizon)
    made = run_steps(BACKTESTING, table=table, checks=GateResult(), study=study, search_folder=None)
    return made["backtest"].forecasts.query("model == 'selected'")


def test_day_ahead_load_ranges_hold_at_every_clock_hour(real_data):
    rows = real_backtest(real_data, "load_day_ahead").query("step >= 15")
    below, above = rows["actual"] < rows["lo80"], rows["actual"] > rows["hi80"]
    assert (~below & ~above).groupby(rows["time"].dt.hour).mean().between(0.73, 0.87).all()
    assert 0.07 < below.mean() < 0.13 and 0.07 < above.mean() < 0.13


def test_one_in_a_hundred_of_week_ahead_load_lies_above_q99(real_data):
    rows = real_backtest(real_data, "load", quantiles=[0.99])
    assert 0.003 < (rows["actual"] > rows["q99"]).mean() < 0.02
