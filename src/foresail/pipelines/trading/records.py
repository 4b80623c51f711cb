"""What a trading run writes to MLflow."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from foresail.tracking.runs import Run
from foresail.trading.performance import verdict


def record(run: Run, dataset: str, data: Any, load: Any) -> None:
    """Log a dataset that has just been saved. `load(name)` gives another of the study's datasets."""
    if dataset == "agent_tuning" and data.searches:
        from foresail.tracking.trials import log_trials

        log_trials(run, data.searches)
    elif dataset == "scores":
        _record_strategies(run, data, load)
    elif dataset == "agent":
        with tempfile.TemporaryDirectory() as folder:
            data.save(Path(folder))
            run.store.client.log_artifacts(run.id, folder, "agent")
    elif dataset == "outputs" and "paper.csv" in data.files:
        newest = data.files["paper.csv"].iloc[-1]
        run.log(
            metrics=newest[["equity", "cash", "shares", "quantity", "filled"]].to_dict(),
            tags=newest[["date", "action", "status"]].to_dict() | {"data": data.schema.nature},
        )


def _record_strategies(run: Run, scores: pd.DataFrame, load: Any) -> None:
    """A child run for each agent and baseline, all with the same metrics so that Compare lines them up."""
    table, agents, losses = load("table"), load("agent_tuning").agents, load("ledgers").attrs["losses"]
    tags = {"fingerprint": table.fingerprint(), "data": table.schema.nature}
    for name, figures in scores.set_index("strategy").to_dict("index").items():
        selected = figures.pop("selected")
        child = run.child(name, tags)
        child.log(
            params={"strategy": name, **(agents[name].model_dump() if name in agents else {})},
            metrics=figures | {"train_loss": losses.get(name, [])},
        )
        child.end()
        if selected:
            run.log(metrics=figures, tags={"selected": name, "against_buy_and_hold": verdict(scores)})
