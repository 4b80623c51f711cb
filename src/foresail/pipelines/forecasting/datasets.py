"""The datasets that only a forecasting study has."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.io import AbstractDataset

from foresail.errors import ForesailError
from foresail.evaluation.backtest import Backtest
from foresail.files import replacing
from foresail.monitoring.ledger import Issue, Ledger, append_issue, read_ledger
from foresail.monitoring.versions import ChampionHistory, Promotion, Version
from foresail.pipelines.datasets import MlflowDataset, StoredDataset

if TYPE_CHECKING:
    from foresail.tracking.registry import Registry


class UnreportedBacktest(StoredDataset):
    """A list of the promoted model's backtest until a report confirms it, and otherwise an empty one."""

    def load(self) -> list[Backtest]:
        return super().load() if any(self.path.glob("*")) else []

    def save(self, data: list[Backtest]) -> None:
        if data:
            super().save(data)

    def confirm(self) -> None:
        if self.path.exists():
            with replacing(self.path) as empty:  # in one step, so that a kill leaves no part of it
                empty.mkdir()

    def _read(self) -> list[Backtest]:
        return [Backtest.load(self.path)]

    def _write(self, data: list[Backtest], path: Path) -> None:
        path.mkdir()
        data[0].save(path)

    def _exists(self) -> bool:
        return True


class _InRegistry(MlflowDataset):
    def __init__(self, study: str) -> None:
        self.study = study

    @property
    def registry(self) -> "Registry":
        from foresail.tracking.registry import Registry
        from foresail.tracking.store import Store

        return Registry(self.run.store if self.run else Store(Path.cwd()), self.study)

    def _describe(self) -> dict[str, Any]:
        return {"study": self.study}


class Champion(_InRegistry):
    """`models:/STUDY@champion`. Saving carries out the promotion gate's decision."""

    _version: Version | None = None

    def load(self) -> Version:
        self._version = self._version or self.registry.champion()
        return self._version

    def save(self, data: Promotion) -> None:
        if self.run is None:
            raise ForesailError("A champion can be registered only by a pipeline run.")
        self.registry.promote(data, self.run)
        self._version = None

    def _exists(self) -> bool:
        return self.registry.champion_version() is not None


class Champions(_InRegistry):
    """The champions so far."""

    def load(self) -> ChampionHistory:
        return self.registry.history()

    def save(self, data: None) -> None:
        raise ForesailError("The champions change only through the champion dataset.")


class LedgerFiles(AbstractDataset[None, Ledger]):
    """The ledger's latest issues, as they stood when first loaded."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)
        self._ledger: Ledger | None = None

    def load(self) -> Ledger:
        self._ledger = self._ledger or read_ledger(self.path)
        return self._ledger

    def save(self, data: None) -> None:
        raise ForesailError("The ledger grows only through the issue dataset.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class LatestIssue(AbstractDataset[Issue, Issue]):
    """The ledger's last issue. Saving adds one."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)

    def load(self) -> Issue:
        for issue in read_ledger(self.path, 1).issues:
            return issue
        raise ForesailError(f"{self.path} holds no forecast yet. Run the earlier nodes first.")

    def save(self, data: Issue) -> None:
        append_issue(self.path, data)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}
