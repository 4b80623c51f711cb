"""MLflow records where artifacts lie as absolute paths, which go wrong when a project is moved or copied.

They are corrected in SQL because the client cannot do it: it sets an experiment's artifact location, a run's artifact
URI and a model version's source when it creates them, and has no call that changes any of them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

_PATHS = {
    "experiments": ("artifact_location",),
    "runs": ("artifact_uri",),
    "model_versions": ("source", "storage_location"),
}


def local_path(uri: str) -> Path | None:
    """Where an artifact's address points on this machine, or None if it is on a server."""
    address = urlparse(uri)
    return Path(url2pathname(address.path)) if address.scheme in ("", "file") else None


def follow_folder(database: Path, artifacts: Path) -> None:
    """Point whatever was kept in the `mlruns` folder of another place at `artifacts`, in one transaction."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        listed = connection.execute("SELECT experiment_id, name, artifact_location FROM experiments")
        for number, name, former in listed.fetchall():
            folder = local_path(former or "")
            if not folder or folder.parent.name != artifacts.name:
                continue
            if folder.name in (name, str(number)) and folder.parent != artifacts:
                _replace(connection, former, (artifacts / folder.name).as_uri())


def _replace(connection: sqlite3.Connection, former: str, present: str) -> None:
    for table, columns in _PATHS.items():
        for column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :present || substr({column}, length(:former) + 1) "
                f"WHERE substr({column} || '/', 1, length(:former) + 1) = :former || '/'",
                {"former": former, "present": present},
            )
