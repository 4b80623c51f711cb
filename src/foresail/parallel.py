"""The one executor. Every job runs on a single thread, so results do not depend on the number of workers."""

import importlib
import math
import os
import pickle
import queue
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import loky
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from foresail.errors import ForesailError
from foresail.startup import relax_garbage_collection

Data = TypeVar("Data")
Job = TypeVar("Job")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Loky would mistake the examples that a worker keeps for a leak, and restart it at the cost of its imports.
_ENVIRONMENT = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_IDLE_SECONDS = 60


@dataclass(frozen=True)
class Workers:
    """Where jobs run: `count` processes here, by default one for each core, or the Dask scheduler at `cluster`."""

    count: int | None = None
    cluster: str | None = None

    def warm_up(self, modules: Sequence[str]) -> None:
        """Start the processes and their slow imports while the caller does something else."""
        if not self.cluster and self._size > 1:
            pool = self._pool()
            for _ in range(self._size):
                pool.submit(_import, modules)

    @contextmanager
    def sharing(self, data: Data) -> Iterator["Crew[Data]"]:
        """A crew whose workers each receive `data` once, however many jobs they run."""
        if self.cluster:
            try:
                from foresail.cluster import joined
            except ImportError:
                raise ForesailError("`cluster` needs an extra: pip install '.[dask]'.") from None

            with joined(self.cluster, data) as (submit, size):
                yield Crew(submit, size)
        elif self._size == 1:
            yield Crew(partial(_run_here, data), 1)
        else:
            with self._processes_sharing(data) as submit:
                yield Crew(submit, self._size)

    @contextmanager
    def _processes_sharing(self, data: Any) -> Iterator[Callable[..., Future]]:
        pool = self._pool()
        with tempfile.TemporaryDirectory(prefix=_parcel_prefix(os.getpid())) as folder:
            parcel = Path(folder) / "data"
            parcel.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
            try:
                yield partial(pool.submit, _run_on_parcel, parcel)
            except BaseException as error:
                pool.shutdown(kill_workers=True)
                if isinstance(error, BrokenExecutor):
                    raise ForesailError(
                        f"One of the {self._size} worker processes died, most likely for lack of memory. "
                        "Lower `workers` or `features.max_rows`, and run again."
                    ) from error
                raise

    @property
    def _size(self) -> int:
        return self.count or loky.cpu_count()

    def _pool(self) -> Any:
        return loky.get_reusable_executor(
            self._size,
            timeout=_IDLE_SECONDS,
            env=_ENVIRONMENT,
            initializer=_start_worker,
            initargs=(os.getpid(),),
        )


@dataclass(frozen=True)
class Crew(Generic[Data]):
    """`size` workers that hold the same data."""

    _submit: Callable[..., Future]
    size: int

    def map(self, work: Callable[[Data, Job], Result], jobs: Sequence[Job], label: str = "") -> list[Result]:
        """`work(data, job)` for each job, in order. With a `label`, a terminal shows a progress bar."""
        results = dict(with_progress(self.as_finished(work, jobs), len(jobs), label))
        return [results[position] for position in range(len(jobs))]

    def as_finished(
        self, work: Callable[[Data, Job], Result], jobs: Sequence[Job], seconds: float = math.inf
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
        while pending:
            future = finished.get()
            yield pending.pop(future), future.result()


def with_progress(items: Iterator[Result], total: int | None, label: str) -> Iterator[Result]:
    """`items`, counted off in a bar if there is a `label` and a terminal to show it."""
    if not (label and sys.stderr.isatty()):
        return items
    return iter(track(items, label, total, console=Console(stderr=True), transient=True))


def _run_here(data: Any, work: Callable[[Any, Any], Result], job: Any) -> "Future[Result]":
    future: Future[Result] = Future()
    with threadpool_limits(1):
        future.set_result(work(data, job))
    return future


def _run_on_parcel(parcel: Path, work: Callable[[Any, Any], Result], job: Any) -> Result:
    return work(_unpack(parcel), job)


@lru_cache(maxsize=1)
def _unpack(parcel: Path) -> Any:
    return pickle.loads(parcel.read_bytes())


def _parcel_prefix(owner: int) -> str:
    return f"foresail-{owner}-"


def _start_worker(parent: int) -> None:
    relax_garbage_collection()
    _follow(parent)


def _follow(parent: int) -> None:
    """Have this worker end, and remove the data left for it, if `parent` is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        for folder in Path(tempfile.gettempdir()).glob(f"{_parcel_prefix(parent)}*"):
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id, and ends once it has been idle
        threading.Thread(target=watch, daemon=True).start()


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
