"""Errors on the benchmark studies, beside the peers, and on further real series.

Run with `python benchmarks/accuracy.py [--studies bdi load] [--no-peers] [--no-further]`.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from harness import SHARED, benchmark_study, export_task, header, measure, peer, row, run_foresail, score_peer

PEERS = {
    "AutoGluon": ("autogluon", "ensemble"),
    "Chronos-2 alone": ("autogluon", "chronos"),
    "mlforecast": ("nixtla", "backtest"),
}
DATA = SHARED / "data"


def compare(name: str, scratch: Path, peers: bool) -> None:
    settings = benchmark_study(name)
    metric = settings["metric"]
    choices = {"default": ["default"]} | ({} if name == "bdi" else {"with chronos": ["default", "chronos"]})
    for label, models in choices.items():
        (seconds, *_), board = run_foresail(settings | {"models": models}, scratch / f"{name} {label}")
        if label == "default":
            baseline = board.loc[["naive", "seasonal_naive"], metric]
            row(f"{name}, {metric.upper()}", baseline.idxmin(), f"{baseline.min():.4g}", "", "")
        best = board.loc["selected"]
        row("", f"Foresail, {label}", f"{best[metric]:.4g}", f"{best['coverage80']:.0f}%", f"{seconds:.1f}")
    if name == "load":
        rows = pd.read_csv(scratch / "load default/data/08_reporting/study/backtest.csv")
        rows = rows[rows["time"].between("2018-10-29", "2018-11-26")]
        errors = (100 * (rows["forecast"] / rows["actual"] - 1).abs()).groupby(rows["model"]).mean()
        row(
            "",
            "four weeks from 2018-10-29",
            f"{errors['selected']:.4g} (naive {errors['seasonal_naive']:.4g})",
            "",
            "",
        )
    export_task(settings, scratch / name)
    for label, (library, work) in PEERS.items() if peers else ():
        seconds = measure(peer(library, work, scratch / name), scratch).seconds
        row("", label, f"{score_peer(scratch / name).popitem()[1]:.4g}", "", f"{seconds:.1f}")


def further_studies() -> dict[str, dict]:
    bdi, load, claims = (benchmark_study(name) for name in ("bdi", "load", "claims"))
    temperature = {"path": str(DATA / "load/korea_temperature.csv"), "columns": "temperature"}
    victoria = {"time": "Time", "target": "Demand", "timezone": "Australia/Melbourne", "holidays": "AU-VIC"}
    pjm = {"timezone": "America/Chicago", "stamps": "end", "holidays": "US"}
    provinces = {"time": "날짜", "series": "시도지역코드", "target": "발생건수(건)"}
    return {
        "BDI, steps 1 to 60, 2015 to 2019": bdi
        | {
            "data": bdi["data"] | {"end": None},
            "horizon": 60,
            "backtest": {"start": "2015-01-01", "every": 5},
        },
        "Load with observed temperature": load
        | {"data": load["data"] | {"known": "temperature", "join": temperature}},
        "Victoria, a week ahead": {
            "data": {"path": str(DATA / "load/victoria.csv"), **victoria},
            "metric": "mape",
        },
        "PJM ComEd, a week ahead": {
            "data": {"path": str(DATA / "load/pjm_comed.csv"), **pjm},
            "metric": "mape",
        },
        "Claims by province, 2019": claims
        | {"data": claims["data"] | {"path": str(DATA / "claims/nhis_cold_by_province.csv"), **provinces}},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="*", default=["bdi", "load", "claims", "m4"])
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--further", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        header("Study", "Model", "Error", "80% range covers", "Seconds")
        for name in options.studies:
            compare(name, Path(folder), options.peers)
        header("Further study", "Metric", "Better baseline", "Foresail", "80% range covers")
        for number, (label, settings) in enumerate(further_studies().items() if options.further else ()):
            board = run_foresail(settings, Path(folder) / str(number))[1]
            errors, covered = board[settings["metric"]], board.loc["selected", "coverage80"]
            baseline = errors[["naive", "seasonal_naive"]].min()
            row(
                label,
                settings["metric"].upper(),
                f"{baseline:.4g}",
                f"{errors['selected']:.4g}",
                f"{covered:.0f}%",
            )


if __name__ == "__main__":
    main()
