"""`foresail paper`."""

from pathlib import Path
from typing import Any

import click

from foresail.cli.studies import load_studies, params_option, run_pipeline, study_option
from foresail.errors import ForesailError


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@study_option
@params_option
def paper(file: Path, only: str | None, params: dict[str, Any]) -> None:
    """Take today's paper-trading step for the trading studies in FILE. No real money is ever used."""
    names = [name for name, study in load_studies(file, params, only).items() if "paper" in study.routines]
    if not names:
        raise ForesailError(f"Paper trading needs a study with `kind: trading`, and {only or file} is none.")
    for name in names:
        run_pipeline(file, params, f"{name}.paper")
