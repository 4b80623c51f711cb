"""A forecasting run's page."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import pandas as pd

from foresail.data.reading.columns import VALUE
from foresail.report import figures, headline, tables
from foresail.report.accuracy import sums_by_time
from foresail.report.charts import GREEN, Figure
from foresail.report.findings import Findings
from foresail.report.search import importance_figure, search_charts
from foresail.report.shell import render

_ALL_SHOWN_UP_TO = 20
_EXTREMES = 10
_MOST_POINTS = 1008
_MOST_STEPS_DRAWN = 12_000


@dataclass(frozen=True)
class Page:
    """Which series and figures templates/report.html shows."""

    findings: Findings

    def html(self) -> str:
        findings = self.findings
        return render(
            "report.html",
            findings.words.t,
            findings.name,
            findings.table.schema.simulated,
            findings=findings,
            words=findings.words,
            page=self,
            headline=headline,
            tables=tables,
        )

    @cached_property
    def by_series(self) -> pd.DataFrame:
        return self.findings.accuracy.by_series()

    @cached_property
    def listed(self) -> dict[str, pd.Index]:
        """The series in each table: all of a few, or the largest and the worst of many."""
        names = self.findings.sizes.index
        if len(names) <= _ALL_SHOWN_UP_TO:
            return {"all": names} if len(names) > 1 else {}
        worst = self.by_series["error"].reindex(names).dropna().nlargest(_EXTREMES).index
        return {"largest": names[:_EXTREMES], "worst": worst}

    @cached_property
    def charted(self) -> list[str]:
        """The listed series that get a chart, rank by rank for as long as the page stays small."""
        names = list(
            dict.fromkeys(name for rank in zip_longest(*self.listed.values()) for name in rank if name)
        )
        return names[: max(_MOST_STEPS_DRAWN // self.findings.horizon, 2)]

    @property
    def charted_labels(self) -> list[str]:
        return [self.findings.label(name) for name in self.charted]

    def forecast(self, name: str) -> Figure:
        findings, panel, t = self.findings, self.findings.panel, self.findings.words.t
        ahead, previous = findings.ahead(name), findings.previous(name)
        figure = figures.fan_chart(findings.history(name), ahead, self.target, findings.words)
        first, last = figure["data"][-2]["x"].iloc[0], ahead["time"].iloc[-1]
        if len(previous):
            shown = previous[first:]
            earlier = figures.line(shown.index, shown, t("page.previous"), GREEN, dash="dot", width=1.5)
            figure["data"].append(earlier | {"legendrank": 3})
        holidays = panel.timeline[
            panel.calendar.holiday & (panel.timeline >= first) & (panel.timeline <= last)
        ]
        days = holidays.tz_localize(None).normalize().unique()
        intraday = panel.schema.spacing.unit == "minute"
        figure["layout"]["shapes"] = figures.holiday_shades(days, intraday, t("page.holiday"))
        return figure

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

    def record(self) -> list[tuple[str, Figure]]:
        """Forecasts against actuals, under their headings: the issued ones if any are scored, and the backtest's."""
        findings, t, members = (
            self.findings,
            self.findings.words.t,
            self.findings.members(self.findings.focus),
        )
        legible = min(max(26 * findings.panel.task.season, 6 * findings.horizon, 100), _MOST_POINTS)
        lines = {"page.backtest_chart": sums_by_time(findings.accuracy.rows, members)}
        if len(findings.status.scored):
            lines = {"page.issued_chart": sums_by_time(findings.status.scored, members)} | lines
        return [
            (t(key), figures.against_actual(rows.tail(legible), self.target, findings.words))
            for key, rows in lines.items()
        ]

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
        findings = self.findings
        schema, unit = findings.table.schema, findings.data.unit
        name = findings.name if schema.target == VALUE or schema.targets else schema.target
        return f"{name} ({unit})" if unit else name
