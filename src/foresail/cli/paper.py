"""`foresail paper`."""

from typing import Any

import click

from foresail.cli.studies import choose_studies, params_option, run_pipeline, source_argument, study_option
from foresail.errors import ForesailError


@click.command()
@source_argument
@study_option
@params_option
def paper(source: str | None, only: str | None, params: dict[str, Any]) -> None:
    """Take today's paper-trading step: learn, decide, order and record. No real money is ever used."""
    file, studies = choose_studies(source, only, params)
    names = [name for name, study in studies.items() if "paper" in study.routines]
    if not names:
        raise ForesailError(
            f"`foresail paper` is for studies with `kind: trading`, and {', '.join(studies)} is not one."
        )
    for name in names:
        run_pipeline(file, params, f"{name}.paper")
