"""The commands for a study that has been run: `forecast`, `retrain`, `rollback`, `what-if`, `override` and `paper`."""

from pathlib import Path
from typing import Any

import click

from foresail.cli.studies import (
    choose_studies,
    each_study,
    ledger_folder,
    loader_of,
    one_forecasting_study,
    params_option,
    run_each,
    run_pipeline,
    source_argument,
    sources_argument,
    study_option,
)
from foresail.errors import ForesailError


@click.command()
@sources_argument
@study_option
@params_option
def forecast(sources: tuple[str, ...], only: str | None, params: dict[str, Any]) -> None:
    """Forecast from the newest data with the champion, without training. Exit code 3 means alerts."""
    _run_routine("forecast", sources, only, params)


@click.command()
@sources_argument
@study_option
@params_option
def retrain(sources: tuple[str, ...], only: str | None, params: dict[str, Any]) -> None:
    """Score past forecasts, train a challenger, promote it if it earns it, and forecast. Exit code 3 means alerts."""
    _run_routine("retrain", sources, only, params)


@click.command()
@source_argument
@study_option
def rollback(source: str | None, only: str | None) -> None:
    """Make the previous champion the champion again."""
    name = one_forecasting_study(*choose_studies(source, only, {})).name

    from foresail.pipelines.locks import study_lock
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store

    store = Store(Path.cwd())
    with study_lock(store.root, name), store.failing_plainly():
        former, restored = Registry(store, name).roll_back()
        card = restored.card
    click.echo(
        f"{name}: version {restored.number}, trained on {card.line.task['data']} data up to "
        f"{card.trained_until:%Y-%m-%d}, is the champion again in place of version {former.number}.\n"
        "The output files are as they were; `foresail forecast` writes its forecast."
    )


@click.command("what-if")
@click.argument("source", metavar="STUDY.yml")
@click.argument("file", type=click.Path(path_type=Path))
@study_option
@params_option
def what_if(source: str, file: Path, only: str | None, params: dict[str, Any]) -> None:
    """Forecast with the champion under the known-ahead values in FILE, beside the base case.

    FILE has a time column and the known inputs to change. The issued forecast and the ledger are not touched.
    """
    study_file, studies = choose_studies(source, only, params)
    study = one_forecasting_study(study_file, studies)
    data = study.data.with_credentials(loader_of(study_file, params)["credentials"])

    from foresail.report.text import Text
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store
    from foresail.workflows.what_if import report_what_if

    store = Store(Path.cwd())
    with store.failing_plainly():
        champion = Registry(store, study.name).champion()
        forecaster = champion.registry.load(champion.number)
    outputs = report_what_if(champion, forecaster, study.model_copy(update={"data": data}), file)
    folder = store.root / "data" / "08_reporting" / study.name
    outputs.save(folder)
    if outputs.schema.simulated:
        click.echo(Text(study.report.language)("shell.simulated"))
    click.echo(f"{outputs.summary}\nReport: {folder / 'what_if.html'}")


@click.command()
@click.argument("source", metavar="STUDY.yml")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--reason", default="", metavar="TEXT", help="Why. It is kept with the figures.")
@click.option("--withdraw", is_flag=True, help="Withdraw the overrides at the times in FILE, or all of them.")
@study_option
@params_option
def override(
    source: str, file: Path | None, reason: str, withdraw: bool, only: str | None, params: dict[str, Any]
) -> None:
    """Put the figures in FILE in place of the model's, and issue the forecast again with them as `final`.

    FILE has a time column, `series` if there are several, and the figures.
    """
    if not (withdraw or (file and reason.strip())):
        raise click.UsageError("Give a FILE of figures and a --reason for them, or --withdraw.")
    study_file, studies = choose_studies(source, only, params)
    study = one_forecasting_study(study_file, studies)

    from foresail.monitoring.ledger import append_override, read_ledger
    from foresail.pipelines.locks import study_lock
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store
    from foresail.workflows.override import override as entry_for

    store, folder = Store(Path.cwd()), ledger_folder(study.name)
    with study_lock(store.root, study.name), store.failing_plainly():
        schema = Registry(store, study.name).champion().model.forecaster.manifest.columns
        entry = entry_for(read_ledger(folder, 1), schema, study, file, reason.strip(), withdraw)
        stored = append_override(folder, entry)
    try:
        run_pipeline(study_file, params, f"{study.name}.forecast")
    except BaseException:
        stored.unlink()
        raise
    click.echo(f"{'Withdrew' if withdraw else 'Entered'} {len(entry.rows):,} override(s).")


@click.command()
@sources_argument
@study_option
@params_option
def paper(sources: tuple[str, ...], only: str | None, params: dict[str, Any]) -> None:
    """Take today's paper-trading step: learn, decide, order and record. No real money is ever used."""
    _run_routine("paper", sources, only, params, kind="trading")


def _run_routine(
    routine: str,
    sources: tuple[str, ...],
    only: str | None,
    params: dict[str, Any],
    kind: str = "forecasting",
) -> None:
    found = each_study(sources, only, params)
    ours = [each for each in found if isinstance(each.study, ForesailError) or routine in each.study.routines]
    if not ours:
        names = ", ".join(each.name for each in found)
        raise ForesailError(f"`foresail {routine}` is for {kind} studies, and {names} is not one.")
    run_each(ours, params, routine)
