"""The checks of the target's newest stretch."""

from dataclasses import replace

import numpy as np

from foresail.data.gate.blanks import blank_since, late_since
from foresail.data.gate.closures import closed_at_the_end
from foresail.data.gate.days import Days
from foresail.data.gate.levels import Levels, lost_pattern
from foresail.data.gate.measure import Measure
from foresail.data.gate.recent import Recent
from foresail.data.gate.shifts import Shifts, abrupt_shifts, accepted_between, is_habit, sustained_shifts
from foresail.data.gate.verdict import GROSS_DAYS, GROSS_FACTOR, Verdict
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import DAY

_LEAST_FACTOR = 1.45
_NEWEST_DAYS = 14


def measure_newest(table: Table, settings: DataSettings) -> list[Measure]:
    """Judge the end of the target, which has at least one value. Series that ended long ago are left out."""
    target, everything = table.schema.target, Recent.of(table)
    ends = everything.times[:, -1]
    current = ends >= ends.max() - round(GROSS_DAYS + everything.step_days) * DAY
    recent = everything.only(current)
    days = Days.of(recent, settings)
    was_closed, stays_closed = closed_at_the_end(table, recent)
    abrupt, sustained = (each.where(~was_closed) for each in _find_shifts(recent, days))
    verdict = Verdict(target, recent, ended=everything.only(~current))
    members = _ending_together(recent, ~abrupt.found & ~was_closed)
    overall = []
    if len(recent.names) > 1 and not verdict.is_material(abrupt.found) and verdict.is_material(members):
        # A fault too small to see in any one noisy series still shows in their sum.
        together = Verdict(target, _mean(recent.only(members)), " over all series")
        overall = together.of_shifts(*_find_shifts(together.recent, days), suffix="_overall")
    blank = blank_since(recent, table.unreported, days.around_holidays)
    late = late_since(everything)[current]
    if (~np.isnat(late)).sum() >= 3:
        blank = np.where(np.isnat(blank), late, blank)
    blank[stays_closed] = None
    blank[accepted_between(days.accepted, blank, recent.times[:, -1] + _NEWEST_DAYS * DAY)] = None
    return [verdict.of_blanks(blank), *verdict.of_shifts(abrupt, sustained), *overall]


def _find_shifts(recent: Recent, days: Days) -> tuple[Shifts, Shifts]:
    """The shifts that look like faults, and those that look real: they have lasted, or are a habit."""
    daily = recent.by_day()
    ordinary = Levels.of(daily, days.around_holidays)
    newest = max(daily.steps(_NEWEST_DAYS), 2)
    # A holiday explains a dip, but not other units.
    every_day = Levels.of(daily, days.extra) if len(days.around_holidays) else ordinary
    abrupt = abrupt_shifts(every_day, max(daily.steps(GROSS_DAYS), 6), GROSS_FACTOR, days.accepted)
    abrupt = abrupt.otherwise(abrupt_shifts(ordinary, newest, _LEAST_FACTOR, days.accepted))
    if recent.steps(1) > 1:
        hours = Levels.of(recent, days.around_holidays)
        abrupt = abrupt.otherwise(abrupt_shifts(hours, recent.steps(1), GROSS_FACTOR, days.accepted))
    lasting = abrupt_shifts(ordinary, 4 * newest, _LEAST_FACTOR, days.accepted[:0])
    # A market's level wanders by nature, so there only a jump is news.
    sustained = lasting if recent.is_market else lasting.otherwise(sustained_shifts(ordinary, newest))
    rows = np.flatnonzero(
        sustained.found & ~accepted_between(days.accepted, sustained.start, daily.times[:, -1])
    )
    shapeless = np.zeros(len(recent.names), bool)
    if len(rows):
        shapeless[rows] = lost_pattern(recent.only(rows))
    abrupt = abrupt.otherwise(sustained.where(shapeless))
    faults = abrupt.where(~is_habit(ordinary, abrupt, _LEAST_FACTOR, GROSS_FACTOR))
    return faults, abrupt.otherwise(sustained).where(~faults.found)


def _ending_together(recent: Recent, among: np.ndarray) -> np.ndarray:
    """Those `among` the series that end on the commonest day."""
    ends, counts = np.unique(recent.times[among, -1], return_counts=True)
    return among & (recent.times[:, -1] == ends[counts.argmax()]) if len(ends) else among


def _mean(members: Recent) -> Recent:
    """One series: the mean of `members`, each divided by its mean size."""
    present = ~np.isnan(members.values)
    sizes = np.nansum(np.abs(members.values), axis=1) / present.sum(axis=1)
    total = np.nansum(members.values / np.where(sizes > 0, sizes, 1)[:, None], axis=0)
    counts = present.sum(axis=0)
    mean = np.where(counts > 0, total / np.maximum(counts, 1), np.nan)
    return replace(members.only(present.sum(axis=1).argmax(keepdims=True)), values=mean[None])
