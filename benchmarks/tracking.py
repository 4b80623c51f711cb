"""MLflow's share of a first `foresail run` that searches XGBoost's settings on the claims study.

Run with `python benchmarks/tracking.py [--trials 200] [--repeats 3]` on a quiet machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from harness import HERE, benchmark_study, measure


class Share(NamedTuple):
    """Median wall seconds."""

    whole: float
    mlflow: float
    """Its imports, the creation of its database, and every tracking and registry call."""
    set_up: float
    """The imports and the creation alone, which do not grow with the trials."""


def mlflow_share(scratch: Path, repeats: int, trials: int = 200) -> Share:
    """Each run has a new folder, and so a new database and no journal to resume from."""
    study = benchmark_study("claims") | {"models": ["xgboost"], "search": {"trials": trials}}
    readings = []
    for _ in range(repeats):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "study.yml").write_text(yaml.safe_dump({"study": study}), encoding="utf-8")
        reading = measure([sys.executable, HERE / "mlflow_probe.py", "run", "study.yml"], folder)
        set_up, calls = map(float, reading.output.split()[-2:])
        readings.append((reading.seconds, set_up + calls, set_up))
    return Share(*np.median(readings, axis=0).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        share = mlflow_share(Path(name), options.repeats, options.trials)
    print(
        f"MLflow takes {share.mlflow:.2f} s of {share.whole:.1f} s ({share.mlflow / share.whole:.1%}), of which "
        f"{share.set_up:.2f} s is imports and creating the database."
    )
