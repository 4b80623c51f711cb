"""`foresail paper`."""

from typing import Any

import click

from foresail.cli.operate import run_routine
from foresail.cli.studies import params_option, source_argument, study_option


@click.command()
@source_argument
@study_option
@params_option
def paper(source: str | None, only: str | None, params: dict[str, Any]) -> None:
    """Take today's paper-trading step: learn, decide, order and record. No real money is ever used."""
    run_routine("paper", source, only, params, kind="trading")
