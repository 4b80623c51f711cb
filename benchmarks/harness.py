"""What the comparisons with peers share: the studies, the peers' environments, timing and scoring."""

import contextlib
import gc
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd
import psutil
import yaml

from foresail.data.assembly import build_table
from foresail.data.sources import read_sources
from foresail.study import Study, parse_study

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
SHARED = CHECKOUT.parent / "shared"
FORESAIL = str(Path(sys.executable).with_name("foresail"))
KEDRO = str(Path(sys.executable).with_name("kedro"))


class Reading(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the process and its workers together, sampled twice a second. Shared pages count once."""
    output: str


def measure(command: list[str | Path], folder: Path, check: bool = True) -> Reading:
    """Wall time of a whole process, start-up included."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, sizes = time.perf_counter(), [0]
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=errors)
        threading.Thread(target=_watch_memory, args=(process, sizes), daemon=True).start()
        process.communicate()
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode and check:
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Reading(seconds, max(sizes) / 2**30, output.read())


def _watch_memory(process: psutil.Popen, sizes: list[int]) -> None:
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            sizes.append(
                sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True)))
            )
        time.sleep(0.5)


def timed(work: Callable[[], object], repeats: int) -> float:
    """The median wall time of `work` in this process."""
    return statistics.median(timeit.repeat(work, "gc.enable()", repeat=repeats, number=1, globals={"gc": gc}))


def median_seconds(command: list[str | Path], folder: Path, repeats: int, check: bool = True) -> float:
    return statistics.median(measure(command, folder, check).seconds for _ in range(repeats))


@contextlib.contextmanager
def serving(study_file: str, folder: Path) -> Iterator[str]:
    """The address of `foresail serve`, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([FORESAIL, "serve", study_file, "--port", str(port)], cwd=folder) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(httpx.ConnectError):
                    httpx.get(f"http://127.0.0.1:{port}/ping")
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def peer(name: str, *arguments: str | Path) -> list[str | Path]:
    """The command that runs `peers/run_NAME.py` in that peer's own environment, installed on first use."""
    environment = HERE / ".envs" / name
    python = environment / "bin" / "python"
    if not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "-r", HERE / "peers" / f"{name}.txt"], check=True
        )
        (environment / "installed").touch()
    return [python, HERE / "peers" / f"run_{name}.py", *arguments]


def benchmark_study(name: str) -> dict:
    """The settings of one of the benchmark studies, with its path made absolute."""
    settings = yaml.safe_load((SHARED / "studies" / f"{name}.yml").read_text(encoding="utf-8"))[name]
    settings["data"]["path"] = str(CHECKOUT / settings["data"]["path"])
    return settings


def write_study(settings: dict, folder: Path) -> Path:
    """The new `folder`, holding study.yml."""
    folder.mkdir(parents=True)
    (folder / "study.yml").write_text(
        yaml.safe_dump({"study": settings}, allow_unicode=True), encoding="utf-8"
    )
    return folder


def run_foresail(settings: dict, folder: Path) -> tuple[Reading, pd.DataFrame]:
    """One whole run in the new `folder`, and its leaderboard."""
    reading = measure([FORESAIL, "run", "study.yml"], write_study(settings, folder))
    return reading, pd.read_csv(folder / "data/08_reporting/study/leaderboard.csv", index_col="model")


def export_task(settings: dict, folder: Path) -> None:
    """Give peers the cleaned table, a holiday flag and the origins, so that none is timed on reading.

    Times are counted in steps, because the peers need a regular calendar; `origins` are such steps.
    """
    study = parse_study("study", settings)
    assert isinstance(study, Study)
    table = build_table(read_sources(study.data), study.data, study.horizon)
    plan = study.plan(table)
    panel = plan.panel(table)
    frequency = {"minute": f"{panel.schema.spacing.count}min", "day": "D", "market_day": "B"}[
        panel.schema.spacing.unit
    ]
    regular = pd.date_range(panel.timeline[0].tz_localize(None), periods=len(panel.timeline), freq=frequency)
    frame = table.frame.rename(columns={"series": "unique_id", panel.schema.target: "y"}).drop(columns="time")
    frame = frame.assign(ds=regular[panel.tick], step=panel.tick)
    if study.data.holidays:
        frame["holiday"] = panel.calendar.holiday[panel.tick].astype(float)
    folder.mkdir(exist_ok=True)
    frame[np.arange(len(frame)) <= panel.last[panel.series]].to_parquet(folder / "table.parquet", index=False)
    task = {
        **plan.task.model_dump(include={"horizon", "season", "metric"}),
        "frequency": frequency,
        "past": panel.schema.past,
        "static": panel.schema.static,
        "known": [*panel.schema.known, *(["holiday"] if study.data.holidays else [])],
        "origins": [origin for fold in plan.folds if fold.role == "test" for origin in fold.origins],
    }
    (folder / "task.json").write_text(json.dumps(task))


def score_peer(folder: Path) -> dict[str, float]:
    """Each forecast column of the peer's `forecasts.parquet`, by the task's metric."""
    task, table = json.loads((folder / "task.json").read_text()), pd.read_parquet(folder / "table.parquet")
    forecasts = pd.read_parquet(folder / "forecasts.parquet").astype(
        {"unique_id": str, "ds": table["ds"].dtype}
    )
    rows = forecasts.merge(table[["unique_id", "ds", "y"]])
    assert len(rows) == len(task["origins"]) * task["horizon"] * table["unique_id"].nunique()
    before = table[table["step"] <= task["origins"][0]]
    scale = before.groupby("unique_id")["y"].diff(task["season"]).abs().groupby(before["unique_id"]).mean()
    divisor = {"mape": rows["y"] / 100, "wape": rows["y"].mean() / 100, "mase": rows["unique_id"].map(scale)}
    models = forecasts.columns.drop(["unique_id", "ds"])
    return {model: ((rows[model] - rows["y"]).abs() / divisor[task["metric"]]).mean() for model in models}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
