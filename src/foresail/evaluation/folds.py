"""Where history is cut: validation folds, then the backtest, then one fit on everything."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from foresail.data.closed import closed_rows, closing_values
from foresail.data.horizon import parse_span
from foresail.data.shards import sample_of
from foresail.data.table import Table
from foresail.data.times import parse_bound, spell
from foresail.errors import ForesailError
from foresail.evaluation.settings import BacktestSettings, ValidationSettings
from foresail.features.panel import Panel
from foresail.features.scalers import MIN_TRAINING_VALUES, is_skewed
from foresail.features.settings import Task
from foresail.options import Options

Role = Literal["validation", "test", "final"]

MAX_BACKTEST_ROWS = 20_000_000
_VALIDATION_ROWS, _TEST_ROWS = 150_000, 200_000
_FEWEST_ORIGINS = 24
_FEWEST_ALIGNED = 3
_LEAST_TO_VALIDATE = 12
_LONG_GAP = 10
_FEW_ALIVE = 0.3
_SELDOM_CLOSED = 0.4


class Fold(Options):
    """One fit, on the times from `since` to `until`, and the origins it forecasts from.

    All are positions on the panel's timeline, and no origin is earlier than `until`.
    """

    role: Role
    since: int
    until: int
    origins: tuple[int, ...] = ()
    steps: int = 1
    """How many steps of data must follow an origin for it to be scored: the horizon, unless history is short."""
    unscored: tuple[int, ...] = ()
    """More origins, whose errors only teach the blend and the calibration."""

    def moved(self, source: pd.DatetimeIndex, timeline: pd.DatetimeIndex) -> "Fold":
        """From the timeline `source` to the same times on another, without its unscored origins."""
        origins = timeline.get_indexer(source[list(self.origins)])
        return Fold(
            role=self.role,
            since=int(timeline.searchsorted(source[self.since])) if self.since else 0,
            until=int(timeline.searchsorted(source[self.until], "right")) - 1,
            origins=tuple(origins[origins >= 0].tolist()),
            steps=self.steps,
        )

    def training_rows(self, panel: Panel) -> np.ndarray:
        return panel.history_until(self.until, self.since)

    def origin_rows(self, panel: Panel) -> np.ndarray:
        """In time order. Like a real forecast, each has a recent value to start from."""
        rows = np.flatnonzero(np.isin(panel.tick, (*self.origins, *self.unscored)))
        rows = rows[rows < panel.last[panel.series[rows]]]
        recent = np.maximum(
            rows[:, None] - np.arange(max(panel.calendar.periods[0], 3)),
            panel.first[panel.series[rows], None],
        )
        rows = rows[np.isfinite(panel.target[recent]).any(axis=1)]
        return rows[np.argsort(panel.tick[rows], kind="stable")]

    def scores(self, panel: Panel, rows: np.ndarray) -> np.ndarray:
        """Whether each of its origin `rows` counts towards the leaderboard."""
        return np.isin(panel.tick[rows], self.origins) & (rows + self.steps <= panel.last[panel.series[rows]])


class Plan(Options):
    """A study's folds, tied to the data and task for which they were made."""

    task: Task
    fingerprint: str
    folds: tuple[Fold, ...]

    @classmethod
    def make(
        cls, table: Table, task: Task, backtest: BacktestSettings, validation: ValidationSettings
    ) -> "Plan":
        """Where the study names no metric, skewed data is judged by one that rewards the mean, which adds up."""
        whole, table = table, sample_of(table)
        if table is not whole:  # beside the rest of so large a run, learning from more rows costs little
            more = (
                {}
                if "max_rows" in task.features.model_fields_set
                else {"max_rows": 3 * task.features.max_rows}
            )
            features = task.features.model_copy(update=more)
            task = task.model_copy(update={"sampled_from": len(whole.names), "features": features})
        panel = Panel.of(table, task)
        folds = plan_folds(panel, backtest, validation)
        before_test = panel.tick <= next(fold.until for fold in folds if fold.role == "test")
        closing = tuple(
            each for each in closing_values(table, before_test) if each[0] not in table.schema.issued
        )
        # What is closed half of the time, as sunshine is at night, is better learned as a season.
        if closing and closed_rows(table, closing)[before_test].mean() < _SELDOM_CLOSED:
            task = task.model_copy(update={"closed_when": closing})
            panel = Panel.of(table, task)
        skewed = is_skewed(panel, folds[0].training_rows(panel))
        metric = "rmsse" if skewed and "metric" not in task.model_fields_set else task.metric
        return cls(
            task=task.model_copy(update={"skewed": skewed, "metric": metric}),
            fingerprint=whole.fingerprint(),
            folds=folds,
        )

    def panel(self, table: Table) -> Panel:
        """Of the series that models learn from."""
        if table.fingerprint() != self.fingerprint:
            raise ForesailError(
                "The data has changed since its folds were made. Run again from the split node."
            )
        return replace(Panel.of(sample_of(table), self.task), fingerprint=self.fingerprint)


