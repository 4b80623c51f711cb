"""Dated numbers, sorted by series and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.reading.sheet import Sheet, table_name
from foresail.data.settings import FileSettings
from foresail.data.table import Schema


@dataclass(frozen=True)
class Records:
    """Rows sorted by series and time. `codes` index the sorted `names`; `values` holds float64 columns."""

    names: pd.Index
    codes: np.ndarray
    times: pd.Series
    values: pd.DataFrame
    notes: tuple[str, ...] = ()

    def only(self, kept: np.ndarray) -> Self:
        """The rows marked in `kept`, without the series that then have none."""
        if kept.all():
            return self
        present = np.bincount(self.codes[kept], minlength=len(self.names)) > 0
        return replace(
            self,
            names=self.names[present],
            codes=(np.cumsum(present) - 1)[self.codes[kept]],
            times=self.times[kept].reset_index(drop=True),
            values=self.values[kept].reset_index(drop=True),
        )


def read_records(
    sheets: Sequence[Sheet],
    settings: FileSettings,
    target: str | None,
    inputs: Sequence[str],
    schema: Schema | None,
) -> Records:
    sheet = sheets[0]
    cells = pd.concat([each.cells for each in sheets], ignore_index=True)
    time = sheet.column(settings.time) if settings.time else cells.columns[0]
    cells[time] = pd.to_datetime(cells[time]).dt.as_unit("us")
    if "24시" in cells:
        hours = cells.set_index(time).set_axis(range(24), axis=1).stack().reset_index(name="value")
        cells = pd.DataFrame(
            {time: hours[time] + pd.to_timedelta(hours["level_1"], "h"), "value": hours["value"]}
        )
    if settings.timezone:
        cells[time] = cells[time].dt.tz_localize(settings.timezone)
    sheet = Sheet(sheet.source, cells)
    target = target or next(name for name in cells if name not in (time, settings.series, *inputs))
    cells["series_id"] = cells[sheet.column(settings.series)].astype("str") if settings.series else target
    cells = cells.sort_values(["series_id", time], ignore_index=True)
    codes, names = pd.factorize(cells["series_id"])
    values = {table_name(name): cells[sheet.column(name)].astype(float) for name in (target, *inputs)}
    return Records(names, codes, cells[time], pd.DataFrame(values))
