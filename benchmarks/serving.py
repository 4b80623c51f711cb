"""Many requests at once to `foresail serve`, each checked against the batch forecast.

    python benchmarks/serving.py ../shared/data [--requests 2000] [--clients 8] [--models default]

Trains the next-day BDI study in a scratch folder. A request holds the last 500 days of seven columns as CSV.
"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import yaml
from harness import FORESAIL, serving

PAST = ["bci", "bpi", "bsi", "bhsi", "capesize_4tc", "brent"]
NUMBERS = ["forecast", "lo80", "hi80", "lo95", "hi95"]
END, ROWS = "2017-07-31", 500


def measure(address: str, body: str, batch: np.ndarray, requests: int, clients: int) -> None:
    def ask(count: int) -> list[tuple[float, httpx.Response]]:
        answers = []
        with httpx.Client(timeout=60, headers={"Content-Type": "text/csv"}) as client:
            for _ in range(count):
                started = time.perf_counter()
                response = client.post(f"{address}/invocations", content=body)
                answers.append((time.perf_counter() - started, response))
        return answers

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = [each for part in pool.map(ask, [requests // clients] * clients) for each in part]
    rate, latency = len(answers) / (time.perf_counter() - started), [1000 * seconds for seconds, _ in answers]
    served = [
        [[row[name] for name in NUMBERS] for row in r.json()["predictions"]]
        for _, r in answers
        if r.is_success
    ]
    print(
        f"{len(answers)} requests from {clients} clients: {len(answers) - len(served)} errors, {rate:.0f} a second, "
        f"median {np.median(latency):.0f} ms, 99th percentile {np.percentile(latency, 99):.0f} ms, "
        f"furthest from the batch forecast {np.abs(np.array(served) / batch - 1).max():.1e}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--models", default="default")
    arguments = parser.parse_args()
    file = (arguments.data / "bdi" / "panel.csv").resolve()
    data = {"path": str(file), "time": "date", "target": "bdi", "past": PAST, "end": END}
    study = {"data": data, "horizon": 1, "metric": "mape", "models": arguments.models}
    history = pd.read_csv(file).query("date <= @END")[["date", "bdi", *PAST]].tail(ROWS).to_csv(index=False)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bdi.yml").write_text(yaml.safe_dump({"bdi": study}))
        subprocess.run([FORESAIL, "run", "bdi.yml"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        expected = pd.read_csv(Path(folder, "data/08_reporting/bdi/forecast.csv"))[NUMBERS].to_numpy()
        with serving("bdi.yml", Path(folder)) as address:
            measure(address, history, expected, 100, 1)
            measure(address, history, expected, arguments.requests, arguments.clients)
