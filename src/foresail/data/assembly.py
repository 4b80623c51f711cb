"""From sources to the one long table."""

import numpy as np
import pandas as pd

from foresail.data.grid import Grid, infer_spacing, lay_out, usual_step
from foresail.data.holidays import infer_market, public_holidays
from foresail.data.joins import Destination, join_columns
from foresail.data.reading.categories import BLANK, folded
from foresail.data.reading.columns import Wanted
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import name_key, quoted, table_name
from foresail.data.samples import is_sample
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.spacing import Spacing
from foresail.data.table import UNSEEN, Schema, Table, Wild
from foresail.data.times import DAY, instants, parse_bound, spell, wall_clock, weekday_of, zone_of
from foresail.data.wild import wild_inputs, wild_stretches
from foresail.errors import ForesailError

_MARKET_HOLIDAY_DAYS = 2
_FEWEST_DATES = 10
_STRAY_DAYS = 3
_MISDATED_DAYS = 31


def build_table(
    sources: Sources, settings: DataSettings, horizon: int | None = None, schema: Schema | None = None
) -> Table:
    """The study's table, with `horizon` future rows for each series (by default, one season).

    With a stored model's `schema`, its columns, categories, zone and spacing are used and not inferred.
    """
    past = schema.past if schema else tuple(map(table_name, settings.past))
    known = schema.known if schema else tuple(map(table_name, settings.known))
    static = schema.static if schema else tuple(map(table_name, settings.static))
    joined = {name_key(table_name(name)) for name in settings.joined if name not in sources.supplied}
    own_past, own_known = (
        tuple(name for name in names if name_key(name) not in joined) for names in (past, known)
    )
    wanted = Wanted(schema.target if schema else settings.target, own_past, own_known, static, text=True)
    records = read_records(sources.main, settings, wanted, schema)
    target = records.values.columns[0]
    records, observed, notes = _in_period(records, settings)
    _refuse_stray_dates(records, observed, settings)
    spacing = _spacing(records, settings, schema)
    if spacing.unit == "market_day":
        # Some exports list a market's weekends as rows without a value.
        kept = observed | np.isin(weekday_of(wall_clock(records.times)), spacing.weekdays)
        records, observed = records.only(kept), observed[kept]
    elif settings.closures and not spacing.session:
        notes.append(f"data.closures is not used: the data is {spacing.describe()}, with no closed weekdays.")
    horizon = spacing.season if horizon is None else horizon
    grid = lay_out(records.times, records.codes, observed, spacing, horizon, records.where)
    columns = {name: np.append(column, np.nan)[grid.rows] for name, column in records.values.items()}
    for name in static:
        values, static_notes = _static_values(records, name, settings.end)
        columns[name] = values[grid.codes]
        notes += static_notes
    inputs = {name: name in known for name in (*past, *known) if name not in columns}
    destination = Destination(grid, records.names, spacing, inputs)
    for join, sheets in zip(settings.join, sources.joined, strict=True):
        if sheets:
            added, join_notes = join_columns(sheets, join, settings, destination)
            columns |= added
            notes += join_notes
    for name in (target, *past):
        columns[name][grid.future] = np.nan
    wild = _set_aside(columns, (*past, *known), records, grid, spacing, settings)
    categories = {}
    for name, labels in records.labels.items():
        stored = schema.categories[name] if schema else None
        columns[name], categories[name], text_notes = _encode(columns[name], name, labels, grid, stored)
        notes += text_notes
    for name in (*past, *known):
        bygone = ~grid.future | _of_ended_series(grid) if name in known else ~grid.future
        if BLANK in categories.get(name, ()):
            # Where a blank means "none", so does a step without a row: a promotion must not run on.
            columns[name][np.isnan(columns[name]) & bygone] = categories[name].index(BLANK)
        notes += _fill_from_past(columns[name], name, grid, bygone)
    if gaps := int((np.isnan(columns[target]) & ~grid.future).sum()):
        notes.append(f"'{target}' has no value at {gaps:,} steps, which stay empty and are never scored.")
    keys = {"series": records.names.take(grid.codes), "time": grid.times}
    frame = pd.DataFrame(
        keys | {name: columns[name] for name in (target, *past, *known, *static)}, copy=False
    )
    found = Schema(
        target=target,
        past=past,
        known=known,
        static=static,
        categories=categories,
        spacing=spacing,
        timezone=zone_of(grid.times),
    )
    simulated = settings.simulated or is_sample(frame, target)
    described = (schema or found).model_copy(update={"simulated": simulated})
    unreported = _count_unreported(records, described, settings.end)
    return Table(frame, described, (*records.notes, *notes), unreported, wild)


