"""`foresail what-if`."""

from pathlib import Path
from typing import Any

import click

from foresail.cli.studies import load_studies, one_forecasting_study, params_option, study_option


@click.command("what-if")
@click.argument("study_file", metavar="STUDY.yml", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@study_option
@params_option
def what_if(study_file: Path, file: Path, only: str | None, params: dict[str, Any]) -> None:
    """Forecast with the champion under the known-ahead values in FILE, beside the base case.

    FILE has a time column and the known inputs to change. The issued forecast and the ledger are not touched.
    """
    study = one_forecasting_study(study_file, load_studies(study_file, params, only))

    from foresail.data.assembly import build_table
    from foresail.data.gate.suite import check_table
    from foresail.data.sources import read_sources
    from foresail.monitoring.promotion import require_fit_to_forecast
    from foresail.report import what_if as scenarios
    from foresail.report.text import Text
    from foresail.report.what_if_page import what_if_outputs
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store

    store = Store(Path.cwd())
    with store.failing_plainly():
        champion = Registry(store, study.name).champion()
        forecaster = champion.registry.load(champion.number)
    table = build_table(read_sources(study.data), study.data, study.horizon or study.season)
    require_fit_to_forecast(champion, table, study.task(table.schema.spacing).horizon)
    result = scenarios.what_if(forecaster, table, file)
    check_table(table, study.data).raise_if_failed()
    outputs = what_if_outputs(result, study.name, study.report.language)
    folder = store.root / "data" / "08_reporting" / study.name
    outputs.save(folder)
    if table.schema.simulated:
        click.echo(Text(study.report.language)("shell.simulated"))
    click.echo(f"{outputs.summary}\nReport: {folder / 'what_if.html'}")
