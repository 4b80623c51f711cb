"""Speed of the search, on the real load data. Run from the checkout, on a quiet machine:

    python benchmarks/search.py           # against GridSearchCV, growth, overheads, and a replay of Bayesian search
    python benchmarks/search.py --full    # also five Bayesian searches that fit every trial afresh

The Bayesian parts need the 1,000-point grid: kedro run --env real --pipeline=load_paper
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import benchmark_study, timed
from sklearn.model_selection import GridSearchCV
from xgboost import XGBRegressor

from foresail.data.assembly import build_table
from foresail.data.sources import read_sources
from foresail.evaluation.experiment import Experiment
from foresail.execution.workers import Workers
from foresail.models.settings import TreeSettings
from foresail.pipelines.config import StudyLoader
from foresail.search.history import History, key_of
from foresail.search.optimise import optimise
from foresail.search.problem import Problem
from foresail.search.settings import SearchSettings
from foresail.search.spaces import default_space, point_of, settings_at
from foresail.search.tuning import Tuning, tune_models
from foresail.study import Study, parse_study
from foresail.tracking.runs import Run
from foresail.tracking.store import Store
from foresail.tracking.trials import log_trials

GRID_RESULT = Path("data/06_models/load_paper/tuning.json")
GRID = {"max_depth": [4, 6, 8], "min_child_weight": [1, 10], "gamma": [0, 7]}
LAGS = (24, 72, 168)
SEEDS = range(5)
NEAR = 0.001
ONE = Workers(1)
REPEATS = 3


def experiment_of(study: Study) -> Experiment:
    table = build_table(read_sources(study.data), study.data, study.horizon)
    plan = study.plan(table)
    panel = plan.panel(table)
    return Experiment.prepare(panel, plan.folds)


def against_grid_search_cv(study: Study) -> None:
    """Both on one core, with the same rows, folds and trees, and one last fit of the best point."""
    study = settings_at(study, {"features.lags": LAGS})
    experiment = experiment_of(study)
    panel, trees = experiment.panel, {"xgboost": settings_at(study.models["xgboost"], {"top_features": None})}
    search = SearchSettings(method="grid", space={"xgboost": GRID})
    tune = partial(tune_models, experiment, trees, search, 0, ONE)
    ours = {key_of(trial.point): trial.scores for trial in tune().searches["xgboost"].trials}
    print(f"Grid of {len(ours)} points on five folds: {timed(tune, REPEATS):.1f} s")

    load = panel.target[: experiment.folds[experiment.numbers("test")[0]].until + 1]
    calendar = [panel.calendar.plain[name][: len(load)] for name in ("hour", "weekday")]
    rows = np.column_stack([*calendar, *(np.roll(load, lag) for lag in LAGS)])
    folds = [
        (experiment.training(fold).origins + 1, panel.ahead(experiment.view(fold).origins).ravel())
        for fold in experiment.numbers("validation")
    ]
    for training_scores in (True, False):
        peer = GridSearchCV(XGBRegressor(n_jobs=1), GRID, cv=folds, return_train_score=training_scores)
        seconds = timed(partial(peer.fit, rows, load), REPEATS)
        gap = max(
            abs(score - peer.cv_results_[f"split{fold}_test_score"][at])
            for at, point in enumerate(peer.cv_results_["params"])
            for fold, score in enumerate(ours[key_of(point_of(TreeSettings(**point), GRID))])
        )
        print(
            f"  GridSearchCV, return_train_score={training_scores}: {seconds:.1f}; R² differs by {gap:.0e} at most"
        )


def growth() -> None:
    """The quickest real trials, of the linear model on the BDI study, so that all else weighs the most."""
    study = parse_study("bdi", benchmark_study("bdi") | {"models": ["linear"]})
    experiment = experiment_of(study)

    def search(trials: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            tune_models(experiment, study.models, SearchSettings(trials=trials), 0, ONE, Path(folder))

    few, many = (timed(partial(search, trials), REPEATS) for trials in (100, 1000))
    print(
        f"100 and 1,000 Bayesian trials of linear: {few:.1f} and {many:.1f} s, {many / few:.1f} times as long"
    )


def overheads(trials: int) -> None:
    """With an objective that costs nothing, all that is left is sampling, the journal and MLflow."""
    problem = Problem(
        TreeSettings(), default_space("xgboost"), lambda _, s, fold: abs(s.learning_rate - 0.05), 2
    )
    with tempfile.TemporaryDirectory() as name, ONE.sharing(None) as pool:
        search = partial(optimise, {"xgboost": problem}, pool, SearchSettings(trials=trials), 0)
        searching = timed(lambda: search(Path(tempfile.mkdtemp(dir=name))), REPEATS)
        run = Run.start(Store(Path(name)), "overheads", "overheads", {})
        logging = timed(partial(log_trials, run, search()), REPEATS)
    print(f"{trials} Bayesian trials: {searching:.2f} s to choose them, {logging:.2f} s to log them")


def replay_bayesian(study: Study, grid: History) -> None:
    """Each trial takes its scores and seconds from the grid, which fitted that very point on the same folds.

    The search starts from the grid's worst point, because XGBoost's defaults are already near its best.
    """
    fitted = {key_of(trial.point): trial for trial in grid.trials}
    folds, total = len(grid.trials[0].scores), sum(trial.seconds for trial in grid.trials)

    def look_up(_: None, settings: TreeSettings, fold: int) -> float:
        return fitted[key_of(point_of(settings, grid.space))].scores[fold]

    start = settings_at(study.models["xgboost"], min(grid.trials, key=lambda trial: trial.score).point)
    problem = Problem(start, grid.space, look_up, folds, "r2", maximise=True)
    gaps, needed = [], []
    for seed in SEEDS:
        with ONE.sharing(None) as pool:
            search = partial(optimise, {"": problem}, pool, SearchSettings(trials=200), seed)
            trials, sampling = search()[""].trials, timed(search, 1)
        costs = [
            fitted[key_of(t.point)].seconds * len(t.scores) / folds + sampling / len(trials) for t in trials
        ]
        share = np.cumsum(costs) / total
        gap = grid.best.score - np.maximum.accumulate(
            [t.score if t.state == "complete" else 0 for t in trials]
        )
        gaps.append(gap[share <= 1 / 20][-1])
        needed.append(share[gap <= NEAR].min(initial=np.inf))
    print(
        f"Grid of {len(grid.trials)} trials: best R² {grid.best.score:.4f} at {grid.best_point}, {total:.0f} s"
    )
    print(f"  Bayesian, replayed, in a twentieth of that: short by {summary(gaps)}")
    print(f"  share of the grid's time needed to come within {NEAR}: {summary(needed)}")


def run_bayesian(study: Study, grid: History) -> None:
    """The seed here also draws the trees' rows, so that scores differ from the grid's by chance as well."""
    experiment, seconds = experiment_of(study), sum(trial.seconds for trial in grid.trials) / 20
    search = SearchSettings(seconds=seconds, space=study.search.space)
    found = [tune_models(experiment, study.models, search, seed, ONE).searches["xgboost"] for seed in SEEDS]
    gaps = [grid.best.score - history.best.score for history in found]
    print(f"  Bayesian, fitted, in {seconds:.0f} s: short by {summary(gaps)}")


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):.4f} (median of {', '.join(f'{value:.4f}' for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    study = StudyLoader("conf", "real")["parameters"]["load_paper"]
    against_grid_search_cv(study)
    growth()
    overheads(200)
    overheads(2000)
    if not GRID_RESULT.exists():
        raise SystemExit("For the Bayesian figures, first run: kedro run --env real --pipeline=load_paper")
    grid = Tuning.model_validate_json(GRID_RESULT.read_bytes()).searches["xgboost"]
    replay_bayesian(study, grid)
    if full:
        run_bayesian(study, grid)


if __name__ == "__main__":
    main()
