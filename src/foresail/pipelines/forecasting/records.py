"""What a forecasting run writes to MLflow."""

from typing import Any

from foresail.data.table import Table
from foresail.evaluation.backtest import Backtest
from foresail.features.settings import Task
from foresail.models.catalogue import SELECTED
from foresail.monitoring.status import Status
from foresail.monitoring.versions import Decision
from foresail.report.plots import backtest_plot, loss_plot
from foresail.search.tuning import Tuning
from foresail.tracking.runs import Run


def record(run: Run, dataset: str, data: Any, load: Any) -> None:
    """Log a dataset that has just been saved. `load(name)` gives another of the study's datasets, or None."""
    if dataset == "backtest":
        curves = load("predictions").curves
        _record_models(run, data, load("plan").task, load("tuning"), curves, load("table"))
    elif dataset == "retraining" and data.needed:
        run.log(tags={"tuning": "reused" if data.tuning else "new"})
    elif dataset == "tuning" and not ((retraining := load("retraining")) and retraining.tuning):
        _record_search(run, data)
    elif dataset == "decision":
        _record_decision(run, data)
    elif dataset == "status":
        _record_status(run, data)


def _record_search(run: Run, tuning: Tuning) -> None:
    from foresail.tracking.trials import log_trials

    run.log(params={"tuned": {name: settings.model_dump() for name, settings in tuning.models.items()}})
    log_trials(run, tuning.searches)
    for name, importances in tuning.importances.items():
        run.log_text(importances.model_dump_json(indent=1), f"importances_{name}.json")


def _record_models(
    run: Run, backtest: Backtest, task: Task, tuning: Tuning, curves: dict[str, Any], table: Table
) -> None:
    """A child run for each model, all with the same names for their metrics so that Compare lines them up."""
    simulated, models = table.schema.simulated, tuning.models
    tags = {"fingerprint": table.fingerprint(), "data": table.schema.nature}
    scores = backtest.leaderboard.set_index("model")
    for name, forecasts in backtest.forecasts.groupby("model", sort=False):
        child = run.child(name, tags)
        settings = (
            models[name].model_dump()
            if name in models
            else {"members": list(backtest.ensemble.blend.members)}
        )
        child.log(
            params={"model": name, **task.model_dump(exclude={"inputs"}), **settings},
            metrics=scores.loc[name].to_dict() | curves.get(name, {}),
        )
        title = f"{name} on simulated data" if simulated else name
        child.log_text(backtest_plot(forecasts, title), "backtest.svg")
        if curves.get(name):
            child.log_text(loss_plot(curves[name], title), "loss.svg")
        child.end_after(scores.loc[name, "seconds"])
    run.log(metrics=scores.loc[SELECTED].to_dict(), tags={"reference": backtest.ensemble.reference})


def _record_decision(run: Run, decision: Decision) -> None:
    compared = decision.comparison
    figures = (
        compared.model_dump(include={"challenger", "champion", "p_value", "origins"}) if compared else {}
    )
    run.log(
        metrics={f"gate_{name}": value for name, value in figures.items() if value is not None},
        tags={"decision": decision.outcome, "reason": decision.message},
    )
    run.log_text(decision.model_dump_json(indent=1), "decision.json")


def _record_status(run: Run, status: Status) -> None:
    by_kind = {
        f"alert.{kind}": " ".join(alert.message for alert in status.alerts if alert.kind == kind)
        for kind in dict.fromkeys(alert.kind for alert in status.alerts)
    }
    run.log(
        metrics={"alerts": len(status.alerts)} | {f"live_{name}": v for name, v in status.figures.items()},
        tags={"champion": status.version, **by_kind},
    )
