"""From order lines or fine steps to the steps of a study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.absent import full_spacing, require_meaning
from foresail.data.grid import infer_spacing
from foresail.data.periods import neighbours, period_start
from foresail.data.reading.categories import are_unset
from foresail.data.reading.records import Records
from foresail.data.settings import DataSettings
from foresail.data.spacing import Spacing
from foresail.data.times import (
    DAY,
    MINUTE,
    from_instants,
    from_wall_clock,
    instants,
    moved,
    spell,
    wall_clock,
    zone_of,
)
from foresail.errors import ForesailError
from foresail.messages import Message

_REPEATS, _REGULAR = 0.02, 0.6


def resampled(records: Records, settings: DataSettings, targets: int) -> tuple[Records, DataSettings]:
    """One row for each period that has any, and `settings` with what a period without one means.

    The first `targets` columns are combined as asked, other numbers by their mean, and text by its commonest label.
    A period that is unfinished, or whose total lacks some of its steps, has no value.
    """
    resample = settings.resample
    assert resample
    step, how, values = resample.spacing, resample.how, records.values.copy()
    values.iloc[~records.up_to(settings.end), :targets] = np.nan
    valued = values.iloc[:, :targets].notna().any(axis=1).to_numpy()
    if not valued.any():
        return records, settings
    source = _source_spacing(records, valued, step)
    if settings.absent is None and how == "sum":
        if source is None:  # no order is no sale
            settings = settings.model_copy(update={"absent": "zero"})
        else:
            require_meaning(records, source)
    starts = _starts(records.times, step)
    is_first = np.append(
        True, (np.diff(records.codes) != 0) | (np.diff(instants(starts)) != np.timedelta64(0))
    )
    group, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    grouped, times = values.groupby(group), starts[firsts].reset_index(drop=True)
    combined = grouped.mean()
    for name in values.columns[:targets]:
        combined[name] = grouped[name].sum(min_count=1) if how == "sum" else grouped[name].agg(how)
    for name, labels in records.labels.items():
        combined[name] = _commonest(values[name], group, labels)

    unfinished, unbegun = _cut_short(records, valued, starts, step, source, pooled=settings.absent == "zero")
    unfinished, unbegun = (np.bincount(group, each) > 0 for each in (unfinished, unbegun))
    blank = combined.iloc[:, :targets].isna().to_numpy() | (unfinished | unbegun)[:, None]
    notes = []
    if source and not source.keeps_own_rows:
        due = (
            ((moved(times, step, 1) - times) / pd.Timedelta(days=1) * source.steps_per_day).round().to_numpy()
        )
        size = np.bincount(group)[:, None]
        known = grouped.count().iloc[:, :targets].to_numpy() + (due[:, None] - size) * (
            settings.absent == "zero"
        )
        blank = blank | (known < due[:, None] * (1 if how == "sum" else 0.5))
        if how == "mean" and settings.absent == "zero":
            combined.iloc[:, :targets] *= grouped.count().iloc[:, :targets].to_numpy() / np.maximum(known, 1)
    combined.iloc[:, :targets] = combined.iloc[:, :targets].mask(blank)
    if blank.all():
        raise ForesailError(f"The data holds no whole period of {resample.every}. Choose a shorter one.")
    if unfinished.any():
        notes.append(Message("assembly.unfinished_period", time=spell(times[unfinished].max())))
        combined.loc[unfinished, [name for name in combined if name in settings.past]] = np.nan
    rows = replace(
        records,
        codes=records.codes[firsts],
        times=times,
        values=combined,
        places=records.places[firsts],
        notes=(*records.notes, *notes),
    )
    # What is known ahead of an unfinished period is still needed, to forecast it.
    return rows.only(~unfinished | bool(settings.known)), settings


def _source_spacing(records: Records, valued: np.ndarray, step: Spacing) -> Spacing | None:
    """None for order lines, which come at any time and any number at once."""
    rows = records.only(valued)
    gaps = np.diff(instants(rows.times))[np.diff(rows.codes) == 0]
    if not len(gaps) or (gaps == np.timedelta64(0)).mean() > _REPEATS:
        return None
    lengths, counts = np.unique(gaps, return_counts=True)
    wall = wall_clock(rows.times)
    are_days = (wall - wall[0]) % DAY == np.timedelta64(0)
    if not are_days.all() and (counts.max() < _REGULAR * len(gaps) or lengths[counts.argmax()] < MINUTE):
        return None
    source = infer_spacing(rows.times, rows.codes)
    assert source
    is_even = (
        source.keeps_own_rows
        or source.unit == "minute"
        or (source.unit == "week" and counts.max() >= _REGULAR * len(gaps))
    )
    source = source if is_even else full_spacing(rows) or source  # rare sales only look like longer steps
    if source.steps_per_day < step.steps_per_day * 0.999 or (source.unit, step.unit) == ("week", "month"):
        raise ForesailError(
            f"data.resample: the rows are {source.describe()}, which do not fit into {step.describe()} periods."
        )
    return source


def _starts(times: pd.Series, step: Spacing) -> pd.Series:
    wall = wall_clock(times)
    if step.unit == "minute":
        return from_instants(
            instants(times) - (wall - np.datetime64(0, "D")) % (step.count * MINUTE), zone_of(times)
        )
    period = {1: "month", 3: "quarter", 12: "year"}[step.count] if step.unit == "month" else step.unit
    return from_wall_clock(period_start(wall, period), zone_of(times))  # type: ignore[arg-type]


def _cut_short(
    records: Records,
    valued: np.ndarray,
    starts: pd.Series,
    step: Spacing,
    source: Spacing | None,
    pooled: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a last period that the data stops within, and of a first that it begins within."""
    wall, begin, end = wall_clock(records.times), wall_clock(starts), wall_clock(moved(starts, step, 1))
    owner = np.zeros(len(wall), int) if pooled or source is None else records.codes
    spans = pd.Series(np.where(valued, wall, np.datetime64("NaT"))).groupby(owner)
    first, last = (spans.transform(each).to_numpy() for each in ("min", "max"))
    in_first, in_last = (begin <= first) & (first < end), (begin <= last) & (last < end)
    if source:
        found = []
        for rows, moment, direction in ((in_last, last, 1), (in_first, first, -1)):
            rows, beside = rows.copy(), neighbours(moment[rows], source, direction)  # type: ignore[arg-type]
            rows[rows] = (begin[rows] <= beside) & (beside < end[rows])
            found.append(rows)
        return found[0], found[1]
    # Lines stop when the doors close, so a period is whole if they come as near to its edge as they usually do.
    wall = wall.astype("datetime64[D]") if step.steps_per_day < 1 else wall
    margins = pd.DataFrame({"tail": end - wall, "head": wall - begin})[valued].groupby(begin[valued]).min()
    usual = 1.25 * margins[1:-1].quantile(0.95).fillna(pd.Timedelta(days=max(0.4 / step.steps_per_day, 0)))
    if step.steps_per_day < 1 and len(margins) < 3:
        usual[:] = pd.Timedelta(days=1)
    return in_last & (margins["tail"].iloc[-1] > usual["tail"]), in_first & (
        margins["head"].iloc[0] > usual["head"]
    )


def _commonest(codes: pd.Series, group: np.ndarray, labels: pd.Index) -> pd.Series:
    """A label on any row outweighs "none"."""
    counts = pd.DataFrame({"group": group, "code": codes}).value_counts(sort=False).reset_index()
    counts.loc[counts["code"].isin(are_unset(labels)), "count"] = 0
    return (
        counts.sort_values("count", kind="stable")
        .drop_duplicates("group", keep="last")
        .set_index("group")["code"]
    )
