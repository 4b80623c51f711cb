"""Score the public suite against the best known figures of Chronos-2, through the Python interface.

    python benchmarks/suite.py [--models default chronos] [--sets epf_de us_ili] [--earlier]

The last windows of each series are the test. One model is fitted on what precedes them, and forecasts each from all
that precedes it. `--earlier` cuts the test off first, for choosing among ideas; its ratios then mean little.
"""

import argparse
import json
import time

import numpy as np
import pandas as pd
from harness import SHARED, header, row

import foresail

SUITE = SHARED / "suite"
DECILES = np.arange(1, 10) / 10
COLUMNS = [f"q{100 * level:g}" for level in DECILES]


def history_before(frame: pd.DataFrame, task: dict, held: int) -> pd.DataFrame:
    """Without the last `held` rows of each series, but for a horizon of its known inputs."""
    history = frame[frame["left"] >= held - task["horizon"] * bool(task["known"])].copy()
    history.loc[history["left"] < held, ["value", *task["past"]]] = np.nan
    return history.drop(columns="left")


def window_scores(frame: pd.DataFrame, task: dict, held: int, forecast: pd.DataFrame) -> dict[str, float]:
    """MASE and SQL, and the MASE of seasonal naive, which also stands in for any time that was not forecast."""
    before, season = frame[frame["left"] >= held], task["season"]
    scale = before.groupby("series")["value"].diff(season).abs().groupby(before["series"]).mean()
    rows = frame[frame["left"].between(held - task["horizon"], held - 1)]
    back = season * np.ceil((held - rows["left"]) / season).astype(int)
    naive = frame.groupby("series")["value"].ffill().reindex(rows.index - back).to_numpy()
    rows = rows.assign(naive=naive, scale=rows["series"].map(scale)).query("scale > 0").dropna(subset="value")
    rows = rows.merge(forecast[["series", "time", *COLUMNS]], how="left")
    quantiles = rows[COLUMNS].apply(lambda column: column.fillna(rows["naive"]))
    errors = (rows[["value"]].to_numpy() - quantiles.to_numpy()) / rows[["scale"]].to_numpy()
    return {
        "mase": np.nanmean(np.abs(errors[:, 4])),
        "sql": np.nanmean(np.abs(errors) + errors * (2 * DECILES - 1)),
        "naive": ((rows["value"] - rows["naive"]).abs() / rows["scale"]).mean(),
    }


def read_set(name: str, task: dict, earlier: bool = False) -> pd.DataFrame:
    """With `left`, the number of rows that follow each in its series."""
    frame, test = pd.read_parquet(SUITE / f"{name}.parquet"), task["windows"] * task["horizon"]
    frame = frame.astype({"series": "str"}).sort_values(["series", "time"], ignore_index=True)
    frame["left"] = frame.groupby("series").cumcount(ascending=False) - test * earlier
    for column in frame[task["known"]].select_dtypes("number"):
        frame[column] = frame.groupby("series")[column].ffill().fillna(0)
    return frame


def score_set(name: str, task: dict, models: list[str], earlier: bool) -> pd.Series:
    frame, test = read_set(name, task, earlier), task["windows"] * task["horizon"]
    roles = {role: task[role] for role in ("known", "past", "static", "horizon")}
    started = time.perf_counter()
    model = foresail.fit(
        history_before(frame, task, test),
        target="value",
        time="time",
        quantiles=list(DECILES),
        models=models,
        **roles,
    )
    seconds, windows = time.perf_counter() - started, range(test, 0, -task["horizon"])
    scores = [
        window_scores(frame, task, held, foresail.forecast(model, history_before(frame, task, held)))
        for held in windows
    ]
    return pd.DataFrame(scores).assign(seconds=seconds).mean()


def main() -> None:
    tasks = json.loads((SUITE / "tasks.json").read_bytes())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["default"])
    parser.add_argument("--sets", nargs="+", default=list(tasks), choices=list(tasks), metavar="NAME")
    parser.add_argument("--earlier", action="store_true")
    options, ratios = parser.parse_args(), []
    header("Set", "MASE", "Against Chronos-2", "SQL", "Against Chronos-2", "Seconds to fit")
    for name in options.sets:
        task = tasks[name]
        found = score_set(name, task, options.models, options.earlier)
        if not options.earlier and abs(found["naive"] / task["seasonal_naive"] - 1) > 0.01:
            print(
                f"{name}: seasonal naive scores {found['naive']:.4f} here, and {task['seasonal_naive']} as published."
            )
        ratios.append([found[each] / task["chronos2"][each] for each in ("mase", "sql")])
        row(
            f"`{name}`",
            f"{found['mase']:.3f}",
            f"{ratios[-1][0]:.3f}",
            f"{found['sql']:.3f}",
            f"{ratios[-1][1]:.3f}",
            f"{found['seconds']:.0f}",
        )
    mase, sql = np.exp(np.log(ratios).mean(axis=0))
    row("Geometric mean", "", f"**{mase:.3f}**", "", f"**{sql:.3f}**", "")


if __name__ == "__main__":
    main()
