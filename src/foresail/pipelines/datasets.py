"""The catalog and its datasets. They do all of the nodes' I/O, except inside a `JournalFolder`."""

import pkgutil
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from kedro.framework.context import CatalogCommandsMixin
from kedro.io import AbstractDataset, DataCatalog

from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, open_sources
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.features.scalers import Scalers
from foresail.files import replacing

if TYPE_CHECKING:
    from foresail.tracking.runs import Run


class StudyCatalog(DataCatalog, CatalogCommandsMixin):
    """Kedro cannot skip a node, so a skipped step's None is handed on here, and what is stored stays as it is."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.skipped: set[str] = set()
        self.outdated: set[str] = set()
        """Datasets that count as missing until they are saved again."""

    def save(self, ds_name: str, data: Any) -> None:
        if data is None:
            self.skipped.add(ds_name)
        else:
            super().save(ds_name, data)
            self.outdated.discard(ds_name)

    def load(self, ds_name: str, version: str | None = None) -> Any:
        return None if ds_name in self.skipped else super().load(ds_name, version)

    def exists(self, ds_name: str) -> bool:
        return ds_name not in self.outdated and super().exists(ds_name)


class SourceFiles(AbstractDataset[None, Sources]):
    """The files, table or query named in a study's `data` block, which is given as JSON."""

    def __init__(self, settings: str, credentials: dict[str, Any] | None = None) -> None:
        self.settings = DataSettings.model_validate_json(settings).with_credentials(credentials or {})

    def load(self) -> Sources:
        return open_sources(self.settings)

    def save(self, data: None) -> None:
        raise ForesailError("A study's source is never written.")

    def _describe(self) -> dict[str, Any]:
        return self.settings.model_dump(include={"path", "sql"})


class StoredDataset(AbstractDataset[Any, Any]):
    """Something at `filepath`, replaced whole, and kept in memory until Kedro releases it.

    `holds` is the dotted name of its class.
    """

    def __init__(self, filepath: str, holds: str = "") -> None:
        self.path, self.holds = Path(filepath), holds
        self._value: Any = None

    def load(self) -> Any:
        if self._value is None:
            if not self.path.exists():
                raise ForesailError(
                    f"{self.path} has not been made yet. Run the study, or its earlier nodes, first."
                )
            self._value = self._read()
        return self._value

    def save(self, data: Any) -> None:
        with replacing(self.path) as draft:
            self._write(data, draft)
        self._value = data

    @abstractmethod
    def _read(self) -> Any: ...

    @abstractmethod
    def _write(self, data: Any, path: Path) -> None: ...

    def _exists(self) -> bool:
        return self.path.exists()

    def _release(self) -> None:
        self._value = None

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class ParquetFile(StoredDataset):
    def _read(self) -> pd.DataFrame:
        return pd.read_parquet(self.path)

    def _write(self, data: pd.DataFrame, path: Path) -> None:
        data.to_parquet(path)


class TableFile(StoredDataset):
    def _read(self) -> Table:
        return Table.load(self.path)

    def _write(self, data: Table, path: Path) -> None:
        data.save(path)


class JsonFile(StoredDataset):
    def _read(self) -> Any:
        return pkgutil.resolve_name(self.holds).model_validate_json(self.path.read_bytes())

    def _write(self, data: Any, path: Path) -> None:
        path.write_text(data.model_dump_json(), encoding="utf-8")


class Folder(StoredDataset):
    """An object with its own `save(folder)` and `load(folder)`."""

    def _read(self) -> Any:
        return pkgutil.resolve_name(self.holds).load(self.path)

    def _write(self, data: Any, path: Path) -> None:
        path.mkdir()
        data.save(path)


class ScalerFiles(StoredDataset):
    """One file for each fold."""

    def _read(self) -> list[Scalers]:
        return [Scalers.load(path) for path in sorted(self.path.iterdir())]

    def _write(self, data: list[Scalers], path: Path) -> None:
        path.mkdir()
        for fold, scalers in enumerate(data):
            scalers.save(path / f"{fold:06}.safetensors")


class OutputFiles(AbstractDataset[Any, None]):
    """The reporting folder. Files that a run does not write stay as they are."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)

    def load(self) -> None:
        raise ForesailError(f"Open the files in {self.path} directly.")

    def save(self, data: Any) -> None:
        data.save(self.path)

    def _exists(self) -> bool:
        return False  # which files belong there is known only once they are made

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class JournalFolder(AbstractDataset[None, Path]):
    """Where a node keeps records that must be on disk before it ends, such as shards, trials or a paper order."""

    def __init__(self, filepath: str) -> None:
        self.path = Path(filepath)

    def load(self) -> Path:
        return self.path

    def save(self, data: None) -> None:
        raise ForesailError(f"Only the node that is given {self.path} writes to it.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class MlflowDataset(AbstractDataset[Any, Any]):
    """A dataset that is handed the study's MLflow `run` when a pipeline starts."""

    run: "Run | None" = None