def plan_folds(panel: Panel, backtest: BacktestSettings, validation: ValidationSettings) -> tuple[Fold, ...]:
    """The folds in time order. They depend on the times in the data and never on its values."""
    if backtest.window and backtest.window < _LEAST_TO_VALIDATE:
        raise ForesailError(f"backtest.window must be at least {_LEAST_TO_VALIDATE} steps.")
    horizon, ends = panel.task.horizon, panel.tick[panel.last]
    newest, stride = int(ends.max()), _stride(panel)
    last_seen = _last_before(panel.timeline, backtest.start, panel) if backtest.start else newest
    steps = np.arange(last_seen % stride, newest + 1, stride)
    if not backtest.start and stride == 1:  # a long gap in every series is stepped over
        seen = np.unique(panel.tick[np.isfinite(panel.target)])
        after = np.searchsorted(seen, steps := steps[steps <= seen[-1]])
        steps = steps[
            (seen[after] == steps)
            | (seen[after] - seen[after - 1] <= max(min(horizon, 4 * panel.schema.spacing.cycle), _LONG_GAP))
        ]
    timeline = panel.timeline[steps]
    if len(steps) <= MIN_TRAINING_VALUES:
        raise ForesailError(
            f"Too little history: the data has {len(steps)} steps, and a forecast needs at least "
            f"{MIN_TRAINING_VALUES + 1}. Check the export, data.start and data.end."
        )
    alive = np.searchsorted(np.sort(panel.tick[panel.first]), steps, "right") - np.searchsorted(
        np.sort(ends), steps, "right"
    )
    origins = (
        _from_start(panel, backtest, timeline)
        if backtest.start
        else _recent(panel, backtest, timeline, alive)
    )
    most = max(math.ceil(validation.most / len(panel.names) ** 0.5), 2) if validation.most else len(steps)
    if not backtest.every and _counts_months(panel) and stride == 1:
        origins = _monthly(panel, steps, origins, like=steps[origins[0]] if backtest.start else newest)
    if validation.most and not (backtest.start or backtest.every):
        together = _ends_together(panel, alive)
        origins = _spread(origins, most) if together else _thinned(origins, most * len(panel.names), alive)
    if (
        alive[origins].sum() * horizon * (panel.breadth / len(panel.names)) ** panel.task.reconciled
        > MAX_BACKTEST_ROWS
    ):
        raise ForesailError(
            f"The backtest would hold over {MAX_BACKTEST_ROWS:,} forecasts for each model. "
            "Raise backtest.every or start it later."
        )
    earlier, every = _validation_origins(panel, validation, origins[0])
    earlier = earlier if validation.every else _spread(earlier, most)
    later = np.arange(origins[0], len(steps) - 1, every)
    later = (
        _thinned(later, _VALIDATION_ROWS / horizon / 2, alive)
        if len(later) > 1.5 * len(origins) and not validation.most
        else later[:0]
    )

    def positions(chosen: np.ndarray) -> tuple[int, ...]:
        return tuple((steps[chosen, None] + np.arange(1 - stride, 1)).ravel().tolist())

    def fold(role: Role, until: int, **origins: tuple[int, ...]) -> Fold:
        since = max(until + 1 - stride * backtest.window, 0) if backtest.window else 0
        return Fold(role=role, since=since, until=until, steps=min(horizon, tested), **origins)

    tested = horizon if origins[0] + horizon < len(steps) else 1
    validating = np.array_split(earlier, min(validation.folds or 1, len(earlier))) if len(earlier) else []
    group = len(origins) if backtest.refit == "never" else backtest.refit
    tests, unscored = np.split(origins, np.arange(group, len(origins), group)), np.setdiff1d(later, origins)
    return (
        *(fold("validation", positions(part)[0], origins=positions(part)) for part in validating),
        *(
            fold("test", positions(part)[0], origins=positions(part), unscored=positions(more))
            for part, more in zip(
                tests, np.split(unscored, np.searchsorted(unscored, origins[group::group])), strict=True
            )
        ),
        fold("final", newest),
    )


