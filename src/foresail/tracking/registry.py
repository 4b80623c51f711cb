"""A study's registered models, of which one is `models:/NAME@champion`."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlflow.artifacts import download_artifacts

from foresail.errors import ForesailError
from foresail.forecaster.forecaster import Forecaster
from foresail.tracking.runs import Run
from foresail.tracking.store import Store
from foresail.tracking.wrapper import load_forecaster, save_model

CHAMPION = "champion"


@dataclass(frozen=True)
class Registry:
    store: Store
    name: str

    def register(self, forecaster: Forecaster, run: Run) -> str:
        """Add a version, logged under `run`, and return its number."""
        client, manifest = self.store.client, forecaster.manifest
        with tempfile.TemporaryDirectory() as scratch:
            client.log_artifacts(run.id, str(save_model(forecaster, Path(scratch))), "model")
        if not self._exists():
            client.create_registered_model(self.name)
        tags = {
            "data": "simulated" if manifest.columns.simulated else "real",
            "fingerprint": manifest.fingerprint,
            "trained_until": manifest.trained_until.isoformat(),
        }
        source = f"{client.get_run(run.id).info.artifact_uri}/model"
        return str(client.create_model_version(self.name, source, run.id, tags=tags).version)

    def promote(self, version: str) -> None:
        self.store.client.set_registered_model_alias(self.name, CHAMPION, version)

    def champion_version(self) -> str | None:
        version = (
            self.store.client.get_registered_model(self.name).aliases.get(CHAMPION)
            if self._exists()
            else None
        )
        return None if version is None else str(version)

    def load(self, version: str | None = None) -> Forecaster:
        """A version, by default the champion."""
        version = version or self.champion_version()
        if version is None:
            raise ForesailError(f"'{self.name}' has no champion yet. Run the whole study once first.")
        source = self.store.client.get_model_version_download_uri(self.name, version)
        with tempfile.TemporaryDirectory() as scratch:
            return load_forecaster(
                Path(download_artifacts(source, dst_path=scratch, tracking_uri=self.store.uri))
            )

    def _exists(self) -> bool:
        return bool(self.store.client.search_registered_models(f"name = '{self.name}'"))
