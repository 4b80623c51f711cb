"""A forecasting run's page."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import pandas as pd

from foresail.data.reading.parts import VALUE
from foresail.report import figures, headline, tables
from foresail.report.accuracy import sums_by_time
from foresail.report.brief import Brief
from foresail.report.charts import GREEN, Figure
from foresail.report.search import importance_figure, search_charts
from foresail.report.shell import render

_ALL_SHOWN_UP_TO = 20
_EXTREMES = 10
_MOST_POINTS = 1008
_MOST_STEPS_DRAWN = 12_000


@dataclass(frozen=True)
class Page:
    """Which series and figures templates/report.html shows."""

    brief: Brief

    def html(self) -> str:
        brief, findings = self.brief, self.brief.findings
        return render(
            "report.html",
            brief.words.t,
            findings.name,
            findings.table.schema.simulated,
            findings=findings,
            brief=brief,
            words=brief.words,
            page=self,
            headline=headline,
            tables=tables,
        )

    @cached_property
    def by_series(self) -> pd.DataFrame:
        return self.brief.accuracy.by_series()

    @cached_property
    def listed(self) -> dict[str, pd.Index]:
        """The series in each table: all of a few, or the largest and the worst of many."""
        names = self.brief.sizes.index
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
        return names[: max(_MOST_STEPS_DRAWN // self.brief.horizon, 2)]

    def outlook(self, name: str) -> Figure:
        brief, panel, t = self.brief, self.brief.scaled.panel, self.brief.words.t
        ahead, previous = brief.ahead(name), brief.previous(name)
        figure = figures.outlook_figure(brief.history(name), ahead, self.target, brief.words)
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
        words, period = self.brief.words, self.brief.drivers.period
        if period == 1:
            return words.t("cards.last_value")
        ordinary = self.brief.scaled.panel.calendar.unusual.any()
        return words.t(
            "drivers.ordinary_before" if ordinary else "cards.season_before", span=words.span(period)
        )

    def driver_bars(self) -> Figure:
        return figures.driver_bars(self.brief.drivers, self.brief.words)

    def driver_steps(self) -> Figure:
        brief = self.brief
        return figures.driver_steps(brief.drivers, brief.ahead(brief.focus)["time"], self.target, brief.words)

    def record(self) -> list[tuple[str, Figure]]:
        """Forecasts against actuals, under their headings: the issued ones if any are scored, and the backtest's."""
        brief, t, members = self.brief, self.brief.words.t, self.brief.members(self.brief.focus)
        legible = min(max(26 * brief.scaled.panel.task.season, 6 * brief.horizon, 100), _MOST_POINTS)
        lines = {"page.backtest_chart": sums_by_time(brief.accuracy.rows, members)}
        if len(brief.scored):
            lines = {"page.issued_chart": sums_by_time(brief.scored, members)} | lines
        return [
            (t(key), figures.against_actual(rows.tail(legible), self.target, brief.words))
            for key, rows in lines.items()
        ]

    def errors(self) -> list[tuple[str, Figure]]:
        brief, words, by_step = self.brief, self.brief.words, self.brief.findings.backtest.by_step
        t, metric = words.t, headline.metric_name(brief.scaled.panel.task.metric)
        charts = []
        if brief.horizon > 1:
            charts.append((t("page.by_step"), figures.error_by_step(by_step, metric, t("page.naive"), words)))
            charts.append((t("page.coverage"), figures.coverage_by_step(by_step, words)))
        if words.spacing.steps_per_day >= 1:
            charts.append(
                (t("page.by_day"), figures.error_by_day(brief.accuracy.by_day(), t("page.naive"), words))
            )
        return charts

    def search(self) -> list[tuple[str, Figure]]:
        return search_charts(self.brief.findings.tuning, self.brief.words.t)

    def importances(self) -> list[tuple[str, Figure]]:
        """Of the members that rank their inputs, unless the search's figures have them."""
        findings, t = self.brief.findings, self.brief.words.t
        return [
            (t("search.features", model=name), importance_figure(importances, t))
            for name, models in findings.forecaster.members.items()
            if (importances := getattr(models[0], "importances", None))
            and name not in findings.tuning.importances
        ]

    @property
    def target(self) -> str:
        """A file of hour columns does not name its values, so the study does."""
        findings = self.brief.findings
        return findings.name if findings.table.schema.target == VALUE else findings.table.schema.target
