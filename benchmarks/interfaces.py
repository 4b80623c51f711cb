"""Training and forecasting through each interface, on a small and a large simulated input.

Run with `python benchmarks/interfaces.py` on a quiet machine. Commands are timed whole, in single readings.
"""

import shutil
import tempfile
import time
from pathlib import Path

import httpx
from harness import (
    CHECKOUT,
    FORESAIL,
    KEDRO,
    header,
    measure,
    row,
    serving,
    timed,
    write_study,
)
from simulated import simulated_panel

import foresail

SERIES, DAYS, HORIZON = (1, 1000), 1096, 28


def through_each(series: int, scratch: Path) -> dict[str, float]:
    history, file = simulated_panel(series, DAYS), scratch / "history.csv"
    history.to_csv(file, index=False)
    settings = {"data": {"path": str(file), "series": "id", "simulated": True}, "horizon": HORIZON}
    folder, project = write_study(settings, scratch / "folder"), scratch / "project"
    write_study(settings, project / "conf/base").joinpath("study.yml").rename(
        project / "conf/base/parameters.yml"
    )
    for name in ("src", "conf/local"):
        (project / name).mkdir()
    shutil.copy(CHECKOUT / "pyproject.toml", project)
    commands = {
        "`kedro run --pipeline=NAME`": ([KEDRO, "run", "--pipeline=study"], project),
        "`kedro run --pipeline=NAME.forecast`": ([KEDRO, "run", "--pipeline=study.forecast"], project),
        "`foresail read`": ([FORESAIL, "read", file, "--series", "id"], folder),
        "`foresail run`": ([FORESAIL, "run", "study.yml"], folder),
        "`foresail forecast`": ([FORESAIL, "forecast", "study.yml"], folder),
        "`foresail retrain`, with new settings": (
            [FORESAIL, "retrain", "study.yml", "--params", "study.seed=1"],
            folder,
        ),
    }
    seconds = {label: measure(*command).seconds for label, command in commands.items()}
    with serving("study.yml", folder) as address:
        request = {"content": file.read_bytes(), "headers": {"Content-Type": "text/csv"}, "timeout": 600}
        with httpx.Client(base_url=address) as client:
            seconds["A request to `foresail serve`"] = timed(
                lambda: client.post("/invocations", **request).raise_for_status(), 3
            )
    for _ in range(2):
        started, model = time.perf_counter(), foresail.fit(history, series="id", horizon=HORIZON)
        seconds["`foresail.fit`, once imported"] = time.perf_counter() - started
    return seconds | {"`foresail.forecast`": timed(lambda: foresail.forecast(model, history), 3)}


if __name__ == "__main__":
    columns = []
    for count in SERIES:
        with tempfile.TemporaryDirectory() as name:
            columns.append(through_each(count, Path(name)))
    header("Seconds", *(f"{count:,} series" for count in SERIES))
    for label in columns[0]:
        row(label, *(f"{column[label]:.3g}" for column in columns))
