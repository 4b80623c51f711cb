"""Which of a run's output files are copied into MLflow."""

import gzip
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from foresail.tracking.runs import Run

MAX_BYTES = 10_000_000
_COMPRESSED = ("backtest.csv",)  # larger than all the other files together


def log_outputs(run: Run, folder: Path, names: Iterable[str], lighter: Mapping[str, str]) -> None:
    """Copy the files of `folder` that are small enough, or log the text that is `lighter` in their place."""
    left_out = []
    for name in names:
        path = folder / name
        size = len(lighter[name].encode()) if name in lighter else path.stat().st_size
        if size > MAX_BYTES:
            left_out.append(f"{name}: {size / 1e6:,.0f} MB")
        elif name in lighter:
            run.log_text(lighter[name], name)
        elif name in _COMPRESSED:
            _log_compressed(run, path)
        else:
            run.log_file(path)
    if left_out:
        why = f"These files were over {MAX_BYTES / 1e6:.0f} MB, so they were written only to {folder}."
        run.log_text("\n".join([why, *left_out]), "left_out.txt")


def _log_compressed(run: Run, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch) / f"{path.name}.gz"
        archive.write_bytes(gzip.compress(path.read_bytes(), compresslevel=1))
        run.log_file(archive)
