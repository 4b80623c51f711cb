"""The checks of the target: missing values, late series and level shifts, and what each means for the run."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.gate.history import (
    GROSS_DAYS,
    History,
    SpecialDays,
    closed_at_the_end,
    excluded_at_the_end,
    in_blocks,
    quantile,
)
from foresail.data.gate.result import Measure, severity_of
from foresail.data.gate.settings import Severity
from foresail.data.gate.shifts import (
    Levels,
    Shifts,
    abrupt_shifts,
    accepted_between,
    is_recurring,
    lost_pattern,
    sustained_shifts,
)
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import DAY, spell
from foresail.messages import Message

_LEAST_FACTOR = 1.45
_NEWEST_DAYS = 14
_MOST_MISSING = 0.5
_MARKET_HOLIDAY_DAYS = 4
_FEWEST_ENDS = 3
_GROSS_FACTOR = 7


def scan_latest(table: Table, everything: History, settings: DataSettings) -> pd.DataFrame:
    """What the end of each series shows, as `Findings` reads it. Of one that ended long ago there is only its size."""
    ends = everything.times[:, -1]
    current = ends >= ends.max() - round(GROSS_DAYS + everything.step_days) * DAY
    discontinued = np.isin(everything.names, table.ended) & (ends == ends.max())  # their zeros are no fault
    current &= ~discontinued | discontinued[current].all()
    recent = everything.only(current)
    days = SpecialDays.of(recent, settings)
    was_closed, stays_closed = closed_at_the_end(table, recent)
    abrupt, sustained = (each.where(~was_closed) for each in _find_shifts(recent, days))
    blank = blank_since(recent, table.unreported, days.around_holidays)
    blank = np.where(np.isnat(blank), _late_since(everything)[current], blank)
    blank[stays_closed | np.isin(recent.names, excluded_at_the_end(table))] = None
    blank[accepted_between(days.accepted, blank, recent.times[:, -1] + _NEWEST_DAYS * DAY)] = None
    found = _tabled(recent, abrupt, sustained).assign(
        blank=blank,
        before_blank=_before(recent, blank),
        steady_end=np.where(abrupt.found | was_closed, np.datetime64("NaT"), recent.times[:, -1]),
    )
    return found.reindex(everything.names).assign(size=_sizes(everything))


def measure_latest(
    found: pd.DataFrame, sample: History, target: str, settings: DataSettings
) -> list[Measure]:
    """Judge what `scan_latest` found in every series, and the mean of those of them that are in `sample`."""
    findings, ends, overall = Findings(target, found, sample.step_days), found["steady_end"], []
    members = (ends == ends.mode().min()).to_numpy()
    sampled = pd.Index(sample.names).isin(found.index[members])
    is_clear = not findings.is_material(found["abrupt"].notna().to_numpy()) and findings.is_material(members)
    if len(found) > 1 and is_clear and sampled.any():
        # A fault too small to see in any one noisy series still shows in their sum.
        mean = _mean(sample.only(sampled))
        shifts = _find_shifts(mean, SpecialDays.of(sample.only(sampled), settings))
        together = _tabled(mean, *shifts).assign(size=_sizes(mean))
        overall = Findings(target, together, mean.step_days, "gate.all_series").of_shifts("_overall")
    return [findings.of_blanks(), *findings.of_shifts(), *overall]


def _tabled(recent: History, abrupt: Shifts, sustained: Shifts) -> pd.DataFrame:
    columns = {
        "abrupt": abrupt.factor,
        "abrupt_start": abrupt.start,
        "before_abrupt": _before(recent, abrupt.start),
    }
    return pd.DataFrame(
        columns | {"sustained": sustained.factor, "sustained_start": sustained.start}, recent.names
    )


def _before(recent: History, starts: np.ndarray) -> np.ndarray:
    """For each series that has a start, the time of its last step before that."""
    found, rows = np.full_like(starts, None), np.flatnonzero(~np.isnat(starts))
    times = recent.times[rows]
    found[rows] = np.fmax.reduce(np.where(times < starts[rows, None], times, np.datetime64("NaT")), axis=1)
    return found


def _find_shifts(recent: History, days: SpecialDays) -> tuple[Shifts, Shifts]:
    """The shifts that look like faults, and those that look real: they have lasted, or are a habit."""
    daily = recent.by_day()
    ordinary = Levels.of(daily, days.around_holidays)
    newest = max(daily.steps(_NEWEST_DAYS), 2)
    # A holiday explains a dip, but not other units.
    every_day = Levels.of(daily, days.extra) if len(days.around_holidays) else ordinary
    abrupt = abrupt_shifts(every_day, max(daily.steps(GROSS_DAYS), 6), _GROSS_FACTOR, days.accepted)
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
    abrupt = abrupt.otherwise(sustained.where(shapeless))
    faults = abrupt.where(~is_recurring(ordinary, abrupt, _LEAST_FACTOR, _GROSS_FACTOR))
    return faults, abrupt.otherwise(sustained).where(~faults.found)


def _mean(members: History) -> History:
    """One series: the mean of `members`, each divided by its mean size."""
    present = ~np.isnan(members.values)
    sizes = np.nansum(np.abs(members.values), axis=1) / present.sum(axis=1)
    total = np.nansum(members.values / np.where(sizes > 0, sizes, 1)[:, None], axis=0)
    counts = present.sum(axis=0)
    mean = np.where(counts > 0, total / np.maximum(counts, 1), np.nan)
    return replace(members.only(present.sum(axis=1).argmax(keepdims=True)), values=mean[None])


def measure_missing(recent: History, target: str) -> Measure:
    """The share of recent steps without a value. Times of the week that hardly ever have one do not count."""
    due = in_blocks((~np.isnat(recent.times)).astype(np.float32), recent.period) == 1
    present = ~np.isnan(in_blocks(recent.values, recent.period))
    filled = present.sum(axis=1) / np.maximum(due.sum(axis=1), 1)
    due &= (filled >= 0.1 * filled.max(axis=1, keepdims=True))[:, None]
    share = float(1 - present[due].mean())
    message = Message("gate.target_present", target=target, share=1 - share)
    if share > _MOST_MISSING:
        message = Message("gate.target_missing", target=target, share=share)
    return Measure("target_missing", target, share, _MOST_MISSING, message)


def measure_wild(table: Table, found: pd.DataFrame, recent: History) -> list[Measure]:
    """The values that were set aside. New ones are an alert, unless they are a small part of a large panel."""
    if not table.set_aside:
        return [Measure("wild_values", table.schema.target, 0, 0, Message("gate.none_wild"), "alert")]
    since = recent.times[:, -1].max() - round(max(_NEWEST_DAYS, 2 * recent.step_days)) * DAY
    step = pd.Timedelta(days=recent.step_days)
    new = [each for each in table.set_aside if each.time.replace(tzinfo=None) + each.steps * step > since]
    first = max(new or table.set_aside, key=lambda each: abs(each.value - each.expected))
    count = sum(each.steps for each in table.set_aside)
    message = Message(
        "gate.wild",
        column=first.column,
        value=first.value,
        time=spell(pd.Timestamp(first.time)),
        series=Message("gate.in_series", series=first.series) if len(found) > 1 else "",
        where=first.where,
        usual=first.expected,
        action=Message("gate.several_set_aside", more=count - 1)
        if count > 1
        else Message("gate.one_set_aside"),
        date=first.time.date(),
    )
    weight = Findings(first.column, found, recent.step_days).severity(
        found.index.isin([each.series for each in new])
    )
    return [Measure("wild_values", first.column, count, 0, message, "note" if weight == "note" else "alert")]


def blank_since(recent: History, unreported: Mapping[str, int], holidays: np.ndarray) -> np.ndarray:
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


def _late_since(recent: History) -> np.ndarray:
    """The first absent step of each series that had no gaps of late, yet stops days short of the rest.

    None is late in a panel whose series have always ended on different dates.
    """
    ends = recent.times[:, -1]
    days_short = (ends.max() - ends) / DAY
    is_ragged = len(np.unique(ends)) > _FEWEST_ENDS or (days_short == 0).mean() < 0.5
    latest = max(_NEWEST_DAYS if is_ragged else GROSS_DAYS, 1.1 * recent.step_days)
    late = (days_short > _MARKET_HOLIDAY_DAYS if recent.is_market else days_short >= 1) & (
        days_short <= latest
    )
    steady = ~np.isnan(recent.values[:, -max(recent.steps(28), 6) :]).any(axis=1)
    # A series that lacks much of its length is shorter than the others, not behind them.
    late &= steady & (days_short / recent.step_days < (~np.isnat(recent.times)).sum(axis=1) / 4)
    together = np.unique(ends[days_short > latest], return_counts=True)[1]
    has_precedent = len(together) >= _FEWEST_ENDS and 2 * together.max() >= late.sum()
    has_precedent |= is_ragged and late.sum() < _FEWEST_ENDS and (days_short == 0).mean() < 0.5
    return np.where(late & (not has_precedent), _next_step(recent), np.datetime64("NaT"))


def _next_step(recent: History) -> np.ndarray:
    last = recent.times[:, -1]
    if recent.step_days < 30:
        return last + np.timedelta64(round(recent.step_days * 1440), "m")
    return (last.astype("datetime64[M]") + round(recent.step_days / 30.4)).astype(last.dtype)


class Findings:
    """Turns what was `found` in each series into measures, by the share of the series, or of their volume, affected.

    Series that ended long ago are not judged, but are part of the whole. Otherwise the longest few would
    speak for a panel whose series all end on different dates.
    """

    def __init__(
        self, target: str, found: pd.DataFrame, step_days: float, subject: str = "gate.each_series"
    ) -> None:
        self.target, self.found, self.step_days = target, found, step_days
        self.subject, self.sizes = Message(subject, target=target), found["size"].to_numpy()

    def severity(self, among: np.ndarray, factor: np.ndarray | float = 0, weight: float = 1) -> Severity:
        """A series that has grown by `factor` counts by its growth, however small it was."""
        volume = (self.sizes * np.fmax(factor - 1, 1))[among].sum() / (self.sizes.sum() or 1)
        return severity_of(weight * volume, among.mean())

    def is_material(self, among: np.ndarray) -> bool:
        return self.severity(among) == "stop"

    def of_blanks(self) -> Measure:
        if (row := self._largest("blank")) is None:
            return self._passed("newest_blank", "stop", "gate.no_blank")
        advice = Message("gate.blank_advice", **self._remedies(row["before_blank"], row["blank"]))
        finding = Message("gate.blank", subject=self.subject, time=spell(row["blank"]))
        return self._failed("newest_blank", "stop", "blank", finding, advice)

    def of_shifts(self, suffix: str = "") -> list[Measure]:
        jump = self._passed(f"newest_level{suffix}", "stop", "gate.no_jump")
        if (row := self._largest("abrupt")) is not None:
            remedies = self._remedies(row["before_abrupt"], row["abrupt_start"])
            advice = Message("gate.jump_advice", cause=_likely_fault(row["abrupt"]), **remedies)
            finding = _describe(self.subject, row["abrupt"], row["abrupt_start"])
            jump = self._failed(jump.name, "stop", "abrupt", finding, advice, self.found["abrupt"].to_numpy())
        shift = self._passed(f"sustained_shift{suffix}", "alert", "gate.no_shift")
        if (row := self._largest("sustained")) is not None:
            finding = _describe(self.subject, row["sustained"], row["sustained_start"])
            shift = self._failed(shift.name, "alert", "sustained", finding, Message("gate.shift_advice"))
        return [jump, shift]

    def _largest(self, column: str) -> pd.Series | None:
        rows = self.found[self.found[column].notna()]
        return rows.iloc[rows["size"].argmax()] if len(rows) else None

    def _remedies(self, last: pd.Timestamp, start: pd.Timestamp) -> dict[str, str]:
        """The `end` that would leave out what began at `start`, and the `date` that would accept it."""
        return {
            "end": f"{last:%Y-%m-%d %H:%M}" if self.step_days < 1 else spell(last),
            "date": str(start.date()),
        }

    def _passed(self, name: str, severity: Severity, key: str) -> Measure:
        return Measure(name, self.target, 0, 0, Message(key, subject=self.subject), severity)

    def _failed(
        self,
        name: str,
        severity: Severity,
        column: str,
        finding: Message,
        advice: Message,
        factor: np.ndarray | float = 0,
    ) -> Measure:
        """The measure is the number of series affected."""
        among = self.found[column].notna().to_numpy()
        series, weight = "", self.severity(among, factor)
        if severity == "alert" and self.severity(among, weight=0.5) != "stop":  # a real shift is less urgent
            weight = "note"
        if len(among) > 1:
            largest = self.found["size"][among].idxmax()
            series = Message("gate.in_share", series=largest, count=among.sum(), total=len(among))
        if weight != "stop":
            severity, advice = weight if severity == "stop" else "note", Message("gate.minor_advice")
        message = Message("gate.finding", finding=finding, series=series, advice=advice)
        return Measure(name, self.target, among.sum(), 0, message, severity)


def _sizes(recent: History) -> np.ndarray:
    """Taken before the newest stretch, so that a small series in other units stays small."""
    sizes = np.abs(recent.values[:, : -min(recent.steps(GROSS_DAYS), recent.values.shape[1] // 2) or None])
    return np.nansum(sizes, axis=1) / np.maximum((~np.isnan(sizes)).sum(axis=1), 1)


def _describe(subject: Message, factor: float, start: pd.Timestamp) -> Message:
    if factor == 0:
        return Message("gate.zero", subject=subject, time=spell(start))
    size = np.format_float_positional(factor, precision=2, fractional=False, trim="-")
    return Message("gate.shifted", subject=subject, factor=size, time=spell(start))


def _likely_fault(factor: float) -> Message:
    if factor > _GROSS_FACTOR or 0 < factor < 1 / _GROSS_FACTOR**2:
        return Message("gate.like_other_units")
    return Message("gate.like_incomplete" if factor < 1 else "gate.like_double_counting")