def _in_period(records: Records, settings: DataSettings) -> tuple[Records, np.ndarray, list[str]]:
    """The rows from `start` on of series with a target value by `end`, and which rows hold one."""
    target, times = records.values.columns[0], records.times
    kept = np.ones(len(times), bool)
    observed = records.values[target].notna().to_numpy(copy=True)
    if not observed.any():
        raise ForesailError(f"The target '{target}' is empty: no row has a value for it.")
    if settings.start:
        kept = (times >= parse_bound(settings.start, zone_of(times), end=False)).to_numpy()
    observed &= records.up_to(settings.end)
    has_values = np.bincount(records.codes[observed & kept], minlength=len(records.names)) > 0
    if not has_values.any():
        raise ForesailError(
            f"'{target}' has no value between data.start and data.end. "
            f"The data runs from {spell(times.min())} to {spell(times.max())}."
        )
    notes = []
    if not has_values.all():
        empty = records.names[~has_values]
        notes.append(f"Left out {len(empty):,} series with no '{target}' value, such as '{empty[0]}'.")
    kept = kept & has_values[records.codes]
    return records.only(kept), observed[kept], notes


def _refuse_stray_dates(records: Records, observed: np.ndarray, settings: DataSettings) -> None:
    """Stop at a few days that lie far before or after all the others, as those with a mistyped year do."""
    wall = wall_clock(records.times)
    moments = np.sort(pd.unique(wall[observed]))
    days = pd.unique(moments.astype("datetime64[D]")).astype("datetime64[D]")
    if len(moments) <= _FEWEST_DATES or len(days) < 2:
        return
    gaps = np.diff(days) // DAY
    step = np.quantile(gaps, 0.5, method="lower")
    accepted = np.array(settings.gate.accept_shifts, "datetime64[D]")
    for place in np.flatnonzero(gaps > max(14, step * (3 if step < 300 else 10)))[::-1]:
        gap, before, after = gaps[place], days[: place + 1], days[place + 1 :]
        at_end = (moments >= after[0]).mean() < 0.5
        stray, rest = (
            (after, moments[moments < after[0]]) if at_end else (before, moments[moments >= after[0]])
        )
        moment = moments[np.searchsorted(moments, after[0]) - (not at_end)]
        # A business that opens for one season a year has had such gaps before.
        if (np.abs(gaps - gap) < gap / 5).sum() > 2 or (
            (accepted >= before[-1]) & (accepted <= after[0])
        ).any():
            continue
        continues_a_year_off = gap > 300 and (gap - step + 4) % 365.25 < 8
        is_few = len(stray) <= _STRAY_DAYS and (gap > 300 or _fills_a_hole(moment, rest))
        if is_few or (continues_a_year_off and len(stray) <= _MISDATED_DAYS):
            row = int((observed & (wall == moment)).argmax())
            side, bound = ("after", f"end: {before[-1]}") if at_end else ("before", f"start: {after[0]}")
            raise ForesailError(
                f"{records.where(row)}: {spell(records.times.iloc[row])} lies {gap:,} days {side} the rest "
                f"of the data, like a mistyped year. Correct it, or set data.{bound} to leave it out. If the gap "
                f"is real, add {after[0]} to data.gate.accept_shifts."
            )


def _fills_a_hole(moment: np.datetime64, others: np.ndarray) -> bool:
    """Whether `moment`, a year earlier or later, is a step that the sorted `others` lack."""
    gaps = np.diff(others)
    guesses = [pd.Timestamp(moment) + pd.DateOffset(years=years) for years in (-1, 1)]
    return any(
        0 < (place := np.searchsorted(others, guess)) < len(others)
        and others[place] != guess
        and gaps[place - 1] > 1.5 * np.median(gaps)
        and weekday_of(guess) in weekday_of(others)
        for guess in np.array(guesses, others.dtype)
    )


