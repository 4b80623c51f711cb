"""Jobs in processes on this machine, behind `Workers`.

On Linux the workers are forked from one server, so the libraries are imported once however many cores there are.
"""

import atexit
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from multiprocessing import forkserver, spawn
from pathlib import Path
from typing import Any

import loky
from threadpoolctl import threadpool_limits

from foresail.errors import ForesailError
from foresail.startup import relax_garbage_collection

# macOS's own libraries do not survive a fork, and the path of the server's socket may have only 107 bytes.
_FORKS = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) < 70
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Loky would mistake the examples that a worker keeps for a leak, and restart it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # By default glibc hands every large array back to the system, and faulting it in again costs more than using it.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "NUMPY_MADVISE_HUGEPAGE": "0",  # a virtual machine can take a second to find them
}
_IDLE_SECONDS = 60


def preload(modules: Sequence[str]) -> None:
    """Have the server import `modules` while the caller does something else. Only the first call counts."""
    if _FORKS and not _server_pid():
        forkserver.set_forkserver_preload(["foresail.execution.forking", __name__, *modules])
        with _as_worker():
            forkserver.ensure_running()
        atexit.register(_stop_server)


@contextmanager
def started(size: int, data: Any) -> Iterator[Callable[..., Future]]:
    """A function that submits `work(data, job)` to `size` processes, which outlive it for the next caller."""
    preload([])
    pool = loky.get_reusable_executor(size, _CONTEXT, _IDLE_SECONDS, initializer=_start_worker)
    with tempfile.TemporaryDirectory(prefix=_parcel_prefix(os.getpid())) as folder:
        parcel = Path(folder) / "data"
        parcel.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
        try:
            yield partial(pool.submit, _run_on_parcel, parcel)
        except BaseException as error:
            pool.shutdown(kill_workers=True)
            if isinstance(error, BrokenExecutor):
                raise ForesailError(
                    f"One of the {size} worker processes died, most likely for lack of memory. "
                    "Lower `workers` or `features.max_rows`, and run again."
                ) from error
            raise


@contextmanager
def _as_worker() -> Iterator[None]:
    """A process started here has the workers' environment, and does not run the user's script again."""
    prepare = spawn.get_preparation_data

    def without_main(name: str) -> dict[str, Any]:
        return {key: value for key, value in prepare(name).items() if not key.startswith("init_main")}

    given = _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"}
    before = {name: os.environ[name] for name in given if name in os.environ}
    os.environ.update(given)
    spawn.get_preparation_data = without_main
    try:
        yield
    finally:
        spawn.get_preparation_data = prepare
        os.environ.update(before)
        for name in given.keys() - before.keys():
            del os.environ[name]


_BASE: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")


class _Worker(_BASE.Process):
    def start(self) -> None:
        with _as_worker():
            super().start()


class _Context(type(_BASE)):  # type: ignore[misc]
    Process = _Worker


_CONTEXT = _Context()


def _server_pid() -> int:
    return forkserver._forkserver._forkserver_pid  # type: ignore[attr-defined]


def _stop_server() -> None:
    """A run that fails early would otherwise leave it importing."""
    with suppress(ProcessLookupError):
        os.kill(_server_pid(), signal.SIGKILL)


def _start_worker() -> None:
    relax_garbage_collection()
    # The caller may have had a server of its own running already, without these.
    os.environ.update(_ENVIRONMENT)
    threadpool_limits(1)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """End this worker, and remove the data left for it, if the main process is killed outright."""
    parent = multiprocessing.parent_process()
    assert parent and parent.pid
    parent.join()
    for folder in Path(tempfile.gettempdir()).glob(f"{_parcel_prefix(parent.pid)}*"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _parcel_prefix(owner: int) -> str:
    return f"foresail-{owner}-"


def _run_on_parcel(parcel: Path, work: Callable[[Any, Any], Any], job: Any) -> Any:
    return work(_unpack(parcel), job)


@lru_cache(maxsize=1)
def _unpack(parcel: Path) -> Any:
    return pickle.loads(parcel.read_bytes())
