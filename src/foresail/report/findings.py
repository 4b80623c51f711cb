"""Everything that a forecasting report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.ledger import Issue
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
    tuning: Tuning
    status: Status
    issues: Sequence[Issue] = ()
    """The ledger of this line, ending with `forecast`."""
    tested: Backtest | None = None
    """The backtest that this run made, which is not `backtest` if its model was rejected."""

    @property
    def trained(self) -> bool:
        """Whether this run made `forecaster`."""
        return self.tested is self.backtest
