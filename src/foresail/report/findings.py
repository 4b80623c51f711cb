"""Everything that a forecasting report shows, for the page, the workbook and the terminal alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foresail.data.gate.result import GateResult
from foresail.data.hierarchy import TOTAL
from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.significance import outcome
from foresail.features.panel import Panel
from foresail.features.view import Scaled
from foresail.forecaster.aggregates import Aggregates
from foresail.forecaster.drivers import Drivers, explain
from foresail.forecaster.forecaster import Forecaster
from foresail.forecaster.newcomers import borrowed
from foresail.models.catalogue import BASELINES, SELECTED
from foresail.monitoring.ledger import Issue
from foresail.monitoring.status import Status
from foresail.report.accuracy import Accuracy
from foresail.report.settings import ReportSettings
from foresail.report.text import Text, number
from foresail.report.wording import Wording
from foresail.search.tuning import Tuning


@dataclass(frozen=True)
class Findings:
    """`backtest` and `tuning` are those of the run that trained `forecaster`."""

    name: str
    settings: ReportSettings
    data: DataSettings
    table: Table
    checks: GateResult
    forecaster: Forecaster
    forecast: pd.DataFrame
    aggregates: Aggregates
    backtest: Backtest
    tuning: Tuning
    status: Status
    issues: Sequence[Issue] = ()
    """The ledger of this line, ending with `forecast`."""
    tested: Backtest | None = None
    """The backtest that this run made, which is not `backtest` if its model was rejected."""

    @property
    def trained(self) -> bool:
        """Whether this run made `forecaster`."""
        return self.tested is self.backtest

    @cached_property
    def words(self) -> Wording:
        return Wording(Text(self.settings.language), self.table.schema.spacing)

    @cached_property
    def scaled(self) -> Scaled:
        return self.forecaster.scaled(self.table)

    @property
    def panel(self) -> Panel:
        return self.scaled.panel

    @cached_property
    def horizon(self) -> int:
        """How many steps were issued."""
        return len(self.ahead(self.focus))

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.backtest, self.panel)

    @cached_property
    def sizes(self) -> pd.Series:
        """The mean size of each series' forecast, largest first."""
        sizes = self.forecast["forecast"].abs().groupby(self.forecast["series"]).mean()
        return sizes.sort_values(ascending=False, kind="stable")

    @property
    def focus(self) -> str:
        """The series that the first screen speaks of: the total, or else the largest of the first target."""
        names, targets = self.sizes.index, self.table.schema.targets
        first = names[names.str.rpartition("/").get_level_values(2) == targets[0]] if targets else names
        return self.aggregates.total_name or (first if len(first) else names)[0]

    def label(self, name: str) -> str:
        if name == self.aggregates.total_name:
            return self.words.t("series.total", count=f"{len(self.aggregates.summed):,}")
        labels = (
            self.data.labels | {TOTAL: self.words.t("series.all")} if self.table.parents else self.data.labels
        )
        return labels.get(name) or re.sub("[^/=]+", lambda part: labels.get(part[0], part[0]), name)

    def in_unit(self, value: float) -> str:
        return f"{number(value)} {self.data.unit or ''}".strip()

    def members(self, name: str) -> pd.Index:
        """The series that `name` stands for."""
        return self.aggregates.summed if name == self.aggregates.total_name else pd.Index([name])

    def history(self, name: str) -> pd.DataFrame:
        """The time and actual of recent steps. A total has none where one of its series has a gap."""
        panel, rows = self.panel, self._recent_rows(name, max(4 * self.horizon, 24))
        rows = rows[rows >= 0]
        ticks, position = np.unique(panel.tick[rows], return_inverse=True)
        return pd.DataFrame(
            {"time": panel.timeline[ticks], "actual": np.bincount(position, panel.target[rows])}
        )

    def recent_level(self, name: str) -> float:
        """The mean of the last horizon, series by series, so that one which is new or has a gap counts in full."""
        rows = self._recent_rows(name, self.horizon)
        if self.panel.from_last_year[rows[rows >= 0]].any():  # what is left of it would be one season
            return np.nan
        return float(
            pd.DataFrame(np.where(rows >= 0, self.panel.target[rows], np.nan)).mean(axis=1).sum(min_count=1)
        )

    def ahead(self, name: str) -> pd.DataFrame:
        rows = self.aggregates.total if name == self.aggregates.total_name else self.forecast
        return rows[rows["series"] == name]  # type: ignore[index]

    def periods(self, name: str) -> pd.DataFrame:
        return self.aggregates.table[self.aggregates.table["series"] == name]

    def previous(self, name: str) -> pd.Series:
        """By time, the forecast issued before this one; empty unless it covers every series in `name`."""
        previous, members = self.status.previous, self.members(name)
        if previous.empty:
            return pd.Series(dtype=float)
        rows = previous[previous["series"].isin(members)]
        return rows.groupby("time")["forecast"].sum(min_count=len(members)).dropna()

    @cached_property
    def drivers(self) -> Drivers:
        largest = self.sizes.index[self.sizes.index.isin(self.members(self.focus))]
        names, rows = pd.Index(self.panel.names), self.forecast
        issued = np.full((len(names), self.panel.task.horizon), np.nan)
        issued[names.get_indexer(rows["series"]), rows["step"] - 1] = rows["forecast"]
        return explain(self.forecaster, self.scaled, names.get_indexer(largest), issued)

    @cached_property
    def score(self) -> pd.Series:
        """The leaderboard's row for `selected`."""
        return self.backtest.leaderboard.set_index("model").loc[SELECTED]

    @property
    def verdict(self) -> str:
        return outcome(self.score["skill"], self.score["p_value"])

    @property
    def on_baseline(self) -> list[str]:
        """The series that the learned members could not be trained on."""
        if set(self.forecaster.members) <= set(BASELINES):
            return []
        borrows = borrowed(self.scaled.view(self.panel.last))[1][:, 0] > 0
        return list(self.panel.names[~self.scaled.scalers.learnable & ~borrows & ~self.panel.ended])

    @property
    def overridden(self) -> pd.DataFrame:
        """The rows of the forecast that have a person's figure."""
        return (
            self.forecast[self.forecast["reason"] != ""] if "reason" in self.forecast else self.forecast[:0]
        )

    @property
    def taken_as_known(self) -> list[str]:
        """The known inputs of which the backtest saw the real values, and no forecast of them."""
        return [name for name in self.table.schema.known if name not in self.panel.vintages]

    @property
    def notes(self) -> list[object]:
        """On models that failed, and on what could not be tested."""
        return list(self.forecaster.ensemble.notes)

    @property
    def alerts(self) -> list[object]:
        raised = (*self.status.alerts, *self.checks.alerts)
        return list(dict.fromkeys(alert.message for alert in raised))

    def _recent_rows(self, name: str, count: int) -> np.ndarray:
        """[series, count] up to the origin; -1 before a series began."""
        series = pd.Index(self.panel.names).get_indexer(self.members(name))
        rows = self.panel.last[series, None] - np.arange(count)
        return np.where(rows >= self.panel.first[series, None], rows, -1)
