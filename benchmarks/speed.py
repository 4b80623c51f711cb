"""Whole runs and their parts, timed beside the peers.

Run with `python benchmarks/speed.py [whole trees features forecast start tracking]`
on a quiet machine.
Fits, backtests and features are timed without imports on both sides; commands are timed whole.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import (
    FORESAIL,
    HERE,
    KEDRO,
    benchmark_study,
    export_task,
    header,
    measure,
    median_seconds,
    peer,
    row,
    run_foresail,
    score_peer,
    timed,
    write_study,
)
from peers.footprint import footprint
from simulated import simulated_panel

from foresail.data.assembly import build_table
from foresail.data.sources import read_sources
from foresail.data.table import Table
from foresail.evaluation.experiment import Experiment, Job, fit_model
from foresail.evaluation.metrics import Truth
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled
from foresail.features.windows import Training, training_origins
from foresail.study import Study, parse_study

LAGS = 14
TRIALS = 200


def report(work: str, peer_name: str, theirs: float, ours: float, target: str) -> None:
    row(work, peer_name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x", target)


def peer_figures(repeats: int, work: str, folder: Path, *arguments: object) -> np.ndarray:
    command = peer("nixtla", work, folder, *map(str, arguments))
    return np.median(
        [list(map(float, measure(command, folder).output.split())) for _ in range(repeats)], axis=0
    )


def load(settings: dict) -> tuple[Study, Table]:
    study = parse_study("study", settings)
    assert isinstance(study, Study)
    return study, build_table(read_sources(study.data), study.data, study.horizon)


def experiment_for(study: Study, table: Table) -> Experiment:
    """The backtest's fold alone, which is all that the peers prepare."""
    plan = study.plan(table)
    return Experiment.prepare(plan.panel(table), tuple(fold for fold in plan.folds if fold.role == "test"))


def whole(scratch: Path, repeats: int) -> None:
    """The two take turns, so that a slow spell of the machine falls on both."""
    for name, models, target in (
        ("bdi", "default", "15x"),
        ("load", "default", "5x"),
        ("claims", "default, chronos", "2x"),
    ):
        settings, task, theirs, ours = benchmark_study(name) | {"models": models}, scratch / name, [], []
        export_task(settings, task)
        for repeat in range(repeats):
            theirs.append(measure(peer("autogluon", "ensemble", task), scratch).seconds)
            reading, board = run_foresail(settings, scratch / f"{name} {repeat}")
            ours.append(reading.seconds)
        metric, extra = settings["metric"], " with `chronos`" * ("chronos" in models)
        report(
            f"Whole run of `{name}`{extra}, {metric.upper()} {board.loc['selected', metric]:.3f}",
            f"AutoGluon with Chronos-2, {score_peer(task)['ensemble']:.3f}",
            np.median(theirs),
            np.median(ours),
            target,
        )


def trees(scratch: Path, repeats: int) -> None:
    settings = benchmark_study("load") | {"models": ["xgboost"]}
    export_task(settings, scratch)
    study, table = load(settings)

    def backtest() -> float:
        experiment = experiment_for(study, table)
        [fold] = experiment.numbers("test")
        view = experiment.view(fold)
        forecasts = (
            fit_model(experiment, Job("xgboost", study.models["xgboost"], fold, 0)).forecast(view).median
        )
        return Truth.after(experiment.panel, view.origins, experiment.folds[fold].until).score(
            "mape", forecasts
        )

    error = backtest()
    [theirs] = peer_figures(repeats, "backtest", scratch)
    name = f"mlforecast, MAPE {score_peer(scratch)['mlforecast']:.2f}"
    report(
        f"XGBoost over 52 week-ahead origins, MAPE {error:.2f}", name, theirs, timed(backtest, repeats), "3x"
    )


def build_features(settings: dict) -> tuple[float, float]:
    study, table = load(settings)

    def build() -> None:
        panel = Panel.of(table, study.task(table.schema.spacing))
        rows = np.arange(len(panel.tick))
        scalers = Scalers.fit(panel, rows)
        training = Training(
            Scaled(panel, scalers), training_origins(panel, scalers, rows), len(panel.timeline)
        )
        assert len(training.examples.rows()) == len(training.targets.values) > 0.95 * len(rows)

    return footprint(build)


def features(scratch: Path, repeats: int) -> None:
    """Fourteen lags and the weekday for every row of 1,000 simulated series of 1,000 days."""
    simulated_panel(1000, 1000).to_parquet(scratch / "panel.parquet")
    inputs = {"scaling": "level", "lags": list(range(1, LAGS + 1)), "calendar": "weekday", "max_rows": 10**6}
    settings = {
        "data": {"path": str(scratch / "panel.parquet"), "series": "id"},
        "horizon": 1,
        "features": inputs,
    }
    export_task(settings, scratch)
    # For both sides: on a virtual machine, finding huge pages can take longer than the work, and varies widely.
    with (
        patch.dict(os.environ, NUMPY_MADVISE_HUGEPAGE="0"),
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh,
    ):
        ours = np.median([fresh.apply(build_features, [settings]) for _ in range(repeats)], axis=0)
        theirs = peer_figures(repeats, "preprocess", scratch, LAGS)
    work = f"Features for 1,000 series of 1,000 points, {ours[1]:.0f} MB"
    report(work, f"mlforecast, {theirs[1]:.0f} MB", theirs[0], ours[0], "1x")


def forecast(scratch: Path, repeats: int) -> None:
    settings = benchmark_study("claims")
    export_task(settings, scratch)
    run_foresail(settings, scratch / "ours")
    measure(peer("autogluon", "ensemble", scratch), scratch)
    ours = median_seconds([FORESAIL, "forecast", "study.yml"], scratch / "ours", repeats)
    theirs = median_seconds(peer("autogluon", "predict", scratch), scratch, repeats)
    report("`foresail forecast` for claims, cold", "AutoGluon load and predict", theirs, ours, "2x")


def start(scratch: Path, repeats: int) -> None:
    (scratch / "wrong.yml").write_text("sales: {data: {path: sales.csv}, horizn: 7}")
    theirs = median_seconds([KEDRO, "--version"], scratch, 3 * repeats)
    for work, arguments in (("`foresail --help`", ["--help"]), ("A settings error", ["run", "wrong.yml"])):
        ours = median_seconds([FORESAIL, *arguments], scratch, 3 * repeats, check=False)
        report(work, "`kedro --version`", theirs, ours, "1x")


def tracking(scratch: Path, repeats: int) -> None:
    """A first run, which creates the database, searching XGBoost's settings on the claims study."""
    study = benchmark_study("claims") | {"models": ["xgboost"], "search": {"trials": TRIALS}}
    readings = []
    for repeat in range(repeats):
        folder = write_study(study, scratch / str(repeat))
        reading = measure([sys.executable, HERE / "mlflow_probe.py", "run", "study.yml"], folder)
        readings.append((reading.seconds, *map(float, reading.output.split()[-2:])))
    seconds, set_up, calls = np.median(readings, axis=0)
    work = f"MLflow's share of {TRIALS} trials: {set_up:.1f} s to start, {calls:.1f} s of calls"
    row(work, "", "", f"{seconds:.2f} s", f"{(set_up + calls) / seconds:.1%}", "5%")


def main() -> None:
    parts = {part.__name__: part for part in (whole, trees, features, forecast, start, tracking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    header("Work", "Peer", "Peer's time", "Foresail", "Ratio", "Target")
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), options.repeats)


if __name__ == "__main__":
    main()
