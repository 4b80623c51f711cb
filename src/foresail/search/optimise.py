"""Search over any settings for any objective, on a pool of workers.

Points are asked for in batches of a fixed size and pruned only against finished batches, so the trials are the
same on any number of workers. For the same reason a killed search resumes by asking again from the start and
taking what it already has from its journal.
"""

import bisect
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from foresail.errors import ForesailError
from foresail.execution.workers import Pool, with_progress
from foresail.search.history import History, Journal, Trial, key_of
from foresail.search.problem import Problem, TrialJob, run_trial
from foresail.search.sampling import Sampler
from foresail.search.settings import MAX_TRIALS, Point, SearchSettings
from foresail.search.spaces import point_of, settings_at

_FEWEST_TO_PRUNE = 4


def optimise(
    problems: Mapping[str, Problem], pool: Pool, search: SearchSettings, seed: int, folder: Path | None = None
) -> dict[str, History]:
    """Search all `problems` side by side, keeping journals in `folder` if there is one.

    The best settings are `settings_at(problem.settings, history.best_point)`.
    """
    # A journal is named after all that its trials depend on. The budget is not part of that, so a larger one
    # carries on from a smaller; but problems that share a time limit depend on each other.
    shared = (seed, (search.method, search.batch) if search.prunes else None)
    described = {name: problem.describe() for name, problem in problems.items()}
    searches = {
        name: _Search(
            problem,
            search,
            seed,
            Journal(folder, repr((shared, described[name], search.seconds and described))),
        )
        for name, problem in problems.items()
    }
    total = len(searches) * int(search.most_trials) if search.most_trials < math.inf else None
    for _ in with_progress(
        _run(list(searches.values()), pool, search.seconds or math.inf), total, "Searching"
    ):
        pass
    return {name: each.history() for name, each in searches.items()}


def _run(searches: list["_Search"], pool: Pool, seconds: float) -> Iterator[Trial]:
    started = time.monotonic() - max((each.journal.elapsed for each in searches), default=0)
    while searches:
        batches = [[(each, job) for job in each.ask()] for each in searches]
        # In turns, so that a time limit is shared fairly and the settings as given are tried first.
        jobs = [job for turn in itertools.zip_longest(*batches) for job in turn if job]
        left = seconds - (time.monotonic() - started)
        for position, trial in pool.as_finished(run_trial, [job for _, job in jobs], left):
            jobs[position][0].journal.add(trial, time.monotonic() - started)
            yield trial
        searches = [each for each in searches if each.tell()]


class _Search:
    """The state of one problem's search."""

    def __init__(self, problem: Problem, search: SearchSettings, seed: int, journal: Journal) -> None:
        self.problem, self.search, self.journal = problem, search, journal
        self.sampler = Sampler(problem.space, search.method, problem.maximise, seed)
        self.trials: list[Trial] = []
        self.asked: list[Point] = []
        self.seen: set[str] = set()
        self.losses: dict[int, list[float]] = defaultdict(list)

    def ask(self) -> list[TrialJob]:
        """The next batch, less the trials that the journal already has."""
        search = self.search
        size = search.batch if search.prunes or search.method == "bayesian" else math.inf
        room = min(size, search.most_trials - len(self.trials), MAX_TRIALS + 1 - len(self.trials))
        if search.seconds and search.method != "grid":
            room = min(room, 50 * search.batch)  # an endless supply must come in parts
        self.asked = list(itertools.islice(iter(self._new_point, None), int(room)))
        limits = {
            done: losses[len(losses) // 2]
            for done, losses in self.losses.items()
            if search.prunes and len(losses) >= _FEWEST_TO_PRUNE
        }
        return [TrialJob(self.problem, point, limits) for point in self.asked if not self.journal.find(point)]

    def tell(self) -> bool:
        """Take in the batch's results, and say whether to go on."""
        finished = [trial for point in self.asked if (trial := self.journal.find(point))]
        self.trials += finished
        self.sampler.tell(finished)
        for trial in finished:
            for done in range(1, len(trial.scores) + 1):
                bisect.insort(self.losses[done], self.problem.loss(trial.scores[:done]))
        return 0 < len(finished) == len(self.asked)

    def history(self) -> History:
        return History(
            method=self.search.method,
            metric=self.problem.metric,
            maximise=self.problem.maximise,
            space=self.problem.space,
            trials=self.trials,
            importance=self.sampler.importance(self.trials),
        )

    def _new_point(self) -> Point | None:
        """The settings as given, then what the sampler suggests; None when the space is used up."""
        settings, space = self.problem.settings, self.problem.space
        for suggested in self.sampler.candidates() if self.seen else [{}]:
            try:
                point = point_of(settings_at(settings, suggested), space)
            except ForesailError:
                point = suggested  # values that cannot go together: the trial will fail and say why
            if key_of(point) not in self.seen:
                self.seen.add(key_of(point))
                return point
        return None
