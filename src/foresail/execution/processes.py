"""Jobs in processes on this machine, behind `Workers`. They start without running the user's script again."""

import atexit
import importlib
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
from functools import cache, lru_cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import loky
from loky.backend.context import LokyContext

from foresail.errors import ForesailError
from foresail.execution.threads import on_one_thread
from foresail.startup import relax_garbage_collection

_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "PYTHONSAFEPATH": "1",  # or a random.py in the user's folder would stand in for Python's own
    # Loky would mistake the examples that a worker keeps for a leak, and restart it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # By default glibc hands every large array back to the system, and faulting it in again costs more than using it.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "NUMPY_MADVISE_HUGEPAGE": "0",  # a virtual machine can take a second to find them
}
_IDLE_SECONDS = 60
PRELOAD = "FORESAIL_PRELOAD"
# Only on Linux are the libraries known to bear a fork, and CUDA does not. The server's socket needs a short path.
_FORKS = sys.platform == "linux" and not shutil.which("nvidia-smi") and len(tempfile.gettempdir()) < 70
_slow_imports: list[str] = []  # changed in place, because loky replaces workers whose arguments differ
_imported = threading.Event()


class _Forked(multiprocessing.get_context("forkserver" if _FORKS else "spawn").Process):  # type: ignore[misc]
    def start(self) -> None:
        """Python would run the user's script again in the new process, if it could see one."""
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main


class _Context(LokyContext):
    """Loky's own, which is not asked for by name because joblib takes that over when it is imported."""

    if _FORKS:
        Process = _Forked


_CONTEXT = _Context()


def warm_up(size: int, modules: Sequence[str]) -> None:
    """Start the workers on importing `modules`. Only the first call counts."""
    if not _slow_imports:
        _slow_imports.extend(modules)
        _start_fork_server() if _FORKS else _executor(size)


@contextmanager
def started(size: int, data: Any) -> Iterator[Callable[..., Future]]:
    """A function that submits `work(data, job)` to `size` processes, which outlive it for the next caller."""
    executor = _executor(size)
    with tempfile.TemporaryDirectory(prefix=f"foresail-{os.getpid()}-") as folder:
        path = Path(folder) / "data"
        path.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
        try:
            yield lambda work, job: executor.submit(_run, path, cloudpickle.dumps((work, job)), sys.path)
        except BaseException as error:
            executor.shutdown(kill_workers=True)
            if isinstance(error, BrokenExecutor):
                raise ForesailError(
                    f"One of the {size} worker processes died, most likely for lack of memory. "
                    "Lower `workers` or `features.max_rows`, and run again."
                ) from error
            raise


def _executor(size: int) -> loky.ProcessPoolExecutor:
    arguments = (os.getpid(), _parent_pipe()[0], _slow_imports)
    if _FORKS:
        _start_fork_server()
    # The resource trackers that loky starts do not get the workers' environment.
    with _environment({"PYTHONSAFEPATH": "1"}):
        executor = loky.get_reusable_executor(
            size, _CONTEXT, _IDLE_SECONDS, initializer=_start_worker, initargs=arguments, env=_ENVIRONMENT
        )
        executor.submit(os.getpid)  # loky starts its processes with the first job
    return executor


def _start_fork_server() -> None:
    forkserver.set_forkserver_preload(["foresail.execution.preload"])
    with _environment(_ENVIRONMENT | {PRELOAD: " ".join([str(os.getpid()), *_slow_imports])}):
        forkserver.ensure_running()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values.keys() & os.environ.keys()}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@cache
def _parent_pipe() -> tuple[Connection, Connection]:
    """Only this process holds the writing end, so a reader finds it closed as soon as this process is gone."""
    return multiprocessing.Pipe(duplex=False)


def _start_worker(parent: int, pipe: Connection, modules: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C, and ends the workers
    relax_garbage_collection()
    threading.Thread(target=_follow_parent, args=(parent, pipe), daemon=True).start()
    # The main process waits for its workers to end, and one that fails early should not wait for their imports.
    threading.Thread(target=import_all, args=(modules,), daemon=True).start()
    atexit.register(os._exit, 0)


def import_all(modules: Sequence[str]) -> None:
    for module in modules:
        with suppress(Exception):  # the job that needs it will say what is wrong
            importlib.import_module(module)
    _imported.set()


def _follow_parent(parent: int, pipe: Connection) -> None:
    """End this worker, and remove the data left for it, if the main process is killed outright."""
    with suppress(EOFError, OSError):
        pipe.recv_bytes()
    for folder in Path(tempfile.gettempdir()).glob(f"foresail-{parent}-*"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _run(path: Path, call: bytes, import_path: list[str]) -> Any:
    _imported.wait()  # unpickling imports too, and two threads that import one package can see half of it
    sys.path[:] = import_path  # a user's model may have been found since this worker started
    work, job = pickle.loads(call)
    return on_one_thread(work, _load(path), job)


@lru_cache(maxsize=1)
def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())
