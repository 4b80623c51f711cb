"""`foresail init`."""

from pathlib import Path

import click

from foresail.errors import ForesailError

_PACKAGE = Path(__file__).parents[1]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write the example studies and their simulated samples into FOLDER, ready to run."""
    from foresail.data.samples import SAMPLES, write_samples

    # A wheel carries the checkout's conf/base as `examples`.
    examples = (
        _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "conf" / "base"
    )
    studies = {
        folder / f"{source.stem.partition('_')[2] or 'bdi'}.yml": source
        for source in sorted(examples.glob("parameters*.yml"))
    }
    raw = folder / "data" / "01_raw"
    for path in (*studies, *(raw / f"{name}_simulated.csv" for name in SAMPLES)):
        if path.exists():
            raise ForesailError(f"{path} is there already, so nothing was written. Choose another folder.")
    try:
        write_samples(raw)
        for path, source in studies.items():
            path.write_bytes(source.read_bytes())
    except OSError as error:
        raise ForesailError(f"Cannot write to {folder}: {error.strerror}.") from None
    click.echo(f"Wrote {', '.join(path.name for path in studies)} and their simulated samples.")
    click.echo(f"In {folder}, try: foresail run bdi.yml")
