"""The `foresail` command. Each command imports what it needs when it runs, so that help is instant."""

import click

from foresail import __version__
from foresail.cli.read import read
from foresail.cli.run import run


@click.group(commands=[run, read])
@click.version_option(__version__, prog_name="foresail")
def main() -> None:
    """Forecasts you can defend: tested without leaks, tracked in MLflow, retrained on schedule."""


cli = click.Group()
"""Kedro adds the commands of a project's `cli` to its own. There are none, so `kedro run` stays Kedro's."""
