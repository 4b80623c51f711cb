"""A series too new to speak for itself borrows the level and pattern of its kind."""

import numpy as np

from foresail.features.scalers import seasonal_offset
from foresail.features.view import ORIGIN, View

_YOUNG_DAYS, _YOUNG_STEPS = 28, 6
_CYCLES = 8
_LEAST_VARIETY = 0.5  # in logarithms, among the sizes of one kind
_NOISE = 0.3


def borrowed(view: View) -> tuple[np.ndarray, np.ndarray]:
    """[N, horizon] a forecast from like series, and [N, 1] its share, which falls from 1 to 0 as a series ages.

    Its kind are the older series at the same origin that share most of its static inputs.
    """
    forecast, share = np.zeros((len(view), view.task.horizon)), np.zeros((len(view), 1))
    young = max(round(_YOUNG_DAYS * view.schema.spacing.steps_per_day), _YOUNG_STEPS)
    age, ticks = view.age[:, 0], view.ticks(ORIGIN)[:, 0]
    eligible = view.is_bottom & (view.floor[:, 0] == 0)
    new, old = eligible & (age < young), eligible & (age >= 2 * young)
    if not (view.schema.static and new.any() and old.any()):
        return forecast, share
    kinds = np.hstack([view.input(name) for name in view.schema.static])
    rarity = np.log(
        [len(np.unique(each)) for each in kinds.T]
    )  # the same item says more than the same region
    period = view.calendar.periods[0]
    for tick in np.unique(ticks[new]):
        rows = np.flatnonzero(old & (ticks == tick))
        if not len(rows):
            continue
        elders = view.take(rows)
        recent = elders.target(np.arange(1 - young, 1))
        usual = np.nan_to_num(
            elders.average("value", _CYCLES, period, seasonal_offset(elders.local(view.steps), period))
        )
        for row in np.flatnonzero(new & (ticks == tick)):
            likeness = np.where(recent.any(axis=1), (kinds[rows] == kinds[row]) @ rarity, -1)
            kind, own = (
                likeness == likeness.max(),
                view.take(slice(row, row + 1)).observed(np.arange(-age[row], 1))[0],
            )
            theirs = recent[kind, -len(own) :].mean(axis=0)[np.isfinite(own)].sum()
            if theirs > 0 and likeness.max() >= 0:
                ratio = _ratio(
                    own[np.isfinite(own)], theirs, recent[kind].mean(axis=1), bool(view.whole[row, 0])
                )
                forecast[row] = ratio * usual[kind].mean(axis=0)
                share[row] = min(1.5 * (1 - age[row] / young), 1)
    return forecast, share


def _ratio(own: np.ndarray, theirs: float, sizes: np.ndarray, counts: bool) -> float:
    """Its total over that of its kind in the same steps, drawn towards 1 as far as it may be luck."""
    total = max(own.sum(), 0.5 if counts else 0.05 * theirs)
    variety, luck = max(np.log(sizes).var(), _LEAST_VARIETY**2), _NOISE**2 / len(own) + counts / total
    return float((total / theirs) ** (variety / (variety + luck)))
