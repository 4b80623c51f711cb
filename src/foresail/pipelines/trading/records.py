"""What a trading run writes to MLflow."""

from typing import Any

import pandas as pd

from foresail.pipelines.trading.study import TradingStudy
from foresail.report.outputs import Outputs
from foresail.report.text import Text
from foresail.tracking.runs import FIRST, Run
from foresail.tracking.tables import log_backtest_period, table_tags
from foresail.tracking.trials import log_trials
from foresail.trading.bars import Bars
from foresail.trading.performance import verdict
from foresail.trading.settings import BASELINES, BUY_AND_HOLD

TRAINING_SETTINGS = {"agent", "learners", "modes", "seeds", "threshold", "search", "backtest"}
"""Logged here and as they were used, which may not be as the study gives them."""

_METRIC = "annual_return"
_STANDING = {"beats": "beats", "ahead": "ahead, within luck", "behind": "behind"}


def record(run: Run, study: TradingStudy, dataset: str, data: Any, load: Any) -> None:
    """Log a dataset that has just been saved. `load(name)` gives another of the study's datasets."""
    if dataset == "agent_tuning":
        log_trials(run, data.searches)
    elif dataset == "scores":
        _record_strategies(run, study, data, load)
    elif dataset == "agent":
        run.log(params={"agent": data.manifest.settings.model_dump()})
        with run.folder("agent") as folder:
            data.save(folder)
    elif dataset == "outputs" and "paper.csv" in data.files:
        _record_paper_day(run, data, load("agent").manifest)


def _record_strategies(run: Run, study: TradingStudy, scores: pd.DataFrame, load: Any) -> None:
    """A child run for each agent and baseline, all with the same metrics so that Compare lines them up."""
    table, agents, ledgers = load("table"), load("agent_tuning").agents, load("ledgers")
    days, dates = ledgers.loc[ledgers["role"] == "test", "day"], Bars.of(table).dates
    log_backtest_period(run, dates[days.min()], dates[days.max()], table.fingerprint(), study.data)
    run.log(params=study.model_dump(mode="json", include=TRAINING_SETTINGS - {"agent"}))
    board = scores.set_index("strategy").to_dict("index")
    for rank, (name, figures) in reversed(list(enumerate(board.items(), 1))):
        selected = figures.pop("selected")
        figures[f"{FIRST}{_METRIC}"] = figures[_METRIC]
        earned = f"{figures[_METRIC]:+.1f}% a year" + (
            "" if name == BUY_AND_HOLD else f" against {board[BUY_AND_HOLD][_METRIC]:+.1f}% for buy-and-hold"
        )
        child = run.contestant(name, rank, table_tags(table))
        child.log(
            params={"strategy": name, **(agents[name].model_dump() if name in agents else {})},
            metrics=figures | {"rank": rank, "train_loss": ledgers.attrs["losses"].get(name, [])},
            description=f"{earned}."
            + (" It was selected on validation for paper trading." if selected else ""),
        )
        child.end_after(0)  # the agents are trained together, and have no times of their own
        if selected:
            tags = verdict_tags(scores, name)
            description = f"{tags['verdict']} The selected agent, {name}, returned {earned}."
            run.log(metrics=figures, tags=tags, description=description)


def verdict_tags(scores: pd.DataFrame, selected: str) -> dict[str, str]:
    """The report's headline is about all the agents, and the best in the test need not be the selected one."""
    own = verdict(scores[scores["strategy"].isin([selected, *BASELINES])])
    return {
        "verdict": Text()(f"trading.{verdict(scores)}"),
        "selected": selected,
        "against_buy_and_hold": _STANDING[own],
    }


def _record_paper_day(run: Run, outputs: Outputs, manifest: Any) -> None:
    newest = pd.DataFrame(outputs.files["paper.csv"]).iloc[-1]
    run.extend_name(f"to {newest['date']}")
    run.log(
        params={"agent": manifest.settings.model_dump(), "data.last_time": newest["date"]},
        metrics=newest[["equity", "cash", "shares", "quantity", "filled"]].to_dict(),
        tags=newest[["date", "action", "status"]].to_dict()
        | {"data": outputs.schema.nature, "selected": manifest.design.name},
        description=outputs.summary.replace("\n", " "),
    )
