"""Writing files so that a crash leaves the old content or the new, never part of either."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DRAFT = ".draft-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, for a file or folder that takes its place when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}.{path.name}")
    former = draft.with_name(f"{draft.name}.old")
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        elif path.is_dir():
            path.rename(former)  # a folder cannot be renamed over one that has files
        draft.replace(path)
    finally:
        if former.exists() and not path.exists():
            former.rename(path)
        _remove(draft)
        _remove(former)


def remove_drafts(folder: Path, name: str = "") -> None:
    """Clear away what killed writers left in `folder`, or only of the file `name`. None may be at work."""
    for draft in folder.glob(f"{_DRAFT}*{name}*" if name else f"{_DRAFT}*"):
        _remove(draft)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
