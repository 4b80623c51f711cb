"""The columns that tell series apart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import pandas as pd

from foresail.data.reading.sheet import Sheet, as_text, require_cells
from foresail.data.settings import FileSettings

Settings = TypeVar("Settings", bound=FileSettings)

SEPARATOR = "/"
_USUAL = {"series": "unique_id", "time": "ds", "target": "y"}


def with_usual_columns(sheets: Sequence[Sheet], settings: Settings) -> Settings:
    """`unique_id`, `ds` and `y`, as other forecasting libraries name them, need no settings."""
    if not all(sheet.find("ds") and sheet.find("y") for sheet in sheets):
        return settings
    unset = [
        role for role in _USUAL if getattr(settings, role, "absent") is None and sheets[0].find(_USUAL[role])
    ]
    return settings.model_copy(update={role: _USUAL[role] for role in unset})


def series_ids(sheet: Sheet, name: str) -> pd.Categorical:
    codes, distinct = pd.factorize(sheet.cells[name], use_na_sentinel=False)
    # A Mac may save 서울 or é in pieces, which look the same and compare differently.
    tidy = as_text(pd.Series(distinct)).str.strip("\0").str.normalize("NFC")
    problem = "the series id is empty. Fill it in on every row, or remove the row."
    require_cells(sheet, sheet.cells[name], (tidy != "").to_numpy()[codes], problem)
    return pd.Categorical(tidy)[codes]


def with_one_id(sheet: Sheet, ids: tuple[str, ...], kept: Sequence[str]) -> Sheet:
    """`sheet` with a first column that joins its `ids`, named likewise. Those `kept` stay, as text."""
    if "series" in sheet.cells and not any(map(sheet.find, ids)):  # as Foresail's own tables have them
        parts = as_text(sheet.cells["series"]).str.split(SEPARATOR, n=len(ids) - 1, expand=True)
        parts = parts.reindex(columns=range(len(ids))).set_axis(list(ids), axis=1)
        sheet = replace(sheet, cells=parts.join(sheet.cells.drop(columns="series")))
    parts = {sheet.column(name): series_ids(sheet, sheet.column(name)) for name in ids}
    codes = pd.DataFrame(parts).groupby(list(parts), observed=True, sort=False).ngroup().to_numpy()
    firsts = pd.Series(codes).drop_duplicates().index
    names = [SEPARATOR.join(each) for each in zip(*(part[firsts] for part in parts.values()), strict=True)]
    problem = f"with its ids joined by '{SEPARATOR}', this series has the name of another. Rename one."
    require_cells(sheet, sheet.cells[next(iter(parts))], ~pd.Index(names).duplicated()[codes], problem)
    cells = sheet.cells.drop(columns=[name for name in (*parts, "series") if name in sheet.cells])
    for name in ids:
        if name in kept:
            cells.insert(0, sheet.column(name), parts[sheet.column(name)])
    cells.insert(0, SEPARATOR.join(ids), pd.Categorical(names)[codes])
    return replace(sheet, cells=cells)
