"""A study's latest pipeline run, looked up without creating anything."""

from dataclasses import dataclass
from datetime import datetime

from foresail.tracking.store import Store


@dataclass(frozen=True)
class LatestRun:
    pipeline: str
    started: datetime
    status: str
    error: str
    alerts: dict[str, str]
    """Their English sentences, by kind."""


def latest_run(store: Store, study: str) -> LatestRun | None:
    experiment = store.client.get_experiment_by_name(study)
    if experiment is None:
        return None
    for run in store.client.search_runs([experiment.experiment_id], "tags.pipeline != ''", max_results=1):
        tags, started = run.data.tags, datetime.fromtimestamp(run.info.start_time / 1000).astimezone()
        alerts = {key.removeprefix("alert."): text for key, text in tags.items() if key.startswith("alert.")}
        return LatestRun(tags["pipeline"], started, run.info.status, tags.get("error", ""), alerts)
    return None
