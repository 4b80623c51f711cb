"""Archive a small project, on simulated data, as the Foresail that is imported stores it."""

import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock, patch

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd
from markets import QUICK_AGENT, frame_of
from toys import foresail, shop, with_future, write_study

from foresail import __version__
from foresail.forecaster import blend
from foresail.trading.agent import Agent
from foresail.trading.exchange import Action
from foresail.trading.simulated import simulate

PROJECT = Path("/tmp/project")  # MLflow stores this path
BULKY = (".html", ".xlsx", ".svg", "backtest.csv", "07_model_output")  # and never read again
NETWORK = {"units": 3, "head": [4], "max_steps": 40, "learning_rate": 0.03}
TREES = {"n_estimators": 4, "max_depth": 2, "min_child_weight": 5}
COMMON = {"horizon": 7, "backtest": {"every": 14}, "retrain": {"promote": "always"}}
SHOP = COMMON | {
    "data": {
        "target": "sales",
        "past": ["visits"],
        "known": ["promotion"],
        "holidays": "KR",
        "simulated": True,
    },
    "models": {
        "linear": {},
        "croston": {},
        "xgboost": TREES,
        **dict.fromkeys(("mlp", "rnn", "lstm", "gru"), NETWORK),
        "relu_lstm": NETWORK | {"kind": "lstm", "activation": "relu", "recurrent_dropout": 0.1},
        "deep_gru": NETWORK | {"kind": "gru", "layers": 2, "recurrent_dropout": 0.1},
    },
    "search": {"method": "grid", "space": {"linear": {"alpha": [10, 1000]}}},
}
SHOP["search"]["space"] |= {name: {} for name in SHOP["models"] if name != "linear"}
LEVELS = COMMON | {
    "data": {"target": "sales", "series": "branch", "simulated": True},
    "features": {"scaling": "level", "strategy": "recursive", "window": 7},
    "models": {
        "xgboost": TREES,
        "jordan": NETWORK | {"kind": "rnn", "feedback": "output", "activation": "sigmoid"},
        "lstm": NETWORK | {"input_gate": "hard_sigmoid", "truncate": 3, "layers": 2, "seeds": 2},
    },
}
STOCK = {
    "kind": "trading",
    "data": {"simulated": True},
    "learners": ["dqn"],
    "modes": ["end_to_end"],
    "seeds": 1,
    "backtest": {"folds": 1},
    "agent": QUICK_AGENT,
}


def equal_weights(errors, *_, **__):
    """In place of the real choice, so that every model is stored and counts in the forecast."""
    return np.full(errors.shape[::2], 1 / len(errors))


def run(command, name, frame, settings):
    result = foresail(PROJECT, command, write_study(PROJECT, frame, name, **settings))
    assert result.exit_code in (0, 3), result.output


def anonymous(member):
    if member.name.endswith(BULKY):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    PROJECT.mkdir()
    blend._by_step = equal_weights
    sales = shop(200).round({"sales": 1, "visits": 1})
    for command, days in (("run", 170), ("forecast", 177), ("retrain", 184)):
        run(command, "shop", with_future(sales[:days], 7, "sales", "visits"), SHOP)
    sales[180:181][["date"]].assign(final=150).to_csv(PROJECT / "ours.csv", index=False)
    assert foresail(PROJECT, "override", "shop.yml", "ours.csv", "--reason", "a fair").exit_code in (0, 3)
    branches = [shop(100, seed)[["date", "sales"]].assign(branch=f"00{seed}") for seed in (1, 2)]
    run("run", "levels", pd.concat(branches).round({"sales": 1}), LEVELS)
    bars = frame_of(simulate("volume", 280, seed=1).bars)
    run("run", "stock", bars[:270], STOCK)
    for days, action in enumerate(("BUY", "HOLD", "HOLD", "HOLD", "SELL"), 270):  # the sale is left open
        with patch.object(Agent, "policy", return_value=Mock(return_value=Action[action])):
            run("paper", "stock", bars[:days], STOCK)
    (PROJECT / "later").mkdir()
    with_future(sales[:191], 7, "sales", "visits").to_csv(PROJECT / "later" / "shop.csv", index=False)
    bars[:275].to_csv(PROJECT / "later" / "stock.csv", index=False)
    with closing(sqlite3.connect(PROJECT / "mlflow.db")) as database:
        database.execute("VACUUM")
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz", preset=9) as archive:
        archive.add(PROJECT, ".", filter=anonymous)
    shutil.rmtree(PROJECT)


if __name__ == "__main__":
    main()
