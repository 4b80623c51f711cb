"""forecast.xlsx: the forecast's numbers, with real dates."""

import io
import math

import pandas as pd
import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from foresail.data.spacing import Spacing
from foresail.data.times import format_times
from foresail.evaluation.significance import VERDICTS
from foresail.report.findings import Findings
from foresail.report.headline import Card, ended_note, override_record

MOST_ROWS = 200_000
EXTRACT_ROWS = 2_000
"""What is kept of a longer table. It cannot be whole, and each cell takes time to write."""
_FILES = {"forecast": "forecast.csv", "overrides": "forecast.csv", "periods": "aggregates.csv"}
_FIRST_DAY = pd.Timestamp("1900-03-01")  # Excel has no earlier dates that it counts rightly
_DAY_ZERO = pd.Timestamp("1899-12-30")


def workbook(findings: Findings, cards: list[Card]) -> bytes:
    """Columns are named as in the CSV files, and times are by the local clock. Text is never a formula."""
    aggregates, t = findings.aggregates, findings.words.t
    schema = findings.table.schema
    sheets = {"forecast": findings.forecast}
    if aggregates.total is not None:
        sheets["total"] = aggregates.total
    sheets |= {"periods": aggregates.table, "leaderboard": findings.backtest.leaderboard}
    tables = {
        "overrides": findings.overridden,
        "period_scores": findings.backtest.by_period,
        "levels": findings.backtest.by_level,
    }
    sheets |= {name: rows for name, rows in tables.items() if len(rows)}
    verdicts = {english: t(f"verdict.{key}") for key, english in VERDICTS.items()}
    sheets |= {
        name: rows.replace({"verdict": verdicts}) for name, rows in sheets.items() if "verdict" in rows
    }
    counts = {name: len(rows) for name, rows in sheets.items() if name in _FILES and len(rows) > MOST_ROWS}
    sheets |= {name: _extract(sheets[name], findings) for name in counts}
    if findings.data.labels:
        sheets = {name: _labelled(rows, findings) for name, rows in sheets.items()}
    about = [
        (
            t(f"book.{name}"),
            "",
            t("book.cut", shown=f"{len(sheets[name]):,}", count=f"{count:,}", file=_FILES[name]),
        )
        for name, count in counts.items()
    ]
    about += [
        (t("book.study"), findings.name, ""),
        (t("book.target"), schema.target, findings.label(findings.focus)),
    ]
    about += [(card.label, card.value, card.note.replace("\n", "; ")) for card in cards]
    about += [(t("book.unit"), findings.data.unit, "")] if findings.data.unit else []
    about += [("", "", note) for note in (override_record(findings), ended_note(findings)) if note]
    about += [(t("book.zone"), schema.timezone, "")] if schema.timezone else []
    about += [("", "", t.say(note)) for note in findings.notes]
    about += [(t("page.alert"), "", t.say(message)) for message in findings.alerts]
    about += [("", "", t("shell.simulated"))] if schema.simulated else []
    sheets["about"] = pd.DataFrame(about, columns=[t(f"book.{key}") for key in ("item", "value", "note")])

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        for name, frame in sheets.items():
            sheet = book.add_worksheet(t(f"book.{name}"))
            _write(book, sheet, frame.assign(data="simulated") if schema.simulated else frame, schema.spacing)
        if counts:  # it opens on the last sheet, which says so before anyone adds up an extract
            sheet.activate()
    return content.getvalue()


def _extract(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """The rows of the total and the largest series, with none cut short unless it is the only one."""
    counts = rows["series"].value_counts()
    counts = counts.reindex([findings.total, *findings.sizes.index]).dropna()
    kept = counts.index[: max((counts.cumsum() <= EXTRACT_ROWS).sum(), 1)]
    return rows[rows["series"].isin(kept)].head(MOST_ROWS)


def _labelled(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    if "forecast" not in rows:
        return rows
    return rows.assign(
        label=rows["series"].map({name: findings.label(name) for name in rows["series"].unique()})
    )


def _write(book: xlsxwriter.Workbook, sheet: Worksheet, frame: pd.DataFrame, spacing: Spacing) -> None:
    bold = book.add_format({"bold": True, "bottom": 1})
    writers, columns = [], []
    for position, (name, column) in enumerate(frame.items()):
        cells, pattern, width = _cells(column, spacing)
        style = book.add_format({"num_format": pattern})
        sheet.set_column(position, position, max(width, len(name) + 4), style)
        sheet.write_string(0, position, name, bold)
        writers.append(
            {"b": sheet.write_boolean, "O": sheet.write_string}.get(cells.dtype.kind, sheet.write_number)
        )
        columns.append(cells.tolist())
    for row, values in enumerate(zip(*columns, strict=True), 1):
        for position, value in enumerate(values):
            if not isinstance(value, float) or math.isfinite(value):
                writers[position](row, position, value)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), len(columns) - 1)


def _cells(column: pd.Series, spacing: Spacing) -> tuple[pd.Series, str, int]:
    """A column's values, its number format and its width."""
    kind = column.dtype.kind
    if kind == "M":
        wall = column.dt.tz_localize(None)
        if wall.min() < _FIRST_DAY:
            return format_times(column, spacing), "General", 20
        days = (wall - _DAY_ZERO) / pd.Timedelta(days=1)
        return (days, "yyyy-mm-dd hh:mm", 18) if spacing.unit == "minute" else (days, "yyyy-mm-dd", 12)
    if kind == "f":
        return column, "#,##0.00" if column.abs().median() >= 1 else "General", 16
    return column, "General", min(int(column.astype("str").str.len().max()) + 3, 70)
