"""The one executor. Every job runs on a single thread, so results do not depend on the number of workers."""

import math
import queue
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import loky
from rich.console import Console
from rich.progress import track

from foresail.errors import ForesailError
from foresail.execution import processes
from foresail.execution.threads import on_one_thread

Data = TypeVar("Data")
Job = TypeVar("Job")
Result = TypeVar("Result")

_QUIET_SECONDS = 30


@dataclass(frozen=True)
class Workers:
    """Where jobs run: `count` processes here, by default one for each core, or the Dask scheduler at `cluster`."""

    count: int | None = None
    cluster: str | None = None

    def warm_up(self, modules: Sequence[str]) -> None:
        """Start on the workers' slow imports while the caller does something else."""
        if not self.cluster and self._size > 1:
            processes.warm_up(self._size, modules)

    def seeing(self, folder: Path) -> "Workers":
        """For jobs that read files in `folder`: these workers, or this machine's if a cluster's cannot see it."""
        if not self.cluster:
            return self
        with self.sharing(folder) as pool:
            return self if all(pool.map(_is_there, range(pool.size))) else Workers(self.count)

    @contextmanager
    def sharing(self, data: Data) -> Iterator["Pool[Data]"]:
        """A pool whose workers each receive `data` once, however many jobs they run."""
        if self.cluster:
            try:
                from foresail.execution.cluster import joined
            except ImportError:
                raise ForesailError("`cluster` needs an extra: pip install '.[dask]'.") from None

            with joined(self.cluster, data) as (submit, size):
                yield Pool(submit, size)
        elif self._size == 1:
            yield Pool(partial(_run_here, data), 1)
        else:
            with processes.started(self._size, data) as submit:
                yield Pool(submit, self._size)

    @property
    def _size(self) -> int:
        return self.count or loky.cpu_count()


@dataclass(frozen=True)
class Pool(Generic[Data]):
    """`size` workers that hold the same data."""

    _submit: Callable[..., Future]
    size: int

    def map(
        self,
        work: Callable[[Data, Job], Result],
        jobs: Sequence[Job],
        label: str = "",
        meanwhile: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """`work(data, job)` for each job, in order. With a `label`, its progress is shown."""
        results = dict(with_progress(self.as_finished(work, jobs, meanwhile=meanwhile), len(jobs), label))
        return [results[position] for position in range(len(jobs))]

    def as_finished(
        self,
        work: Callable[[Data, Job], Result],
        jobs: Sequence[Job],
        seconds: float = math.inf,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Iterator[tuple[int, Result]]:
        """Each job's position and result as soon as it is ready. Jobs not started within `seconds` never are."""
        deadline = time.monotonic() + seconds
        most_pending = len(jobs) if seconds == math.inf else self.size
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        pending: dict[Future, int] = {}
        for position, job in enumerate(jobs):
            if time.monotonic() >= deadline:
                break
            future = self._submit(work, job)
            pending[future] = position
            future.add_done_callback(finished.put)
            while len(pending) >= most_pending or not finished.empty():
                future = finished.get()
                yield pending.pop(future), future.result()
        meanwhile()
        while pending:
            future = finished.get()
            yield pending.pop(future), future.result()


def with_progress(items: Iterator[Result], total: int | None, label: str) -> Iterator[Result]:
    """`items`, counted off under any `label` with the time left: in a terminal's bar, or now and then in a line."""
    if not label:
        return items
    if sys.stderr.isatty():
        return iter(track(items, label, total, console=Console(stderr=True), transient=True))
    return _logged(items, total, label)


def _logged(items: Iterator[Result], total: int | None, label: str) -> Iterator[Result]:
    started = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said > _QUIET_SECONDS and done != total:
            left = timedelta(seconds=round((now - started) * ((total or done) / done - 1)))
            print(f"{label}: {done:,}{f' of {total:,}, about {left} left' if total else ''}", file=sys.stderr)
            said = now


def _is_there(folder: Path, _job: int) -> bool:
    return folder.is_dir()


def _run_here(data: Any, work: Callable[[Any, Any], Result], job: Any) -> "Future[Result]":
    future: Future[Result] = Future()
    future.set_result(on_one_thread(work, data, job))
    return future
