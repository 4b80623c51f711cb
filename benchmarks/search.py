"""Speed of the search, on the real load data. Run from the checkout, on a quiet machine:

python benchmarks/search.py [grid growth overheads]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import benchmark_study, header, row, timed
from sklearn.model_selection import GridSearchCV
from xgboost import XGBRegressor

from foresail.data.assembly import build_table
from foresail.data.sources import read_sources
from foresail.evaluation.experiment import Experiment
from foresail.execution.workers import Workers
from foresail.models.settings import TreeSettings
from foresail.pipelines.config import StudyLoader
from foresail.search.optimise import optimise
from foresail.search.problem import Problem
from foresail.search.settings import SearchSettings
from foresail.search.spaces import default_space, settings_at
from foresail.search.tuning import tune_models
from foresail.study import Study, parse_study
from foresail.tracking.runs import Run
from foresail.tracking.store import Store
from foresail.tracking.trials import log_trials

LAGS = (24, 72, 168)
SEEDS = range(5)
SHARE = 20
ONE = Workers(1)
REPEATS = 3


def experiment_of(study: Study) -> Experiment:
    table = build_table(read_sources(study.data), study.data, study.horizon)
    plan = study.plan(table)
    panel = plan.panel(table)
    return Experiment.prepare(panel, plan.folds)


def grid() -> None:
    """GridSearchCV fits all 1,000 points, and a Bayesian search of them gets a twentieth of that time.

    Both have every core, and the same rows, folds and trees. What the search chose is judged by the grid's scores.
    """
    study = settings_at(StudyLoader("conf", "real")["parameters"]["load_paper"], {"features.lags": LAGS})
    experiment, space = experiment_of(study), study.search.space["xgboost"]
    panel, trees = experiment.panel, {"xgboost": settings_at(study.models["xgboost"], {"top_features": None})}
    load = panel.target[: experiment.folds[experiment.numbers("test")[0]].until + 1]
    calendar = [panel.calendar.plain[name][: len(load)] for name in ("hour", "weekday")]
    rows = np.column_stack([*calendar, *(np.roll(load, lag) for lag in LAGS)])
    folds = [
        (experiment.training(fold).origins + 1, panel.ahead(experiment.view(fold).origins).ravel())
        for fold in experiment.numbers("validation")
    ]
    peer = GridSearchCV(XGBRegressor(n_jobs=1), dict(space), cv=folds, n_jobs=-1, refit=False)
    theirs = timed(partial(peer.fit, rows, load), 1)
    results = peer.cv_results_
    print(f"GridSearchCV, {len(results['params']):,} points: {theirs:.0f} s, best R² {peer.best_score_:.4f}")
    header("Seed", "Seconds", "Ratio", "Trials", "R² of its choice in the grid", "Rank")
    for seed in SEEDS:
        search, started = (
            SearchSettings(seconds=0.9 * theirs / SHARE, space=study.search.space),
            time.perf_counter(),
        )
        found = tune_models(experiment, trees, search, seed, Workers()).searches["xgboost"]
        ours, at = time.perf_counter() - started, results["params"].index(found.best_point)
        score, rank = results["mean_test_score"][at], results["rank_test_score"][at]
        row(seed, f"{ours:.1f}", f"{theirs / ours:.0f}x", len(found.trials), f"{score:.4f}", rank)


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


def main() -> None:
    parts = {
        "grid": grid,
        "growth": growth,
        "overheads": lambda: [overheads(trials) for trials in (200, 2000)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
