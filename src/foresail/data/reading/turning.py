"""Tables whose dates run across the page."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.reading.axes import date_columns
from foresail.data.reading.numbers import holds_numbers
from foresail.data.reading.parts import VALUE
from foresail.data.reading.sheet import Sheet, distinct_names, require_size
from foresail.data.reading.spellings import is_date
from foresail.data.reading.text import as_text, sample
from foresail.data.settings import FileSettings
from foresail.errors import ForesailError


def upright(sheet: Sheet, settings: FileSettings, static: tuple[str, ...] = ()) -> Sheet:
    """`sheet`, turned if its dates run across the page.

    Each row becomes a column named by its labels, or a series if `settings.series` names a label column.
    A series keeps its `static` columns.
    """
    names = list(sheet.cells)
    places = date_columns(names)
    if not places or any(
        is_date(cell) for name in names[: places[0]] for cell in sample(sheet.cells[name])[:1]
    ):
        return sheet
    dates = [names[place] for place in places]
    if repeated := [date for date in dates if " (" in date and date.rpartition(" (")[0] in dates]:
        raise ForesailError(
            f"{sheet.source} has dates across the page with several columns for each, such as "
            f"'{repeated[0]}'. Export it with the dates down the rows, or one item at a time."
        )
    filled = np.any([(as_text(sheet.cells[date]) != "").to_numpy() for date in dates], axis=0)
    cells = sheet.cells[filled]
    require_size(sheet.source, len(cells) * len(dates))
    labels = pd.DataFrame({name: as_text(cells[name]) for name in names[: places[0]]})
    labels = labels.replace("", None).ffill().fillna("")
    time = settings.time or "date"
    if settings.series:
        long = labels.loc[labels.index.repeat(len(dates))]
        long = long.assign(**{time: np.tile(dates, len(cells)), VALUE: cells[dates].to_numpy().ravel()})
        series = sheet.column(settings.series)
        long = long[[series, time, VALUE]]
        for name in {sheet.column(name) for name in static} - {series}:
            long[name] = cells[name].array.repeat(len(dates))
        return replace(sheet, cells=long, aliases={})
    require_size(sheet.source, 0, len(cells))
    worded = [name for name in labels if not holds_numbers(labels[name])]
    telling = [name for name in worded if labels[name].nunique() > 1] or worded[:1]
    headers = [" ".join(row) for row in labels[telling].to_numpy()]
    _, *headers = distinct_names([time, *headers])
    turned = pd.DataFrame(cells[dates].to_numpy().T, pd.Index(places) + 1, headers)
    turned.insert(0, time, dates)
    aliases = dict(zip(headers, map(tuple, labels.to_numpy()), strict=True))
    return replace(sheet, cells=turned, aliases=aliases, numbering="column")
