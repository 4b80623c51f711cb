import numpy as np
import pytest
from toys import plain_conditions

from foresail.forecaster.blend import Blend
from foresail.models.base import Prediction


def choose(actual, series=None, **forecasts):
    """The blend, and its weights by name at each step."""
    points = {"naive": 0 * actual} | forecasts
    prior = dict.fromkeys(points, 1.0) | {"naive": 0.5}
    series = np.zeros(len(actual), dtype=int) if series is None else series
    members = {name: Prediction(values) for name, values in points.items()}
    blend = Blend.fit(
        members,
        prior,
        plain_conditions(actual, series),
        actual,
        0 * actual + 1,
        np.arange(len(actual)),
        series.max(initial=0) + 1,
        False,
    )
    return blend, dict(zip(blend.members, blend.median, strict=True))


def blended(blend, actual, series=None, **forecasts):
    members = {name: Prediction(values) for name, values in ({"naive": 0 * actual} | forecasts).items()}
    return blend.apply(members, plain_conditions(actual, series)).median


def test_weights_go_to_models_that_err_independently_and_sum_to_one():
    actual, a, b, c = np.random.default_rng(0).normal(size=(4, 400, 1))
    _, weights = choose(5 * actual, a=5 * actual + a, b=5 * actual + b, poor=5 * actual + 9 * c)
    assert weights["a"][0] == pytest.approx(0.5, abs=0.1) == weights["b"][0]
    assert sum(weights.values()) == pytest.approx(1)


def test_without_evidence_the_weights_are_the_prior_mix():
    nothing = np.empty((0, 5))
    _, weights = choose(nothing, a=nothing, b=nothing)
    assert {name: each[0] for name, each in weights.items()} == pytest.approx(
        {"naive": 0.2, "a": 0.4, "b": 0.4}
    )


def test_one_origin_is_enough_to_leave_a_baseline_that_is_far_worse():
    actual, a, b = np.random.default_rng(0).normal(size=(3, 1, 365))
    _, weights = choose(5 * actual, a=5 * actual + a, b=5 * actual + b)
    assert weights.get("naive", np.zeros(1))[-1] < 0.05


def test_a_short_stretch_does_not_crown_its_lucky_winner():
    random = np.random.default_rng(0)
    selected, winner = [], []
    for _ in range(20):
        actual = 5 * random.normal(size=(512, 1))
        equals = {f"m{k}": actual + random.normal(size=actual.shape) for k in range(6)}
        blend, _ = choose(actual[:12], **{name: values[:12] for name, values in equals.items()})
        lucky = min(equals.values(), key=lambda values: np.abs(values - actual)[:12].mean())
        selected.append(np.abs(blended(blend, actual, **equals) - actual)[12:].mean())
        winner.append(np.abs(lucky - actual)[12:].mean())
    assert np.mean(selected) < 0.6 * np.mean(winner)


def test_steps_without_skill_go_to_the_baseline():
    actual, noise = np.random.default_rng(0).normal(size=(2, 600, 16))
    _, weights = choose(actual, model=np.where(np.arange(16) < 3, actual + 0.1 * noise, noise))
    assert weights["model"][0] > 0.9 and weights["naive"][-1] > 0.9


def test_near_and_far_steps_each_get_the_model_that_suits_them():
    actual, a, b = np.random.default_rng(0).normal(size=(3, 600, 27))
    near = np.arange(27) < 3
    _, weights = choose(
        5 * actual, a=5 * actual + a * np.where(near, 0.1, 2), b=5 * actual + b * np.where(near, 2, 0.1)
    )
    assert weights["a"][0] > 0.9 and weights["b"][-1] > 0.9
    np.testing.assert_allclose(sum(weights.values()), 1)


def test_each_series_leans_to_the_model_that_suits_it():
    actual, a, b = np.random.default_rng(0).normal(size=(3, 200, 1))
    series = np.arange(200) % 2
    models = {"a": 9 * actual + a * (0.2 + series[:, None]), "b": 9 * actual + b * (1.2 - series[:, None])}
    error = np.abs(
        blended(choose(9 * actual, series, **models)[0], actual, series, **models) - 9 * actual
    ).mean()
    assert error < 0.6 * np.abs((models["a"] + models["b"]) / 2 - 9 * actual).mean()


def test_the_weight_of_a_member_without_a_forecast_goes_to_the_others():
    actual, a, b = np.random.default_rng(0).normal(size=(3, 100, 1))
    blend, _ = choose(50 + actual, a=50 + actual + a, b=50 + actual + b)
    np.testing.assert_allclose(blended(blend, actual, a=np.nan * a, b=b), b)
