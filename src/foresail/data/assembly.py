"""From sources to the one long table."""

import numpy as np
import pandas as pd

from foresail.data import absent, inputs
from foresail.data.exclusions import exclude
from foresail.data.grid import Grid, infer_spacing, lay_out, usual_step
from foresail.data.hierarchy import parents_of, with_levels, without_own_total
from foresail.data.holidays import infer_market
from foresail.data.horizon import Horizon
from foresail.data.joins import Destination, join_columns
from foresail.data.reading.categories import BLANK, spelled_out
from foresail.data.reading.columns import Wanted
from foresail.data.reading.ids import with_usual_columns
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import as_text, name_key, quoted, table_name
from foresail.data.resampling import resampled
from foresail.data.samples import is_sample
from foresail.data.settings import DataSettings, Levels
from foresail.data.sources import Sources
from foresail.data.spacing import Spacing
from foresail.data.strays import refuse_stray_dates
from foresail.data.table import EXCLUDED, Schema, Table
from foresail.data.targets import TARGET, informing, stacked
from foresail.data.times import instants, parse_bound, spell, wall_clock, weekday_of, zone_of
from foresail.data.wild import set_aside
from foresail.errors import ForesailError
from foresail.messages import Message

_MARKET_HOLIDAY_DAYS = 2


def build_table(
    sources: Sources,
    settings: DataSettings,
    horizon: Horizon | int | None = None,
    schema: Schema | None = None,
    levels: Levels | None = None,
    newest: pd.Timestamp | None = None,
) -> Table:
    """The study's table, with future rows for the `horizon` of each series (by default, one season).

    With a stored model's `schema`, its columns, categories, levels, zone and spacing are used and not inferred. A shard
    is told the `newest` time of its panel, up to which its absent steps run.
    """
    horizon, levels = (
        horizon if isinstance(horizon, Horizon) else Horizon(horizon),
        schema.levels if schema else levels,
    )
    settings = with_usual_columns(sources.main, settings)
    records, owners, settings = _read(
        sources, _with_roles_of(schema, settings) if schema else settings, schema, levels
    )
    records, observed, notes = _in_period(records, settings)
    refuse_stray_dates(records, observed, settings)
    spacing = _spacing(records, settings, schema)
    if spacing.unit == "market_day":
        # Some exports list a market's weekends as rows without a value.
        kept = observed | np.isin(weekday_of(wall_clock(records.times)), spacing.weekdays)
        records, observed = records.only(kept), observed[kept]
    elif settings.closures and not spacing.session:
        notes.append(Message("assembly.unused_closures", spacing=spacing.describe()))
    if settings.absent is None and not settings.resample:
        absent.require_meaning(records, spacing)
    found = _schema(records, settings, spacing, levels)
    unreported = _count_unreported(records, found, settings.end) if settings.absent != "zero" else {}
    if aligned := settings.absent == "zero" or levels is not None:
        records, observed = absent.up_to_newest(records, observed, spacing, newest)
    steps = horizon.steps(spacing)
    grid = lay_out(records.times, records.codes, observed, spacing, steps, records.where)
    rows = _Rows(records, grid, found, settings, notes)
    kinds = rows.kinds(owners)
    rows.join(sources, kinds, steps, schema)
    ended = records.names[absent.ended_series(rows.target, grid, spacing, settings, aligned)]
    if settings.exclude:
        excluded, more = exclude(rows.target, rows.columns, rows.labels, grid, settings)
        rows.columns[EXCLUDED] = excluded.astype(float)
        notes += more
    wild = (
        set_aside(rows.columns, rows.labels, records, grid, found, settings)
        if settings.gate.set_aside
        else ()
    )
    frame, categories = rows.finished(schema, horizon, records.names.isin(ended))
    if len(ended):
        notes.append(Message("assembly.ended", count=len(ended), names=quoted(list(ended))))
    described = schema or found.model_copy(update={"categories": categories})
    described = described.model_copy(update={"simulated": settings.simulated})
    table = Table(frame, described, (*records.notes, *notes), unreported, wild, rows.behind(), tuple(ended))
    return table if levels is None else with_levels(table, parents_of(kinds, settings.ids, levels), steps)


def _with_roles_of(schema: Schema, settings: DataSettings) -> DataSettings:
    past, static = (
        tuple(name for name in names if name not in (*schema.targets, TARGET))
        for names in (schema.past, schema.static)
    )
    roles = {"target": schema.targets or schema.target, "past": past, "known": schema.known, "static": static}
    return settings.model_copy(update=roles)


