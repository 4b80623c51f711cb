"""Which of a run's output files are copied into MLflow."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from foresail.tracking.runs import Run

MAX_BYTES = 10_000_000
_NEVER = ("backtest.csv",)  # larger than all the rest, and a version keeps the rows that matter


def log_outputs(run: Run, folder: Path, names: Iterable[str], lighter: Mapping[str, str]) -> None:
    """Copy the files of `folder` that are small enough, or log the text that is `lighter` in their place."""
    left_out = []
    for name in names:
        size = len(lighter[name].encode()) if name in lighter else (folder / name).stat().st_size
        if size > MAX_BYTES or name in _NEVER:
            left_out.append(f"{name}: {size / 1e6:,.1f} MB")
        elif name in lighter:
            run.log_text(lighter[name], name)
        else:
            run.log_file(folder / name)
    if left_out:
        run.log_text(
            "\n".join([f"To save room, these were written only to {folder}:", *left_out]), "left_out.txt"
        )
