"""One run of a study at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from filelock import FileLock, Timeout

from foresail.files import remove_drafts


@contextmanager
def study_lock(root: Path, study: str) -> Iterator[None]:
    """Wait for any other run of `study` in `root`. The system frees the lock of a process that is killed."""
    lock = FileLock(_path(root, study))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        click.echo(f"Waiting for another run of '{study}' to finish.", err=True)
        lock.acquire()
    try:
        for folder in root.glob(f"data/0[2-9]_*/{study}/"):
            remove_drafts(folder)
        yield
    finally:
        lock.release()


def is_running(root: Path, study: str) -> bool:
    if not (path := _path(root, study)).exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def _path(root: Path, study: str) -> Path:
    return root / "data" / ".locks" / f"{study}.lock"
