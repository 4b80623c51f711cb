"""Where runs are kept: `mlflow.db` and `mlruns/` in a folder, or the server in MLFLOW_TRACKING_URI."""

import hashlib
import logging
import os
import re
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from foresail.errors import ForesailError
from foresail.files import remove_drafts, replacing
from foresail.tracking.relocation import follow_folder

logging.getLogger("mlflow").setLevel(logging.CRITICAL)
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # MLflow's seven take minutes to give up
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
logging.getLogger("urllib3").setLevel(logging.ERROR)

_MAX_TEXT = 5000
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=[?&])[^\s=&]+=[^\s&'\"]*")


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

    @property
    def owner(self) -> str:
        """Tells this project's runs from those of other projects that share a server."""
        place = f"{socket.gethostname()} {self.root}"
        return hashlib.sha256(place.encode()).hexdigest()[:12] if self.server else "here"

    @cached_property
    def uri(self) -> str:
        if self.server:
            return self.server
        if not self.database.exists():
            self._create_database()
        follow_folder(self.database, self.root.resolve() / "mlruns")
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
            except MlflowException:  # another run may have just made it
                if (experiment := self.client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def explain(self, error: BaseException) -> str | None:
        """`error` in a sentence without secrets, if it is a failure of the store."""
        if not isinstance(error, MlflowException | SQLAlchemyError | sqlite3.Error):
            return None
        cause = redact(error).strip().partition("\n")[0][:300]
        if not self.server:
            return f"Cannot use {self.database}: {cause}. Check that the disk has room and can be written to."
        if "failed with exception" in cause or "timeout exception" in cause:
            cause = "it cannot be reached"
        return (
            f"Cannot use the tracking server {redact(self.server)}: {cause}. "
            "Check it, or unset MLFLOW_TRACKING_URI to track in this folder."
        )

    @contextmanager
    def failing_plainly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if cause := self.explain(error):
                raise ForesailError(cause) from None
            raise

    def _create_database(self) -> None:
        """Under a lock and another name, because MLflow's own creation survives neither a rival nor a kill."""
        with FileLock(self.root / "mlflow.db.lock"):
            if not self.database.exists():
                remove_drafts(self.root, self.database.name)
                with replacing(self.database) as draft, _drafting():
                    MlflowClient(_sqlite(draft), _sqlite(draft)).search_experiments(max_results=1)


@contextmanager
def _drafting() -> Iterator[None]:
    """A draft's dozens of migrations need reach the disk only once, at the end. Its connections are closed then,
    because MLflow would keep them for good and Windows cannot rename an open file."""
    connections = []

    def hurry(connection: Any, _record: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
            connections.append(connection)

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", hurry)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", hurry)
        for connection in connections:
            connection.close()


def redact(value: Any) -> str:
    """`value` as text without the passwords and query tokens of any address in it."""
    text = str(value)
    return (_URL_SECRETS.sub("***", text) if "://" in text else text)[:_MAX_TEXT]


def _sqlite(path: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=path.as_posix()).render_as_string()