def _read(
    sources: Sources, settings: DataSettings, schema: Schema | None, levels: Levels | None
) -> tuple[Records, pd.Series, DataSettings]:
    """The main files' rows, one for each step that has any; each series' id; and settings that suit those rows."""
    joined = {name_key(table_name(name)) for name in settings.joined if name not in sources.supplied}
    targets = tuple(map(table_name, settings.targets))
    past, known = (
        tuple(name for name in map(table_name, names) if name_key(name) not in joined)
        for names in ((*settings.past, *settings.flags), settings.known)
    )
    first = next(iter(settings.targets), None)
    wanted = Wanted(
        first,
        (*targets[1:], *past),
        known,
        tuple(map(table_name, settings.statics)),
        text=True,
        undecided=tuple(map(table_name, settings.flags)),
        words=tuple(table_name(name) for level in levels or () for name in level),
    )
    records = read_records(
        sources.main, settings, wanted, schema, repeats="lines" if settings.resample else "none"
    )
    if words := [name for name in targets if name in records.labels]:
        raise ForesailError(f"The target '{words[0]}' holds text, and only numbers can be forecast.")
    if is_sample(records.values.assign(time=records.times), records.values.columns[0]):
        settings = settings.model_copy(update={"simulated": True})
    if levels is not None:
        records = without_own_total(records)
    if settings.resample:
        records, settings = resampled(records, settings, max(len(targets), 1))
    if len(targets) > 1:
        return *stacked(records, targets, bool(settings.ids)), settings
    return records, records.names.to_series(), settings


def _schema(records: Records, settings: DataSettings, spacing: Spacing, levels: Levels | None) -> Schema:
    """Without its categories."""
    targets = tuple(map(table_name, settings.targets)) if len(settings.targets) > 1 else ()
    issued = [table_name(name) for join in settings.join if join.issued for name in join.columns]
    known = tuple(map(table_name, settings.known))
    return Schema(
        target=records.values.columns[0],
        past=(*informing(targets), *map(table_name, settings.past)),
        known=known,
        static=(*map(table_name, settings.statics), *([TARGET] if targets else [])),
        spacing=spacing,
        timezone=zone_of(records.times),
        targets=targets,
        levels=levels,
        issued=tuple(name for name in known if name_key(name) in map(name_key, issued)),
        adds_up=not (targets or (settings.resample and settings.resample.how != "sum")),
    )


