"""The one executor. Every job runs on a single thread, so results do not depend on the number of workers."""

import importlib
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import loky
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

Data = TypeVar("Data")
Job = TypeVar("Job")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 60


@dataclass(frozen=True)
class Workers:
    """Where jobs run: `count` processes on this machine, by default one for each core."""

    count: int | None = None
    cluster: str | None = None

    def warm_up(self, modules: Sequence[str]) -> None:
        """Start the processes and their slow imports while the caller does something else."""
        if pool := self._pool():
            for _ in range(self.count or loky.cpu_count()):
                pool.submit(_import, modules)

    @contextmanager
    def sharing(self, data: Data) -> Iterator["Crew[Data]"]:
        """A crew whose workers each receive `data` once, however many jobs they run."""
        pool = self._pool()
        if pool is None:
            yield Crew(None, data)
            return
        with tempfile.TemporaryDirectory(prefix="foresail-") as folder:
            parcel = _Parcel(Path(folder) / "data")
            parcel.path.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
            try:
                yield Crew(pool, parcel)
            except BaseException:
                pool.shutdown(kill_workers=True)
                raise

    def _pool(self) -> Any:
        count = self.count or loky.cpu_count()
        return (
            loky.get_reusable_executor(count, timeout=_IDLE_SECONDS, env=_ONE_THREAD) if count > 1 else None
        )


@dataclass(frozen=True)
class Crew(Generic[Data]):
    """Workers that hold the same data."""

    _executor: Executor | None
    _data: Any

    def map(self, work: Callable[[Data, Job], Result], jobs: Sequence[Job], label: str = "") -> list[Result]:
        """`work(data, job)` for each job, in order. With a `label`, a terminal shows a progress bar."""
        if self._executor is None:
            return [_run(work, self._data, job) for job in _shown(jobs, len(jobs), label)]
        futures = [self._executor.submit(_run, work, self._data, job) for job in jobs]
        for future in _shown(as_completed(futures), len(jobs), label):
            future.result()
        return [future.result() for future in futures]


@dataclass(frozen=True)
class _Parcel:
    path: Path


@lru_cache(maxsize=1)
def _unpack(parcel: _Parcel) -> Any:
    return pickle.loads(parcel.path.read_bytes())


def _run(work: Callable[[Any, Job], Result], data: Any, job: Job) -> Result:
    if isinstance(data, _Parcel):
        return work(_unpack(data), job)
    with threadpool_limits(1):
        return work(data, job)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def _shown(items: Any, total: int, label: str) -> Any:
    if not (label and sys.stderr.isatty()):
        return items
    return track(items, label, total, console=Console(stderr=True), transient=True)
