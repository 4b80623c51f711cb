"""The forecast under other known-ahead values, beside the base case."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from foresail.data.gate.suite import check_table
from foresail.data.hierarchy import with_levels
from foresail.data.reading.columns import Wanted
from foresail.data.reading.files import read_sheets
from foresail.data.reading.records import read_records
from foresail.data.reading.sheet import Sheet, name_key, quoted, table_name
from foresail.data.settings import DataSettings, FileSettings
from foresail.data.sources import read_sources
from foresail.data.table import Table
from foresail.data.times import are_dates, spell, wall_clock
from foresail.errors import ForesailError, suggest
from foresail.forecaster.aggregates import own_total
from foresail.forecaster.forecaster import Forecaster
from foresail.monitoring.promotion import require_fit_to_forecast
from foresail.monitoring.versions import Version
from foresail.report.outputs import Outputs
from foresail.report.what_if_page import WhatIf, what_if_outputs
from foresail.report.wording import Wording
from foresail.study import Study
from foresail.workflows.train import ingest


def report_what_if(champion: Version, forecaster: Forecaster, study: Study, inputs: Path) -> Outputs:
    """The files of a what-if on the study's newest data. `forecaster` is the champion's."""
    table = ingest(read_sources(study.data), None, study)
    require_fit_to_forecast(champion, table, study.task(table.schema.spacing))
    check_table(table, study.data, forecaster.precedent(), training=False).raise_if_failed()
    result = what_if(forecaster.asking(study.quantiles, study.above), table, inputs)
    words = Wording.of(table, study.data, study.report.language)
    return what_if_outputs(result, study.name, champion.number, words)


def what_if(forecaster: Forecaster, table: Table, inputs: str | Path | pd.DataFrame) -> WhatIf:
    """Forecast `table` as it is, and again with the known-ahead values in `inputs`. Nothing is stored."""
    base, table = forecaster.forecast(table), table.recoded(forecaster.manifest.columns.categories)
    scenario = _with_other_inputs(table.bottom(), base, inputs, forecaster.manifest.data)
    if table.parents:
        scenario = with_levels(scenario, table.parents, forecaster.manifest.task.horizon)
    other = forecaster.forecast(scenario)
    compared = base[["series", "origin", "time", "step"]].assign(
        base=base["forecast"], what_if=other["forecast"], difference=other["forecast"] - base["forecast"]
    )
    differs = {name: (scenario.frame[name] - table.frame[name]).abs() > 0 for name in table.schema.known}
    changes = {name: rows for name, rows in differs.items() if rows.any()}
    scaled, unseen = forecaster.scaled(table), []
    for name, changed in changes.items():
        at = scaled.panel.series[changed], scaled.column(name)
        position = (scenario.frame.loc[changed, name] - scaled.scalers.low[at]) / scaled.scalers.span[at]
        if not position.round(9).between(0, 1).all():
            unseen.append(name)
    total = (
        scaled.panel.names[0]
        if table.parents
        else own_total(scaled.panel, np.arange(len(scaled.panel.names)))
    )
    rows = compared.join(other.loc[:, "lo80":])
    return WhatIf(rows, table, scenario, changes, tuple(unseen), total, forecaster.manifest.trained_until)


def _with_other_inputs(
    table: Table, ahead: pd.DataFrame, source: str | Path | pd.DataFrame, settings: DataSettings
) -> Table:
    """`table` with the known inputs in `source` put in at the series and times of the forecast `ahead`.

    Blank cells, absent times and absent columns keep their values, and other times are ignored. Without the series
    column a value holds for every series, and a bare date stands for each time of its day.
    """
    if not table.schema.known:
        raise ForesailError(
            "A what-if changes inputs that are known ahead, and this study has none. List them under data.known "
            "and run the study again."
        )
    if isinstance(source, pd.DataFrame):
        sheets: tuple[Sheet, ...] = (Sheet.from_frame(source, "the what-if data"),)
    else:
        sheets = read_sheets(FileSettings(path=(str(source),)))
    given, where = _read(sheets, table, settings), sheets[0].source
    keys = [key for key in ("series", "time") if key in given]
    frame = table.frame.copy()
    future = frame[["series", "time"]].reset_index().merge(ahead[["series", "time"]]).set_index("index")
    first, last = future["time"].min(), future["time"].max()
    if table.schema.spacing.unit == "minute" and are_dates(wall_clock(given["time"])):
        future["time"] = future["time"].dt.tz_localize(None).dt.normalize()
        given["time"] = given["time"].dt.tz_localize(None)
    else:
        _require_steps(given["time"], future["time"], table, where)
    values = future.join(given.set_index(keys), on=keys).drop(columns=["series", "time"])
    if values.isna().all(axis=None):
        raise ForesailError(
            f"{where} has no value for the times forecast, {spell(first)} to {spell(last)}. Its rows run from "
            f"{spell(given['time'].min())} to {spell(given['time'].max())}."
        )
    frame.update(values)
    if frame.equals(table.frame):
        raise ForesailError(
            f"{where} has the same {quoted(list(values))} as the study's data from {spell(first)} to "
            f"{spell(last)}. Change the values that you want to try."
        )
    return replace(table, frame=frame)


def _read(sheets: tuple[Sheet, ...], table: Table, settings: DataSettings) -> pd.DataFrame:
    """time, series if the file has it, and the known inputs that it has, under the table's names."""
    known = table.schema.known
    like: FileSettings = settings
    headers = {name: name for name in known if _has(sheets, name)}
    for join in settings.join:  # a copy of a joined file keeps that file's headers and spellings
        for alias, column in join.columns.items():
            name = next((each for each in known if name_key(each) == name_key(table_name(alias))), None)
            if name and len(column.sum) == 1 and not column.change and _has(sheets, column.sum[0]):
                headers[name] = column.sum[0]
                like = like if _has(sheets, table.schema.target) else join
    if not headers:
        raise ForesailError(
            f"{sheets[0].source} has none of the study's known inputs, {quoted(list(known))}. "
            f"Its columns are {quoted(list(sheets[0].cells))}."
        )
    choices = (like.ids, settings.ids, ("series",))
    series = next((ids for ids in choices if ids and all(_has(sheets, name) for name in ids)), None)
    if series is None and any(_has(sheets, name) for name in settings.ids):
        raise ForesailError(
            f"{sheets[0].source} needs all of {quoted(list(settings.ids))} to name a series, or none."
        )
    series = series if table.frame["series"].nunique() > 1 else None
    reading = like.model_copy(
        update={"time": like.time if _has(sheets, like.time) else None, "series": series}
    )
    first, *others = headers.values()
    records = read_records(sheets, reading, Wanted(first, known=tuple(others)), table.schema)
    given = records.values.set_axis(list(headers), axis=1).assign(time=records.times)
    for name in given.columns.intersection(list(table.schema.categories)):
        labels, found = (
            table.schema.categories[name],
            records.labels[records.values.columns[list(headers).index(name)]],
        )
        if new := [
            found[int(code)]
            for code in given[name].dropna().unique()
            if code >= len(labels) and found[int(code)]
        ]:
            raise ForesailError(
                f"{sheets[0].source}: '{name}' has never been '{new[0]}'. {suggest(new[0], labels)}"
            )
        given[name] = given[name].where(given[name] < len(labels))
    if series is None:
        return given
    names = table.frame["series"].unique()
    if len(strangers := records.names.difference(names)):
        raise ForesailError(
            f"{sheets[0].source}: the study has no series '{strangers[0]}'. {suggest(strangers[0], names)}"
        )
    return given.assign(series=records.names.take(records.codes))


def _has(sheets: tuple[Sheet, ...], column: str | None) -> bool:
    return column is not None and any(sheet.find(column) for sheet in sheets)


def _require_steps(given: pd.Series, future: pd.Series, table: Table, where: str) -> None:
    """A market's closed days aside, a time that is no step of the forecast would be dropped unseen."""
    stray = given[given.between(future.min(), future.max()) & ~given.isin(future)]
    if len(stray) and not table.schema.spacing.keeps_own_rows:
        raise ForesailError(
            f"{where} has a row at {spell(stray.iloc[0])}, between two steps of the forecast. Give rows that are "
            f"{table.schema.spacing.describe()}, such as {spell(future.iloc[0])}."
        )
