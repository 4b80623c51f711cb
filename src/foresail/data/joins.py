"""Bringing in columns from files on calendars of their own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.grid import Grid, usual_step
from foresail.data.reading.columns import Wanted
from foresail.data.reading.records import Records, read_records
from foresail.data.reading.sheet import Sheet, name_key, table_name
from foresail.data.settings import DataSettings, JoinedColumn, JoinSettings, parse_delay
from foresail.data.spacing import Spacing
from foresail.data.times import from_wall_clock, instants, moved, spell, wall_clock, zone_of
from foresail.errors import ForesailError

_STALE_STEPS = 3
_STALE_AT_LEAST = pd.Timedelta(days=10)


@dataclass(frozen=True)
class Destination:
    """The table that columns are joined to: its rows, the names of its series, its spacing, and for each
    input that it lacks whether that is known ahead."""

    grid: Grid
    names: pd.Index
    spacing: Spacing
    inputs: dict[str, bool]


def join_columns(
    sheets: tuple[Sheet, ...], join: JoinSettings, main: DataSettings, table: Destination
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The inputs that one entry of `data.join` supplies, with a value for each row of `table`, and notes."""
    joined = _Joined.read(sheets, join, main, table)
    spellings = {name_key(name): name for name in table.inputs}
    columns, notes = {}, list(joined.records.notes)
    for given, column in join.columns.items():
        name = spellings.get(name_key(table_name(given)))
        if name is None:
            if given not in (*main.past, *main.known):
                notes.append(
                    f"The joined column '{given}' is not used: list it under data.past or data.known."
                )
            continue
        if table.inputs[name]:
            columns[name] = joined.known(column)
        else:
            columns[name], column_notes = joined.past(name, column)
            notes += column_notes
        if np.isnan(columns[name][~table.grid.future]).all():
            times = joined.records.times
            raise ForesailError(
                f"The joined column '{name}' has no value for any row of the data. Check the dates in "
                f"{join.path[0]} ({spell(times.min())} to {spell(times.max())}) and its delay."
            )
    return columns, notes


@dataclass(frozen=True)
class _Joined:
    """The files of one entry of `data.join`, in the table's zone, with a code of its series for each row."""

    records: Records
    settings: JoinSettings
    step: Spacing
    table: Destination
    row_codes: np.ndarray

    @classmethod
    def read(
        cls, sheets: tuple[Sheet, ...], join: JoinSettings, main: DataSettings, table: Destination
    ) -> Self:
        """The zone and the series column default to the main file's; without the latter, all series share."""
        zone = zone_of(table.grid.times)
        shared_id = main.series if main.series and all(sheet.find(main.series) for sheet in sheets) else None
        join = join.model_copy(update={"timezone": join.timezone or zone, "series": join.series or shared_id})
        first, *others = dict.fromkeys(name for column in join.columns.values() for name in column.sum)
        records = read_records(sheets, join, Wanted(target=first, known=tuple(others)))
        times = records.times
        if zone is None and times.dt.tz is not None:
            raise ForesailError(
                f"{sheets[0].source} has times in {times.dt.tz}, and the main data has no zone to compare "
                "them in. Set data.timezone."
            )
        step = usual_step(times, records.codes) or table.spacing
        if zone:
            records = replace(records, times=times.dt.tz_convert(zone))
        codes = np.zeros(len(table.names), np.int64)
        if join.series:
            codes = records.names.get_indexer(table.names)
            if (codes < 0).all():
                raise ForesailError(
                    f"{sheets[0].source} has none of the main data's series in '{join.series}': it has "
                    f"'{records.names[0]}' where the main data has '{table.names[0]}'."
                )
        return cls(records, join, step, table, codes[table.grid.codes])

    def past(self, name: str, column: JoinedColumn) -> tuple[np.ndarray, list[str]]:
        """For each row of the table, the newest value that had been published by then."""
        values = self._values(column)
        published, rule = self._publication()
        notes = [f"'{name}' is used {rule}."]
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
                f"'{name}' is out of date: its newest value, of "
                f"{spell(self.records.times.iloc[found[row]])}, is carried forward to "
                f"{spell(grid.times.iloc[row])}. Refresh {self.settings.path[0]}."
            )
        return result, notes

    def known(self, column: JoinedColumn) -> np.ndarray:
        """For each row of the table, the value whose own period covers it, or NaN."""
        values, starts = self._values(column), self.records.times
        if self._is_finer:
            return self._mean_within_steps(values, starts)
        if self._names_its_end:
            starts = moved(moved(starts, Spacing(unit="day"), 1), self.step, -1)
        found = self._latest(values, starts, self.table.grid.times)
        covered = instants(self.table.grid.times) < instants(moved(starts, self.step, 1))[found]
        return np.where(covered & (found >= 0), values[found], np.nan)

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

    def _publication(self) -> tuple[pd.Series, str]:
        """When each row became known. With no delay given, a row that spans several of the table's steps is
        held back until its period is over."""
        times = self.records.times
        may_be_start = self.step.unit in ("week", "month") and not self._names_its_end
        if self.settings.delay is not None:
            delay = parse_delay(self.settings.delay)
            rule = f"from {self.settings.delay} after the time of its row"
            if self.step.unit == "minute":
                return times + delay, rule
            if may_be_start and self.step.unit == "month" and delay.days < 28 * self.step.count:
                rule += ", which is before that row's period is over: right only for a figure as at its start"
            return from_wall_clock(wall_clock(times) + np.timedelta64(delay), zone_of(times)), rule
        advice = "; set its delay if it is published later"
        in_step = self._ratio == 1 and np.isin(instants(times), instants(self.table.grid.times)).any()
        if self._ratio <= 1 and (in_step or not may_be_start):
            return times, f"from the time of its row{advice}"
        step = Spacing(unit="day") if self._names_its_end else self.step
        return moved(times, step, 1), f"once the period of its row ({self.step.describe()}) is over{advice}"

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
