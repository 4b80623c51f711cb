"""What a forecasting run writes to MLflow."""

import math
from typing import Any

import pandas as pd

from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.evaluation.folds import Plan
from foresail.features.settings import Task
from foresail.models.catalogue import SELECTED, Models, costs_by_origin
from foresail.models.settings import ModelSettings, TreeSettings
from foresail.monitoring.score import spell_score
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision
from foresail.report.plots import backtest_plot, loss_plot
from foresail.search.tuning import Tuning
from foresail.study import Study
from foresail.tracking.registry import RegisteredVersion
from foresail.tracking.runs import FIRST, Run
from foresail.tracking.tables import log_backtest_period, table_tags
from foresail.tracking.trials import log_trials

_TESTING = ("search", "validation", "backtest")
TRAINING_SETTINGS = {"horizon", "lead", "season", "metric", "features", "models", "seed", *_TESTING}
"""Logged here and as they were used, which may not be as the study gives them."""


def record(run: Run, study: Study, dataset: str, data: Any, load: Any) -> None:
    """Log a dataset that has just been saved. `load(name)` gives another of the study's datasets, or None."""
    if dataset == "backtest":
        plan, tuning = load("plan"), load("tuning")
        _record_training(run, study, plan, tuning, data)
        _record_models(run, study, data, plan.task, tuning, load("predictions").curves, load("table"))
    elif dataset == "forecaster" and not _has_model(run):  # a run that began after the backtest
        _record_training(run, study, load("plan"), load("tuning"), load("backtest"))
    elif dataset == "retraining" and data.needed:
        run.log(tags={"tuning": "reused" if data.tuning else "new"})
    elif dataset == "tuning" and not ((retraining := load("retraining")) and retraining.tuning):
        _record_search(run, data)
    elif dataset == "decision":
        _record_decision(run, data)
    elif dataset == "status":
        _record_status(run, study, data, load)


def _has_model(run: Run) -> bool:
    return "metric" in run.params


def _record_search(run: Run, tuning: Tuning) -> None:
    log_trials(run, tuning.searches)
    for name, importances in tuning.importances.items():
        run.log_text(importances.model_dump_json(indent=1), f"importances_{name}.json")


def _record_training(run: Run, study: Study, plan: Plan, tuning: Tuning, backtest: Backtest) -> None:
    _record_selected(run, study, plan.task, tuning.models, backtest, plan.fingerprint)
    search, searching = study.search, study.search.method != "none"
    budget = {
        "trials": None if math.isinf(search.most_trials) else search.most_trials,
        "prune": search.prunes,
    }
    run.log(
        params={
            "seed": study.seed,
            "search": search.model_dump(mode="json") | budget if searching else {"method": "none"},
            "validation": study.validation.with_defaults(
                searching, costs_by_origin(study.models)
            ).model_dump(),
            "backtest": study.backtest.model_dump(mode="json"),
        }
    )


def _record_champion(run: Run, study: Study, champion: RegisteredVersion) -> None:
    """A run that trains nothing has the settings and scores of the model that made its forecast."""
    model, manifest = champion.model, champion.model.forecaster.manifest
    _record_selected(run, study, manifest.task, manifest.models, model.backtest, manifest.fingerprint)
    testing = {name: value for name, value in champion.params().items() if name.partition(".")[0] in _TESTING}
    run.log(params=testing | {"seed": model.card.seed})


def _record_selected(
    run: Run, study: Study, task: Task, models: Models, backtest: Backtest, digest: str
) -> None:
    scores, times = backtest.leaderboard.set_index("model"), backtest.forecasts["time"]
    run.log(
        params=task.model_dump(include={"lead", "season", "metric", "features"})
        | {
            "horizon": task.span or task.horizon - task.lead,
            "models": {name: _settings(each) for name, each in models.items() if name in scores.index},
        },
        metrics=_metrics(scores.loc[SELECTED], task),
        tags={"reference": backtest.ensemble.reference},
    )
    log_backtest_period(run, times.min(), times.max(), digest, study.data)


