"""Searches as nested runs: one for each model, and under it one for each trial."""

import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import sqlalchemy
from mlflow.store.tracking.dbmodels import models as tables

from foresail.search.history import History, Trial
from foresail.tracking.runs import Run
from foresail.tracking.store import redact

_CONNECTIONS = 4


class _Record(NamedTuple):
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    status: str


def log_trials(run: Run, searches: Mapping[str, History]) -> None:
    """A model's trials all have the same parameters and metrics, as the parallel-coordinates view needs."""
    for model, history in searches.items():
        best, search = history.best, run.child(f"search {model}", {"search": model})
        records = [
            _record(model, number, trial, history, best) for number, trial in enumerate(history.trials)
        ]
        if run.store.server:
            with ThreadPoolExecutor(_CONNECTIONS) as pool:
                list(pool.map(_send, [search] * len(records), records))
        elif records:
            _insert(search, records)
        search.log(
            params={"method": history.method, "best": history.best_point},
            metrics={"trials": len(records)}
            | (_scores(best, history.metric) if best else {})
            | {f"importance.{name}": share for name, share in history.importance.items()},
        )
        search.end()


def _record(model: str, number: int, trial: Trial, history: History, best: Trial | None) -> _Record:
    """Only a complete trial has a score, since a mean over fewer folds could not be compared with it."""
    folds = {
        f"fold{fold}_{history.metric}": score
        for fold, score in enumerate(trial.scores, 1)
        if score is not None
    }
    tags = {"search": model, "trial": str(number), "state": trial.state, "best": str(trial is best).lower()}
    return _Record(
        name=f"{model} trial {number}",
        params={name: redact(value) for name, value in trial.point.items()},
        metrics=folds
        | {"seconds": trial.seconds}
        | (_scores(trial, history.metric) if trial.state == "complete" else {}),
        tags=tags | ({"error": redact(trial.error)} if trial.error else {}),
        status="FAILED" if trial.state == "failed" else "FINISHED",
    )


def _scores(trial: Trial, metric: str) -> dict[str, float]:
    scores = {f"validation_{metric}": trial.score, f"training_{metric}": trial.training_score}
    return {name: score for name, score in scores.items() if score is not None}


def _send(parent: Run, record: _Record) -> None:
    child = parent.child(record.name, record.tags)
    child.log(record.params, record.metrics)
    child.end(record.status)


def _insert(parent: Run, records: list[_Record]) -> None:
    """What `_send` would store, in one transaction: through the client, a run costs more than a quick trial."""
    model = parent.store.client.get_run(parent.id).info
    now, rows = int(1000 * time.time()), defaultdict[Any, list[dict[str, Any]]](list)
    for record in records:
        key = {"run_uuid": uuid.uuid4().hex}
        run = {"name": record.name, "status": record.status, "start_time": now, "end_time": now}
        run |= {"experiment_id": int(parent.experiment), "user_id": model.user_id, "source_type": "UNKNOWN"}
        rows[tables.SqlRun].append(
            key | run | {"artifact_uri": model.artifact_uri.replace(parent.id, key["run_uuid"])}
        )
        tags = record.tags | {"mlflow.parentRunId": parent.id, "mlflow.runName": record.name}
        rows[tables.SqlTag] += [key | {"key": name, "value": value} for name, value in tags.items()]
        rows[tables.SqlParam] += [
            key | {"key": name, "value": value} for name, value in record.params.items()
        ]
        for name, value in record.metrics.items():
            point = key | {"key": name, "value": value, "timestamp": now, "step": 0, "is_nan": False}
            rows[tables.SqlMetric].append(point)
            rows[tables.SqlLatestMetric].append(point)
    engine = sqlalchemy.create_engine(
        parent.store.uri, poolclass=sqlalchemy.NullPool, connect_args={"timeout": 60}
    )
    with engine.begin() as connection:
        for table, values in rows.items():
            if values:
                connection.execute(sqlalchemy.insert(table), values)
