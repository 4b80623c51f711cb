"""Finished trials on disk, a line each, so that a killed search goes on where it stopped."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from foresail import __version__
from foresail.options import Options
from foresail.search.history import Trial
from foresail.search.settings import Point


class _Entry(Options):
    format: Literal[1] = 1
    elapsed: float
    trial: Trial


class Journal:
    """The trials of the search that `identity` describes. With no `folder` they last only as long as this."""

    def __init__(self, folder: Path | None, identity: str) -> None:
        name = hashlib.sha256(f"{__version__} {identity}".encode()).hexdigest()[:20]
        self._path = folder / f"{name}.jsonl" if folder else None
        self._trials: dict[str, Trial] = {}
        self.elapsed = 0.0
        """Seconds that earlier runs had searched for."""
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else []:
            try:
                entry = _Entry.model_validate_json(line)
            except ValidationError:
                continue  # cut short by a kill
            self._trials[key_of(entry.trial.point)] = entry.trial
            self.elapsed = max(self.elapsed, entry.elapsed)
        if all(trial.state == "failed" for trial in self._trials.values()):
            # The cause was not in the points, and may have been put right.
            self._trials, self.elapsed = {}, 0.0

    def find(self, point: Point) -> Trial | None:
        return self._trials.get(key_of(point))

    def add(self, trial: Trial, elapsed: float) -> None:
        self._trials[key_of(trial.point)] = trial
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                # The line break goes first, to end any line that a kill left unfinished.
                file.write("\n" + _Entry(elapsed=elapsed, trial=trial).model_dump_json())


def key_of(point: Point) -> str:
    return json.dumps(point, sort_keys=True)
