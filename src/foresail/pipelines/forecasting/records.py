"""What a forecasting run writes to MLflow."""

from typing import Any

from foresail.evaluation.backtest import Backtest
from foresail.models.catalogue import SELECTED
from foresail.pipelines.forecasting.tuning import record_search
from foresail.report.plots import backtest_plot, loss_plot
from foresail.tracking.runs import Run


def record(run: Run, dataset: str, data: Any, load: Any) -> None:
    """Log a dataset that has just been saved. `load(name)` gives another of the study's datasets."""
    if dataset == "backtest":
        _record_models(run, data, load)
    elif dataset == "tuning":
        record_search(run, data)


def _record_models(run: Run, backtest: Backtest, load: Any) -> None:
    """A child run for each model, all with the same names for their metrics so that Compare lines them up."""
    plan, models, curves = load("plan"), load("tuning").models, load("predictions").attrs["curves"]
    simulated = load("table").schema.simulated
    tags = {"fingerprint": plan.fingerprint, "data": "simulated" if simulated else "real"}
    scores = backtest.leaderboard.set_index("model")
    for name, forecasts in backtest.forecasts.groupby("model", sort=False):
        child = run.child(name, tags)
        settings = models[name].model_dump() if name in models else {"members": list(backtest.recipe.weights)}
        child.log(
            params={"model": name, **plan.task.model_dump(), **settings},
            metrics=scores.loc[name].to_dict() | curves.get(name, {}),
        )
        title = f"{name} on simulated data" if simulated else name
        child.log_text(backtest_plot(forecasts, title), "backtest.svg")
        if curves.get(name):
            child.log_text(loss_plot(curves[name], title), "loss.svg")
        child.end()
    run.log(metrics=scores.loc[SELECTED].to_dict(), tags={"reference": backtest.recipe.reference})
