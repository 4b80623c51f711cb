"""Inputs that no longer behave as they did."""

import numpy as np
import pandas as pd

from foresail.data.table import Table
from foresail.monitoring.accuracy import window_steps
from foresail.monitoring.status import Alert

_MIN_WINDOWS = 12
_BEYOND_RANGE = 0.5
_BEYOND_JUMP = 2.0


def drift_alerts(table: Table, trained_until: pd.Timestamp) -> list[Alert]:
    """Each input's mean over the series, in the last week, against its earlier history."""
    schema, frame, steps = table.schema, table.frame, window_steps(table.schema.spacing)
    inputs = [*schema.past, *schema.known]
    means = frame[frame[schema.target].notna()].groupby("time")[inputs].mean()
    found = (
        (name, _drift(means[name].dropna(), steps, trained_until, name in schema.past)) for name in inputs
    )
    return [Alert(kind="drift", message=f"The input '{name}' {what}.") for name, what in found if what]


def _drift(values: pd.Series, steps: int, trained_until: pd.Timestamp, measured: bool) -> str | None:
    if len(values) < _MIN_WINDOWS * steps:
        return None
    earlier, level = values.iloc[:-steps], values.iloc[-steps:].mean()
    learned = earlier[earlier.index <= trained_until]
    low, high = learned.min(), learned.max()
    if level < low - _BEYOND_RANGE * (high - low) or level > high + _BEYOND_RANGE * (high - low):
        return (
            f"now averages {level:.4g}, far outside the {low:.4g} to {high:.4g} that the model learned from"
        )
    levels = earlier.rolling(steps).mean()
    if abs(level - levels.iloc[-1]) > _BEYOND_JUMP * levels.diff(steps).abs().max() > 0:
        return f"moved from {levels.iloc[-1]:.4g} to {level:.4g}, over twice its largest earlier move"
    runs = np.bincount((values.diff() != 0).cumsum())
    if measured and runs[-1] >= max(2 * steps, 2 * runs[:-1].max()) and len(runs) > 2:
        return f"has stood at {values.iloc[-1]:.4g} for {runs[-1]} steps, as if it were no longer updated"
    return None
