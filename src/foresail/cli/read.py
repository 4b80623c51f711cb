"""`foresail read`: show a file as it is understood."""

import sys

import click

from foresail.cli.options import reading_options


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--target", metavar="COL", help="Print only this column, and not every numeric one.")
@reading_options
def read(files: tuple[str, ...], **options: str | None) -> None:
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
    write_csv(records.to_frame(), sys.stdout, None)
