"""What every model must do."""

import numpy as np
import pytest
from toys import actual_after, experiment_of, shop, study_of

from foresail.evaluation.experiment import Job, fit_model
from foresail.models.catalogue import BASELINES, CATALOGUE, build_model

READERS = ("linear", "regression", "xgboost", "mlp", "rnn", "lstm", "gru")
DATA = {"target": "sales", "past": ["visits"], "known": ["promotion"]}


def fitted(kind, frame=None, seed=0, **features):
    study = study_of(DATA, horizon=7, models=[kind], features=features, backtest={"start": "2022-04-01"})
    experiment = experiment_of(shop(500) if frame is None else frame, study)
    [fold] = experiment.numbers("test")
    return fit_model(experiment, Job(kind, study.models[kind], fold, seed)), experiment.view(fold)


@pytest.fixture(scope="module", params=[name for name in CATALOGUE if name != "sums"])
def trained(request):
    if request.param == "chronos":
        pytest.importorskip("chronos", reason="the extra 'pretrained' is not installed")
    return request.param, *fitted(request.param)


def error(forecast, view):
    actual = actual_after(view)
    return np.nanmean(np.abs(forecast / actual - 1))


def test_solves_the_toy(trained):
    kind, model, view = trained
    # Noise alone costs 1.8%; ignoring promotions about 8%; ignoring the week about 40%.
    limit = 0.035 if kind in READERS else 0.6 if kind in ("naive", "croston") else 0.12
    assert error(model.forecast(view).median, view) < limit


def test_repeats_with_a_seed(trained):
    kind, model, view = trained
    again, _ = fitted(kind)
    np.testing.assert_array_equal(again.forecast(view).median, model.forecast(view).median)


def test_survives_saving_without_pickles(trained, tmp_path):
    _, model, view = trained
    model.save(tmp_path)
    loaded = build_model(model.settings)
    loaded.load(tmp_path)
    np.testing.assert_array_equal(loaded.forecast(view).median, model.forecast(view).median)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".json", ".safetensors", ".ubj"}


def test_a_batch_equals_its_origins_one_by_one(trained):
    """So no origin reads a later one of its batch. Chronos computes in bfloat16 where it can."""
    kind, model, view = trained
    singly = np.vstack(
        [model.forecast(view.take(slice(row, row + 1))).median for row in range(len(view.origins))]
    )
    np.testing.assert_allclose(singly, model.forecast(view).median, rtol=0.02 if kind == "chronos" else 1e-5)


def test_quantiles_are_in_order_and_hold_most_of_the_toy(trained):
    kind, model, view = trained
    found = model.forecast(view)
    assert (found.deviations is not None) == (
        kind in ("xgboost", "mlp", "rnn", "lstm", "gru", "chronos", "croston", "regression")
    )
    if found.deviations is not None:
        errors = actual_after(view) - found.median
        assert (np.diff(found.deviations) >= -1e-6).all()
        inside = (found.deviations[..., 1] < errors) & (errors < found.deviations[..., -2])
        assert 0.4 < inside[np.isfinite(errors)].mean() < 0.97  # before any calibration


def test_baselines_repeat_the_last_value_and_the_last_week():
    for kind, offsets in zip(BASELINES, ([0] * 7, range(-6, 1)), strict=True):
        model, view = fitted(kind)
        np.testing.assert_array_equal(
            model.forecast(view).median, shop(500)["sales"].to_numpy()[view.origins[:, None] + offsets]
        )


@pytest.mark.parametrize("kind", ["linear", "xgboost", "gru"])
def test_recursive_forecasts_solve_the_toy(kind):
    model, view = fitted(kind, strategy="recursive")
    assert error(model.forecast(view).median, view) < 0.045


def test_changes_follow_a_trend_beyond_the_training_range_where_levels_cannot():
    frame = shop(500)
    frame["sales"] *= np.exp(0.02 * np.arange(500))
    errors = {}
    for scaling in ("change", "level"):
        model, view = fitted("xgboost", frame, scaling=scaling)
        errors[scaling] = error(model.forecast(view).median, view)
    assert errors["change"] < 0.05 < 0.25 < errors["level"]


def test_chronos_uses_known_inputs():
    pytest.importorskip("chronos", reason="the extra 'pretrained' is not installed")
    model, view = fitted("chronos")
    assert error(model.forecast(view).median, view) < 0.04


def test_the_linear_model_has_no_jump_where_its_stretches_meet():
    walk = np.exp(0.01 * np.random.default_rng(0).normal(size=900).cumsum())
    study = study_of({"target": "sales"}, horizon=64, models={"linear": {"alpha": 1}})
    experiment = experiment_of(shop(900).assign(sales=walk), study)
    [fold] = experiment.numbers("test")
    model = fit_model(experiment, Job("linear", study.models["linear"], fold, 0))
    moves = np.abs(np.diff(model.forecast(experiment.view(fold)).median)).mean(axis=0)
    assert moves[31] < 3 * np.median(moves[24:40])
