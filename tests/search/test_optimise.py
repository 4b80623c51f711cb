"""The search itself, on objectives whose answers are known."""

import itertools
import time

import pytest

from foresail.errors import ForesailError
from foresail.execution.workers import Workers
from foresail.options import Options
from foresail.search.history import History
from foresail.search.optimise import optimise
from foresail.search.problem import Problem
from foresail.search.settings import Dimension, SearchSettings
from foresail.search.spaces import Subject, choose_spaces, settings_at


class Inner(Options):
    shape: str = "flat"


class Knobs(Options):
    x: float = 5.0
    n: int = 1
    inner: Inner = Inner()


class Killed(BaseException):
    pass


PLANE = {"x": {"low": -5.0, "high": 5.0}, "n": {"low": 1, "high": 20}}


def bowl(calls, knobs, fold):
    calls.append((knobs, fold))
    return (knobs.x - 1) ** 2 + (knobs.n - 12) ** 2 / 10 + fold


def search(space=PLANE, objective=bowl, folder=None, seed=0, folds=2, identity="", start=None, **settings):
    """The history, and every call of the objective."""
    calls, space = [], {name: Dimension.parse(each) for name, each in space.items()}
    problem = Problem(start or Knobs(), space, objective, folds, identity=identity)
    with Workers(1).sharing(calls) as pool:
        return optimise({"toy": problem}, pool, SearchSettings(**settings), seed, folder)["toy"], calls


def results(history):
    return [(trial.point, trial.state, trial.scores) for trial in history.trials]


def test_bayesian_search_finds_the_bottom_sooner_than_random():
    best = {
        method: sorted(search(method=method, trials=40, seed=seed)[0].best.score - 0.5 for seed in range(5))[
            2
        ]
        for method in ("bayesian", "random")
    }
    assert best["bayesian"] < min(0.1, best["random"])


def test_a_grid_scores_every_point_on_every_fold_and_the_defaults_first():
    history, calls = search({"x": {"low": 0, "high": 1, "step": 0.5}, "n": [11, 12]}, method="grid")
    points = [tuple(trial.point.values()) for trial in history.trials]
    assert points[0] == (5, 1)
    assert sorted(points[1:]) == list(itertools.product([0, 0.5, 1], [11, 12]))
    assert len(calls) == 14
    assert (history.best_point, history.best.scores) == ({"x": 1, "n": 12}, (0, 1))
    assert History.model_validate_json(history.model_dump_json()).model_dump() == history.model_dump()


@pytest.mark.parametrize("method", ["grid", "random", "bayesian"])
@pytest.mark.parametrize("n", [{"low": 1, "high": 4}, {"low": 1, "high": 3, "log": True}])
def test_a_small_space_is_used_up_without_fitting_any_point_twice(method, n):
    history, calls = search({"x": [5, 0, 1], "n": n}, method=method, trials=50)
    assert len(history.trials) == 3 * n["high"]
    assert len(set(calls)) == len(calls)


def test_defaults_that_beat_the_whole_space_are_kept():
    history, _ = search({"x": {"low": 2.0, "high": 9.0}}, start=Knobs(x=1), trials=8)
    assert history.best_point == {"x": 1}


def test_poor_trials_are_pruned_but_not_the_best():
    pruned, calls = search(method="random", trials=40, folds=4)
    whole, all_calls = search(method="random", trials=40, folds=4, prune=False)
    assert pruned.best_point == whole.best_point
    assert len(calls) < 0.7 * len(all_calls)


def test_importance_goes_to_the_setting_that_matters():
    history, _ = search(objective=lambda _, knobs, fold: abs(knobs.x), method="random", trials=60, folds=1)
    assert history.importance["x"] > 0.7


def test_a_dotted_name_reaches_into_a_group():
    history, _ = search(
        {"inner.shape": ["flat", "round"]}, lambda _, knobs, fold: knobs.inner.shape == "flat"
    )
    assert settings_at(Knobs(n=3), history.best_point) == Knobs(n=3, inner=Inner(shape="round"))


def test_a_failed_trial_is_recorded_and_the_search_goes_on():
    def fragile(calls, knobs, fold):
        if knobs.x > 2:
            raise ForesailError("too far")
        return bowl(calls, knobs, fold)

    history, _ = search(objective=fragile, trials=16)
    assert (history.trials[0].state, history.trials[0].error) == ("failed", "too far")
    assert len(history.trials) == 16 and history.best_point["x"] <= 2


@pytest.mark.parametrize("method", ["grid", "random", "bayesian"])
def test_a_killed_search_resumes_without_losing_or_replaying_a_trial(method, tmp_path):
    whole, all_calls = search(method=method, trials=22)
    before = []

    def dying(calls, knobs, fold):
        if fold == 0 and len({knobs for knobs, _ in before}) == 14:
            raise Killed
        return bowl(before, knobs, fold)

    with pytest.raises(Killed):
        search(objective=dying, folder=tmp_path, method=method, trials=22)
    [journal] = tmp_path.iterdir()
    journal.write_text(journal.read_text() + '\n{"format":1,"elapsed":0.3,"tri')
    resumed, after = search(folder=tmp_path, method=method, trials=22)
    assert results(resumed) == results(whole)
    assert before + after == all_calls
    assert search(folder=tmp_path, method=method, trials=22)[1] == []


def test_a_larger_budget_carries_on_and_anything_else_starts_again(tmp_path):
    search(folder=tmp_path, trials=10)
    longer, calls = search(folder=tmp_path, trials=14)
    assert results(longer) == results(search(trials=14)[0])
    assert len({knobs for knobs, _ in calls}) == 4
    for change in ({"identity": "other data"}, {"seed": 1}, {"start": Knobs(inner=Inner(shape="round"))}):
        _, calls = search(folder=tmp_path, trials=10, **change)
        assert len({knobs for knobs, _ in calls}) == 10


@pytest.mark.parametrize("method", ["grid", "bayesian"])
def test_a_time_limit_stops_the_search_and_counts_the_time_before_a_restart(method, tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow(calls, knobs, fold):
        clock[0] += 1
        return bowl(calls, knobs, fold)

    counts = [
        len(search(objective=slow, folder=tmp_path, folds=1, method=method, seconds=seconds)[1])
        for seconds in (29.5, 29.5, 34.5)
    ]
    assert counts == [30, 0, 5]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"m": [1]}, "unknown setting 'm'"),
        ({"n": [1, "many"]}, "search.space.toy.n.*'many'"),
        ({"n": {"low": 1.0, "high": 3.0}}, "search.space.toy.n.*integer"),
        ({"x": {"low": 3, "high": 1}}, "rising range"),
        ({"x": []}, "write a list"),
        ({"x": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"x": {"low": 1, "high": 1000}, "n": {"low": 1, "high": 1000}}, "1,000,000 points"),
    ],
)
def test_a_bad_space_is_refused_before_any_fit(space, message):
    with pytest.raises(ForesailError, match=message):
        settings = SearchSettings.parse({"method": "grid", "space": {"toy": space}})
        choose_spaces({"toy": Subject(Knobs(), "toy", {})}, settings)


def test_a_search_in_which_every_trial_failed_is_tried_again(tmp_path):
    def unavailable(calls, knobs, fold):
        raise ForesailError("no weights")

    assert search(objective=unavailable, folder=tmp_path, trials=4)[0].best_point == {}
    assert search(folder=tmp_path, trials=4)[0].best is not None
