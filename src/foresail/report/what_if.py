"""The forecast under other known-ahead values, beside the base case."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from foresail.data.table import Table
from foresail.forecaster.forecaster import Forecaster
from foresail.forecaster.intervals import BOUNDS
from foresail.report.scenario import with_other_inputs


@dataclass(frozen=True)
class WhatIf:
    forecast: pd.DataFrame
    """series, origin, time, step, base, what_if, difference, and the what-if's bounds."""
    base: Table
    scenario: Table
    changes: dict[str, pd.Series]
    """For each input that was changed, whether it was in each row of the tables."""
    unseen: tuple[str, ...]
    """The changed inputs that leave the range of the training data."""


def what_if(forecaster: Forecaster, table: Table, inputs: str | Path | pd.DataFrame) -> WhatIf:
    """Forecast `table` as it is, and again with the known-ahead values in `inputs`. Nothing is stored."""
    base = forecaster.forecast(table)
    scenario = with_other_inputs(table, base, inputs, forecaster.manifest.data)
    other = forecaster.forecast(scenario)
    compared = base[["series", "origin", "time", "step"]].assign(
        base=base["forecast"], what_if=other["forecast"], difference=other["forecast"] - base["forecast"]
    )
    differs = {name: (scenario.frame[name] - table.frame[name]).abs() > 0 for name in table.schema.known}
    changes = {name: rows for name, rows in differs.items() if rows.any()}
    scaled, unseen = forecaster.scaled(table), []
    for name, changed in changes.items():
        at = scaled.panel.series[changed], scaled.column(name)
        position = (scenario.frame.loc[changed, name] - scaled.scalers.low[at]) / scaled.scalers.span[at]
        if not position.round(9).between(0, 1).all():
            unseen.append(name)
    return WhatIf(compared.join(other[list(BOUNDS)]), table, scenario, changes, tuple(unseen))