def _spacing(records: Records, settings: DataSettings, schema: Schema | None) -> Spacing:
    if schema:
        _require_spacing(records, schema.spacing)
        closures = tuple(sorted({*schema.spacing.closures, *settings.closures}))
        return schema.spacing.model_copy(update={"closures": closures})
    records = records.only(records.up_to(settings.end))
    spacing = infer_spacing(records.times, records.codes)
    if spacing is None:
        raise ForesailError(
            f"No series has more than one row (the first is at {spell(records.times.iloc[0])}), so there is "
            "no history to learn from. Check data.time, data.series, data.start and data.end."
        )
    if settings.market not in (None, "none") and spacing == Spacing(unit="day"):
        spacing = Spacing(unit="market_day")
    if not spacing.keeps_own_rows:
        return spacing
    spacing = spacing.model_copy(update={"closures": settings.closures})
    days = np.sort(pd.unique(wall_clock(records.times).astype("datetime64[D]"))).astype("datetime64[D]")
    market = settings.market or infer_market(days, spacing)
    return spacing.model_copy(update={"market": None if market == "none" else market})


def _require_spacing(records: Records, expected: Spacing) -> None:
    """Refuse data whose step is clearly not the stored one. A few rows with gaps prove nothing."""
    found = usual_step(records.times, records.codes)
    if found is None:
        return
    # With three open days a week, neighbouring rows are two or three days apart.
    between = np.diff(expected.weekdays, append=expected.weekdays[0] + 7)
    if expected.unit == "market_day" and len(between) < 5 and found.unit == "day" and found.count in between:
        return
    wanted = expected.model_copy(update={"session": ()})
    ratio = wanted.steps_per_day / found.steps_per_day
    if ratio < 0.9 or (ratio > 1.1 and len(records.codes) >= 5 * len(records.names)):
        raise ForesailError(
            f"The model was fitted on rows that are {expected.describe()}, and these are {found.describe()}. "
            "Give it data of the same spacing, or run the study again on this data."
        )


def _set_aside(
    columns: dict[str, np.ndarray],
    inputs: tuple[str, ...],
    records: Records,
    grid: Grid,
    spacing: Spacing,
    settings: DataSettings,
) -> tuple[Wild, ...]:
    """Blank the wild values of the target and the `inputs`, in place, but for those on accepted days."""
    if not settings.gate.set_aside:
        return ()
    target, days = records.values.columns[0], wall_clock(grid.times).astype("datetime64[D]")
    years = range(days.min().item().year, days.max().item().year + 1)
    holidays = [
        *(public_holidays(settings.holidays, years) if settings.holidays else ()),
        *(day[:10] for day in settings.extra_holidays),
    ]
    explained = np.isin(days, np.array(holidays, days.dtype)[:, None] + np.arange(-1, 2)) & (
        spacing.steps_per_day >= 1
    )
    for name in inputs[
        len(settings.past) :
    ]:  # a known input that seldom changes, and is not what it was in the last cycles
        earlier, earliest = (np.roll(columns[name], lag * max(spacing.cycle, 2)) for lag in (1, 2))
        explained |= (earlier == earliest) & (columns[name] != earlier)
    stretches = [(target, each) for each in wild_stretches(columns[target], grid, spacing, explained)]
    for name in (name for name in inputs if name not in records.labels):
        stretches += [(name, each) for each in wild_inputs(columns[name], grid)]
    found, accepted = [], np.array(settings.gate.accept_shifts, days.dtype)
    for name, (start, stop, expected) in stretches:
        if not np.isin(days[start:stop], accepted).any():
            where = records.where(grid.rows[start]) if name in records.values else "the joined file"
            series, time = records.names[grid.codes[start]], grid.times.iloc[start].to_pydatetime()
            found.append(
                Wild(
                    column=name,
                    series=series,
                    time=time,
                    steps=stop - start,
                    value=columns[name][start],
                    expected=expected,
                    where=where,
                )
            )
            columns[name][start:stop] = np.nan
    return tuple(found)


def _of_ended_series(grid: Grid) -> np.ndarray:
    """The rows of series whose whole horizon the others have passed: nobody plans for a closed branch."""
    times, ends = instants(grid.times), np.flatnonzero(np.diff(grid.codes, append=-1))
    return (times[ends] <= times[~grid.future].max())[grid.codes]


def _fill_from_past(values: np.ndarray, name: str, grid: Grid, bygone: np.ndarray) -> list[str]:
    """Carry each series' last value into the gaps among its `bygone` rows, in place."""
    missing = np.isnan(values)
    gaps = np.flatnonzero(missing & bygone)
    if not len(gaps):
        return []
    latest = np.maximum.accumulate(np.where(missing, -1, np.arange(len(values))))[gaps]
    fillable = (latest >= 0) & (grid.codes[latest] == grid.codes[gaps])
    gaps, latest = gaps[fillable], latest[fillable]
    if not len(gaps):
        return []
    values[gaps] = values[latest]
    longest = (gaps - latest).argmax()
    return [
        f"Filled {len(gaps):,} gaps in '{name}' with the last value before them. The longest run is "
        f"{gaps[longest] - latest[longest]:,} steps, to {spell(grid.times.iloc[gaps[longest]])}."
    ]


