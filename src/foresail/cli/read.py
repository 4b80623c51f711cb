"""`foresail read`, and the options that say how to read a data file."""

import io
import sys
from collections.abc import Callable
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable)


def repeatable(name: str, metavar: str, text: str) -> Callable:
    """An option that gives None, its one value, or a list of several."""
    return click.option(
        name,
        metavar=metavar,
        multiple=True,
        callback=lambda context, option, values: values[0] if len(values) == 1 else list(values) or None,
        help=f"{text} May be repeated.",
    )


_OPTIONS = (
    click.option("--time", metavar="COL", help="The column of dates, if several could be meant."),
    repeatable("--series", "COL", "The column that tells series apart."),
    click.option("--timezone", metavar="TZ", help="The zone of the times, such as Asia/Seoul."),
    click.option(
        "--stamps", type=click.Choice(["start", "end"]), help="Which end of its period a time marks."
    ),
    click.option("--sheet", metavar="NAME", help="The worksheet, if several hold tables."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, to read 1.234 or 1,234."
    ),
    click.option("--date-format", metavar="FORMAT", help="How the dates are written, such as %G-%V."),
    repeatable("--missing", "MARK", "One more mark for no value, such as -1."),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1252."),
)


def reading_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@repeatable("--target", "COL", "Print only this column, and not every one.")
@reading_options
def read(files: tuple[str, ...], **options: str | list[str] | None) -> None:
    """Print the table in FILE as understood, as CSV sorted by series and time.

    Several files, or a quoted glob, are merged. Notes on what was done go to standard error.
    """
    from foresail.data.settings import DataSettings

    given = {name: value for name, value in options.items() if value is not None}
    settings = DataSettings.parse({"path": files, **given})

    from foresail.data.export import write_csv
    from foresail.data.sources import read_sources, understand

    records = understand(read_sources(settings), settings)
    for note in records.notes:
        click.echo(f"Note: {note}", err=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may lack a series' name
    write_csv(records.to_frame(), sys.stdout, None)
