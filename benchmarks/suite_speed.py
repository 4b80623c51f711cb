"""Sets of the public suite as whole processes, beside AutoGluon with Chronos-2. Run on a quiet machine:

    python benchmarks/suite_speed.py [--sets epf_de us_ili] [--without-chronos]

Both sides read the same columns, fit once before the test, and forecast every window of it.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, header, measure, peer, row
from suite import COLUMNS, SUITE, read_set, window_scores

# Those for which the suite's own notes time AutoGluon, most of them picked as weak spots of release 0.2.0.
SETS = ["m1_yearly", "m3_monthly", "tourism_quarterly", "epf_de", "us_ili", "car_parts"]
FREQUENCIES = {0: "h", 1: "D", 7: "W", 30: "MS", 91: "QS", 365: "YS"}  # by days in a step


def autogluon(name: str, task: dict, folder: Path) -> tuple[float, float]:
    """Its seconds and MASE. The series are laid on one calendar, so that they end together."""
    frame, horizon = read_set(name, task), task["horizon"]
    days = frame.groupby("series")["time"].diff().median().days
    frequency, steps = (
        FREQUENCIES[min(FREQUENCIES, key=lambda each: abs(each - days))],
        frame["left"].max() + 1,
    )
    end = min(frame["time"].max(), pd.Timestamp("2030-01-01"))
    frame["step"] = steps - 1 - frame["left"]
    frame["ds"] = pd.date_range(end=end, periods=steps, freq=frequency, unit="ns")[frame["step"]]
    table = frame.drop(columns=["time", "left"]).rename(columns={"series": "unique_id", "value": "y"})
    table.to_parquet(folder / "table.parquet")
    windows = range(task["windows"] * horizon, 0, -horizon)
    origins = [int(steps - 1 - held) for held in windows]
    (folder / "task.json").write_text(
        json.dumps(task | {"frequency": frequency, "metric": "mase", "origins": origins})
    )
    seconds = measure(peer("autogluon", "ensemble", folder), folder).seconds
    found = pd.read_parquet(folder / "forecasts.parquet").rename(columns={"unique_id": "series"})
    found = found.astype({"series": "str", "ds": frame["ds"].dtype}).merge(frame[["series", "ds", "time"]])
    found = found.assign(**dict.fromkeys(COLUMNS, found["ensemble"]))
    return seconds, np.mean([window_scores(frame, task, held, found)["mase"] for held in windows])


def ours(name: str, models: list[str], folder: Path) -> tuple[float, float]:
    reading = measure([sys.executable, HERE / "suite.py", "--sets", name, "--models", *models], folder)
    return reading.seconds, float(reading.output.partition(f"`{name}` |")[2].split()[0])


def main() -> None:
    tasks = json.loads((SUITE / "tasks.json").read_bytes())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=list(tasks), metavar="NAME")
    parser.add_argument("--without-chronos", action="store_true")
    options, ratios = parser.parse_args(), []
    choices = [["default"], ["default", "chronos"]][: 2 - options.without_chronos]
    header(
        "Set",
        "AutoGluon",
        "MASE",
        *(cell for each in choices for cell in (" + ".join(each), "Ratio", "MASE")),
    )
    for name in options.sets:
        with tempfile.TemporaryDirectory() as scratch:
            seconds, error = autogluon(name, tasks[name], Path(scratch))
            found = [ours(name, models, Path(scratch)) for models in choices]
        ratios.append([(seconds / time, mase / error) for time, mase in found])
        cells = [cell for time, mase in found for cell in (f"{time:.1f} s", f"{seconds / time:.1f}x", mase)]
        row(f"`{name}`", f"{seconds:.0f} s", f"{error:.3f}", *cells)
    means = np.exp(np.log(ratios).mean(axis=0))
    row(
        "Geometric mean",
        "",
        "",
        *(cell for speed, mase in means for cell in ("", f"**{speed:.1f}x**", f"{mase:.3f} of its")),
    )


if __name__ == "__main__":
    main()
