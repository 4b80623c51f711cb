"""Bringing in columns from files on calendars of their own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.grid import Grid, usual_step
from foresail.data.reading.categories import BLANK
from foresail.data.reading.columns import Wanted
from foresail.data.reading.ids import SEPARATOR
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import Sheet, name_key, table_name
from foresail.data.settings import DataSettings, JoinedColumn, JoinSettings, parse_delay
from foresail.data.spacing import Spacing
from foresail.data.times import from_wall_clock, instants, moved, spell, wall_clock, zone_of
from foresail.errors import ForesailError, suggest
from foresail.messages import Message

_MOST_VINTAGES = 200_000_000
_MOSTLY = 0.8
_STALE_STEPS = 3
_STALE_AT_LEAST = pd.Timedelta(days=10)


@dataclass(frozen=True)
class Destination:
    """The table that columns are joined to."""

    grid: Grid
    kinds: pd.DataFrame
    """By series, its ids and static inputs as text."""
    spacing: Spacing
    inputs: dict[str, bool]
    """For each input that it lacks, whether that is known ahead."""
    numbers: frozenset[str]
    """The inputs that a stored model takes as numbers."""
    horizon: int


def join_columns(
    sheets: tuple[Sheet, ...], join: JoinSettings, main: DataSettings, table: Destination
) -> tuple[dict[str, np.ndarray], dict[str, pd.Index], list[Message]]:
    """The columns that one entry of `data.join` supplies for the rows of `table`, the labels of any text, and notes."""
    joined = _Joined.read(sheets, join, main, table)
    spellings = {name_key(name): name for name in table.inputs}
    columns: dict[str, np.ndarray] = {}
    labels, notes = {}, list(joined.records.notes)
    for given, column in join.columns.items():
        name = spellings.get(name_key(table_name(given)))
        if name is None:
            if given not in (*main.past, *main.known):
                notes.append(Message("assembly.unused_join", column=given))
            continue
        if (words := joined.records.labels.get(table_name(column.sum[0]))) is not None:
            labels[name] = words.append(pd.Index([BLANK])).unique()
        if join.issued and not table.inputs[name]:
            raise ForesailError(
                f"'{name}' is joined with `issued`, so it is known ahead. List it under data.known."
            )
        if join.issued:
            columns |= joined.vintages(name, column)
        elif table.inputs[name]:
            columns[name] = joined.planned(column, labels[name].get_loc(BLANK) if name in labels else None)
        else:
            columns[name], column_notes = joined.past(name, column)
            notes += column_notes
        if np.isnan(columns[name][~table.grid.future]).all():
            times = joined.records.times
            raise ForesailError(
                f"The joined column '{name}' has no value for any row of the data. Check the dates in "
                f"{join.path[0]} ({spell(times.min())} to {spell(times.max())}) and its delay."
            )
    return columns, labels, notes


def _names_by(theirs: tuple[str, ...], ours: tuple[str, ...], kinds: pd.DataFrame) -> pd.Index:
    """What a joined file, with the ids `theirs`, calls each series. As many ids as `ours` may have other headers."""
    columns = {name_key(name): name for name in kinds}
    if not all(name_key(table_name(name)) in columns for name in theirs):
        if len(theirs) != max(len(ours), 1):
            raise ForesailError(
                f"data.join: the series {list(theirs)} are not the main data's. {suggest(theirs[0], kinds)}"
            )
        if not ours:
            return kinds.index
        theirs = ours
    first, *others = (kinds[columns[name_key(table_name(name))]] for name in theirs)
    return pd.Index(first.str.cat(others, SEPARATOR) if others else first)


@dataclass(frozen=True)
class _Joined:
    """The files of one entry of `data.join`, in the table's zone, with a code of its series for each row."""

    records: Records
    settings: JoinSettings
    step: Spacing
    table: Destination
    row_codes: np.ndarray
    issued: np.ndarray | None
    """The instant at which each of the `records` was issued."""

    @classmethod
    def read(
        cls, sheets: tuple[Sheet, ...], join: JoinSettings, main: DataSettings, table: Destination
    ) -> Self:
        """The zone and the ids default to those of the main file that these have; with no id, all series share."""
        zone = zone_of(table.grid.times)
        shared = [name for name in main.ids if all(sheet.find(name) for sheet in sheets)]
        join = join.model_copy(
            update={"timezone": join.timezone or zone, "series": join.series or tuple(shared)}
        )
        first, *others = dict.fromkeys(name for column in join.columns.values() for name in column.sum)
        lone = [
            column.sum[0]
            for name, column in join.columns.items()
            if len(column.sum) == 1
            and not (column.change or join.issued or table_name(name) in table.numbers)
        ]
        wanted, issued = Wanted(target=first, known=tuple(others), undecided=tuple(lone)), None
        if join.issued:
            dated = [
                replace(sheet, cells=sheet.cells.drop(columns=sheet.column(join.issued))) for sheet in sheets
            ]
            records = read_records(dated, join, wanted, repeats="all")
            as_issued = join.model_copy(update={"time": join.issued, "stamps": "start"})
            issues = read_records(sheets, as_issued, wanted, repeats="all")
            issued = pd.Series(instants(issues.times), issues.places).reindex(records.places).to_numpy()
        else:
            records = read_records(sheets, join, wanted)
        times = records.times
        if zone is None and times.dt.tz is not None:
            raise ForesailError(
                f"{sheets[0].source} has times in {times.dt.tz}, and the main data has no zone to compare "
                "them in. Set data.timezone."
            )
        step = usual_step(times, records.codes) or table.spacing
        if zone:
            records = replace(records, times=times.dt.tz_convert(zone))
        codes = np.zeros(len(table.kinds), np.int64)
        if join.ids:
            names = _names_by(join.ids, main.ids, table.kinds)
            codes = records.names.get_indexer(names)
            if (codes < 0).all():
                raise ForesailError(
                    f"{sheets[0].source} has none of the main data's series in '{join.id}': it has "
                    f"'{records.names[0]}' where the main data has '{names[0]}'."
                )
        return cls(records, join, step, table, codes[table.grid.codes], issued)

    def past(self, name: str, column: JoinedColumn) -> tuple[np.ndarray, list[Message]]:
        """For each row of the table, the newest value that had been published by then."""
        values = self._values(column)
        published, rule = self._publication(name)
        notes = [rule]
        grid = self.table.grid
        found = self._latest(values, published, grid.times)
        result = (
            self._mean_within_steps(values, published) if self._is_finer else np.append(values, np.nan)[found]
        )
        history = np.flatnonzero(~grid.future & (found >= 0))
        if not len(history):
            return result, notes
        ends = history[np.diff(grid.codes[history], append=-1) != 0]
        ages = instants(grid.times)[ends] - instants(published)[found[ends]]
        if ages.max() > max(pd.Timedelta(days=_STALE_STEPS / self.step.steps_per_day), _STALE_AT_LEAST):
            row = ends[ages.argmax()]
            notes.append(
                Message(
                    "assembly.stale_join",
                    column=name,
                    newest=spell(self.records.times.iloc[found[row]]),
                    time=spell(grid.times.iloc[row]),
                    file=self.settings.path[0],
                )
            )
        return result, notes

    def known(self, column: JoinedColumn) -> np.ndarray:
        """For each row of the table, the value whose own period covers it, or NaN."""
        values, starts = self._values(column), self.records.times
        if self._is_finer:
            return self._mean_within_steps(values, starts)
        return self._covering(values)

    def _covering(self, values: np.ndarray) -> np.ndarray:
        starts = self.records.times
        if self._names_its_end:
            starts = moved(moved(starts, Spacing(unit="day"), 1), self.step, -1)
        found = self._latest(values, starts, self.table.grid.times)
        covered = instants(self.table.grid.times) < instants(moved(starts, self.step, 1))[found]
        return np.where(covered & (found >= 0), values[found], np.nan)

    def planned(self, column: JoinedColumn, blank: int | None) -> np.ndarray:
        """As `known`. Text, or a flag that is always set, may list only the steps that have it; others get `blank`."""
        values, times, own = self._values(column), self.records.times, self.table.grid.times
        is_constant = np.nanmin(values) == np.nanmax(values)
        if blank is None and not (is_constant and np.nanmax(values) == 1):
            return self.known(column)
        covered = times.nunique() / self.step.steps_per_day >= _MOSTLY * (own.max() - own.min()).days
        events = self if covered and not is_constant else replace(self, step=self.table.spacing)
        found = events.known(column)
        return found if np.isnan(found).all() else np.nan_to_num(found, nan=blank or 0)

    def vintages(self, name: str, column: JoinedColumn) -> dict[str, np.ndarray]:
        """The columns `NAME@K`, and as `NAME` the newest issue by each row's time, or by the origin for the future."""
        grid, horizon, values = self.table.grid, self.table.horizon, self._values(column)
        if self._is_finer or len(grid.codes) * horizon > _MOST_VINTAGES:
            raise ForesailError(
                f"{self.settings.path[0]}: with `issued`, its rows can be no finer than the data's, and the data's "
                f"rows times the horizon no more than {_MOST_VINTAGES:,}. Average them first, or set data.start."
            )
        assert self.issued is not None
        issued = self.issued + np.timedelta64(parse_delay(self.settings.delay or "0D"))
        # Rows for the same series and time are issues of one forecast.
        subject = np.cumsum(
            np.append(
                0,
                (np.diff(self.records.codes) != 0)
                | (np.diff(instants(self.records.times).view(np.int64)) != 0),
            )
        )
        wanted = np.nan_to_num(self._covering(subject.astype(float)), nan=-1).astype(np.int64)
        usable, moments = ~np.isnan(values) & ~np.isnat(issued), np.unique(issued)
        keys = (subject * (len(moments) + 1) + np.searchsorted(moments, issued) + 1)[usable]
        order, seen = np.argsort(keys, kind="stable"), np.searchsorted(moments, instants(grid.times), "right")
        keys, values = np.append(-1, keys[order]), np.append(np.nan, values[usable][order])

        def newest(rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
            at = np.searchsorted(keys, wanted[rows] * (len(moments) + 1) + seen[origins], "right") - 1
            return np.where(keys[at] // (len(moments) + 1) == wanted[rows], values[at], np.nan)

        rows = np.arange(len(wanted))
        columns = {name: newest(rows, np.maximum.accumulate(np.where(grid.future, 0, rows)))}
        before = pd.Series(columns[name]).groupby(grid.codes).ffill().to_numpy()
        for step in range(1, horizon + 1):
            found = newest(np.minimum(rows + step, len(rows) - 1), rows)
            before = columns[f"{name}@{step}"] = np.where(np.isnan(found), before, found)
        return columns

    @property
    def _is_finer(self) -> bool:
        within_days = self.table.spacing.unit not in ("week", "month")
        return within_days and self.step.unit == "minute" and self._ratio < 1

    @property
    def _ratio(self) -> float:
        """How many of the table's steps one of the file's lasts."""
        return self.table.spacing.model_copy(update={"session": ()}).steps_per_day / self.step.steps_per_day

    @property
    def _names_its_end(self) -> bool:
        """Whether weekly or monthly rows are stamped with the last day of their period."""
        if self.step.unit == "month" and (self.records.times.dt.day > 24).all():
            return True
        return self.settings.stamps == "end" and self.step.unit in ("week", "month")

    def _values(self, column: JoinedColumn) -> np.ndarray:
        total = self.records.values[[table_name(name) for name in column.sum]].sum(axis=1, skipna=False)
        return (total.groupby(self.records.codes).diff() if column.change else total).to_numpy()

    def _publication(self, name: str) -> tuple[pd.Series, Message]:
        """When each row became known. With no delay given, a row that spans several of the table's steps is
        held back until its period is over."""
        times = self.records.times
        may_be_start = self.step.unit in ("week", "month") and not self._names_its_end
        if self.settings.delay is not None:
            delay = parse_delay(self.settings.delay)
            rule = Message("assembly.used_after_delay", column=name, delay=self.settings.delay)
            if self.step.unit == "minute":
                return times + delay, rule
            if may_be_start and self.step.unit == "month" and delay.days < 28 * self.step.count:
                rule = Message("assembly.used_early", column=name, delay=self.settings.delay)
            return from_wall_clock(wall_clock(times) + np.timedelta64(delay), zone_of(times)), rule
        in_step = self._ratio == 1 and np.isin(instants(times), instants(self.table.grid.times)).any()
        if self._ratio <= 1 and (in_step or not may_be_start):
            return times, Message("assembly.used_at_once", column=name)
        step = Spacing(unit="day") if self._names_its_end else self.step
        rule = Message("assembly.used_after_period", column=name, spacing=self.step.describe())
        return moved(times, step, 1), rule

    def _latest(
        self, values: np.ndarray, times: pd.Series, at: pd.Series, inclusive: bool = True
    ) -> np.ndarray:
        """For each row of the table, the last row with a value in its series by the time `at`, or -1."""
        given = pd.DataFrame(
            {"code": self.records.codes, "time": instants(times), "row": np.arange(len(values))}
        )
        given = given[~np.isnan(values)].sort_values("time", kind="stable")
        asked = pd.DataFrame({"code": self.row_codes, "time": instants(at)}).sort_values("time")
        found = pd.merge_asof(asked, given, on="time", by="code", allow_exact_matches=inclusive)
        return found["row"].set_axis(asked.index).sort_index().fillna(-1).to_numpy(np.int64)

    def _mean_within_steps(self, values: np.ndarray, times: pd.Series) -> np.ndarray:
        """For each row of the table, the mean of the values in its step; NaN if a quarter are missing."""
        starts = self.table.grid.times
        ends = moved(starts, self.table.spacing, 1)
        before, through = (self._latest(values, times, each, inclusive=False) + 1 for each in (starts, ends))
        before = np.maximum(before, np.searchsorted(self.records.codes, self.row_codes))
        running = (np.append(0, np.nancumsum(each)) for each in (values, ~np.isnan(values)))
        totals, counts = (each[through] - each[before] for each in running)
        return np.where(counts >= 0.75 / self._ratio, totals / np.maximum(counts, 1), np.nan)
