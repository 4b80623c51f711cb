"""Everything that a forecasting report shows, for the page, the workbook and the terminal alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foresail.data import shards
from foresail.data.gate.result import GateResult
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
from foresail.report.accuracy import Accuracy, end_to_end
from foresail.report.figures import steps_of_history
from foresail.report.settings import ReportSettings
from foresail.report.wording import Wording
from foresail.search.tuning import Tuning

MOST_MISSING = 0.01
"""The share of a total that may lack a value before the total is left blank. Among many series, one always does."""
_MOST_EXPLAINED = 1000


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
        return Wording.of(self.table, self.data, self.settings.language)

    @cached_property
    def scaled(self) -> Scaled:
        return self.forecaster.scaled(self.table)

    @property
    def panel(self) -> Panel:
        return self.scaled.panel

    @cached_property
    def names(self) -> pd.Index:
        """Of the panel's series."""
        return pd.Index(self.panel.names)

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

    @cached_property
    def total(self) -> str | None:
        """The name of the sum over series, if there is one that is no series itself."""
        return self.aggregates.total_name

    @cached_property
    def focus(self) -> str:
        """The series that the first screen speaks of: the total, or else the largest of the first target."""
        names, targets = self.sizes.index, self.table.schema.targets
        first = names[names.str.rpartition("/").get_level_values(2) == targets[0]] if targets else names
        return self.total or (first if len(first) else names)[0]

    def label(self, name: str) -> str:
        if name == self.total:
            return self.words.t("series.total", count=f"{len(self.aggregates.summed):,}")
        return self.words.label(name)

    def members(self, name: str) -> pd.Index:
        """The series that `name` stands for."""
        return self.aggregates.summed if name == self.total else pd.Index([name])

    def history(self, name: str) -> pd.DataFrame:
        """By time, the recent `actual`, as `_added` gives it."""
        panel, count = self.panel, steps_of_history(self.horizon, self.words.spacing)
        rows = self._recent_rows(name, count)
        rows = rows[rows >= 0]
        actual = pd.DataFrame({"actual": panel.target[rows]}, panel.times(rows))
        return self._added(actual, panel.series[rows]).tail(count)

    def record(self, rows: pd.DataFrame) -> pd.DataFrame:
        """By time, the `actual` and `forecast` of `focus` in scored `rows`, as `_added` gives them."""
        rows = end_to_end(_of(rows, self.members(self.focus)))
        return self._added(
            rows.set_index("time")[["actual", "forecast"]], self.names.get_indexer(rows["series"])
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
        rows = self.aggregates.total if name == self.total else self.forecast
        return rows[rows["series"] == name]  # type: ignore[index]

    def periods(self, name: str) -> pd.DataFrame:
        return self.aggregates.table[self.aggregates.table["series"] == name]

    @property
    def replaced(self) -> Issue | None:
        """The issue before this one, if its data ended at the same time."""
        if len(self.issues) > 1 and self.issues[-2].stamp.origin == self.issues[-1].stamp.origin:
            return self.issues[-2]
        return None

    @property
    def previous(self) -> pd.DataFrame:
        """The rows that were issued last before these."""
        return self.replaced.forecast if self.replaced else self.status.previous

    def issued(self, name: str, rows: pd.DataFrame) -> pd.Series:
        """By time, the figure for `name` in a forecast's `rows`, after overrides, where they cover all its series."""
        members = self.members(name)
        if rows.empty:
            return pd.Series(index=self.panel.timeline[:0], dtype=float)
        rows = _of(rows, members)
        return rows.get("final", rows["forecast"]).groupby(rows["time"]).sum(min_count=len(members)).dropna()

    @cached_property
    def drivers(self) -> Drivers:
        by_size, scaled, table = self.sizes.index, self.scaled, self.table
        largest = by_size.intersection(self.members(self.focus), sort=False)
        if table.shards:  # which alone have the whole history
            owners = shards.owners_of(table)
            table = shards.shards_of(table, owners == owners[table.names.get_loc(largest[0])])[0]()
            by_size, largest = (each.intersection(table.names, sort=False) for each in (by_size, largest))
        largest = largest[:_MOST_EXPLAINED]
        if (
            len(self.names) > _MOST_EXPLAINED or self.table.shards
        ):  # or inputs are worked out for every series
            scaled = self.forecaster.scaled(
                table.only(table.names.isin(largest.union(by_size[:_MOST_EXPLAINED])))
            )
        names, rows = pd.Index(scaled.panel.names), _of(self.forecast, largest)
        issued = np.full((len(names), self.panel.task.horizon), np.nan)
        issued[names.get_indexer(rows["series"]), rows["step"] - 1] = rows["forecast"]
        return explain(self.forecaster, scaled, names.get_indexer(largest), issued)

    @cached_property
    def score(self) -> pd.Series:
        """The leaderboard's row for `selected`."""
        return self.backtest.leaderboard.set_index("model").loc[SELECTED]

    @property
    def verdict(self) -> str:
        return outcome(self.score["skill"], self.score["p_value"])

    @cached_property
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
    def notes(self) -> list[str]:
        """On models that failed, and on what could not be tested."""
        return list(self.forecaster.ensemble.notes)

    @property
    def alerts(self) -> list[str]:
        raised = (*self.status.alerts, *self.checks.alerts)
        return list(dict.fromkeys(alert.message for alert in raised))

    @cached_property
    def _weights(self) -> np.ndarray:
        """What each of the panel's series counts for in a total."""
        return np.maximum(self.sizes.reindex(self.names, fill_value=0).to_numpy(), np.finfo(float).eps)

    def _added(self, values: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        """The sums by time of `values`, whose rows belong to the panel's `series`, and whether they have `gaps`.

        A sum is blank where too much of it is missing, which would look like a fall.
        """
        panel, own, present = self.panel, np.unique(series), values["actual"].notna().to_numpy()
        weights = self._weights
        sums = values.assign(count=present, weight=weights[series] * present).groupby(level=0).sum()
        own = own[np.argsort(panel.tick[panel.first[own]])]
        begun = panel.times(panel.first[own]).searchsorted(sums.index, side="right")
        due = np.append(0, weights[own].cumsum())[begun]
        whole = sums["weight"] >= (1 - MOST_MISSING) * due
        return sums[values.columns].where(whole, axis=0).assign(gaps=sums["count"] < begun)

    def _recent_rows(self, name: str, count: int) -> np.ndarray:
        """[series, count] up to the origin; -1 before a series began."""
        series = self.names.get_indexer(self.members(name))
        rows = self.panel.last[series, None] - np.arange(count)
        return np.where(rows >= self.panel.first[series, None], rows, -1)


def _of(rows: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """Those of some series. pandas' `isin` would turn tens of thousands of names into Arrow's one by one."""
    codes, distinct = pd.factorize(rows["series"])
    return rows[(names.get_indexer(distinct) >= 0)[codes]]
