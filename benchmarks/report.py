"""What a report on many simulated series costs to write, open and search: python benchmarks/report.py [SERIES]

A model is trained on 100 series, whose results are then scaled at random to stand for the rest.
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import foresail
from foresail.data.gate.result import GateResult
from foresail.forecaster.aggregates import aggregate
from foresail.monitoring.status import Status
from foresail.report.findings import Findings
from foresail.report.publication import build_outputs
from foresail.report.settings import ReportSettings
from foresail.search.tuning import Tuning

TRAINED, DAYS = 100, 150
SEARCH = """() => {
    const box = document.querySelector("#finder input"), start = performance.now();
    box.value = "s0/i42";
    box.dispatchEvent(new Event("input"));
    return (performance.now() - start) / 1000;
}"""


def simulated(count: int) -> Findings:
    random, stores = np.random.default_rng(0), count // TRAINED
    names = [f"s{store}/i{item}" for store in range(stores) for item in range(TRAINED)]
    means = np.exp(random.normal(3, 1.3, (len(names), 1))) * np.resize(
        [1, 1.1, 1.2, 1.1, 1.4, 0.8, 0.5], DAYS
    )
    days = np.tile(pd.date_range("2024-01-01", periods=DAYS), len(names))
    history = pd.DataFrame(
        {"series": np.repeat(names, DAYS), "date": days, "sales": random.poisson(means).ravel()}
    )
    settings = {"target": "sales", "horizon": 28, "models": ["linear"], "workers": 1, "simulated": True}
    few = history.head(TRAINED * DAYS)
    model, backtest = foresail.fit(few, **settings), foresail.backtest(few, **settings)
    table = model.table(history)
    issued, tested = model.issue(table), backtest.forecasts
    tested = tested[tested["origin"] == tested["origin"].max()]
    copies = [
        tested.assign(series=tested["series"].str.replace("s0/", f"s{each}/")) for each in range(stores)
    ]

    def jittered(rows: pd.DataFrame) -> pd.DataFrame:
        """The untrained series repeat their last week, which would compress too well."""
        factors = random.uniform(0.9, 1.1, len(rows))
        return rows.assign(**rows.loc[:, "forecast":"hi95"].mul(factors, axis=0))

    week_before = jittered(issued.frame).assign(time=lambda rows: rows["time"] - pd.Timedelta(days=7))
    return Findings(
        name="simulated",
        settings=ReportSettings(),
        data=model.manifest.data,
        table=table,
        checks=GateResult(checks=()),
        forecaster=model,
        forecast=jittered(issued.frame),
        aggregates=aggregate(issued),
        backtest=replace(backtest, forecasts=pd.concat(copies, ignore_index=True)),
        tuning=Tuning(models=model.manifest.models),
        status=Status("1", week_before, pd.DataFrame()),
    )


def browse(path: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        meter = page.context.new_cdp_session(page)
        meter.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(path.as_uri())
        page.wait_for_selector("#chosen .main-svg")
        metrics = {each["name"]: each["value"] for each in meter.send("Performance.getMetrics")["metrics"]}
        print(f"open: {metrics['TaskDuration']:.1f} CPU s; search: {page.evaluate(SEARCH):.3f} s")


if __name__ == "__main__":
    findings = simulated(int(sys.argv[1]) if sys.argv[1:] else 30_000)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        outputs = build_outputs(findings)
        built = time.process_time()
        outputs.save(Path(folder))
        print(f"build: {built - start:.1f} CPU s; save: {time.process_time() - built:.1f} CPU s")
        print(
            *(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB" for path in Path(folder).iterdir()), sep="\n"
        )
        print(f"MLflow's page: {len(outputs.tracked['report.html'].encode()) / 1e6:.2f} MB")
        browse(Path(folder) / "report.html")
