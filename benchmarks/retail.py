"""Simulated retail panels: one of the M5 competition's size beside mlforecast, and ten times its series on Dask.

Run with `python benchmarks/retail.py [m5 dask]` on a quiet machine with 16 GB.
"""

import argparse
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import FORESAIL, HERE, header, measure, peer, row, write_study
from simulated import retail_panel

HORIZON, WEEK = 28, pd.Timedelta(days=7)
OUTPUTS = Path("data/08_reporting/study")


def rmsse(forecasts: pd.DataFrame, sales: pd.DataFrame) -> float:
    """Scaled by the one-step changes before the forecast, as in the competition."""
    forecasts = forecasts.astype({"id": "str", "date": sales["date"].dtype})
    first, ids = forecasts["date"].min(), sales["id"].unique()
    before = sales.loc[sales["date"] < first, "sales"].to_numpy().reshape(len(ids), -1)
    rows = forecasts[["id", "date", "forecast"]].merge(sales[sales["date"] >= first])
    assert len(rows) == len(ids) * HORIZON
    errors = ((rows["forecast"] - rows["sales"]) ** 2).groupby(rows["id"]).mean()[ids]
    return float(np.sqrt(errors / (np.diff(before) ** 2).mean(axis=1)).mean())


def ours(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, engine="pyarrow").rename(columns={"series": "id", "time": "date"})
    return rows[rows["model"] == "selected"]


def written(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def m5(scratch: Path, series: int) -> None:
    """The last 28 days are kept from both, and score the forecast. The weekly run gets seven of them."""
    sales, path = retail_panel(series, 1500 + HORIZON), scratch / "sales.parquet"
    end = sales["date"].max() - 4 * WEEK
    sales[sales["date"] <= end].to_parquet(path, index=False)
    study = {"data": {"path": str(path), "series": "id", "simulated": True}, "horizon": HORIZON}
    folder, theirs = write_study(study, scratch / "ours"), [peer("nixtla")[0], HERE / "peers/run_retail.py"]
    whole = measure([*theirs, "whole", path], scratch), measure([FORESAIL, "run", "study.yml"], folder)
    sizes = written(scratch / "model"), written(folder)
    errors = [
        [
            rmsse(pd.read_parquet(scratch / f"{name}.parquet"), sales),
            rmsse(ours(folder / OUTPUTS / f"{name}.csv"), sales),
        ]
        for name in ("backtest", "forecast")
    ]
    sales[sales["date"] <= end + WEEK].to_parquet(path, index=False)
    weekly = measure([*theirs, "weekly", path], scratch), measure([FORESAIL, "forecast", "study.yml"], folder)

    header(f"{series:,} series of 1,500 days", "mlforecast", "Foresail", "Ratio")
    for label, figures, form in (
        ("Whole run, seconds", [each.seconds for each in whole], ".0f"),
        ("Its peak memory, GB", [each.gigabytes for each in whole], ".1f"),
        ("RMSSE of the backtest", errors[0], ".4f"),
        ("RMSSE of the forecast", errors[1], ".4f"),
        ("Weekly forecast, seconds", [each.seconds for each in weekly], ".0f"),
        ("Its peak memory, GB", [each.gigabytes for each in weekly], ".1f"),
    ):
        row(label, *(format(each, form) for each in figures), f"{figures[0] / figures[1]:.2f}")
    row("Written, GB", "", f"{sizes[1]:.2f}", "")


def dask(scratch: Path, series: int) -> None:
    """Two workers of 4 GB, of which one is killed while it is at work on a shard."""
    from distributed import Client, LocalCluster

    (scratch / "sales").mkdir()
    for first in range(0, 10 * series, series // 3):
        retail_panel(series // 3, 400, first).to_parquet(scratch / f"sales/{first}.parquet", index=False)
    peaks: dict[int, int] = {}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit="4GB", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        data = {"path": str(scratch / "sales"), "series": "id", "simulated": True}
        study = {"data": data, "horizon": HORIZON, "cluster": cluster.scheduler_address}
        folder, done = write_study(study, scratch / "ours"), threading.Event()
        watcher = threading.Thread(target=_watch, args=(client, folder, peaks, done))
        watcher.start()
        try:
            reading = measure([FORESAIL, "run", "study.yml"], folder)
        finally:
            done.set()
            watcher.join()
    count = pd.read_csv(folder / OUTPUTS / "forecast.csv", usecols=["series"])["series"].nunique()
    header(
        "Series forecast",
        "Seconds",
        "Workers seen",
        "Peak GB of a worker",
        "Of the main process",
        "Written, GB",
    )
    most = max(peaks.values()) / 2**30
    row(
        f"{count:,}",
        f"{reading.seconds:.0f}",
        len(peaks),
        f"{most:.1f}",
        f"{reading.gigabytes:.1f}",
        f"{written(folder):.1f}",
    )


def _watch(client, folder: Path, peaks: dict[int, int], done: threading.Event) -> None:
    nannies, killed = client.cluster.workers.values(), False
    while not done.is_set():
        for pid in filter(None, (each.pid for each in nannies)):
            try:
                peaks[pid] = max(peaks.get(pid, 0), psutil.Process(pid).memory_info().rss)
            except psutil.NoSuchProcess:
                continue
        if not killed and len([*folder.glob("data/02_intermediate/study/shards/*/*.parquet")]) > 2:
            psutil.Process(min(peaks)).kill()
            killed = True
            print("Killed a worker.", file=sys.stderr)
        time.sleep(0.3)


def main() -> None:
    parts = {"m5": (m5, 30_490), "dask": (dask, 30_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--share", type=float, default=1, help="of the series, for a quicker run")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name][0](Path(scratch), round(options.share * parts[name][1]))


if __name__ == "__main__":
    main()
