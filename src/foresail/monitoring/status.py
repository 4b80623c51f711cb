"""How the issued forecasts are faring, for the report."""

from dataclasses import dataclass

import pandas as pd

from foresail.options import Options


class Alert(Options):
    kind: str
    message: str


@dataclass(frozen=True)
class Status:
    version: str
    """Of the model that made this forecast."""
    previous: pd.DataFrame
    """The forecast issued before this one, with the columns of forecast.csv; empty if there was none."""
    scored: pd.DataFrame
    """Issued forecasts whose actuals have arrived, with the columns of backtest.csv and `version`."""
    alerts: tuple[Alert, ...] = ()
    decision: str | None = None
    """What the promotion gate did in this run, in a sentence."""