def _stride(panel: Panel) -> int:
    """Timeline positions in a step: 1, unless series keep different days, as weekly ones may."""
    moves = np.diff(panel.tick)[np.diff(panel.series) == 0]
    return int(np.bincount(moves).argmax())


def _last_before(timeline: pd.DatetimeIndex, start: str, panel: Panel) -> int:
    return int(timeline.searchsorted(parse_bound(start, panel.schema.timezone, end=False))) - 1


def _from_start(panel: Panel, settings: BacktestSettings, timeline: pd.DatetimeIndex) -> np.ndarray:
    """Positions on `timeline`, which has one time for each step up to the newest value."""
    horizon, lead = panel.task.horizon, panel.task.lead
    first = _last_before(timeline, str(settings.start), panel) - lead
    earliest, latest = MIN_TRAINING_VALUES - 1, len(timeline) - 1 - horizon
    if not earliest <= first <= latest:
        cause = "Too little history before" if first < earliest else "No whole horizon of data follows"
        advice = "Leave it out."
        if earliest <= latest:
            since, until = spell(timeline[earliest + lead + 1]), spell(timeline[latest + lead + 1])
            advice = f"With this data and horizon it can be from {since} to {until}."
        raise ForesailError(f"{cause} backtest.start ({settings.start}). {advice}")
    return np.arange(first, latest + 1, settings.every or horizon - lead)


