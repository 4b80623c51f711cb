"""From sources to the one long table."""

import numpy as np
import pandas as pd

from foresail.data.categories import encode, static_values
from foresail.data.grid import Grid, lay_out
from foresail.data.inference import infer_spacing, usual_step
from foresail.data.joins import Destination, join_columns
from foresail.data.markets import infer_market
from foresail.data.reading.labels import BLANK
from foresail.data.reading.parts import Wanted
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import name_key, table_name
from foresail.data.samples import is_sample
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources
from foresail.data.spacing import Spacing
from foresail.data.table import Schema, Table
from foresail.data.times import instants, parse_bound, spell, wall_clock, weekday_of, zone_of
from foresail.data.unreported import count_unreported
from foresail.errors import ForesailError


def build_table(
    sources: Sources, settings: DataSettings, horizon: int | None = None, schema: Schema | None = None
) -> Table:
    """The study's table, with `horizon` future rows for each series (by default, one season).

    With a stored model's `schema`, its columns, categories, zone and spacing are used and not inferred.
    """
    past = schema.past if schema else tuple(map(table_name, settings.past))
    known = schema.known if schema else tuple(map(table_name, settings.known))
    static = schema.static if schema else tuple(map(table_name, settings.static))
    joined = {
        name_key(table_name(name))
        for join in settings.join
        for name in join.columns
        if name not in sources.supplied
    }
    own_past, own_known = (
        tuple(name for name in names if name_key(name) not in joined) for names in (past, known)
    )
    wanted = Wanted(schema.target if schema else settings.target, own_past, own_known, static, text=True)
    records = read_records(sources.main, settings, wanted, schema)
    target = records.values.columns[0]
    records, observed, notes = _in_period(records, settings)
    spacing = _spacing(records, settings, schema)
    if spacing.unit == "market_day":
        records, observed = _without_closed_days(records, observed, spacing)
    elif settings.closures and not spacing.session:
        notes.append(f"data.closures is not used: the data is {spacing.describe()}, with no closed weekdays.")
    horizon = spacing.season if horizon is None else horizon
    grid = lay_out(records.times, records.codes, observed, spacing, horizon)
    columns = {name: _on_grid(column.to_numpy(), grid) for name, column in records.values.items()}
    for name in static:
        values, static_notes = static_values(records, name, settings.end)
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
    categories = {}
    for name, labels in records.labels.items():
        stored = schema.categories[name] if schema else None
        columns[name], categories[name], text_notes = encode(columns[name], name, labels, grid, stored)
        notes += text_notes
    for name in (*past, *known):
        bygone = ~grid.future | _of_ended_series(grid) if name in known else ~grid.future
        if BLANK in categories.get(name, ()):
            # Where a blank means "none", so does a step without a row: a promotion must not run on.
            columns[name][np.isnan(columns[name]) & bygone] = categories[name].index(BLANK)
        notes += _fill_from_past(columns[name], name, grid, bygone)
    if gaps := int((np.isnan(columns[target]) & ~grid.future).sum()):
        notes.append(f"'{target}' has no value at {gaps:,} steps, which stay empty and are never scored.")
    frame = pd.DataFrame(
        {
            "series": records.names.take(grid.codes),
            "time": grid.times,
            **{name: columns[name] for name in (target, *past, *known, *static)},
        },
        copy=False,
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
    unreported = count_unreported(records, described, settings.end)
    return Table(frame, described, (*records.notes, *notes), unreported)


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


def _without_closed_days(
    records: Records, observed: np.ndarray, spacing: Spacing
) -> tuple[Records, np.ndarray]:
    """Some exports list a market's weekends as rows without a value."""
    kept = observed | np.isin(weekday_of(wall_clock(records.times)), spacing.weekdays)
    return records.only(kept), observed[kept]


def _require_spacing(records: Records, expected: Spacing) -> None:
    """Refuse data whose step is clearly not the stored one. A few rows with gaps prove nothing."""
    found = usual_step(records.times, records.codes)
    if found is None:
        return
    wanted = expected.model_copy(update={"session": ()})
    ratio = wanted.steps_per_day / found.steps_per_day
    if ratio < 0.9 or (ratio > 1.1 and len(records.codes) >= 5 * len(records.names)):
        raise ForesailError(
            f"The model was fitted on rows that are {expected.describe()}, and these are {found.describe()}. "
            "Give it data of the same spacing, or run the study again on this data."
        )


def _on_grid(values: np.ndarray, grid: Grid) -> np.ndarray:
    return np.where(grid.rows >= 0, values[grid.rows], np.nan)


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
