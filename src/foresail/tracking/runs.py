"""One MLflow run, logged to by its id so that no global state is involved."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from foresail.tracking.store import Store

_MAX_TEXT = 5000
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=[?&])[^\s=&]+=[^\s&'\"]*")


@dataclass(frozen=True)
class Run:
    store: Store
    experiment: str
    id: str

    @classmethod
    def start(cls, store: Store, study: str, name: str, tags: Mapping[str, str]) -> "Run":
        experiment = store.experiment(study)
        return cls(
            store, experiment, store.client.create_run(experiment, tags=dict(tags), run_name=name).info.run_id
        )

    def child(self, name: str, tags: Mapping[str, str]) -> "Run":
        run = self.store.client.create_run(
            self.experiment, tags={**tags, "mlflow.parentRunId": self.id}, run_name=name
        )
        return Run(self.store, self.experiment, run.info.run_id)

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


def redact(value: Any) -> str:
    """`value` as text without the passwords and query tokens of any address in it."""
    text = str(value)
    return (_URL_SECRETS.sub("***", text) if "://" in text else text)[:_MAX_TEXT]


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