def _recent(
    panel: Panel, settings: BacktestSettings, timeline: pd.DatetimeIndex, alive: np.ndarray
) -> np.ndarray:
    """Origins over the last year or twenty horizons, at the clock time and weekday of the real forecast if they can."""
    horizon, newest, wall = panel.task.horizon, len(timeline) - 1, timeline.tz_localize(None)
    # Where most series end long before the last, the backtest must start while they are still there.
    ragged = not _ends_together(panel, alive)
    end = (
        int(timeline.searchsorted(panel.timeline[int(np.median(panel.tick[panel.last]))]))
        if ragged
        else newest
    )
    span = min((end + 1) // 5, max(panel.calendar.year, 20 * horizon))
    earliest = max(MIN_TRAINING_VALUES - 1, min(end // 2, newest - 1))
    first, latest = max(end - max(span, horizon), earliest), newest - horizon
    if latest < first:
        return np.array([first])
    day, every = panel.schema.spacing.steps_per_day, settings.every or horizon - panel.task.lead
    same_time = wall.time == wall[-1].time()
    choices = [same_time & (wall.day_of_week == wall[-1].day_of_week)] * (every > day >= 1) + [same_time] * (
        day > 1
    )
    origins = np.arange(latest, first - 1, -every)[::-1]
    if settings.every and settings.every % day:  # such origins cannot keep to one time of day
        choices = []
    elif settings.every and settings.every % (
        day * (len(panel.schema.spacing.weekdays) if panel.schema.spacing.keeps_own_rows else 7)
    ):
        choices = [same_time] * (day > 1)
    for allowed in choices:
        chosen: list[int] = []
        limit = latest
        for position in np.flatnonzero(allowed[: latest + 1])[::-1].tolist():
            if position <= limit and position >= (first if chosen else max(first - 7 * day, earliest)):
                chosen.append(position)
                limit = (
                    position - every + (every > 2 * day > 2 or every >= day > 2)
                )  # a day may be an hour short
        if len(chosen) >= min(len(origins), _FEWEST_ALIGNED):
            origins = np.array(chosen[::-1])
            break
    if ragged:
        return _thinned(np.append(first, origins[origins > first]), _TEST_ROWS / horizon, alive)
    return origins[-max(_TEST_ROWS // (horizon * panel.breadth), 1) :]


def _counts_months(panel: Panel) -> bool:
    span = panel.task.span
    return bool(span and parse_span(span)[0] and panel.schema.spacing.steps_per_day >= 1)


def _monthly(panel: Panel, steps: np.ndarray, origins: np.ndarray, like: int) -> np.ndarray:
    """Over the stretch of `origins`, one in each month, as far into it as the tick `like` is into its own."""
    wall, lead = panel.timeline.tz_localize(None), panel.task.lead
    before, first = wall[like + lead], wall[like + lead + 1]
    into = first - first.to_period("M").start_time if before.month == first.month else pd.Timedelta(0)
    months = pd.date_range(wall[steps[origins[0]]].to_period("M").start_time, wall[steps[-1]], freq="MS")
    found = np.flatnonzero(np.isin(steps, wall.searchsorted(months + into) - 1 - lead))
    found = found[(found >= origins[0]) & (found + panel.task.horizon < len(steps))]
    most = max(_TEST_ROWS // (panel.task.horizon * panel.breadth), len(origins))
    return _spread(found, most) if len(found) else origins


def _ends_together(panel: Panel, alive: np.ndarray) -> bool:
    return alive[-2] >= _FEW_ALIVE * len(panel.names)


def _spread(origins: np.ndarray, most: int) -> np.ndarray:
    """At most `most`, evenly from the last back, and not always on one day of the week."""
    every = max(math.ceil(len(origins) / most), 1)
    return origins[::-1][:: every + (every % 7 == 0)][::-1]


def _thinned(origins: np.ndarray, most: float, alive: np.ndarray) -> np.ndarray:
    """Evenly from the first on, until they make about `most` forecasts over all series."""
    return origins[:: max(math.ceil(alive[origins].sum() / most), 1)]


def _validation_origins(
    panel: Panel, settings: ValidationSettings, first_test: int
) -> tuple[np.ndarray, int]:
    """About a year of origins whose horizons end by the first test origin, and the steps between them.

    There are none if the fit before them would be too short to say anything about the later ones.
    """
    horizon, history, periods = panel.task.horizon, first_test + 1, panel.calendar.periods
    span = (
        round(settings.share * history)
        if settings.share
        else min(history // 4, max(panel.calendar.year, 500, 10 * horizon))
    )
    latest = first_test - horizon
    least = _LEAST_TO_VALIDATE if settings.share else max(_LEAST_TO_VALIDATE, round(0.55 * history))
    earliest = max(min(first_test - span, latest), least - 1)
    if settings.every:
        return np.arange(latest, earliest - 1, -settings.every)[::-1], settings.every
    most = int(np.clip(_VALIDATION_ROWS // (horizon * len(panel.names)), 4, 500))
    every = math.ceil((latest - earliest + 1) / most)
    if (
        len(panel.names) > 1 and not settings.share
    ):  # many series make up for a shorter stretch, which is more recent
        every = min(every, horizon // 2 + 1)
    density = settings.per_horizon or horizon
    every = max(
        every,
        int(min(horizon / density, max(latest - earliest, 2 * horizon) / max(8 * density, _FEWEST_ORIGINS))),
        1,
    )
    day = int(panel.schema.spacing.steps_per_day)
    if day > 1 and (latest - earliest) // day >= _FEWEST_ALIGNED * 2:
        # At the clock time of the backtest, on which its errors depend, and on every weekday in turn.
        days = max(round(every / day), 1)
        every, latest = day * (days + (days % 7 == 0)), first_test - day * math.ceil(horizon / day)
    else:
        while math.gcd(every, math.prod(periods)) > 1:
            every += 1
    return np.arange(latest, earliest - 1, -every)[:most][::-1], every
