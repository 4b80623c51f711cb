"""Importances, feature selection, and the level inputs that the published methods use."""

import numpy as np
import pytest
import xgboost
from toys import experiment_of, shop, study_of

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Job, fit_model
from foresail.features.inputs import examples_at
from foresail.models.catalogue import build_model
from foresail.models.learner import Learner

LAGS = {"scaling": "level", "lags": [1, 2, 3, 7]}


def prepared(frame=None, features=LAGS, horizon=1, data=None, **trees):
    study = study_of(
        data or {"target": "sales", "known": ["promotion"]},
        horizon=horizon,
        features=features,
        models={"xgboost": {"n_estimators": 40, "colsample_bytree": 1, "min_child_weight": 1, **trees}},
        backtest={"start": "2022-01-01"},
    )
    experiment = experiment_of(shop() if frame is None else frame, study)
    [fold] = experiment.numbers("test")
    return experiment, Job("xgboost", study.models["xgboost"], fold, 0)


def test_importances_are_xgboosts_own_by_name_and_survive_saving(tmp_path):
    model = fit_model(*prepared())
    model.save(tmp_path)
    loaded = build_model(model.settings)
    loaded.load(tmp_path)
    booster = xgboost.Booster(model_file=tmp_path / "booster.ubj")
    booster.feature_names = ["lag_1", "lag_2", "lag_3", "lag_7", "promotion"]
    for kind in ("weight", "gain", "cover"):
        assert getattr(loaded.importances, kind) == pytest.approx(booster.get_score(importance_type=kind))


@pytest.mark.parametrize("by", ["weight", "gain", "cover"])
def test_selection_keeps_the_top_features_and_those_asked_for(by, tmp_path):
    experiment, job = prepared(top_features=2, rank_by=by, keep_features=["lag_3"])
    model, view = fit_model(experiment, job), experiment.view(job.fold)
    others = [name for name in model.importances.ranked(by) if name != "lag_3"]
    assert model.importances.kept == ("lag_3", *others[:2])
    assert model.boosters["booster"].num_features() == 3
    model.save(tmp_path)
    loaded = build_model(model.settings)
    loaded.load(tmp_path)
    np.testing.assert_array_equal(loaded.forecast(view).median, model.forecast(view).median)


def test_selection_finds_what_drives_the_toy_without_seeing_the_test():
    changed = shop()
    changed.loc[changed["date"] >= "2022-01-01", "sales"] *= np.linspace(0.5, 3, 38)
    honest, tempted = (fit_model(*prepared(frame, top_features=2)).importances for frame in (shop(), changed))
    assert honest == tempted
    assert set(honest.kept) == {"lag_7", "promotion"}


def test_a_mistyped_feature_is_named():
    with pytest.raises(ForesailError, match=r"no feature 'lag7'\. Did you mean 'lag_7'"):
        fit_model(*prepared(top_features=2, keep_features="lag7"))


def test_a_fit_does_not_depend_on_those_made_before_it_on_the_same_fold():
    variants = [
        {},
        {"max_bin": 8},
        {"holdout": 0.3},
        {"top_features": 1},
        {"loss": "squared", "scaled_target": False},
    ]
    shared, _ = prepared()
    for seed, variant in enumerate([{}, *variants]):
        fresh, job = prepared(**variant)
        forecasts = [
            fit_model(each, job._replace(seed=seed)).forecast(each.view(job.fold)).median
            for each in (shared, fresh)
        ]
        np.testing.assert_array_equal(*forecasts)


def test_a_lag_shorter_than_the_step_reads_its_next_multiple():
    experiment, job = prepared(features={"scaling": "level", "lags": [3]}, horizon=7)
    view = experiment.view(job.fold).take(slice(1))
    examples = examples_at(view, view.steps[None])
    assert examples.names == ("lag_3", "promotion", "step")
    expected = view.target(np.array([-2, -1, 0, -2, -1, 0, -2]))[0]
    np.testing.assert_allclose(examples.decode(examples.ahead[:, :, 0])[0], expected, rtol=1e-6)


def test_without_its_own_past_a_forecast_ignores_the_targets_recent_values():
    features, changed = {"scaling": "level", "window": 2, "own_past": False}, shop()
    changed.loc[changed["date"] >= "2022-01-01", "sales"] *= 2
    forecasts = []
    for frame in (shop(), changed):
        experiment, job = prepared(frame, features, data={"target": "sales", "past": ["visits"]})
        forecasts.append(fit_model(experiment, job).forecast(experiment.view(job.fold)).median)
    np.testing.assert_array_equal(*forecasts)
    with pytest.raises(ForesailError, match="nothing to learn from"):
        fit_model(*prepared(features=features, data={"target": "sales"}))


@pytest.mark.parametrize("lags", [[7, 14], [6, 7]])
def test_the_short_cut_for_long_lags_equals_forecasting_step_by_step(lags, monkeypatch):
    features = {"scaling": "level", "strategy": "recursive", "lags": lags, "calendar": "weekday"}
    experiment, job = prepared(features=features, horizon=7)
    model, view = fit_model(experiment, job), experiment.view(job.fold)
    at_once = model.predict(view).median
    monkeypatch.setattr(type(model), "steps_at_once", Learner.steps_at_once)
    np.testing.assert_allclose(at_once, model.predict(view).median)


@pytest.mark.parametrize(
    ("given", "stops_early"),
    [
        ({"n_estimators": 80}, False),
        ({"n_estimators": 900}, True),
        ({"n_estimators": 80, "holdout": 0.2}, True),
    ],
)
def test_early_stopping_is_for_long_runs_unless_it_is_asked_for(given, stops_early):
    model = fit_model(*prepared(shop(1100, start="2019-02-04"), learning_rate=0.5, **given))
    assert (model.boosters["booster"].num_boosted_rounds() < given["n_estimators"]) == stops_early
    assert model.curves["train_loss"][-1] < model.curves["train_loss"][0] / 5
