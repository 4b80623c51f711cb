"""`kill -9` at random moments of a study's runs, and what is left after each. Needs a POSIX system.

    python benchmarks/kills.py [--kills 20] [--first 4]

Runs are forked from this process, so that the moments fall in the work and not in the imports. The first few
kills each hit the first run in an empty folder.
"""

import argparse
import importlib
import multiprocessing
import os
import random
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import timed

from foresail.cli import main
from foresail.monitoring.ledger import read_ledger
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

STUDY = "toy: {data: {path: toy.csv}, models: [linear], workers: 1}"
PRELOADED = (
    "foresail.data.gate.expectations",
    "foresail.pipelines.forecasting.pipeline",
    "foresail.pipelines.session",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
    "scipy.special",
)


def history(days: int) -> pd.DataFrame:
    """A simulated weekly pattern."""
    noise = np.random.default_rng(0).normal(size=days)
    return pd.DataFrame(
        {
            "date": pd.date_range("2021-01-04", periods=days),
            "sales": np.resize([100, 120, 110, 130, 150, 80, 60], days) + noise,
        }
    )


def run(folder: Path, command: str, days: int, kill_after: float | None = None) -> int:
    """The exit code, which is -9 if the run was still going after `kill_after` seconds."""

    def work() -> None:
        os.chdir(folder)
        sys.stdout = (folder / "log").open("w")
        main([command, "toy.yml"])

    folder.mkdir(exist_ok=True)
    (folder / "toy.yml").write_text(STUDY)
    history(days).to_csv(folder / "toy.csv", index=False)
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    return process.exitcode


def inspect(folder: Path) -> tuple[int, int, set[str]]:
    """Check that everything is whole. Returns the champion's number, the ledger's length and the open runs."""
    for path in (folder / "data/08_reporting/toy").glob("[!.]*"):
        if path.suffix == ".csv":
            assert path.read_bytes().endswith(b"\n") and len(pd.read_csv(path)), path
        elif path.suffix == ".xlsx":
            assert zipfile.ZipFile(path).testzip() is None
        else:
            assert path.read_bytes().rstrip().endswith(b"</html>"), path
    ledger = read_ledger(folder / "data/09_ledger/toy").issues
    assert all(len(issue.forecast) == 7 for issue in ledger)
    store = Store(folder)
    if not store.database.exists():
        return 0, len(ledger), set()
    registry = Registry(store, "toy")
    if version := registry.champion_version():
        assert len(registry.champion().model.forecaster.forecast(history(400))) == 7
    experiments = [each.experiment_id for each in store.client.search_experiments()]
    running = store.client.search_runs(experiments, "attributes.status = 'RUNNING'")
    return int(version or 0), len(ledger), {each.info.run_id for each in running}


def kill_and_recover(folder: Path, command: str, days: int, after: float) -> bool:
    """Whether the kill came before the run's end."""
    champion, issues, _ = inspect(folder)
    if run(folder, command, days, after) != -9:
        return False
    left, issues_left, dead = inspect(folder)
    assert left >= champion and issues_left >= issues
    assert run(folder, command, days) in (0, 3)
    final, issues_now, still_open = inspect(folder)
    assert final > champion and issues_now == issues + 1 and not still_open
    assert all(Store(folder).client.get_run(each).info.status == "KILLED" for each in dead)
    assert not list(folder.rglob(".draft-*"))
    print(
        f"{command} killed at {after:.2f} s: champion {champion} > {left} > {final}, {len(dead)} runs marked",
        flush=True,
    )
    return True


def duration(folder: Path, command: str, days: int) -> float:
    def work() -> None:
        assert run(folder, command, days) == 0

    return timed(work, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--first", type=int, default=4)
    arguments, moments = parser.parse_args(), random.Random(0)
    for module in PRELOADED:
        importlib.import_module(module)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        first, later = duration(home, "run", 400), duration(home, "retrain", 401)
        done, days = 0, 401
        while done < arguments.kills:
            days += 1
            if done < arguments.first:
                done += kill_and_recover(Path(scratch, str(days)), "run", days, moments.uniform(0, first))
            else:
                done += kill_and_recover(
                    home, moments.choice(["run", "retrain"]), days, moments.uniform(0, later)
                )
    print(f"{done} kills, and everything was whole after each.")
