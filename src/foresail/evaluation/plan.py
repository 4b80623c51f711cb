"""A study's folds, tied to the data and task for which they were made."""

from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.evaluation.folds import Fold, plan_folds
from foresail.evaluation.settings import BacktestSettings, ValidationSettings
from foresail.features.panel import Panel
from foresail.features.settings import Task
from foresail.options import Options


class Plan(Options):
    task: Task
    fingerprint: str
    folds: tuple[Fold, ...]

    @classmethod
    def make(
        cls, table: Table, task: Task, backtest: BacktestSettings, validation: ValidationSettings
    ) -> "Plan":
        panel = Panel.of(table, task)
        return cls(task=task, fingerprint=panel.fingerprint, folds=plan_folds(panel, backtest, validation))

    def panel(self, table: Table) -> Panel:
        panel = Panel.of(table, self.task)
        if panel.fingerprint != self.fingerprint:
            raise ForesailError(
                "The data has changed since its folds were made. Run again from the split node."
            )
        return panel
