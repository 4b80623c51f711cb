"""AutoGluon-TimeSeries on an exported task. Usage: run_autogluon.py ensemble|chronos|predict FOLDER"""

import json
import sys
from pathlib import Path

import pandas as pd
from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

work, folder = sys.argv[1], Path(sys.argv[2])
task, table = json.loads((folder / "task.json").read_text()), pd.read_parquet(folder / "table.parquet")
horizon, known, static = task["horizon"], task["known"], task["static"]

CHRONOS = {
    "Chronos2": {
        "model_path": "amazon/chronos-2",
        # A market's next day needs no long memory, and a short one is four times quicker.
        "context_length": 512 if task["frequency"] == "B" else 2048,
        # Origins are sent together as series, and must not see each other's futures.
        "cross_learning": len(task["origins"]) == 1,
    }
}
# The models of the preset `medium_quality`, with the full Chronos-2 as the pretrained one.
ENSEMBLE = {
    "SeasonalNaive": {},
    "ETS": {},
    "Theta": {},
    "RecursiveTabular": {},
    "DirectTabular": {},
    **CHRONOS,
}


def frame(rows: pd.DataFrame) -> TimeSeriesDataFrame:
    kinds = rows.groupby("unique_id")[static].first().reset_index() if static else None
    rows = rows.drop(columns=["step", *static])
    return TimeSeriesDataFrame(rows, kinds, id_column="unique_id", timestamp_column="ds")


def predict(predictor: TimeSeriesPredictor, origins: list[int]) -> pd.DataFrame:
    """Every origin as a series of its own, in one call, which is the quickest way."""
    past, future = [], []
    for origin in origins:
        rows = table.assign(unique_id=table["unique_id"] + f"@{origin}")
        past.append(rows[rows["step"] <= origin])
        future.append(rows[rows["step"].between(origin + 1, origin + horizon)])
    ahead = frame(pd.concat(future))[known] if known else None
    forecasts = pd.DataFrame(predictor.predict(frame(pd.concat(past)), ahead)).reset_index()
    ids = forecasts["item_id"].str.rpartition("@")[0]
    return pd.DataFrame({"unique_id": ids, "ds": forecasts["timestamp"], work: forecasts["0.5"]})


if work == "predict":
    predict(TimeSeriesPredictor.load(folder / "ensemble"), task["origins"][-1:])
else:
    predictor = TimeSeriesPredictor(
        target="y",
        known_covariates_names=known,
        prediction_length=horizon,
        freq=task["frequency"],
        eval_metric=task["metric"].upper(),
        eval_metric_seasonal_period=task["season"],
        path=folder / work,
        verbosity=0,
    )
    training = frame(table[table["step"] <= task["origins"][0]])
    if work == "chronos":
        predictor.fit(training, hyperparameters=CHRONOS, skip_model_selection=True)
    else:
        # One window of a lone series is too little to choose an ensemble on.
        windows = 1 if table["unique_id"].nunique() > 1 else min(max(100 // horizon, 4), 30)
        predictor.fit(training, hyperparameters=ENSEMBLE, num_val_windows=windows, refit_every_n_windows=None)
    predict(predictor, task["origins"]).to_parquet(folder / "forecasts.parquet")
