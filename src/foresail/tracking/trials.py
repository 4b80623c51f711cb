"""Searches as nested runs: one for each model, and under it one for each trial."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from foresail.search.history import History, Trial
from foresail.tracking.runs import Run

_CONNECTIONS = 4


def log_trials(run: Run, searches: Mapping[str, History]) -> None:
    """A model's trials all have the same parameters and metrics, as the parallel-coordinates view needs."""
    for model, history in searches.items():
        best, search = history.best, run.child(f"search {model}", {"search": model})
        log = partial(_log_trial, search, model, history.metric, best)
        # A server's round trips can overlap, but SQLite takes one writer at a time.
        with ThreadPoolExecutor(_CONNECTIONS if run.store.server else 1) as pool:
            list(pool.map(log, range(len(history.trials)), history.trials))
        search.log(
            params={"method": history.method, "best": history.best_point},
            metrics={"trials": len(history.trials)}
            | (_scores(best, history.metric) if best else {})
            | {f"importance.{name}": share for name, share in history.importance.items()},
        )
        search.end()


def _log_trial(search: Run, model: str, metric: str, best: Trial | None, number: int, trial: Trial) -> None:
    """In three calls, the fewest that MLflow's client allows for a finished run with metrics."""
    metrics = {f"fold{n}_{metric}": score for n, score in enumerate(trial.scores, 1) if score is not None}
    if trial.state == "complete":  # a mean over fewer folds could not be compared with the others
        metrics |= _scores(trial, metric)
    tags = {"search": model, "trial": str(number), "state": trial.state, "best": str(trial is best).lower()}
    child = search.child(f"{model} trial {number}", tags)
    # As text, because an empty value would be left out and the trials' parameters would then differ.
    params = {name: str(value) for name, value in trial.point.items()}
    child.log(params, metrics | {"seconds": trial.seconds}, {"error": trial.error} if trial.error else {})
    child.end("FAILED" if trial.state == "failed" else "FINISHED")


def _scores(trial: Trial, metric: str) -> dict[str, float]:
    scores = {f"validation_{metric}": trial.score, f"training_{metric}": trial.training_score}
    return {name: score for name, score in scores.items() if score is not None}
