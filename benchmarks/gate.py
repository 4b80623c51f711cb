"""The data gate's false alarms, detection rates and speed.

    python benchmarks/gate.py ../shared/data [CASE ...]

Each history is cut once a week, from its second year on, and the gate judges what was known at the cut. Cuts
are eight days apart in `--rotate` mode, so that they fall on every weekday. At every tenth cut each fault is
planted in the newest days.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import timed

from foresail.data.assembly import build_table
from foresail.data.gate.history import History
from foresail.data.gate.suite import check_table
from foresail.data.gate.target import measure_latest, scan_latest
from foresail.data.settings import DataSettings
from foresail.data.sources import read_sources
from foresail.data.spacing import Spacing
from foresail.data.table import Schema, Table

CLAIMS = {"path": "claims/nhis_national.csv", "target": "cold", "end": "2019-12-31"}
LOAD = {"path": "load/kpx_demand_*.csv"}
CASES = {
    "bdi": {"path": "bdi/panel.csv", "target": "bdi"},
    "load": {**LOAD, "holidays": "KR"},
    "load, no holidays": LOAD,
    "claims": {**CLAIMS, "holidays": "KR"},
    "claims, no holidays": CLAIMS,
    "claims 2020": {**CLAIMS, "holidays": "KR", "end": None},
    "asthma": {**CLAIMS, "target": "asthma", "holidays": "KR"},
    "eye, no holidays": {**CLAIMS, "target": "eye"},
    "bdi from 2000": {"path": "bdi/investing_bdi.csv", "target": "Price"},
    "clarksea": {"path": "bdi/clarksons_clarksea_weekly.xlsx"},
    "samsung": {"path": "stocks/005930_samsung.csv", "target": "Close"},
    "hyundai volume": {"path": "stocks/005380_hyundai_motor.csv", "target": "Volume"},
    "pjm": {"path": "load/pjm_comed.csv", "timezone": "America/Chicago", "stamps": "end"},
    "victoria": {"path": "load/victoria.csv", "time": "Time", "target": "Demand"},
    "smard": {
        "path": "load/smard_2024.csv",
        "time": "Datum von",
        "target": "Netzlast [MWh] Originalauflösungen",
        "timezone": "Europe/Berlin",
    },
    "temperature": {"path": "load/korea_temperature.csv"},
    "provinces": {
        "path": "claims/nhis_cold_by_province.csv",
        "series": "시도지역코드",
        "holidays": "KR",
        "end": "2019-12-31",
    },
    "m4": {"path": "panel/m4_hourly.parquet", "time": "time", "series": "series", "target": "value"},
}
FAULTS = [(factor, days) for factor in (0.5, 2, 0, 1000) for days in (7, 3, 1)]


def raised(table: Table, settings: DataSettings) -> dict[str, str]:
    """The message of a failed check of the newest stretch, by severity."""
    recent = History.of(table)
    measures = measure_latest(scan_latest(table, recent, settings), recent, table.schema.target, settings)
    return {each.severity: each.message for each in measures if each.value > each.limit}


def with_fault(table: Table, factor: float, days: int) -> Table:
    frame, target = table.frame.copy(), table.schema.target
    frame.loc[frame["time"] > frame["time"].max() - pd.Timedelta(days=days), target] *= factor
    return replace(table, frame=frame)


def replay(name: str, folder: Path, days_apart: int, verbose: bool) -> None:
    settings = DataSettings.parse({**CASES[name], "path": str(folder / CASES[name]["path"])})
    table = build_table(read_sources(settings), settings, 0)
    times = table.frame["time"]
    first = times.min() + min(pd.Timedelta(days=365), (times.max() - times.min()) / 2)
    if name == "claims 2020":
        first = pd.Timestamp("2020-01-01")
    monday = first.normalize() + pd.offsets.Week(weekday=0)
    cuts = pd.date_range(monday, times.max(), freq=f"{days_apart}D")
    stops, alerts, caught = 0, 0, []
    for number, cut in enumerate(cuts):
        seen = replace(table, frame=table.frame[times < cut])
        found = raised(seen, settings)
        stops += "stop" in found
        alerts += "alert" in found
        if verbose:
            for severity, message in found.items():
                print(f"  {cut.date()} {severity}: {message.partition('. ')[0]}")
        if number % 10 == 0:
            caught.append(["stop" in raised(with_fault(seen, *fault), settings) for fault in FAULTS])
    rates = " | ".join(
        "/".join(f"{rate:.0f}" for rate in row) for row in 100 * np.mean(caught, 0).reshape(4, 3)
    )
    print(f"| {name} | {len(cuts)} | {stops} ({stops / len(cuts):.1%}) | {alerts} | {rates} |", flush=True)


def time_check(series: int, steps: int, spacing: Spacing, freq: str, mean: float, repeats: int = 3) -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "series": np.repeat([f"s{number:05}" for number in range(series)], steps),
            "time": np.tile(pd.date_range("2018-01-01", periods=steps, freq=freq), series),
            "sales": random.poisson(mean, series * steps).astype(float),
            "price": random.lognormal(size=series * steps),
        }
    )
    table = Table(frame, Schema(target="sales", known=("price",), spacing=spacing))
    check = partial(check_table, table, DataSettings(path=("simulated",), holidays="KR"))
    seconds = timed(check, repeats)
    print(f"{series:,} x {steps:,} rows of mean {mean}: {seconds:.2f} s, {len(check().failures)} failures")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of: speed; {'; '.join(CASES)}")
    parser.add_argument("--rotate", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="list each stop and alert")
    arguments = parser.parse_args()
    print(
        "| History | Weeks | Stops | Alerts | Halved | Doubled | Zero | x1000 | (% caught: last 7/3/1 days)"
    )
    for name in arguments.cases or [*CASES, "speed"]:
        if name != "speed":
            replay(name, arguments.folder, 7 + arguments.rotate, arguments.verbose)
            continue
        hourly, daily = Spacing(unit="minute", count=60), Spacing(unit="day")
        print("With the import of Great Expectations:", end=" ")
        time_check(1, 100, daily, "D", 100, repeats=1)
        time_check(1, 50_000, hourly, "h", 100)
        for series, mean in ((500, 100), (5000, 100), (5000, 1)):
            time_check(series, 1100, daily, "D", mean)


if __name__ == "__main__":
    main()
