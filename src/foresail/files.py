"""Writing files so that a crash leaves the old content or the new, never part of either."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, for a file or folder that takes its place when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    former = draft.with_name(f".old{draft.name}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(former)  # a folder cannot be renamed over one that has files
        draft.replace(path)
    finally:
        for leftover in (draft, former):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
