"""What a search tried and found, and the journal on disk from which a killed one goes on."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from foresail import __version__
from foresail.options import Options
from foresail.search.settings import Method, Point, Space


class Trial(Options):
    """One point and its score on each fold that it reached. A score is None where the metric is undefined."""

    point: Point
    state: Literal["complete", "pruned", "failed"]
    scores: tuple[float | None, ...] = ()
    training_scores: tuple[float | None, ...] = ()
    seconds: float = 0.0
    error: str = ""

    @property
    def score(self) -> float | None:
        return mean_score(self.scores)

    @property
    def training_score(self) -> float | None:
        return mean_score(self.training_scores)


class History(Options):
    """The trials in the order in which they were asked for. The first is the settings as given."""

    method: Method
    metric: str
    maximise: bool = False
    space: Space
    trials: tuple[Trial, ...]
    importance: dict[str, float] = {}  # noqa: RUF012
    """Each setting's share in what sets the best trials apart; empty when there are too few to tell."""

    @property
    def best(self) -> Trial | None:
        """The earliest of the best complete trials."""
        sign = -1 if self.maximise else 1
        scored = [trial for trial in self.trials if trial.state == "complete" and trial.score is not None]
        return min(scored, key=lambda trial: sign * (trial.score or 0), default=None)

    @property
    def best_point(self) -> Point:
        """Empty, so that nothing changes, if no trial finished."""
        return best.point if (best := self.best) else {}


def mean_score(scores: tuple[float | None, ...]) -> float | None:
    defined = [score for score in scores if score is not None]
    return sum(defined) / len(defined) if defined else None


class _JournalLine(Options):
    format: Literal[1] = 1
    elapsed: float
    trial: Trial


class Journal:
    """The finished trials of the search that `identity` describes, a line each in a file if there is a `folder`."""

    def __init__(self, folder: Path | None, identity: str) -> None:
        name = hashlib.sha256(f"{__version__} {identity}".encode()).hexdigest()[:20]
        self._path = folder / f"{name}.jsonl" if folder else None
        self._trials: dict[str, Trial] = {}
        self.elapsed = 0.0
        """Seconds that earlier runs had searched for."""
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else []:
            try:
                entry = _JournalLine.model_validate_json(line)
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
                file.write("\n" + _JournalLine(elapsed=elapsed, trial=trial).model_dump_json())


def key_of(point: Point) -> str:
    return json.dumps(point, sort_keys=True)


def spell_point(point: Point) -> str:
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in point.items()
    )
