"""The options that say how to read a data file."""

from collections.abc import Callable
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable)

_OPTIONS = (
    click.option("--time", metavar="COL", help="The column of dates, if several could be meant."),
    click.option("--series", metavar="COL", help="The column that tells series apart."),
    click.option("--timezone", metavar="TZ", help="The zone of the times, such as Asia/Seoul."),
    click.option(
        "--stamps", type=click.Choice(["start", "end"]), help="Which end of its period a time marks."
    ),
    click.option("--sheet", metavar="NAME", help="The worksheet, if several hold tables."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, to read 1.234 or 1,234."
    ),
)


def reading_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
