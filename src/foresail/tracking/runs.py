"""One MLflow run, logged to by its id so that no global state is involved."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from foresail.tracking.store import Store, redact

_OWNER = "mlflow.foresail.owner"  # the UI hides tags with this prefix


@dataclass(frozen=True)
class Run:
    store: Store
    experiment: str
    id: str
    started: int
    """In milliseconds since 1970."""

    @classmethod
    def start(cls, store: Store, study: str, name: str, tags: Mapping[str, str]) -> "Run":
        """The caller holds the study's lock, so any run of it that seems to be going on has been killed."""
        experiment = store.experiment(study)
        _end_unfinished(store, experiment, "KILLED")
        return cls._create(store, experiment, name, tags)

    def child(self, name: str, tags: Mapping[str, str]) -> "Run":
        return self._create(self.store, self.experiment, name, {**tags, "mlflow.parentRunId": self.id})

    @classmethod
    def _create(cls, store: Store, experiment: str, name: str, tags: Mapping[str, str]) -> "Run":
        run = store.client.create_run(experiment, tags={**tags, _OWNER: store.owner}, run_name=name)
        return cls(store, experiment, run.info.run_id, run.info.start_time)

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Nested `params` are flattened to dotted names. A metric may be a curve; NaN is left out."""
        now = int(1000 * time.time())
        points = [
            Metric(_key(name), float(value), now, step)
            for name, values in (metrics or {}).items()
            for step, value in enumerate(values if isinstance(values, Sequence) else [values])
            if math.isfinite(value)
        ]
        self.store.client.log_batch(
            self.id,
            metrics=points,
            params=[Param(name, redact(value)) for name, value in dict(_flatten(params or {})).items()],
            tags=[RunTag(name, redact(value)) for name, value in (tags or {}).items()],
        )

    def log_text(self, text: str, name: str) -> None:
        self.store.client.log_text(self.id, text, name)

    def log_file(self, path: Path) -> None:
        self.store.client.log_artifact(self.id, str(path))

    def end(self, status: str = "FINISHED") -> None:
        self.store.client.set_terminated(self.id, status)

    def end_after(self, seconds: float) -> None:
        """Finish a run that records work done earlier, so that its duration is that of the work."""
        self.store.client.set_terminated(self.id, end_time=self.started + round(1000 * seconds))

    def abandon(self, error: BaseException, cause: str) -> None:
        """End this run, and any child left open, as failed or interrupted."""
        self.log(tags={"error": cause})
        _end_unfinished(self.store, self.experiment, "FAILED" if isinstance(error, Exception) else "KILLED")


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
