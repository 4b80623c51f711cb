"""Choosing the points to try, and judging which settings mattered, with Optuna."""

import itertools
import math
import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from foresail.search.history import Trial
from foresail.search.settings import MAX_TRIALS, Dimension, Method, Point, Space

optuna.logging.set_verbosity(optuna.logging.ERROR)

_RANDOM_START = 8
_MODELLED_TRIES = 4  # after this many repeats in a row, a point is drawn at random
# The model's memory is bounded, so that late trials cost no more to choose than early ones.
_BEST_KEPT, _RECENT_KEPT = 25, 75
_FEWEST_TO_JUDGE = 5


class Sampler:
    """Points of `space`. The same seed and the same results, told in the same order, give the same points."""

    def __init__(self, space: Space, method: Method, maximise: bool, seed: int) -> None:
        self._axes = {name: _Axis(dimension) for name, dimension in space.items()}
        self._distributions = {name: axis.distribution for name, axis in self._axes.items()}
        self._space, self._method, self._maximise, self._seed = space, method, maximise, seed
        self._random = optuna.samplers.RandomSampler(seed)
        with warnings.catch_warnings(action="ignore"):
            self._model = optuna.samplers.TPESampler(
                seed=seed + 1, n_startup_trials=_RANDOM_START, multivariate=True, constant_liar=False
            )
        self._study = self._study_of([])
        self._told: list[FrozenTrial] = []
        self._unvisited = self._draws()

    def candidates(self) -> Iterator[Point]:
        """Suggestions for the next trial, of which the caller takes the first that is new to it."""
        if self._method == "bayesian":
            for _ in range(_MODELLED_TRIES):
                asked = self._study.ask(self._distributions)
                self._study.tell(asked, state=TrialState.FAIL)  # withdrawn: `tell` adds it with its result
                yield self._decode(asked.params)
        for point in self._unvisited:  # noqa: UP028 (`yield from` would close it when the caller stops)
            yield point

    def tell(self, trials: Sequence[Trial]) -> None:
        if self._method != "bayesian":
            return
        told = self._frozen(trials)
        self._told += told
        self._study.add_trials(told)
        if len(self._told) > 2 * (_BEST_KEPT + _RECENT_KEPT):
            older = [trial for trial in self._told[:-_RECENT_KEPT] if trial.state == TrialState.COMPLETE]
            self._told = (
                sorted(older, key=lambda trial: trial.values)[:_BEST_KEPT] + self._told[-_RECENT_KEPT:]
            )
            self._study = self._study_of(self._told)

    def importance(self, trials: Sequence[Trial]) -> dict[str, float]:
        """Shares that add up to 1, largest first, by PED-ANOVA over the complete trials."""
        complete = [trial for trial in self._frozen(trials) if trial.state == TrialState.COMPLETE]
        if len({trial.value for trial in complete}) < _FEWEST_TO_JUDGE:
            return {}
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
            shares = optuna.importance.get_param_importances(self._study_of(complete), evaluator=evaluator)
        return {name: float(share) for name, share in shares.items() if math.isfinite(share)}

    def _draws(self) -> Iterator[Point]:
        """A countable space is shuffled, so that it can be used up, and any part of a grid is a fair sample."""
        grids = [dimension.grid() for dimension in self._space.values()]
        countable = all(each.choices() or (each.whole and not each.log) for each in self._space.values())
        if self._method == "grid" or (countable and math.prod(map(len, grids)) <= MAX_TRIALS):
            points = list(itertools.product(*grids))
            random.Random(self._seed).shuffle(points)
            yield from (dict(zip(self._space, values, strict=True)) for values in points)
            return
        study = optuna.create_study(sampler=self._random)
        drawn, repeats = set(), 0
        while repeats < 1000:
            params = study.ask(self._distributions).params
            repeats = repeats + 1 if tuple(params.values()) in drawn else 0
            drawn.add(tuple(params.values()))
            yield self._decode(params)

    def _study_of(self, trials: Sequence[FrozenTrial]) -> optuna.Study:
        study = optuna.create_study(sampler=self._model)
        study.add_trials(trials)
        return study

    def _decode(self, params: dict[str, Any]) -> Point:
        return {name: axis.decode(params[name]) for name, axis in self._axes.items()}

    def _frozen(self, trials: Sequence[Trial]) -> list[FrozenTrial]:
        """As losses. Left out are those outside the space, as the settings given may be."""
        frozen, sign = [], -1 if self._maximise else 1
        for trial in trials:
            params = {name: axis.encode(trial.point[name]) for name, axis in self._axes.items()}
            if None in params.values():
                continue
            score = trial.score if trial.state != "failed" else None
            loss = math.inf if score is None else sign * score
            complete = trial.state == "complete" and score is not None
            frozen.append(
                create_trial(
                    state=TrialState.COMPLETE if complete else TrialState.PRUNED,
                    value=loss if complete else None,
                    intermediate_values={0 if score is None else len(trial.scores): loss},
                    params=params,
                    distributions=self._distributions,
                )
            )
        return frozen


class _Axis:
    """A dimension as Optuna sees it. A list stands as its positions, which are ordered if it holds numbers."""

    def __init__(self, dimension: Dimension) -> None:
        self._dimension, self._choices = dimension, list(dimension.choices())
        self.distribution: BaseDistribution
        if not self._choices:
            kind: Any = IntDistribution if dimension.whole else FloatDistribution
            self.distribution = kind(dimension.low, dimension.high, log=dimension.log)
        elif all(type(value) in (int, float) for value in self._choices):
            self._choices.sort()
            self.distribution = IntDistribution(0, len(self._choices) - 1)
        else:
            self.distribution = CategoricalDistribution(range(len(self._choices)))

    def decode(self, param: Any) -> Any:
        return self._choices[param] if self._choices else param

    def encode(self, value: Any) -> Any:
        """None for a value that the dimension does not hold."""
        if self._choices:
            return self._choices.index(value) if value in self._choices else None
        inside = isinstance(value, int | float) and self._dimension.low <= value <= self._dimension.high
        if inside and self._dimension.whole:
            return int(value) if value == int(value) else None
        return value if inside else None
