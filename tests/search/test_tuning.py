"""Searches over real models, and how they are shown and tracked."""

import json

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from toys import experiment_of, shop, study_of
from xgboost import XGBRegressor

from foresail.errors import ForesailError
from foresail.evaluation.metrics import Truth
from foresail.evaluation.predictions import walk_forward
from foresail.report.charts import styled
from foresail.report.search import search_charts
from foresail.report.text import Text
from foresail.search import tuning as tuning_module
from foresail.search.spaces import spaces_for
from foresail.search.tuning import Tuning, tune_models

DATA = {"target": "sales", "known": ["promotion"]}
TREES = {"n_estimators": 15, "learning_rate": 0.3, "colsample_bytree": 1, "subsample": 1, "max_bin": 256}
GRID = {"max_depth": [2, 4], "min_child_weight": [1, 20], "gamma": [0, 5000]}


def tuned(study, frame=None, folder=None):
    experiment = experiment_of(shop() if frame is None else frame, study)
    return tune_models(experiment, study.models, study.search, study.seed, study.executor(), folder)


@pytest.fixture(scope="module")
def grid():
    return tuned(
        study_of(
            DATA,
            horizon=1,
            metric="r2",
            features={"scaling": "level", "lags": [1, 7], "calendar": "weekday"},
            validation={"folds": 3, "share": 0.5, "every": 1},
            backtest={"start": "2021-12-30"},
            models={
                "xgboost": TREES | {"loss": "squared", "scaled_target": False, "holdout": 0, "reg_lambda": 1}
            },
            search={"method": "grid", "space": {"xgboost": GRID}},
        )
    )


def test_a_grid_gives_the_scores_of_grid_search_cv(grid):
    frame = shop()[:360]
    sales = frame["sales"]
    rows = np.column_stack([frame["date"].dt.day_of_week, sales.shift(1), sales.shift(7), frame["promotion"]])
    folds = [(np.arange(7, start), np.arange(start, start + 60)) for start in (180, 240, 300)]
    theirs = GridSearchCV(XGBRegressor(**TREES, n_jobs=1), GRID, cv=folds, scoring="r2").fit(rows, sales)
    ours = {json.dumps([float(t.point[name]) for name in GRID]): t for t in grid.searches["xgboost"].trials}
    for at, point in enumerate(theirs.cv_results_["params"]):
        expected = [theirs.cv_results_[f"split{fold}_test_score"][at] for fold in range(3)]
        assert ours[json.dumps([float(point[name]) for name in GRID])].scores == pytest.approx(
            expected, abs=1e-5
        )


def test_the_best_point_is_what_the_model_gets_and_it_survives_json(grid):
    history = grid.searches["xgboost"]
    assert history.best.score == max(trial.score for trial in history.trials)
    assert grid.models["xgboost"].model_dump(include=set(GRID)) == history.best_point
    assert Tuning.model_validate_json(grid.model_dump_json()).model_dump() == grid.model_dump()


@pytest.mark.parametrize("language", ["en", "ko"])
def test_the_report_has_a_surface_for_every_pair_with_the_third_setting_at_its_best(grid, language):
    charts = [styled(figure) for _, figure in search_charts(grid, Text(language))]
    _, _, surfaces, features = json.loads(json.dumps(charts, allow_nan=False))
    assert [len(each["layout"]["updatemenus"][0]["buttons"]) for each in (surfaces, features)] == [3, 3]
    trials = grid.searches["xgboost"].trials[1:]
    gamma = max(trials, key=lambda trial: trial.score).point["gamma"]
    [corner] = [t for t in trials if t.point == {"max_depth": 4, "min_child_weight": 1, "gamma": gamma}]
    validation, training = (trace["z"][0][1] for trace in surfaces["data"] if trace["visible"])
    assert (validation, training) == pytest.approx((corner.score, corner.training_score))
    assert training > validation


def test_a_search_never_sees_the_test_and_the_backtest_repeats_its_best_trial():
    study = study_of(
        DATA,
        horizon=7,
        metric="mae",
        models={"linear": {}, "xgboost": {"n_estimators": 10}},
        search={"trials": 5},
        backtest={"start": "2022-01-01"},
        validation={"folds": 1},
    )
    changed = shop()
    changed.loc[changed["date"] >= "2022-01-01", "sales"] *= 3
    honest, tempted = tuned(study), tuned(study, changed)
    assert honest.models == tempted.models
    experiment = experiment_of(shop(), study)
    made = walk_forward(experiment, honest.models, study.seed, study.executor())
    truth = Truth.after(experiment.panel, made.origins[~made.in_test], experiment.folds[0].until)
    for name, history in honest.searches.items():
        assert [t.scores for t in history.trials] == [t.scores for t in tempted.searches[name].trials]
        assert truth.score("mae", made.forecasts[name].median[~made.in_test]) == pytest.approx(
            history.best.score
        )


def test_changed_data_or_settings_start_a_new_search(tmp_path, monkeypatch):
    fits, fit = [], tuning_module.fit_model
    monkeypatch.setattr(tuning_module, "fit_model", lambda *given: fits.append(1) or fit(*given))

    def count(frame=None, data=DATA, **settings):
        fits.clear()
        tuned(study_of(data, **{"models": ["linear"], "search": {"trials": 2}} | settings), frame, tmp_path)
        return len(fits)

    first = count()
    assert first > 0 and count() == 0
    assert count(shop(seed=1)) == count(metric="mape") == count(features={"window": 9}) == first
    assert count(data=DATA | {"holidays": "KR"}) == count(backtest={"start": "2022-01-01"}) == first


@pytest.mark.parametrize("method", ["grid", "bayesian"])
def test_every_learner_has_a_valid_default_space_that_leaves_given_settings_alone(method):
    study = study_of(models={"default": {}, "gru": {}, "lstm": {"units": 8}}, search=method)
    spaces = spaces_for(study.models, study.search)
    assert {"linear", "xgboost", "mlp", "gru", "lstm"} <= set(spaces)
    assert "units" in spaces["gru"] and "units" not in spaces["lstm"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"xgbost": {}}, "Did you mean 'xgboost'"),
        (
            {"xgboost": {"depth": [3]}},
            "search.space.xgboost: unknown setting 'depth'. Did you mean 'max_depth'",
        ),
        ({"xgboost": {"subsample": {"low": 0.5, "high": 1.5}}}, "search.space.xgboost.subsample"),
    ],
)
def test_a_mistake_in_a_space_says_where_it_is(space, message):
    with pytest.raises(ForesailError, match=message):
        tuned(study_of(DATA, search={"space": space}))