def _static_values(records: Records, name: str, end: str | None) -> tuple[np.ndarray, list[str]]:
    """Each series' value of a static input, which any of its rows up to `end` may give, and notes."""
    column, labels = records.values[name].to_numpy(), records.labels.get(name)
    rows = np.flatnonzero(~np.isnan(column) & records.up_to(end))
    codes, given = records.codes[rows], column[rows]
    if (changes := (codes[1:] == codes[:-1]) & (given[1:] != given[:-1])).any():
        pair = rows[changes.argmax() :][:2]
        old, new = (f"{each:.12g}" if labels is None else repr(labels[int(each)]) for each in column[pair])
        raise ForesailError(
            f"The static input '{name}' changes from {old} to {new} at {spell(records.times.iloc[pair[1]])} "
            f"in series '{records.names[records.codes[pair[1]]]}' ({records.where(pair[1])}). Give each series one "
            "value, or move it to data.known or data.past."
        )
    values = np.full(len(records.names), np.nan)
    values[codes] = given
    if len(lacking := records.names[np.isnan(values)]):
        return values, [f"'{name}' has no value for {len(lacking):,} series, such as '{lacking[0]}'."]
    return values, []


def _encode(
    values: np.ndarray, name: str, labels: pd.Index, grid: Grid, stored: tuple[str, ...] | None
) -> tuple[np.ndarray, tuple[str, ...], list[str]]:
    """Positions in `labels`, one for each row of `grid`, as codes; the categories they index; and notes.

    Without `stored` categories, they are in order of first appearance, so that later rows change no code.
    """
    rows = np.flatnonzero(~np.isnan(values))
    positions = values[rows].astype(np.int64)
    firsts = pd.Series(instants(grid.times)[rows]).groupby(positions).min()
    found = labels[firsts.index]
    present = [label for *_, label in sorted(zip(firsts.to_numpy(), folded(found), found, strict=True))]
    learnt = set(labels[pd.unique(positions[~grid.future[rows]])] if stored is None else stored)
    # A blank means "none" only in a column whose history has blanks. Elsewhere it is a gap.
    present = [label for label in present if label != BLANK or BLANK in learnt]
    categories = tuple(present) if stored is None else stored
    places = pd.Index(categories, dtype="str").get_indexer(labels).astype(float)
    places[places < 0] = np.where(labels[places < 0] == BLANK, np.nan, UNSEEN)
    codes = np.full(len(values), np.nan)
    codes[rows] = places[positions]
    if new := [label for label in present if label not in learnt]:
        return codes, categories, [f"'{name}' has values that the model did not learn from: {quoted(new)}."]
    return codes, categories, []


def _count_unreported(records: Records, schema: Schema, end: str | None) -> dict[str, int]:
    """For each series that has any, its rows after the last target value and up to `end`.

    Rows that hold only `known` inputs are the future and do not count. Nor do a market's weekends, or as few
    days as a holiday would explain.
    """
    spacing, codes, due = schema.spacing, records.codes, records.up_to(end)
    filled = {name: ~np.isnan(column.to_numpy()) for name, column in records.values.items()}
    for name in records.labels.keys() & set(schema.past):
        # A blank is what a future row has in a `past` column.
        filled[name] &= ~records.values[name].isin(np.flatnonzero(records.labels[name] == BLANK)).to_numpy()
    seen = np.flatnonzero(due & filled[schema.target])
    last = np.full(len(records.names), -1)
    np.maximum.at(last, codes[seen], seen)
    due = due & (np.arange(len(codes)) > last[codes])
    if schema.known:
        known, past = (
            [filled[name] for name in names if name in filled] for names in (schema.known, schema.past)
        )
        is_future = np.any(known, axis=0) if known else np.True_
        due &= np.any(past, axis=0) | ~is_future
    fewest = 0.0
    if spacing.keeps_own_rows:
        due[due] = np.isin(weekday_of(wall_clock(records.times)[due]), spacing.weekdays)
        fewest = _MARKET_HOLIDAY_DAYS * spacing.steps_per_day
    counts = np.bincount(codes[due], minlength=len(records.names))
    return {str(records.names[code]): int(counts[code]) for code in np.flatnonzero(counts > fewest)}