class _Rows:
    """A table's columns on its grid, while they are put together. What is done to them is added to `notes`."""

    def __init__(
        self, records: Records, grid: Grid, schema: Schema, settings: DataSettings, notes: list[Message]
    ) -> None:
        self.records, self.grid, self.schema, self.settings, self.notes = (
            records,
            grid,
            schema,
            settings,
            notes,
        )
        self.columns = {name: np.append(column, np.nan)[grid.rows] for name, column in records.values.items()}
        self.labels, self.target, self.statics = dict(records.labels), self.columns[schema.target], {}
        for name in schema.static:
            self.statics[name], more = inputs.static_values(records, name, settings.end)
            self.columns[name] = self.statics[name][grid.codes]
            notes += more
        if settings.absent == "zero":
            self.target[np.append(records.places, -1)[grid.rows] < 0] = 0
        self.target[grid.future] = np.nan

    def kinds(self, owners: pd.Series) -> pd.DataFrame:
        """By series, its ids and static inputs as text."""
        names, ids = self.records.names, self.settings.ids
        kinds = {table_name(ids[0]): owners[names]} if len(ids) == 1 else {}
        for name, values in self.statics.items():
            column = pd.Series(values, names)
            text = spelled_out(column, self.labels[name]) if name in self.labels else as_text(column)
            kinds.setdefault(name, text.where(column.notna()))
        return pd.DataFrame(kinds, names)

    def join(self, sources: Sources, kinds: pd.DataFrame, steps: int, stored: Schema | None) -> None:
        schema, settings = self.schema, self.settings
        flags = tuple(map(table_name, settings.flags))
        lacking = {
            name: name not in schema.past
            for name in (*schema.past, *schema.known, *flags)
            if name not in self.columns
        }
        numbers = {*schema.past, *schema.known} - {*stored.categories} if stored else set()
        destination = Destination(self.grid, kinds, schema.spacing, lacking, frozenset(numbers), steps)
        for join, sheets in zip(settings.join, sources.joined, strict=True):
            if sheets:
                columns, labels, notes = join_columns(sheets, join, settings, destination)
                self.columns |= columns
                self.labels |= labels
                self.notes += notes

    def finished(
        self, stored: Schema | None, horizon: Horizon, ended: np.ndarray
    ) -> tuple[pd.DataFrame, dict[str, tuple[str, ...]]]:
        """The frame, with text as codes and the gaps of inputs filled, and the categories of that text."""
        schema, grid, columns, categories = self.schema, self.grid, self.columns, {}
        names = (*schema.past, *schema.known, *schema.static)
        for name in schema.past:
            columns[name][grid.future] = np.nan
        for name in (name for name in self.labels if name in names):
            theirs = stored.categories.get(name, ()) if stored else None
            columns[name], categories[name], notes = inputs.encode(
                columns[name], name, self.labels[name], grid, theirs
            )
            self.notes += notes
        unplanned = self._unplanned(horizon, ended)
        for name in (*schema.past, *schema.known):
            column, fillable = columns[name], ~grid.future
            if name in schema.known:
                # Where a row stands for a sale, a plan lists only the steps at which something is planned.
                has_plan = self.settings.absent == "zero" and not np.isnan(column[grid.future]).all()
                fillable = fillable | unplanned | has_plan
            if name in categories and self.settings.absent == "zero":
                # A past step without a sale keeps the label before it, or a label would come to mean a sale.
                unlisted, labels = np.isnan(column) & fillable & grid.future, categories[name]
                column[unlisted] = labels.index(BLANK) if BLANK in labels else pd.Series(column).mode().min()
            elif BLANK in categories.get(name, ()):
                # Where a blank means "none", so does a step without a row: a promotion must not run on.
                column[np.isnan(column) & fillable] = categories[name].index(BLANK)
            self.notes += inputs.fill_from_past(column, name, grid, fillable)
        if gaps := int(
            (np.isnan(self.target) & ~grid.future).sum() - columns.get(EXCLUDED, np.zeros(1)).sum()
        ):
            self.notes.append(Message("assembly.target_gaps", target=schema.target, count=gaps))
        extra = [name for name in columns if name == EXCLUDED or name.rpartition("@")[0] in schema.issued]
        keys = {"series": self.records.names.take(grid.codes), "time": grid.times}
        return pd.DataFrame(
            keys | {name: columns[name] for name in (schema.target, *names, *extra)}, copy=False
        ), categories

    def behind(self) -> dict[str, int]:
        rows, starts = np.arange(len(self.target)), np.flatnonzero(np.diff(self.grid.codes, prepend=-1))
        origins, lasts = (
            np.maximum.reduceat(np.where(out, 0, rows), starts)
            for out in (self.grid.future, np.isnan(self.target))
        )
        return {
            str(self.records.names[code]): int((origins - lasts)[code])
            for code in np.flatnonzero(origins > lasts)
        }

    def _unplanned(self, horizon: Horizon, ended: np.ndarray) -> np.ndarray:
        """The future rows that need no plan: those that are not wanted, and those of a series that is over."""
        grid, steps = self.grid, horizon.steps(self.schema.spacing)
        times, ends = instants(grid.times), np.flatnonzero(np.diff(grid.codes, append=-1))
        unplanned, rows = (
            (ended | (times[ends] <= times[~grid.future].max()))[grid.codes],
            ends[:, None] - np.arange(steps, -1, -1),
        )
        unplanned[rows[:, 1:][~horizon.wanted(wall_clock(grid.times)[rows], self.schema.spacing)]] = True
        return unplanned


def _in_period(records: Records, settings: DataSettings) -> tuple[Records, np.ndarray, list[Message]]:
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
        notes.append(Message("assembly.empty_series", count=len(empty), target=target, series=empty[0]))
    kept = kept & has_values[records.codes]
    return records.only(kept), observed[kept], notes


def _spacing(records: Records, settings: DataSettings, schema: Schema | None) -> Spacing:
    if schema:
        if not (settings.resample or settings.absent == "zero"):
            _require_spacing(records, schema.spacing)
        closures = tuple(sorted({*schema.spacing.closures, *settings.closures}))
        return schema.spacing.model_copy(update={"closures": closures})
    records = records.only(records.up_to(settings.end))
    if settings.resample and (settings.absent == "zero" or settings.resample.spacing.steps_per_day < 1):
        return settings.resample.spacing
    spacing = (
        absent.full_spacing(records)
        if settings.absent == "zero"
        else infer_spacing(records.times, records.codes)
    )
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
