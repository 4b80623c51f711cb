"""The `foresail` command. Each command imports what it needs when it runs, so that help is instant."""

import pkgutil

import click

from foresail import __version__
from foresail.cli.studies import ALERTS
from foresail.errors import AlertsRaised
from foresail.startup import prepare_process

COMMANDS = {
    "init": "foresail.cli.init:init",
    "run": "foresail.cli.run:run",
    "what-if": "foresail.cli.operations:what_if",
    "override": "foresail.cli.operations:override",
    "paper": "foresail.cli.operations:paper",
    "forecast": "foresail.cli.operations:forecast",
    "retrain": "foresail.cli.operations:retrain",
    "rollback": "foresail.cli.operations:rollback",
    "schedule": "foresail.cli.schedule:schedule",
    "status": "foresail.cli.status:status",
    "test-alert": "foresail.cli.status:test_alert",
    "serve": "foresail.cli.servers:serve",
    "ui": "foresail.cli.servers:ui",
    "read": "foresail.cli.read:read",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None


@click.group(cls=_Commands)
@click.version_option(__version__, prog_name="foresail")
def main() -> None:
    """Forecasts you can defend: tested without leaks, tracked in MLflow, retrained on schedule."""
    prepare_process()


@main.result_callback()
@click.pass_context
def _end_with_alerts(context: click.Context, _result: object) -> None:
    if alerts := context.meta.get(ALERTS):
        raise AlertsRaised("\n".join(alerts))


cli = click.Group()
"""Kedro adds the commands of a project's `cli` to its own. There are none, so `kedro run` stays Kedro's."""
