"""Where history is cut: validation folds, then the backtest, then one fit on everything."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from foresail.data.times import parse_bound, spell
from foresail.errors import ForesailError
from foresail.evaluation.settings import BacktestSettings, ValidationSettings
from foresail.features.panel import Panel
from foresail.features.scalers import MIN_TRAINING_VALUES
from foresail.options import Options

Role = Literal["validation", "test", "final"]

_VALIDATION_ROWS = 150_000
_FEWEST_ORIGINS = 24
_TEST_ROWS = 200_000
MAX_BACKTEST_ROWS = 20_000_000


class Fold(Options):
    """One fit, on the times from `since` to `until`, and the origins it forecasts from.

    All are positions on the panel's timeline, and no origin is earlier than `until`.
    """

    role: Role
    since: int
    until: int
    origins: tuple[int, ...] = ()

    def training_rows(self, panel: Panel) -> np.ndarray:
        rows = np.flatnonzero((panel.tick >= self.since) & (panel.tick <= self.until))
        return rows[rows <= panel.last[panel.series[rows]]]

    def origin_rows(self, panel: Panel) -> np.ndarray:
        """Rows at the origins with a whole horizon after them, in time order."""
        rows = np.flatnonzero(np.isin(panel.tick, self.origins))
        rows = rows[rows + panel.task.horizon <= panel.last[panel.series[rows]]]
        return rows[np.argsort(panel.tick[rows], kind="stable")]


def plan_folds(panel: Panel, backtest: BacktestSettings, validation: ValidationSettings) -> tuple[Fold, ...]:
    """The folds in time order. They depend on the times in the data and never on its values."""
    newest = int(panel.tick[panel.last].max())
    stride = _stride(panel)
    last_seen = _last_before(panel.timeline, backtest.start, panel) if backtest.start else newest
    steps = np.arange(last_seen % stride, newest + 1, stride)

    def positions(chosen: np.ndarray) -> np.ndarray:
        return (steps[chosen, None] + np.arange(1 - stride, 1)).ravel()

    origins = _test_origins(panel, backtest, panel.timeline[steps])
    group = len(origins) if backtest.refit == "never" else backtest.refit
    earlier = _validation_origins(panel, validation, origins[0])
    validating = np.array_split(earlier, min(validation.folds or 1, len(earlier)))
    cuts: list[tuple[Role, np.ndarray]] = [
        *(("validation", positions(part)) for part in validating),
        *(("test", positions(origins[start : start + group])) for start in range(0, len(origins), group)),
        ("final", np.array([newest])),
    ]
    if backtest.window and backtest.window < MIN_TRAINING_VALUES:
        raise ForesailError(f"backtest.window must be at least {MIN_TRAINING_VALUES} steps.")
    return tuple(
        Fold(
            role=role,
            since=max(part[0] + 1 - stride * backtest.window, 0) if backtest.window else 0,
            until=part[0],
            origins=() if role == "final" else tuple(part.tolist()),
        )
        for role, part in cuts
    )


def _stride(panel: Panel) -> int:
    """Timeline positions in a step: 1, unless series keep different days, as weekly ones may."""
    moves = np.diff(panel.tick)[np.diff(panel.series) == 0]
    return int(np.bincount(moves).argmax())


def _last_before(timeline: pd.DatetimeIndex, start: str, panel: Panel) -> int:
    return int(timeline.searchsorted(parse_bound(start, panel.schema.timezone, end=False))) - 1


def _test_origins(panel: Panel, settings: BacktestSettings, timeline: pd.DatetimeIndex) -> np.ndarray:
    """Positions on `timeline`, which has one time for each step up to the newest value."""
    horizon, newest = panel.task.horizon, len(timeline) - 1
    every = settings.every or horizon
    earliest, latest = MIN_TRAINING_VALUES + horizon - 1, newest - horizon
    if latest < earliest:
        raise ForesailError(
            f"Too little history: the data has {newest + 1} steps, and a horizon of {horizon} needs at least "
            f"{earliest + horizon + 1} to train, validate and test. Add history or shorten the horizon."
        )
    if settings.start is None:
        span = min((newest + 1) // 5, max(panel.year, 20 * horizon))
        most = max(_TEST_ROWS // (horizon * len(panel.names)), 1)
        return np.arange(latest, max(min(newest - span, latest), earliest) - 1, -every)[:most][::-1]
    first = _last_before(timeline, settings.start, panel)
    if not earliest <= first <= latest:
        cause = "Too little history before" if first < earliest else "No whole horizon of data follows"
        raise ForesailError(
            f"{cause} backtest.start ({settings.start}). With this data and horizon it can be from "
            f"{spell(timeline[earliest + 1])} to {spell(timeline[latest + 1])}."
        )
    origins = np.arange(first, latest + 1, every)
    if len(origins) * horizon * len(panel.names) > MAX_BACKTEST_ROWS:
        raise ForesailError(
            f"The backtest would hold over {MAX_BACKTEST_ROWS:,} forecasts for each model. "
            "Raise backtest.every or start it later."
        )
    return origins


def _validation_origins(panel: Panel, settings: ValidationSettings, first_test_origin: int) -> np.ndarray:
    """Origins whose horizons end by the first test origin: about a year of them, at every phase of the season."""
    horizon, history = panel.task.horizon, first_test_origin + 1
    span = (
        round(settings.share * history)
        if settings.share
        else min(history // 4, max(panel.year, 500, 10 * horizon))
    )
    latest = first_test_origin - horizon
    earliest = max(min(first_test_origin - span, latest), MIN_TRAINING_VALUES - 1)
    if settings.every:
        return np.arange(latest, earliest - 1, -settings.every)[::-1]
    most = int(np.clip(_VALIDATION_ROWS // (horizon * len(panel.names)), 4, 500))
    every = math.ceil((latest - earliest + 1) / most)
    if len(panel.names) > 1 and not settings.share:
        every = min(
            every, horizon // 2 + 1
        )  # many series make up for a shorter stretch, which is more recent
    density = settings.per_horizon or horizon
    every = max(
        every, int(min(horizon / density, (latest - earliest) / max(8 * density, _FEWEST_ORIGINS))), 1
    )
    while math.gcd(every, math.prod(panel.periods)) > 1:
        every += 1
    return np.arange(latest, earliest - 1, -every)[:most][::-1]
