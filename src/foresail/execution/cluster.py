"""Jobs on a Dask cluster, behind `Workers`."""

import logging
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, Scheduler, WorkerPlugin, get_worker

from foresail.errors import ForesailError
from foresail.execution.threads import on_one_thread

_PREFIX = "foresail"
_ONE_JOB_AT_A_TIME = threading.Lock()  # the threads of a worker would share one random state in torch


class _SharedData(WorkerPlugin):
    """Data as a plugin, which the scheduler hands once to every worker, even one that joins or restarts later."""

    def __init__(self, data: Any) -> None:
        self.packed = pickle.dumps(data, pickle.HIGHEST_PROTOCOL)

    @cached_property
    def data(self) -> Any:
        return pickle.loads(self.__dict__.pop("packed"))


@contextmanager
def joined(address: str, data: Any) -> Iterator[tuple[Callable[..., Future], int]]:
    """A function that submits `work(data, job)` to the scheduler at `address`, and the number of its workers."""
    with _connect(address) as client:
        name = _deliver(client, data)
        executor = client.get_executor(pure=False)
        try:
            yield partial(executor.submit, _run, name), max(len(client.nthreads()), 1)
        except KilledWorker as error:
            raise ForesailError(
                "A job ended every cluster worker that it was given to, most likely for lack of memory. "
                "Raise the workers' --memory-limit or lower `features.max_rows`, and run again."
            ) from error
        except (CancelledError, ConnectionError) as error:
            raise ForesailError("The connection to the Dask scheduler was lost. Run again.") from error
        finally:
            executor.shutdown(wait=False)
            if client.status == "running" and client.scheduler is not None:
                client.unregister_worker_plugin(name)


def _connect(address: str) -> Client:
    """Waits as long as Dask's own setting `distributed.comm.timeouts.connect` allows, by default 30 seconds."""
    # It logs tracebacks for what it also raises.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ForesailError(
            "No Dask scheduler answers at the address in `cluster`, which should look like tcp://HOST:8786. "
            "Start one with `dask scheduler`, or leave `cluster` out to use this machine."
        ) from error
    try:
        client.wait_for_workers(
            1, timeout=parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        )
    except TimeoutError as error:
        client.close()
        raise ForesailError(
            "The Dask cluster has no worker. Start some with `dask worker ADDRESS --nworkers N --nthreads 1`."
        ) from error
    return client


def _deliver(client: Client, data: Any) -> str:
    """Returns the name of the plugin that holds `data`."""
    name = f"{_PREFIX} {client.id} {uuid.uuid4().hex}"
    try:
        for abandoned in client.run_on_scheduler(_abandoned_plugins):
            client.unregister_worker_plugin(abandoned)
        client.register_plugin(_SharedData(data), name=name)
    except ImportError as error:
        raise ForesailError(
            f"Install this version of Foresail on the Dask scheduler and every worker: {error}."
        ) from error
    return name


def _abandoned_plugins(dask_scheduler: Scheduler) -> list[str]:
    """Those of runs that were killed before they could remove them."""
    ours = [name for name in dask_scheduler.worker_plugins if name.startswith(f"{_PREFIX} ")]
    return [name for name in ours if name.split()[1] not in dask_scheduler.clients]


def _run(plugin: str, work: Callable[[Any, Any], Any], job: Any) -> Any:
    with _ONE_JOB_AT_A_TIME:
        return on_one_thread(work, get_worker().plugins[plugin].data, job)  # type: ignore[attr-defined]
