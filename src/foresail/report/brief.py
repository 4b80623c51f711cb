"""What is worked out once from the findings, for the page, the workbook and the terminal alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foresail.evaluation.significance import outcome
from foresail.features.view import Scaled
from foresail.forecaster.drivers import Drivers, explain
from foresail.models.catalogue import BASELINES, SELECTED
from foresail.report.accuracy import Accuracy
from foresail.report.findings import Findings
from foresail.report.outlook import Outlook
from foresail.report.text import Text
from foresail.report.wording import Wording

_RECORD = ["series", "origin", "time", "step", "actual", "forecast"]


@dataclass(frozen=True)
class Brief:
    findings: Findings

    @cached_property
    def words(self) -> Wording:
        return Wording(Text(self.findings.settings.language), self.findings.table.schema.spacing)

    @cached_property
    def scaled(self) -> Scaled:
        return self.findings.forecaster.scaled(self.findings.table)

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.findings.backtest, self.scaled.panel)

    @cached_property
    def outlook(self) -> Outlook:
        """Issued forecasts join the record as their actuals arrive."""
        parts = (self.findings.backtest.validation, self.accuracy.rows, self.scored)
        record = pd.concat([part[_RECORD] for part in parts if len(part)], ignore_index=True)
        record = record.drop_duplicates(["series", "origin", "step"], keep="last")
        return Outlook.of(self.scaled, self.findings.forecast, record[record["step"] <= self.horizon])

    @property
    def horizon(self) -> int:
        return self.scaled.panel.task.horizon

    @property
    def scored(self) -> pd.DataFrame:
        return self.findings.status.scored

    @cached_property
    def sizes(self) -> pd.Series:
        """The mean size of each series' forecast, largest first."""
        forecast = self.findings.forecast
        sizes = forecast["forecast"].abs().groupby(forecast["series"]).mean()
        return sizes.sort_values(ascending=False, kind="stable")

    @property
    def focus(self) -> str:
        """The series that the first screen speaks of: the total, or else the largest."""
        return self.outlook.total or self.sizes.index[0]

    def label(self, name: str) -> str:
        if name == self.outlook.total:
            return self.words.t("series.total", count=f"{len(self.outlook.summed):,}")
        return name

    def members(self, name: str) -> pd.Index:
        """The series that `name` stands for."""
        return self.outlook.summed if name == self.outlook.total else pd.Index([name])

    def history(self, name: str) -> pd.DataFrame:
        return self.outlook.history.iloc[self._history_rows[name]]

    @cached_property
    def _history_rows(self) -> dict[str, np.ndarray]:
        return self.outlook.history.groupby("series", sort=False).indices

    def ahead(self, name: str) -> pd.DataFrame:
        return self.outlook.forecast[self.outlook.forecast["series"] == name]

    def previous(self, name: str) -> pd.Series:
        """By time, the forecast issued before this one; empty unless it covers every series in `name`."""
        status, members = self.findings.status, self.members(name)
        if status.previous.empty:
            return pd.Series(dtype=float)
        rows = status.previous[status.previous["series"].isin(members)]
        return rows.groupby("time")["forecast"].sum(min_count=len(members)).dropna()

    @cached_property
    def drivers(self) -> Drivers:
        largest = self.sizes.index[self.sizes.index.isin(self.members(self.focus))]
        positions = pd.Index(self.scaled.panel.names).get_indexer(largest)
        issued = self.findings.forecast["forecast"].to_numpy().reshape(-1, self.horizon)
        return explain(self.findings.forecaster, self.scaled, positions, issued)

    @cached_property
    def score(self) -> pd.Series:
        """The leaderboard's row for `selected`."""
        return self.findings.backtest.leaderboard.set_index("model").loc[SELECTED]

    @property
    def verdict(self) -> str:
        return outcome(self.score["skill"], self.score["p_value"])

    @property
    def on_baseline(self) -> list[str]:
        """The series that the learned members could not be trained on."""
        if set(self.findings.forecaster.members) <= set(BASELINES):
            return []
        return list(self.scaled.panel.names[~self.scaled.scalers.learnable])

    @property
    def alerts(self) -> list[str]:
        raised = (*self.findings.status.alerts, *self.findings.checks.alerts)
        return list(dict.fromkeys(alert.message for alert in raised))  # type: ignore[attr-defined]
