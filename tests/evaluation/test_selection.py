import numpy as np
import pytest

from foresail.evaluation.metrics import Truth
from foresail.evaluation.selection import select


def choose(actual, **forecasts):
    count = len(actual)
    truth = Truth(actual, np.ones((count, 1)), np.ones((count, 1)))
    forecasts = {"naive": 0 * actual, "seasonal_naive": 0 * actual + 9} | forecasts
    return select(forecasts, truth, "mae", np.arange(count), np.zeros(count, dtype=int))


def test_weights_go_to_models_that_err_independently_and_sum_to_one():
    actual, a, b, c = np.random.default_rng(0).normal(size=(4, 400, 1))
    recipe = choose(5 * actual, a=5 * actual + a, b=5 * actual + b, poor=5 * actual + 9 * c)
    assert recipe.reference == "naive"
    assert recipe.weights["a"][0] == pytest.approx(0.5, abs=0.1) == recipe.weights["b"][0]
    assert sum(weight[0] for weight in recipe.weights.values()) == pytest.approx(1)


def test_a_short_stretch_does_not_crown_its_lucky_winner():
    random = np.random.default_rng(0)
    selected, winner = [], []
    for _ in range(20):
        actual = 5 * random.normal(size=(512, 1))
        equals = {f"m{k}": actual + random.normal(size=actual.shape) for k in range(6)}
        recipe = choose(actual[:12], **{name: values[:12] for name, values in equals.items()})
        blend = recipe.blend(equals | {"naive": 0 * actual, "seasonal_naive": 0 * actual + 9})
        lucky = min(equals.values(), key=lambda values: np.abs(values - actual)[:12].mean())
        selected.append(np.abs(blend - actual)[12:].mean())
        winner.append(np.abs(lucky - actual)[12:].mean())
    assert np.mean(selected) < 0.65 * np.mean(winner)


def test_steps_without_skill_fall_back_on_the_baseline():
    actual, noise = np.random.default_rng(0).normal(size=(2, 600, 16))
    near_sighted = np.where(np.arange(16) < 2, actual + 0.1 * noise, noise)
    weights = choose(actual, model=near_sighted).weights
    assert weights["model"][0] > 0.3
    assert weights["naive"][-1] == pytest.approx(1)


def test_near_and_far_steps_each_get_the_model_that_suits_them():
    actual, a, b = np.random.default_rng(0).normal(size=(3, 600, 27))
    near = np.arange(27) < 3
    weights = choose(
        5 * actual, a=5 * actual + a * np.where(near, 0.1, 2), b=5 * actual + b * np.where(near, 2, 0.1)
    )
    assert weights.weights["a"][0] > 0.9 and weights.weights["b"][-1] > 0.9
    np.testing.assert_allclose(np.sum([*weights.weights.values()], axis=0), 1)


def test_one_huge_gain_at_a_near_step_does_not_discredit_a_blend_that_wins_further_ahead():
    actual = 1 + np.random.default_rng(0).random((200, 8))
    actual[7, 0] = 10_000
    assert "naive" not in choose(actual, model=1.01 * actual).weights
