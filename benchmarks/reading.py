"""The time to read simulated files, beside pandas.read_csv with date parsing.

Run with `python benchmarks/reading.py`.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import timed

from foresail.data.assembly import build_table
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, read_sources, understand

REPEATS = 7


def simulate(series: int, steps: int, step: str) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"time": np.tile(pd.date_range("2015-01-01", periods=steps, freq=step), series)})
    if series > 1:
        frame["id"] = np.repeat([f"S{number:05}" for number in range(series)], steps)
    return frame.assign(value=random.normal(5000, 900, len(frame)).round(2))


def time_file(label: str, frame: pd.DataFrame, path: Path) -> None:
    frame.to_csv(path, index=False)
    settings = DataSettings.parse({"path": path, "series": "id" if "id" in frame else None})
    pandas = timed(partial(pd.read_csv, path, parse_dates=["time"]), REPEATS)
    read = timed(lambda: understand(read_sources(settings), settings), REPEATS)
    table = timed(lambda: build_table(read_sources(settings), settings), REPEATS)
    print(f"| {label} | {pandas:.2f} s | {read:.2f} s ({read / pandas:.1f}x) | {table:.2f} s |", flush=True)


def main() -> None:
    print("| File | pandas.read_csv | Read | Read and build the table |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "simulated.csv"
        time_file("1 series of 1,000,000 minutes", simulate(1, 1_000_000, "min"), path)
        time_file("100 series of 10,000 hours", simulate(100, 10_000, "h"), path)
        time_file("1,000 series of 1,000 days", simulate(1000, 1000, "D"), path)
        time_file("5,000 series of 1,100 days", simulate(5000, 1100, "D"), path)
    request, settings = simulate(1, 3000, "h").astype({"time": str}), DataSettings()
    schema = build_table(Sources.from_frame(request, settings), settings).schema
    served = timed(lambda: build_table(Sources.from_frame(request, settings), settings, 24, schema), 21)
    print(f"\nA frame of 3,000 rows to a table, with a stored schema: {1000 * served:.1f} ms")


if __name__ == "__main__":
    main()
