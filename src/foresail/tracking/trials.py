"""Searches as nested runs: one for each model, and under it one for each trial."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from foresail.monitoring.score import spell_score
from foresail.search.history import History, Trial, spell_point
from foresail.tracking.runs import FIRST, Run

_CONNECTIONS = 4


def log_trials(run: Run, searches: Mapping[str, History]) -> None:
    """A model's trials all have the same parameters and metrics, as the parallel-coordinates view needs."""
    for model, history in searches.items():
        best, search, ranks = history.best, run.child(f"search {model}", {"search": model}), _ranks(history)
        worst_first = [*(n for n in range(len(history.trials)) if n not in ranks), *reversed(ranks)]
        # A server's round trips can overlap, but SQLite takes one writer at a time.
        with ThreadPoolExecutor(_CONNECTIONS if run.store.server else 1) as pool:
            list(pool.map(partial(_log_trial, search, model, history, ranks), worst_first))
        found = (
            f"Trial {next(iter(ranks))} was best: {_outcome(best, history)}" if best else "No trial finished."
        )
        search.log(
            params={"method": history.method, "best": history.best_point},
            metrics={"trials": len(history.trials)}
            | (_scores(best, history.metric) if best else {})
            | {f"importance.{name}": share for name, share in history.importance.items()},
            description=f"{found} The {history.method} search had {len(history.trials):,} trials.",
        )
        search.end_after(sum(trial.seconds for trial in history.trials))


def _ranks(history: History) -> dict[int, int]:
    """By the number of a complete trial, best first. Of equals the earlier ranks higher, as in `History.best`."""
    scores = {
        number: trial.score
        for number, trial in enumerate(history.trials)
        if trial.state == "complete" and trial.score is not None
    }
    best_first = sorted(scores, key=scores.__getitem__, reverse=history.maximise)
    return {number: rank for rank, number in enumerate(best_first, 1)}


def _log_trial(search: Run, model: str, history: History, ranks: Mapping[int, int], number: int) -> None:
    """In three calls, the fewest that MLflow's client allows for a finished run with metrics."""
    trial, metric = history.trials[number], history.metric
    metrics = {f"fold{n}_{metric}": score for n, score in enumerate(trial.scores, 1) if score is not None}
    if number in ranks:  # a mean over fewer folds could not be compared with the others
        metrics |= _scores(trial, metric) | {"rank": ranks[number]}
    tags = {"search": model, "trial": str(number), "state": trial.state}
    child = search.contestant(f"{model} trial {number}", ranks.get(number, trial.state), tags)
    child.log(
        # As text, because an empty value would be left out and the trials' parameters would then differ.
        params={name: str(value) for name, value in trial.point.items()},
        metrics=metrics | {"seconds": trial.seconds},
        tags={"error": trial.error} if trial.error else {},
        description=_outcome(trial, history),
    )
    child.end_after(trial.seconds, "FAILED" if trial.state == "failed" else "FINISHED")


def _scores(trial: Trial, metric: str) -> dict[str, float]:
    names = (f"{FIRST}validation_{metric}", f"validation_{metric}")
    scores = dict.fromkeys(names, trial.score) | {f"training_{metric}": trial.training_score}
    return {name: score for name, score in scores.items() if score is not None}


def _outcome(trial: Trial, history: History) -> str:
    point, metric = spell_point(trial.point), history.metric
    if trial.state == "failed":
        return f"Failed with {point}. {trial.error}"
    if trial.state == "pruned":
        return f"Stopped after {len(trial.scores)} fold(s), behind the others, with {point}."
    score = "no score" if trial.score is None else f"{metric} {spell_score(metric, trial.score)}"
    return f"{score} in validation, with {point}."
