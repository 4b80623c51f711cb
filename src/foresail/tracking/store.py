"""Where runs are kept: `mlflow.db` and `mlruns/` in a folder, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from foresail.files import replacing

logging.getLogger("mlflow").setLevel(logging.ERROR)
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


@dataclass(frozen=True)
class Store:
    """The store of the project in the folder `root`."""

    root: Path

    @property
    def server(self) -> str | None:
        return os.environ.get("MLFLOW_TRACKING_URI") or None

    @property
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @cached_property
    def uri(self) -> str:
        if self.server:
            return self.server
        if not self.database.exists():
            self._create_database()
        return _sqlite(self.database)

    @cached_property
    def client(self) -> MlflowClient:
        return MlflowClient(self.uri, self.uri)

    def experiment(self, name: str) -> str:
        """The id of the experiment `name`, which is created or restored as needed."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            location = None if self.server else (self.root / "mlruns" / name).as_uri()
            try:
                return self.client.create_experiment(
                    name, location, {"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException:
                if (
                    experiment := self.client.get_experiment_by_name(name)
                ) is None:  # else another run just made it
                    raise
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _create_database(self) -> None:
        """Under a lock and another name, because MLflow's own creation survives neither a rival nor a kill."""
        with FileLock(self.root / "mlflow.db.lock"):
            if not self.database.exists():
                with replacing(self.database) as draft:
                    MlflowClient(_sqlite(draft), _sqlite(draft)).search_experiments(max_results=1)


def _sqlite(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"
