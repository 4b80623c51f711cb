"""mlforecast on an exported task. Usage: run_nixtla.py WORK FOLDER [ARGUMENTS]

Each work prints the seconds of its timed part, which leaves out imports and reading.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from footprint import footprint

warnings.simplefilter("ignore")
work, folder, *arguments = sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]
task, table = json.loads((folder / "task.json").read_text()), pd.read_parquet(folder / "table.parquet")
horizon, season, origins = task["horizon"], task["season"], task["origins"]
# A past input is known only up to the origin, so it is read a horizon later.
for name in task["past"]:
    table[name] = table.groupby("unique_id")[name].pct_change().groupby(table["unique_id"]).shift(horizon)
table[task["past"]] = table[task["past"]].fillna(0)
columns = ["unique_id", "ds", "y", *task["known"], *task["past"]]


def forecaster():
    """XGBoost on seasonal differences, with lags, rolling means and the calendar."""
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import Differences, LocalStandardScaler
    from xgboost import XGBRegressor

    hourly, market = task["frequency"] == "60min", task["frequency"] == "B"
    day = 24 if hourly else 1
    return MLForecast(
        {"mlforecast": XGBRegressor(n_estimators=300, learning_rate=0.05, max_depth=6)},
        freq=task["frequency"],
        lags=sorted({1, 2, 3, *(day * days for days in (1, 2, 3, 4, 5, 6, 7, 14))}),
        lag_transforms={1: [RollingMean(7 * day)], day: [RollingMean(3 * day)]},
        date_features=["dayofweek", *([] if market else ["dayofyear"]), *(["hour"] if hourly else [])],
        target_transforms=[Differences([1 if market else season]), LocalStandardScaler()],
        num_threads=2,
    )


def backtest():
    model = forecaster()
    rows = table[table["step"] <= origins[-1] + horizon][columns]
    if "holiday" in rows:
        rows["holiday_a_season_ago"] = rows.groupby("unique_id")["holiday"].shift(season).fillna(0)
    every = int(np.diff(origins)[0]) if len(origins) > 1 else horizon
    started = time.perf_counter()
    forecasts = model.cross_validation(
        rows, len(origins), horizon, step_size=every, refit=False, static_features=[]
    )
    print(time.perf_counter() - started)
    forecasts[["unique_id", "ds", "mlforecast"]].to_parquet(folder / "forecasts.parquet")


def preprocess():
    from mlforecast import MLForecast

    model = MLForecast(
        [], freq=task["frequency"], lags=range(1, int(arguments[0]) + 1), date_features=["dayofweek"]
    )
    print(*footprint(lambda: model.preprocess(table[columns])))


{"backtest": backtest, "preprocess": preprocess}[work]()
