"""What a finding in some of many series means for the run, and how it is worded."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from foresail.data.gate.measure import Measure
from foresail.data.gate.recent import Recent
from foresail.data.gate.settings import Severity
from foresail.data.gate.shifts import Shifts
from foresail.data.times import spell

GROSS_FACTOR = 7
GROSS_DAYS = 91
_MATERIAL_SHARE = 0.1
_NOTABLE_SHARE = 0.02


class Verdict:
    """Turns findings in each series into a measure: the share of the series, or of their volume, affected.

    Series that `ended` long ago are not judged, but are part of the whole. Otherwise the longest few would
    speak for a panel whose series all end on different dates.
    """

    def __init__(self, target: str, recent: Recent, scope: str = "", ended: Recent | None = None) -> None:
        self.target, self.recent, self.scope = target, recent, scope
        self.sizes = _sizes(recent)
        self.whole = np.append(self.sizes, _sizes(ended) if ended else [])

    def share(self, found: np.ndarray) -> float:
        return float(max(found.sum() / len(self.whole), self.sizes[found].sum() / (self.whole.sum() or 1)))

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
        last = pd.Timestamp(times[times < start][-1])
        end = f"{last:%Y-%m-%d %H:%M}" if self.recent.step_days < 1 else spell(last)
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
        if len(self.whole) > 1:
            message += (
                f" in series '{self.recent.names[row]}' ({found.sum():,} of {len(self.whole):,} series)"
            )
        if self.is_material(found):
            return Measure(
                name, self.target, self.share(found), _MATERIAL_SHARE, f"{message}. {advice(row)}", severity
            )
        severity = "alert" if severity == "stop" and self.share(found) > _NOTABLE_SHARE else "note"
        return Measure(
            name, self.target, self.share(found), 0, f"{message}. Check those forecasts.", severity
        )


def _sizes(recent: Recent) -> np.ndarray:
    """Taken before the newest stretch, so that a small series in other units stays small."""
    sizes = np.abs(recent.values[:, : -min(recent.steps(GROSS_DAYS), recent.values.shape[1] // 2) or None])
    return np.nansum(sizes, axis=1) / np.maximum((~np.isnan(sizes)).sum(axis=1), 1)


def _describe(shifts: Shifts, row: int) -> str:
    factor = np.format_float_positional(shifts.factor[row], precision=2, fractional=False, trim="-")
    size = "zero" if shifts.factor[row] == 0 else f"about {factor} times its earlier level"
    return f"is {size} from {_spell(shifts.start[row])}"


def _likely_fault(factor: float) -> str:
    if factor > GROSS_FACTOR or 0 < factor < 1 / GROSS_FACTOR**2:
        return "like other units"
    return "incomplete" if factor < 1 else "like double counting or other units"


def _spell(time: np.datetime64) -> str:
    return spell(pd.Timestamp(time))
