"""The checks of the target's newest stretch, and what a finding in some of many series means for the run."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.gate.blanks import blank_since, late_since
from foresail.data.gate.days import DAY, Days
from foresail.data.gate.measure import Measure
from foresail.data.gate.recent import Recent
from foresail.data.gate.settings import Severity
from foresail.data.gate.shifts import (
    Levels,
    Shifts,
    abrupt_shifts,
    accepted_between,
    lost_pattern,
    sustained_shifts,
)
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import spell

_LEAST_FACTOR = 1.45
_NEWEST_DAYS = 14
_GROSS_FACTOR = 7
_GROSS_DAYS = 91
_MATERIAL_SHARE = 0.1
_NOTABLE_SHARE = 0.02


def measure_newest(table: Table, settings: DataSettings) -> list[Measure]:
    """Judge the end of the target, which has at least one value. Series that ended long ago are left out."""
    target, everything = table.schema.target, Recent.of(table)
    ends = everything.times[:, -1]
    recent = everything.only(ends >= ends.max() - round(_GROSS_DAYS + everything.step_days) * DAY)
    days = Days.of(recent, settings)
    abrupt, sustained = _find_shifts(recent, days)
    verdict = _Verdict(target, recent)
    if len(recent.names) > 1 and not verdict.is_material(abrupt.found):
        # A fault too small to see in any one noisy series still shows in their sum.
        together = _Verdict(target, _together(recent, ~abrupt.found), " over all series")
        overall = together.of_shifts(*_find_shifts(together.recent, days), suffix="_overall")
    else:
        overall = []
    blank = blank_since(recent, table.unreported, days.around_holidays)
    late = late_since(recent)
    if (~np.isnat(late)).sum() >= 3:
        blank = np.where(np.isnat(blank), late, blank)
    blank[accepted_between(days.accepted, blank, recent.times[:, -1] + _NEWEST_DAYS * DAY)] = None
    return [verdict.of_blanks(blank), *verdict.of_shifts(abrupt, sustained), *overall]


def _find_shifts(recent: Recent, days: Days) -> tuple[Shifts, Shifts]:
    """The shifts that look like faults, and those that have lasted and look real."""
    daily = recent.by_day()
    ordinary = Levels.of(daily, days.around_holidays)
    newest = max(daily.steps(_NEWEST_DAYS), 2)
    # A holiday explains a dip, but not other units.
    every_day = Levels.of(daily, days.extra) if len(days.around_holidays) else ordinary
    abrupt = abrupt_shifts(every_day, max(daily.steps(_GROSS_DAYS), 6), _GROSS_FACTOR, days.accepted)
    abrupt = abrupt.otherwise(abrupt_shifts(ordinary, newest, _LEAST_FACTOR, days.accepted))
    if recent.steps(1) > 1:
        hours = Levels.of(recent, days.around_holidays)
        abrupt = abrupt.otherwise(abrupt_shifts(hours, recent.steps(1), _GROSS_FACTOR, days.accepted))
    lasting = abrupt_shifts(ordinary, 4 * newest, _LEAST_FACTOR, days.accepted[:0])
    # A market's level wanders by nature, so there only a jump is news.
    sustained = lasting if recent.is_market else lasting.otherwise(sustained_shifts(ordinary, newest))
    rows = np.flatnonzero(
        sustained.found & ~accepted_between(days.accepted, sustained.start, daily.times[:, -1])
    )
    shapeless = np.zeros(len(recent.names), bool)
    if len(rows):
        shapeless[rows] = lost_pattern(recent.only(rows))
    abrupt = abrupt.otherwise(replace(sustained, factor=np.where(shapeless, sustained.factor, np.nan)))
    return abrupt, replace(sustained, factor=np.where(abrupt.found, np.nan, sustained.factor))


def _together(recent: Recent, among: np.ndarray) -> Recent:
    """One series: the mean of those `among` that end on the commonest day, each divided by its mean size."""
    ends, counts = np.unique(recent.times[among, -1], return_counts=True)
    members = recent.only(among & (recent.times[:, -1] == ends[counts.argmax()]))
    present = ~np.isnan(members.values)
    sizes = np.nansum(np.abs(members.values), axis=1) / present.sum(axis=1)
    total = np.nansum(members.values / np.where(sizes > 0, sizes, 1)[:, None], axis=0)
    counts = present.sum(axis=0)
    mean = np.where(counts > 0, total / np.maximum(counts, 1), np.nan)
    return replace(members.only(present.sum(axis=1).argmax(keepdims=True)), values=mean[None])


class _Verdict:
    """Turns findings in each series into a measure: the share of the series, or of their volume, affected."""

    def __init__(self, target: str, recent: Recent, scope: str = "") -> None:
        self.target, self.recent, self.scope = target, recent, scope
        # Sizes are taken before the newest stretch, so that a small series in other units stays small.
        sizes = np.abs(
            recent.values[:, : -min(recent.steps(_GROSS_DAYS), recent.values.shape[1] // 2) or None]
        )
        self.sizes = np.nansum(sizes, axis=1) / np.maximum((~np.isnan(sizes)).sum(axis=1), 1)

    def share(self, found: np.ndarray) -> float:
        return float(max(found.mean(), self.sizes[found].sum() / (self.sizes.sum() or 1)))

    def is_material(self, found: np.ndarray) -> bool:
        return self.share(found) > _MATERIAL_SHARE

    def of_blanks(self, since: np.ndarray) -> Measure:
        return self._measure(
            "newest_blank",
            "stop",
            ~np.isnat(since),
            lambda row: f"is blank or mostly blank from {_spell(since[row])}",
            lambda row: f"The file looks incomplete. {self._remedies(row, since[row], 'the gap')}",
            "has its newest values",
        )

    def of_shifts(self, abrupt: Shifts, sustained: Shifts, suffix: str = "") -> list[Measure]:
        return [
            self._measure(
                f"newest_level{suffix}",
                "stop",
                abrupt.found,
                lambda row: _describe(abrupt, row),
                lambda row: (
                    f"That looks {_likely_fault(abrupt.factor[row])}. "
                    f"{self._remedies(row, abrupt.start[row], 'the change')}"
                ),
                "shows no sudden jump at its end",
            ),
            self._measure(
                f"sustained_shift{suffix}",
                "alert",
                sustained.found,
                lambda row: _describe(sustained, row),
                lambda row: "This is taken as a real shift. Forecasts may be poor for a while.",
                "shows no lasting shift beyond those in its history",
            ),
        ]

    def _remedies(self, row: int, start: np.datetime64, event: str) -> str:
        times = self.recent.times[row]
        end = _spell(times[times < start][-1], with_hour=self.recent.step_days < 1)
        return (
            f"Fix the file, or set data.end: {end} to leave it out. If {event} is real, add "
            f"{start.astype('datetime64[D]')} to data.gate.accept_shifts."
        )

    def _measure(
        self,
        name: str,
        severity: Severity,
        found: np.ndarray,
        finding: Callable[[int], str],
        advice: Callable[[int], str],
        otherwise: str,
    ) -> Measure:
        subject = f"'{self.target}'{self.scope}"
        if not found.any():
            return Measure(name, self.target, 0, _MATERIAL_SHARE, f"{subject} {otherwise}.", severity)
        row = int(np.where(found, self.sizes, -1).argmax())
        message = f"{subject} {finding(row)}"
        if len(found) > 1:
            message += f" in series '{self.recent.names[row]}' ({found.sum():,} of {len(found):,} series)"
        if self.is_material(found):
            return Measure(
                name, self.target, self.share(found), _MATERIAL_SHARE, f"{message}. {advice(row)}", severity
            )
        severity = "alert" if severity == "stop" and self.share(found) > _NOTABLE_SHARE else "note"
        return Measure(
            name, self.target, self.share(found), 0, f"{message}. Check those forecasts.", severity
        )


def _describe(shifts: Shifts, row: int) -> str:
    factor = np.format_float_positional(shifts.factor[row], precision=2, fractional=False, trim="-")
    size = "zero" if shifts.factor[row] == 0 else f"about {factor} times its earlier level"
    return f"is {size} from {_spell(shifts.start[row])}"


def _likely_fault(factor: float) -> str:
    if factor > _GROSS_FACTOR or 0 < factor < 1 / _GROSS_FACTOR**2:
        return "like other units"
    return "incomplete" if factor < 1 else "like double counting or other units"


def _spell(time: np.datetime64, with_hour: bool = False) -> str:
    moment = pd.Timestamp(time)
    return f"{moment:%Y-%m-%d %H:%M}" if with_hour else spell(moment)
