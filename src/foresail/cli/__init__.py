"""The `foresail` command. Each command imports what it needs when it runs, so that help is instant."""

import pkgutil

import click

from foresail import __version__

COMMANDS = {
    "run": "foresail.cli.run:run",
    "what-if": "foresail.cli.what_if:what_if",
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


cli = click.Group()
"""Kedro adds the commands of a project's `cli` to its own. There are none, so `kedro run` stays Kedro's."""
