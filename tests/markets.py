"""Small markets and quick agents for the trading tests."""

import numpy as np
import pandas as pd

from foresail.data.sources import Sources
from foresail.trading.bars import FIELDS, Bars, read_bars
from foresail.trading.folds import Experiment, Fold, Folds, fit_fold_scalers
from foresail.trading.settings import TradingSettings
from foresail.trading.walk_forward import FoldTrainer

QUICK_AGENT = {"rounds": 2, "window": 5, "units": 4, "head": 8, "batch_size": 256, "learning_rate": 0.05}


def settings_of(**settings):
    return TradingSettings.parse({"data": {}, **settings})


def bars_of(rows):
    """From rows of date, open and close. An open of 0 is a halted day."""
    dates, opening, close = (np.array(column) for column in zip(*rows, strict=True))
    opening, close = opening.astype(float), close.astype(float)
    return Bars(dates.astype("datetime64[D]"), opening, close, close, close, np.ones(len(rows)))


def frame_of(bars):
    return pd.DataFrame({"date": bars.dates, **{name: getattr(bars, name) for name in FIELDS}})


def table_of(frame, **settings):
    settings = settings_of(**settings)
    return read_bars(Sources.from_frame(frame, settings.data), settings)


def experiment_of(bars, **settings):
    settings = settings_of(**settings)
    folds = Folds.plan(bars, settings.backtest)
    return Experiment(bars, folds, fit_fold_scalers(bars, folds), settings)


def trainer_of(bars, until, seed=0, **settings):
    """Training up to the day `until`, and trading on all the rest."""
    folds = Folds(all=(Fold(role="test", until=until, stop=len(bars) - 1),))
    return FoldTrainer(
        Experiment(bars, folds, fit_fold_scalers(bars, folds), settings_of(**settings)), 0, seed
    )
