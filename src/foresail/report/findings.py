"""Everything that a forecasting report is made from."""

from dataclasses import dataclass

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.status import Status
from foresail.report.settings import ReportSettings
from foresail.search.tuning import Tuning


@dataclass(frozen=True)
class Findings:
    """`backtest` and `tuning` are those of the run that trained `forecaster`."""

    name: str
    settings: ReportSettings
    table: Table
    checks: GateResult
    forecaster: Forecaster
    forecast: pd.DataFrame
    backtest: Backtest
    tuning: Tuning | None = None
    status: Status | None = None
    trained: bool = True
    """Whether this run made `backtest`. If not, the backtest's files stay as they are."""
