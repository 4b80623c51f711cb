"""Whether target values are missing: most of them, or the newest."""

from collections.abc import Mapping

import numpy as np

from foresail.data.gate.measure import Measure
from foresail.data.gate.recent import Recent, in_blocks, quantile
from foresail.data.times import DAY

_MOST_MISSING = 0.5
_LATE_DAYS = (3, 14)
_FEWEST_ENDS = 3


def measure_missing(recent: Recent, target: str) -> Measure:
    """The share of recent steps without a value. Times of the week that hardly ever have one do not count."""
    due = in_blocks((~np.isnat(recent.times)).astype(np.float32), recent.period) == 1
    present = ~np.isnan(in_blocks(recent.values, recent.period))
    filled = present.sum(axis=1) / np.maximum(due.sum(axis=1), 1)
    due &= (filled >= 0.1 * filled.max(axis=1, keepdims=True))[:, None]
    share = float(1 - present[due].mean())
    message = f"'{target}' has a value at {1 - share:.0%} of its recent steps."
    if share > _MOST_MISSING:
        message = (
            f"'{target}' has no value at {share:.0%} of its recent steps. "
            "Check data.target and data.time, write 0 where nothing happened, or set data.start."
        )
    return Measure("target_missing", target, share, _MOST_MISSING, message)


def blank_since(recent: Recent, unreported: Mapping[str, int], holidays: np.ndarray) -> np.ndarray:
    """For each series, when a blank stretch at its end began, or NaT.

    That is a day or more of `unreported` rows after the last value, or a last week that is mostly blank,
    where the series' earlier weeks seldom lack as many values.
    """
    width = max(recent.steps(7), 3)
    missing = np.isnan(recent.values) & ~np.isnat(recent.times) & ~recent.falls_on(holidays)
    weekly = in_blocks(missing.astype(np.float32), width).sum(axis=2)
    since = np.full(len(weekly), None, "datetime64[m]")
    usual = np.zeros(len(weekly))
    if weekly.shape[1] > 2:
        usual = quantile(weekly[:, :-1], 0.98)
        rows = np.flatnonzero(weekly[:, -1] > (usual + width) / 2)
        since[rows] = recent.times[rows, missing[rows, -width:].argmax(axis=1) - width]
    after = np.array([unreported.get(name, 0) for name in recent.names])
    next_step = _next_step(recent)
    closed = np.isin(next_step.astype("datetime64[D]"), holidays) & (after <= recent.steps(3))
    return np.where((after >= recent.steps(1)) & (after > usual) & ~closed, next_step, since)


def late_since(recent: Recent) -> np.ndarray:
    """The first absent step of each series that had no gaps of late, yet stops days short of the rest.

    None is late in a panel whose series have always ended on different dates.
    """
    ends = recent.times[:, -1]
    days_short = (ends.max() - ends) / DAY
    latest = max(_LATE_DAYS[1], 1.1 * recent.step_days)
    late = (days_short >= _LATE_DAYS[0]) & (days_short <= latest)
    steady = ~np.isnan(recent.values[:, -max(recent.steps(28), 6) :]).any(axis=1)
    # A series that lacks much of its length is shorter than the others, not behind them.
    late &= steady & (days_short / recent.step_days < (~np.isnat(recent.times)).sum(axis=1) / 4)
    together = np.unique(ends[days_short > latest], return_counts=True)[1]
    has_precedent = len(together) >= _FEWEST_ENDS and 2 * together.max() >= late.sum()
    return np.where(late & (not has_precedent), _next_step(recent), np.datetime64("NaT"))


def _next_step(recent: Recent) -> np.ndarray:
    last = recent.times[:, -1]
    if recent.step_days < 30:
        return last + np.timedelta64(round(recent.step_days * 1440), "m")
    return (last.astype("datetime64[M]") + round(recent.step_days / 30.4)).astype(last.dtype)
