"""Target leakage: whether `known` inputs are the target in another form, which nobody could know ahead.

Levels would accuse any two series that trend together, so the test is on the *typical change*,
so that an input which explains a few large ones, such as a holiday or a promotion, passes.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foresail.data.gate.result import Measure
from foresail.data.table import Table
from foresail.errors import ForesailError, suggest
from foresail.messages import Message

_MOST_EXPLAINED = 0.9
_MOST_EXPLAINED_OF_A_PRICE = 0.3
_NEGLIGIBLE = 0.005
_MOST_ROWS = 20_000
_FEWEST_ROWS = 20
_FEW_VALUES = 30


def measure_leakage(table: Table, trusted: Sequence[str] = ()) -> list[Measure]:
    """The share of the target's typical change given away by the `known` inputs that are not `trusted`."""
    target, known = table.schema.target, table.schema.known
    folded = {name.strip().casefold(): name for name in known}
    for name in trusted:
        if name.strip().casefold() not in folded:
            advice = suggest(name, known) if known else "The study has none."
            raise ForesailError(f"data.gate.trust_known: '{name}' is not a known input. {advice}")
    vouched = {folded[name.strip().casefold()] for name in trusted}
    # The codes of categories are not quantities, so their changes mean nothing.
    if not (names := [name for name in known if name not in {*vouched, *table.schema.categories}]):
        return []
    changes = _Changes(table, names)
    limit = _MOST_EXPLAINED_OF_A_PRICE if changes.like_a_price else _MOST_EXPLAINED
    alone = {name: changes.explained([name]) for name in changes.inputs}
    together = changes.explained(list(alone))
    share = max([together, *alone.values()])
    if share <= limit:
        return [Measure("known_disguise", target, share, limit, Message("gate.no_disguise", target=target))]
    culprits = list(alone)
    # Name every input that adds to the fit, so that moving them leaves no part of the target behind.
    for name in sorted(alone, key=alone.__getitem__):
        rest = [other for other in culprits if other != name]
        if rest and alone[name] <= limit and changes.explained(rest) > together - _NEGLIGIBLE:
            culprits = rest
    key = "gate.disguise" if len(culprits) == 1 else "gate.disguises"
    message = Message(key, names=[f"'{name}'" for name in culprits], share=share, target=target)
    return [Measure("known_disguise", culprits[0], share, limit, message)]


class _Changes:
    """Changes of the target and the inputs at a sample of the steps where the target moved."""

    def __init__(self, table: Table, names: list[str]) -> None:
        frame, spacing = table.frame, table.schema.spacing
        target = frame[table.schema.target].to_numpy()
        series = np.arange(1, len(table.names) + 1).repeat(table.sizes)
        # Taking off the change a season earlier keeps a shared timetable from counting as evidence.
        seasonal = not spacing.keeps_own_rows and len(frame) > 5 * spacing.season * series[-1]
        lags = np.array([0, 1, spacing.season, spacing.season + 1] if seasonal else [0, 1])
        self.signs = np.array([1, -1, -1, 1])[: len(lags)]
        moves = np.diff(target, prepend=np.nan)
        rows = np.flatnonzero(np.isfinite(moves) & (moves != 0))
        rows = rows[rows >= lags[-1]]
        rows = rows[series[rows] == series[rows - lags[-1]]]
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        self.target = target[rows[:, None] - lags]
        self.sizes = pd.Series(np.abs(moves[rows])).groupby(series[rows]).transform("median").to_numpy()
        # A flag or a timetable has too few values to carry a target that has more.
        fewest = max(min(_FEW_VALUES, len(np.unique(self.target[:, 0])) // 2), 1)
        steps = rows[:, None] - lags
        inputs = {name: frame[name].to_numpy()[steps] for name in names}
        self.carried = {name: inputs[name] == frame[name].to_numpy()[steps - 1] for name in names}
        self.inputs = {name: each for name, each in inputs.items() if len(np.unique(each[:, 0])) > fewest}
        self.like_a_price = spacing.unit == "market_day" and _wanders(target, series)

    def explained(self, names: list[str]) -> float:
        """The best of three readings: a sum of the inputs, a product of them, or the target's logarithm."""
        if not names:
            return 0.0
        with np.errstate(all="ignore"):
            plain = np.column_stack([self.inputs[name] @ self.signs for name in names])
            relative = np.column_stack([np.log(self.inputs[name]) @ self.signs for name in names])
            # Gaps in an input were filled with the value before, which says nothing about the input.
            stale = np.all([self.carried[name] for name in names], axis=0)
            target = np.where(stale, np.nan, self.target)
            change, relative_change = target @ self.signs, np.log(target) @ self.signs
            return max(
                _explained(plain / self.sizes[:, None], change / self.sizes),
                _explained(relative, relative_change),
                _explained(plain, relative_change),
            )


def _wanders(target: np.ndarray, series: np.ndarray) -> bool:
    """Whether changes add up over a month, as a price's do, where a busy or cold spell's are undone."""
    daily, monthly = (np.abs(target[lag:] - target[:-lag])[series[lag:] == series[:-lag]] for lag in (1, 20))
    if np.isfinite(monthly).sum() < 100:
        return False
    return bool(np.nanmedian(monthly) > 0.8 * np.sqrt(20) * np.nanmedian(daily))


def _explained(inputs: np.ndarray, target: np.ndarray) -> float:
    """One minus the median residual of a robust linear fit, as a share of the median change."""
    present = np.isfinite(inputs)
    usable = np.isfinite(target) & (np.abs(target) > 1e-9) & present.any(axis=1)
    inputs, target = np.where(present, inputs, 0)[usable], target[usable]
    if len(target) < _FEWEST_ROWS + 5 * inputs.shape[1]:
        return 0.0
    inputs /= np.maximum(np.abs(inputs).max(axis=0), 1e-300)
    typical = np.median(np.abs(target - np.median(target)))
    if typical < 1e-9:
        return 0.0
    # Reweighting by the residuals approaches the fit of least absolute error, which outliers cannot drag.
    residuals = np.abs(target)
    for _ in range(8):
        weighted = inputs.T / np.maximum(residuals, typical / 100)
        residuals = np.abs(target - inputs @ np.linalg.lstsq(weighted @ inputs, weighted @ target)[0])
    return max(float(1 - np.median(residuals) / typical), 0.0)
