"""Everything about scale that is learned from a fold's training rows, and from nothing later."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save_file

from foresail.features.panel import Panel

_LOG_KNEE = 0.02  # as a share of the mean size; asinh(value / knee) is a logarithm well above the knee
_PROBE_ROWS = 200_000
MIN_TRAINING_VALUES = 12


@dataclass(frozen=True)
class Scalers:
    """For S series and C columns: the target, the past inputs, then the known inputs."""

    names: tuple[str, ...]
    low: np.ndarray
    """[S, C] training minimum."""
    span: np.ndarray
    """[S, C] training maximum less minimum; 1 for a constant column."""
    knee: np.ndarray
    """[S, C] size below which `compress` is linear rather than logarithmic."""
    move: np.ndarray
    """[S, C] mean absolute compressed change from one step to the next."""
    unit: np.ndarray
    """[S] mean absolute compressed change from the anchor, over the horizon."""
    step_unit: np.ndarray
    """[horizon] how that change grows with the step, relative to `unit`."""
    learnable: np.ndarray
    """[S] whether the series had enough training values; the others are forecast by their anchor."""
    anchor_period: int
    """Changes are measured from the value this many steps before the time forecast; 1 is the last value."""
    years: float
    """Length of the training history."""

    @classmethod
    def fit(cls, panel: Panel, rows: np.ndarray) -> "Scalers":
        """Fit on `rows`, which are sorted and contiguous within each series."""
        size = len(panel.names)
        values = np.column_stack([column[rows] for column in (panel.target, *panel.inputs.values())])
        series = panel.series[rows]
        grouped = pd.DataFrame(values).groupby(series)
        low, high = (each.reindex(range(size)).to_numpy() for each in (grouped.min(), grouped.max()))
        typical = np.column_stack([panel.per_series_mean(rows, np.abs(column)) for column in values.T])
        knee = knee_for(low, typical)
        moves = np.abs(np.diff(compress(values, knee[series]), axis=0))
        moves[np.diff(series) != 0] = np.nan
        move = np.column_stack([panel.per_series_mean(rows[1:], column) for column in moves.T])
        counts = np.bincount(series, np.isfinite(values[:, 0]), size)
        learnable = counts >= max(MIN_TRAINING_VALUES, min(2 * panel.task.season, counts.max() / 2))
        period, unit, step_unit = _choose_anchor(panel, rows[learnable[series]], knee[:, 0])
        return cls(
            names=tuple(panel.names),
            low=np.nan_to_num(low),
            span=_positive(high - low),
            knee=knee,
            move=_positive(move),
            unit=unit,
            step_unit=step_unit,
            learnable=learnable,
            anchor_period=period,
            years=float(np.bincount(series).max() / panel.schema.spacing.steps_per_year),
        )

    @property
    def seasonal(self) -> bool:
        return self.anchor_period > 1

    def for_series(self, names: np.ndarray) -> "Scalers":
        """These scalers in the order of `names`. A series they never saw is not learnable."""
        position = pd.Index(self.names).get_indexer(names)
        picked = {name: getattr(self, name)[position] for name in ("low", "span", "knee", "move", "unit")}
        return replace(
            self, names=tuple(names), learnable=self.learnable[position] & (position >= 0), **picked
        )

    def save(self, path: Path) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: np.ascontiguousarray(v) for name, v in values.items() if isinstance(v, np.ndarray)}
        save_file(arrays, path, {name: json.dumps(v) for name, v in values.items() if name not in arrays})

    @classmethod
    def load(cls, path: Path) -> "Scalers":
        with safe_open(path, "numpy") as file:
            values = {name: json.loads(text) for name, text in file.metadata().items()}
            values |= {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        values["names"] = tuple(values["names"])
        return cls(**values)


def knee_for(lowest: np.ndarray, typical_size: np.ndarray) -> np.ndarray:
    """Positive series are taken in logarithms; those that reach zero stay nearly linear."""
    return _positive(np.where(lowest > 0, _LOG_KNEE, 1.0) * typical_size)


def compress(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """A logarithm that also takes zeros and negative values."""
    return np.arcsinh(values / knee)


def expand(compressed: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return np.sinh(compressed) * knee


def seasonal_offset(steps: np.ndarray, period: int) -> np.ndarray:
    """Offset from the origin, at most 0, of the latest time a whole number of periods before each step."""
    return -(-steps % period)


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, 1.0)


def _choose_anchor(panel: Panel, rows: np.ndarray, knee: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """The period whose naive forecast errs least in training, its error by series, and its error by step."""
    reach = panel.task.reach
    age = rows - panel.first[panel.series[rows]]
    periods = [1, *(period for period in panel.periods if 1 < period <= age.max(initial=0) / 2)]
    rows, age = rows[age >= periods[-1]], age[age >= periods[-1]]
    # A random step for each row estimates the error over the horizon without visiting every pair.
    random = np.random.default_rng(0)
    probes = random.integers(len(rows), size=max(_PROBE_ROWS, 100 * len(knee))) if len(rows) else rows
    rows, steps = rows[probes], random.integers(1, np.minimum(reach, age[probes]) + 1)
    series = panel.series[rows]
    actual = compress(panel.target[rows], knee[series])
    errors = {}
    for period in periods:
        anchor = np.maximum(rows - steps + seasonal_offset(steps, period), panel.first[series])
        history = panel.latest if period == 1 else panel.usual
        errors[period] = np.abs(actual - compress(history[anchor], knee[series]))
    units = {period: np.fmax(panel.per_series_mean(rows, error), 1e-6) for period, error in errors.items()}
    best = min(periods, key=lambda period: np.log(units[period]).mean())
    relative = pd.Series(errors[best] / units[best][series]).groupby(steps).mean()
    by_step = relative.reindex(range(1, reach + 1)).ffill().fillna(1.0).cummax().clip(lower=0.05)
    return best, units[best], by_step.to_numpy()
