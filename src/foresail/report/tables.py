"""The tables of a forecasting page, with every cell formatted."""

import re
from typing import Any, NamedTuple

import pandas as pd

from foresail.data.hierarchy import BOTTOM, TOTAL
from foresail.evaluation.metrics import PERCENTAGES
from foresail.forecaster.distribution import RANGES
from foresail.report.findings import Findings
from foresail.report.headline import metric_name
from foresail.report.text import BLANK, number, percent
from foresail.report.wording import short

_MOST_PERIODS, _MOST_OVERRIDES, _MOST_ASKED = 62, 200, 6


class PeriodRow(NamedTuple):
    label: str
    notes: list[str]
    cells: list[tuple[str, str]]
    """For each statistic, its value and its 80% range."""


def statistics(findings: Findings) -> list[str]:
    """A market's prices are not added up."""
    return ["mean", "peak"] if findings.words.spacing.keeps_own_rows else ["total", "mean", "peak"]


def period_tables(findings: Findings, name: str) -> dict[str, list[PeriodRow]]:
    """Rows by kind of period, longest first. One that is the same as a longer one is left out."""
    figures = findings.periods(name)
    figures = figures[~figures.duplicated(["start", "end", "statistic"], keep="last")]
    tables: dict[str, dict[pd.Timestamp, dict[str, Any]]] = {}
    for row in figures.to_dict("records"):
        tables.setdefault(row["period"], {}).setdefault(row["start"], {})[row["statistic"]] = row
    return {
        period: [_period_row(findings, each) for each in list(rows.values())[:_MOST_PERIODS]]
        for period, rows in reversed(tables.items())
    }


def _period_row(findings: Findings, by_statistic: dict[str, Any]) -> PeriodRow:
    words, t, peak = findings.words, findings.words.t, by_statistic["peak"]
    notes = [t("periods.partial", span=words.span(peak["steps"]))] if peak["partial"] else []
    if peak["actual_steps"]:
        notes.append(t("periods.with_actuals", span=words.span(peak["actual_steps"])))
    mean = by_statistic["mean"]
    if mean.get("final", mean["forecast"]) != mean["forecast"]:
        notes.append(t("periods.final", value=number(mean["final"])))
    asked = [
        t("periods.quantile", level=name[1:], value=number(mean[name]))
        for name in mean
        if re.fullmatch(r"q[\d.]+", name)
    ]
    asked += [
        t("periods.above", level=name[6:], chance=percent(100 * mean[name], 0))
        for name in mean
        if name.startswith("above_")
    ]
    notes += asked[:_MOST_ASKED]
    rows = [by_statistic[name] for name in statistics(findings)]
    cells = [(number(row["forecast"]), words.interval(row["lo80"], row["hi80"])) for row in rows]
    if peak["actual_steps"] and peak["lo80"] == peak["hi80"]:
        cells[-1] = (cells[-1][0], t("periods.reached"))
    return PeriodRow(words.between(peak["start"], peak["end"]), notes, cells)


def steps(findings: Findings) -> tuple[list[str], list[list[str]]]:
    """Each step of `focus`."""
    words, t, rows = findings.words, findings.words.t, findings.ahead(findings.focus)
    columns = {t("overrides.time"): [words.moment(time) for time in rows["time"]]}
    columns[words.with_unit(t("page.forecast"))] = list(map(number, rows["forecast"]))
    if "final" in rows:
        columns[t("overrides.final")] = list(map(number, rows["final"]))
    for level in RANGES:
        columns[t("page.range", level=level)] = list(
            map(words.interval, rows[f"lo{level}"], rows[f"hi{level}"])
        )
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def leaderboard(findings: Findings) -> tuple[list[str], list[list[str]]]:
    t, metric = findings.words.t, findings.panel.task.metric
    beside = "mae" if metric in PERCENTAGES else "wape"
    header = [
        t("board.model"),
        metric_name(metric),
        t("board.skill"),
        t("board.p_value"),
        metric_name(beside),
    ]
    header += [t("board.bias"), t("board.inside", level=80), t("board.inside", level=95), t("board.weight")]
    rows = [
        [
            row["model"],
            number(row[metric]),
            percent(row["skill"], signed=True),
            _p_value(row["p_value"]),
            number(row[beside]),
            number(row["bias"], 3, signed=True),
            percent(row["coverage80"], 0),
            percent(row["coverage95"], 0),
            percent(100 * row["weight"], 0),
        ]
        for row in findings.backtest.leaderboard.to_dict("records")
    ]
    return header, rows


def series_table(
    findings: Findings, by_series: pd.DataFrame, names: pd.Index
) -> tuple[list[str], list[list[str]]]:
    t = findings.words.t
    header = [
        t("series.name"),
        findings.words.with_unit(t("series.size")),
        "WAPE",
        t("series.naive"),
        t("board.inside", level=80),
    ]
    forecast = findings.forecast
    means = forecast[forecast["series"].isin(names)].groupby("series")["forecast"].mean()
    rows = [
        [short(findings.label(name)), number(means[name]), percent(error), percent(naive), percent(inside, 0)]
        for name, error, naive, inside in by_series.reindex(names).itertuples()
    ]
    return header, rows


def period_scores(findings: Findings) -> tuple[list[str], list[list[str]]]:
    t, rows = findings.words.t, findings.backtest.by_period
    header = [
        t("periods.mean_of"),
        t("periods.origins"),
        "WAPE",
        t("series.naive"),
        t("board.skill"),
        t("board.p_value"),
    ]
    return header, [
        [
            t("periods.ahead", period=t(f"periods.{row['period']}"), ahead=row["ahead"]),
            str(row["origins"]),
            percent(row["error"]),
            percent(row["naive_error"]),
            percent(row["skill"], signed=True),
            _p_value(row["p_value"]),
        ]
        for row in rows.to_dict("records")
    ]


def level_scores(findings: Findings) -> tuple[list[str], list[list[str]]]:
    t, names = findings.words.t, {TOTAL: "series.all", BOTTOM: "series.bottom"}
    header = [
        t("series.level"),
        t("series.name"),
        "WAPE",
        t("series.unreconciled"),
        t("board.skill"),
        t("board.inside", level=80),
    ]
    return header, [
        [
            t(names[row["level"]]) if row["level"] in names else row["level"],
            f"{row['series']:,}",
            percent(row["wape"]),
            percent(row["unreconciled_wape"]),
            percent(row["skill"], signed=True),
            percent(row["coverage80"], 0),
        ]
        for row in findings.backtest.by_level.to_dict("records")
    ]


def overrides(findings: Findings) -> tuple[list[str], list[list[str]]]:
    words, t = findings.words, findings.words.t
    header = [
        t("series.name"),
        t("overrides.time"),
        t("overrides.model"),
        t("overrides.final"),
        t("overrides.reason"),
    ]
    return header, [
        [
            short(findings.label(row["series"])),
            words.moment(row["time"]),
            number(row["forecast"]),
            number(row["final"]),
            row["reason"],
        ]
        for row in findings.overridden.head(_MOST_OVERRIDES).to_dict("records")
    ]


def _p_value(value: float) -> str:
    return BLANK if pd.isna(value) else "<0.001" if value < 0.001 else f"{value:.3f}"
