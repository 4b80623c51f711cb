"""`foresail forecast`, `retrain` and `rollback`."""

from pathlib import Path
from typing import Any

import click

from foresail.cli.studies import (
    choose_studies,
    one_forecasting_study,
    params_option,
    run_pipeline,
    source_argument,
    study_option,
)
from foresail.errors import ForesailError


@click.command()
@source_argument
@study_option
@params_option
def forecast(source: str | None, only: str | None, params: dict[str, Any]) -> None:
    """Forecast from the newest data with the champion, without training. Exit code 3 means alerts."""
    run_routine("forecast", source, only, params)


@click.command()
@source_argument
@study_option
@params_option
def retrain(source: str | None, only: str | None, params: dict[str, Any]) -> None:
    """Score past forecasts, train a challenger, promote it if it earns it, and forecast. Exit code 3 means alerts."""
    run_routine("retrain", source, only, params)


@click.command()
@source_argument
@study_option
def rollback(source: str | None, only: str | None) -> None:
    """Make the previous champion the champion again."""
    name = one_forecasting_study(*choose_studies(source, only, {})).name

    from foresail.pipelines.locks import holding
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store

    store = Store(Path.cwd())
    with holding(store.root, name), store.failing_plainly():
        deposed, restored = Registry(store, name).roll_back()
        card = restored.card
    click.echo(
        f"{name}: version {restored.number}, trained on {card.line.task['data']} data up to "
        f"{card.trained_until:%Y-%m-%d}, is the champion again in place of version {deposed.number}.\n"
        "The output files are as they were; `foresail forecast` writes its forecast."
    )


def run_routine(
    routine: str, source: str | None, only: str | None, params: dict[str, Any], kind: str = "forecasting"
) -> None:
    """A study that fails does not keep the others from running."""
    file, studies = choose_studies(source, only, params)
    names = [name for name, study in studies.items() if routine in study.routines]
    if not names:
        raise ForesailError(
            f"`foresail {routine}` is for {kind} studies, and {', '.join(studies)} is not one."
        )
    failures = []
    for name in names:
        try:
            run_pipeline(file, params, f"{name}.{routine}")
        except ForesailError as error:
            failures.append(error.message if len(names) == 1 else f"{name}: {error.message}")
    if failures:
        raise ForesailError("\n".join(failures))
