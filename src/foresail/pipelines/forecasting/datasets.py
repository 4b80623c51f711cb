"""The registry and the ledger as Kedro datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.io import AbstractDataset

from foresail.errors import ForesailError
from foresail.monitoring.ledger import Issue, append_issue, read_ledger
from foresail.monitoring.versions import Nomination, Succession, Version
from foresail.pipelines.datasets import Tracked

if TYPE_CHECKING:
    from foresail.tracking.registry import Registry


class _InRegistry(Tracked):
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

    def save(self, data: Nomination) -> None:
        if self.run is None:
            raise ForesailError("A champion can be registered only by a pipeline run.")
        self.registry.carry_out(data, self.run)
        self._version = None


class Champions(_InRegistry):
    """The champions so far."""

    def load(self) -> Succession:
        return self.registry.succession()

    def save(self, data: None) -> None:
        raise ForesailError("The succession changes only through the champion dataset.")


class Ledger(AbstractDataset[None, list[Issue]]):
    """The ledger's latest issues, as they stood when first loaded."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)
        self._issues: list[Issue] | None = None

    def load(self) -> list[Issue]:
        if self._issues is None:
            self._issues = read_ledger(self.path)
        return self._issues

    def save(self, data: None) -> None:
        raise ForesailError("The ledger grows only through the issue dataset.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class LatestIssue(AbstractDataset[Issue, Issue]):
    """The ledger's last issue. Saving adds one."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)

    def load(self) -> Issue:
        for issue in read_ledger(self.path, 1):
            return issue
        raise ForesailError(f"{self.path} holds no forecast yet. Run the earlier nodes first.")

    def save(self, data: Issue) -> None:
        append_issue(self.path, data)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}
