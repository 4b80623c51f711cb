"""One MLflow run, logged to by its id so that no global state is involved."""

import json
import math
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunInfo, RunTag, ViewType

from foresail.tracking.relocation import local_path
from foresail.tracking.store import Store, redact

FIRST = "_"
"""Before the name of a metric, it puts that one first in the UI's lists, which are alphabetical."""

_OWNER, _NUMBER = "mlflow.foresail.owner", "mlflow.foresail.number"  # the UI hides a run's `mlflow.` tags


@dataclass(frozen=True)
class Run:
    store: Store
    info: RunInfo
    number: int
    """It counts the study's pipeline runs. A child has its parent's."""
    params: dict[str, str] = field(default_factory=dict)
    """Those logged so far."""

    @property
    def id(self) -> str:
        return self.info.run_id

    @property
    def experiment(self) -> str:
        return self.info.experiment_id

    @classmethod
    def start(cls, store: Store, study: str, name: str, tags: Mapping[str, str]) -> "Run":
        """The caller holds the study's lock, so any run of it that seems to be going on has been killed."""
        experiment = store.experiment(study)
        _end_unfinished(store, experiment, "KILLED")
        latest = store.client.search_runs([experiment], f"tags.`{_NUMBER}` != ''", ViewType.ALL, 1)
        number = int(latest[0].data.tags[_NUMBER]) + 1 if latest else 1
        return cls._create(store, experiment, number, f"{name} #{number}", {**tags, _NUMBER: str(number)})

    def child(self, name: str, tags: Mapping[str, str]) -> "Run":
        tags = {**tags, "mlflow.parentRunId": self.id}
        return self._create(self.store, self.experiment, self.number, name, tags)

    def contestant(self, name: str, place: int | str, tags: Mapping[str, str]) -> "Run":
        """A child named for its `place` among its like: a rank from 1, or the reason that it has none.

        The UI lists the newest run first, so the best should be made last.
        """
        mark = "best" if place == 1 else place if isinstance(place, str) else f"rank {place}"
        return self.child(f"{name} #{self.number} ({mark})", {**tags, "best": str(place == 1).lower()})

    @classmethod
    def _create(cls, store: Store, experiment: str, number: int, name: str, tags: Mapping[str, str]) -> "Run":
        run = store.client.create_run(experiment, tags={**tags, _OWNER: store.owner}, run_name=name)
        return cls(store, run.info, number)

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
        tags: Mapping[str, str] | None = None,
        description: str = "",
    ) -> None:
        """Nested `params` are flattened to dotted names, and each keeps its first value, as MLflow demands.

        A metric may be a curve; NaN is left out.
        """
        now = int(1000 * time.time())
        points = [
            Metric(_key(name), float(value), now, step)
            for name, values in (metrics or {}).items()
            for step, value in enumerate(values if isinstance(values, Sequence) else [values])
            if math.isfinite(value)
        ]
        new = {name: redact(value) for name, value in _flatten(params or {}) if name not in self.params}
        tags = {**(tags or {}), **({"mlflow.note.content": as_markdown(description)} if description else {})}
        if points or new or tags:
            self.store.client.log_batch(
                self.id,
                metrics=points,
                params=[Param(*each) for each in new.items()],
                tags=[RunTag(name, redact(value)) for name, value in tags.items()],
            )
        self.params.update(new)

    def extend_name(self, words: str) -> None:
        self.store.client.update_run(self.id, name=f"{self.info.run_name} {words}")

    def log_dataset(self, name: str, use: str, digest: str, source: str, profile: Mapping[str, Any]) -> None:
        """What describes some data, and not the data itself."""
        kind = "http" if source.startswith(("http://", "https://")) else "local"
        address = json.dumps({"url" if kind == "http" else "uri": redact(source)})
        dataset = Dataset(name, digest, kind, address, profile=json.dumps(profile))
        self.store.client.log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", use)])])

    def log_text(self, text: str, name: str) -> None:
        self.store.client.log_text(self.id, text, name)

    def log_file(self, path: Path) -> None:
        self.store.client.log_artifact(self.id, str(path))

    @contextmanager
    def folder(self, name: str) -> Iterator[Path]:
        """An empty folder, which becomes the artifact `name`. On a local disk it is written in its place."""
        if artifacts := local_path(self.info.artifact_uri):
            (artifacts / name).mkdir(parents=True)
            yield artifacts / name
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)
                self.store.client.log_artifacts(self.id, scratch, name)

    def end(self) -> None:
        self.store.client.set_terminated(self.id)

    def end_after(self, seconds: float, status: str = "FINISHED") -> None:
        """Finish a run that records work done earlier, so that its duration is that of the work."""
        self.store.client.set_terminated(self.id, status, self.info.start_time + round(1000 * seconds))

    def abandon(self, error: BaseException, cause: str) -> None:
        """End this run, and any child left open, as failed or interrupted."""
        self.log(tags={"error": cause}, description=f"Stopped: {cause}")
        _end_unfinished(self.store, self.experiment, "FAILED" if isinstance(error, Exception) else "KILLED")


def as_markdown(text: str) -> str:
    """The UI renders a description, in which a user's names must not become links, images or HTML."""
    return re.sub(r"[\\`*\[\]]", r"\\\g<0>", re.sub(r"<(?=\S)", "&lt;", str(text)))


def _end_unfinished(store: Store, experiment: str, status: str) -> None:
    ours = f"attributes.status = 'RUNNING' and tags.`{_OWNER}` = '{store.owner}'"
    for run in store.client.search_runs([experiment], ours):
        store.client.set_terminated(run.info.run_id, status)


def _flatten(values: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(values, list | tuple):
        if not any(isinstance(each, Mapping) for each in values):
            values = ", ".join(map(str, values))
        else:
            values = dict(enumerate(values))
    if isinstance(values, Mapping):
        for name, value in values.items():
            yield from _flatten(value, f"{path}.{name}" if path else str(name))
    elif values not in (None, ""):
        yield _key(path), values


def _key(name: str) -> str:
    return re.sub(r"\.{2,}|[^\w.\- ]", "_", name)[:250]
