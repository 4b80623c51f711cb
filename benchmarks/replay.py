"""The claims study replayed a week at a time through 2019 and 2020, against its first model left frozen.

python benchmarks/replay.py ../shared/data [--models linear] [--target cold] [--retrain-every WEEKS]
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import yaml
from click.testing import CliRunner

from foresail.cli import main
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

SUNDAYS = pd.date_range("2018-12-30", "2020-09-27", freq="W-SUN")
DROP = pd.Timestamp("2020-02-16")


def run_week(command: str, file: Path, target: str, models: str, end: pd.Timestamp) -> tuple[str, list[str]]:
    """The gate's decision and the kinds of alert, with the data up to `end`."""
    data = {"path": str(file), "time": "date", "target": target, "holidays": "KR", "end": f"{end:%Y-%m-%d}"}
    study = {"data": data, "horizon": 28, "metric": "wape", "models": models, "workers": 1}
    Path("claims.yml").write_text(yaml.safe_dump({"claims": study}))
    result = CliRunner().invoke(main, [command, "claims.yml"], catch_exceptions=False)
    if result.exit_code not in (0, 3):
        return "stopped", [result.output]
    decision = Decision.model_validate_json(Path("data/06_models/claims/decision.json").read_bytes())
    return decision.outcome if command == "retrain" else "not retrained", [
        alert.kind for alert in Status.load(Path("data/07_model_output/claims/status")).alerts
    ]


def replay(file: Path, target: str, models: str, retrain_every: int) -> None:
    weeks = []
    for week, end in enumerate(SUNDAYS):
        command = "forecast" if week % retrain_every else "retrain"
        weeks.append((end, *run_week(command, file, target, models, end)))
        print(f"{end:%Y-%m-%d}", *weeks[-1][1:], flush=True)
    alerted = [end for end, _, kinds in weeks if kinds]
    print("Decisions:", pd.Series([outcome for _, outcome, _ in weeks]).value_counts().to_dict())
    print("Weeks with alerts in 2019:", sum(end.year == 2019 for end in alerted))
    print("First alert from the drop on:", next((f"{end:%Y-%m-%d}" for end in alerted if end >= DROP), None))

    history, first = pd.read_csv(file, parse_dates=["date"]), Registry(Store(Path.cwd()), "claims").load("1")
    issued = Status.load(Path("data/07_model_output/claims/status")).scored
    frozen = pd.concat(first.forecast(history[history["date"] <= end]) for end in issued["origin"].unique())
    both = issued.merge(frozen, on=["origin", "time"], suffixes=("", "_frozen"))
    for year, rows in both.groupby(both["time"].dt.year):
        wape = (
            rows[["forecast", "forecast_frozen"]].sub(rows["actual"], axis=0).abs().sum()
            / rows["actual"].sum()
        )
        print(f"WAPE in {year}: retrained {wape['forecast']:.2%}, frozen {wape['forecast_frozen']:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", default="default")
    parser.add_argument("--target", default="cold")
    parser.add_argument("--retrain-every", type=int, default=1)
    arguments = parser.parse_args()
    source = (arguments.data / "claims" / "nhis_national.csv").resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        replay(source, arguments.target, arguments.models, arguments.retrain_every)