def _record_models(
    run: Run,
    study: Study,
    backtest: Backtest,
    task: Task,
    tuning: Tuning,
    curves: dict[str, Any],
    table: Table,
) -> None:
    """A child run for each model, all with the same names for their metrics so that Compare lines them up."""
    board, forecasts, members = backtest.leaderboard, backtest.forecasts, backtest.ensemble.blend.members
    series = forecasts["series"].iloc[0]
    plotted = dict(iter(forecasts[forecasts["series"] == series].groupby("model", observed=True)))
    shared = task.model_dump(exclude={"inputs"}) | {
        name: run.params.get(name) for name in ("data.last_time", "backtest.start", "backtest.end")
    }
    subject = study.data.labels.get(series, series)
    subject += f", the first of {len(table.origins):,} series" if len(table.origins) > 1 else ""
    quantity = table.schema.target + (f" ({study.data.unit})" if study.data.unit else "")
    for rank, (name, scores) in reversed(list(enumerate(board.set_index("model").iterrows(), 1))):
        child, settings = run.contestant(name, rank, table_tags(table)), tuning.models.get(name)
        role = (
            f"Its weight in {SELECTED} is {scores['weight']:.0%}."
            if settings
            else f"It is the blend that makes the forecast, of {', '.join(members)}."
        )
        child.log(
            params={"model": name, **shared, **(_settings(settings) if settings else {"members": members})},
            metrics=_metrics(scores, task) | {"rank": rank} | curves.get(name, {}),
            description=f"{_score(name, backtest, task.metric)}. {role}",
        )
        title = f"{name} on simulated data" if table.schema.simulated else name
        if name in plotted:
            child.log_text(backtest_plot(plotted[name], title, subject, quantity), "backtest.svg")
        if curves.get(name):
            step = "Boosting round" if isinstance(settings, TreeSettings) else "Epoch"
            child.log_text(loss_plot(curves[name], title, step), "loss.svg")
        child.end_after(scores["seconds"])


def _settings(model: ModelSettings) -> dict[str, Any]:
    return model.model_dump(exclude={"if_suited"})


def _metrics(scores: pd.Series, task: Task) -> dict[str, float]:
    return {f"{FIRST}{task.metric}": scores[task.metric]} | scores.to_dict()


def _score(name: str, backtest: Backtest, metric: str) -> str:
    scores, reference = backtest.leaderboard.set_index("model")[metric], backtest.ensemble.reference
    against = (
        "" if name == reference else f" against {spell_score(metric, scores[reference])} for {reference}"
    )
    return f"{metric.upper()} {spell_score(metric, scores[name])}{against}"


def _record_decision(run: Run, decision: Decision) -> None:
    compared = decision.comparison
    figures = (
        compared.model_dump(include={"challenger", "champion", "p_value", "origins"}) if compared else {}
    )
    run.log(
        metrics={f"gate_{name}": value for name, value in figures.items() if value is not None},
        tags={"decision": decision.outcome, "reason": str(decision.message)},
    )
    run.log_text(decision.model_dump_json(indent=1), "decision.json")


def _record_status(run: Run, study: Study, status: Status, load: Any) -> None:
    if _has_model(run):
        backtest, whose = load("backtest"), "the backtest"
    else:
        _record_champion(run, study, champion := load("champion"))
        backtest, whose = (
            champion.model.backtest,
            f"version {status.version}'s backtest, as this run trained nothing",
        )
    sentences = [
        f"{_score(SELECTED, backtest, run.params['metric'])} in {whose}.",
        str(status.decision or ""),
        f"Version {status.version} made the forecast.",
    ]
    by_kind = {
        f"alert.{kind}": " ".join(str(alert.message) for alert in status.alerts if alert.kind == kind)
        for kind in dict.fromkeys(alert.kind for alert in status.alerts)
    }
    if by_kind:
        sentences.append(f"Alerts: {', '.join(name.removeprefix('alert.') for name in by_kind)}.")
    run.log(
        metrics={"alerts": len(status.alerts)} | {f"live_{name}": v for name, v in status.figures.items()},
        tags={"champion": status.version, **by_kind},
        description=" ".join(filter(None, sentences)),
    )
