"""A forecasting run's page."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any
from urllib.parse import quote

import pandas as pd

from foresail.data.reading.columns import VALUE
from foresail.report import figures, headline, tables
from foresail.report.charts import Figure, styled
from foresail.report.findings import MOST_MISSING, Findings
from foresail.report.packing import Packed
from foresail.report.search import importance_figure, search_charts
from foresail.report.shell import render
from foresail.report.text import percent

_ALL_SHOWN_UP_TO = 20
_EXTREMES = 10
_MOST_POINTS = 1008
_MOST_STEPS_DRAWN = 4_000


@dataclass(frozen=True)
class Page:
    """Which series and figures templates/report.html shows."""

    findings: Findings

    def html(self, still: bool = False) -> str:
        findings = self.findings
        return render(
            "report.html",
            findings.words.t,
            findings.name,
            findings.table.schema.simulated,
            still=still,
            findings=findings,
            words=findings.words,
            page=self,
            headline=headline,
            tables=tables,
        )

    @cached_property
    def cards(self) -> list[headline.Card]:
        return headline.cards(self.findings)

    @cached_property
    def by_series(self) -> pd.DataFrame:
        return self.findings.accuracy.by_series()

    @cached_property
    def listed(self) -> dict[str, pd.Index]:
        """The series in each table: all of a few, or the largest and the worst of many."""
        names = self.findings.sizes.index
        if len(names) <= _ALL_SHOWN_UP_TO:
            return {"every": names} if len(names) > 1 else {}
        worst = self.by_series["error"].reindex(names).dropna().nlargest(_EXTREMES).index
        return {"largest": names[:_EXTREMES], "worst": worst}

    @cached_property
    def detailed(self) -> list[str]:
        """The listed series that get figures by period and a still chart, for as long as the page stays small."""
        names = list(
            dict.fromkeys(name for rank in zip_longest(*self.listed.values()) for name in rank if name)
        )
        return names[: max(_MOST_STEPS_DRAWN // self.findings.horizon, 2)]

    def labels(self, names: Iterable[str]) -> list[str]:
        return [self.findings.label(name) for name in names]

    @staticmethod
    def links(names: Iterable[str]) -> list[str]:
        return [f"#series={quote(name, safe='')}" for name in names]

    @cached_property
    def lead_chart(self) -> Figure:
        """The forecast of `focus`, with the peak that its card gives."""
        findings, words = self.findings, self.findings.words
        figure = self.forecast(findings.focus)
        if headline.has_peak(findings):
            peak = findings.periods(findings.focus).query("period == 'horizon' and statistic == 'peak'")
            value, times = peak["forecast"].item(), findings.ahead(findings.focus)["time"]
            figure["data"].append(
                figures.level_line(times, value, words.t("page.peak", value=words.in_unit(value)))
            )
        return figure

    def forecast(self, name: str) -> Figure:
        findings = self.findings
        history, ahead = findings.history(name)["actual"], findings.ahead(name)
        previous = findings.issued(name, findings.previous)
        figure = figures.fan_chart(history, ahead, self.target, findings.words, previous)
        figure["layout"]["shapes"] = self._holidays(history.index[0], ahead["time"].iloc[-1])
        return figure

    def every_series(self) -> dict[str, Any]:
        """What static/series.js needs to find and draw any series: their numbers, and a chart to put them in."""
        findings = self.findings
        packed = Packed(findings, self.by_series)
        traces = figures.fan_traces(dict.fromkeys(packed.lines, pd.Series(dtype=float)), findings.words.t)
        layout = figures.over_time(self.target, packed.times)
        layout["shapes"] = self._holidays(packed.times[0], packed.times[-1])
        return packed.json() | {"figure": styled({"data": traces, "layout": layout})}

    def _holidays(self, first: pd.Timestamp, last: pd.Timestamp) -> list[dict[str, Any]]:
        panel = self.findings.panel
        times = panel.timeline[panel.calendar.holiday & (panel.timeline >= first) & (panel.timeline <= last)]
        days, intraday = times.tz_localize(None).normalize().unique(), panel.schema.spacing.unit == "minute"
        return figures.holiday_shades(days, intraday, self.findings.words.t("page.holiday"))

    def gaps_note(self, rows: pd.DataFrame) -> str:
        """For a chart of the `rows` that `Findings.history` or `Findings.record` gives for `focus`."""
        findings = self.findings
        if findings.focus != findings.total or not rows["gaps"].any():
            return ""
        return findings.words.t("series.gaps", share=percent(100 * MOST_MISSING, 0))

    @property
    def starting_point(self) -> str:
        words, period = self.findings.words, self.findings.drivers.period
        if period == 1:
            return words.t("cards.last_value")
        ordinary = self.findings.panel.calendar.unusual.any()
        return words.t(
            "drivers.ordinary_before" if ordinary else "cards.season_before", span=words.span(period)
        )

    def driver_bars(self) -> Figure:
        return figures.driver_bars(self.findings.drivers, self.findings.words)

    def driver_steps(self) -> Figure:
        findings = self.findings
        return figures.driver_steps(
            findings.drivers, findings.ahead(findings.focus)["time"], self.target, findings.words
        )

    @cached_property
    def record(self) -> list[tuple[str, Figure, str]]:
        """Forecasts against actuals, with headings and notes: the issued ones if any are scored, and the backtest's."""
        findings, words = self.findings, self.findings.words
        legible = min(max(26 * findings.panel.task.season, 6 * findings.horizon, 100), _MOST_POINTS)
        scored = {"page.issued_chart": findings.status.scored, "page.backtest_chart": findings.accuracy.rows}
        lines = {key: findings.record(rows).tail(legible) for key, rows in scored.items() if len(rows)}
        notes = {key: self.gaps_note(rows) for key, rows in lines.items()}
        members = findings.members(findings.focus)
        tested = members.isin(findings.accuracy.rows["series"].unique()).sum()
        if findings.table.shards and tested < len(members):
            notes["page.backtest_chart"] = words.t("page.tested_part", count=f"{tested:,}")
        return [
            (words.t(key), figures.against_actual(rows, self.target, words), notes[key])
            for key, rows in lines.items()
        ]

    @cached_property
    def errors(self) -> list[tuple[str, Figure]]:
        findings, words, by_step = self.findings, self.findings.words, self.findings.backtest.by_step
        t, metric = words.t, headline.metric_name(findings.panel.task.metric)
        charts = []
        if findings.horizon > 1:
            charts.append((t("page.by_step"), figures.error_by_step(by_step, metric, t("page.naive"), words)))
            charts.append((t("page.coverage"), figures.coverage_by_step(by_step, words)))
        if words.spacing.steps_per_day >= 1:
            charts.append(
                (t("page.by_day"), figures.error_by_day(findings.accuracy.by_day(), t("page.naive"), words))
            )
        return charts

    def search(self) -> list[tuple[str, Figure]]:
        return search_charts(self.findings.tuning, self.findings.words.t)

    def importances(self) -> list[tuple[str, Figure]]:
        """Of the members that rank their inputs, unless the search's figures have them."""
        findings, t = self.findings, self.findings.words.t
        return [
            (t("search.features", model=name), importance_figure(importances, t))
            for name, models in findings.forecaster.members.items()
            if (importances := getattr(models[0], "importances", None))
            and name not in findings.tuning.importances
        ]

    @property
    def target(self) -> str:
        """A file of hour columns does not name its values, so the study does."""
        findings, schema = self.findings, self.findings.table.schema
        return findings.words.with_unit(
            findings.name if schema.target == VALUE or schema.targets else schema.target
        )
