"""mlforecast with LightGBM on the retail panel. Usage: run_retail.py whole|weekly FILE"""

import sys
import warnings

import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean

warnings.simplefilter("ignore")
work, path = sys.argv[1:]
HORIZON, COLUMNS = 28, {"id_col": "id", "time_col": "date", "target_col": "sales"}

sales = pd.read_parquet(path, read_dictionary=["id"]).astype({"sales": "float32"})
if work == "whole":
    model = MLForecast(
        {"forecast": LGBMRegressor(objective="tweedie", verbosity=-1)},
        freq="D",
        lags=[7, 14, 21, 28],
        lag_transforms={1: [RollingMean(7), RollingMean(28), RollingMean(112)]},
        date_features=["dayofweek", "month"],
        num_threads=2,
    )
    model.cross_validation(sales, 1, HORIZON, keep_last_n=120, **COLUMNS).to_parquet("backtest.parquet")
    model.fit(sales, keep_last_n=120, **COLUMNS).save("model")
    model.predict(HORIZON).to_parquet("forecast.parquet")
else:
    model = MLForecast.load("model")
    recent = sales[sales["date"] > sales["date"].max() - pd.Timedelta(days=120)]
    model.predict(HORIZON, new_df=recent).to_parquet("weekly.parquet")
