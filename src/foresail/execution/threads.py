"""Holding the libraries to one thread for a job, wherever it runs."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def on_one_thread(work: Callable[[Any, Any], Result], data: Any, job: Any) -> Result:
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return work(data, job)


@lru_cache(maxsize=1)
def _thread_pools(_modules_imported: int) -> ThreadpoolController:
    """Looking for them takes longer than a quick job, and only an import can add one."""
    return ThreadpoolController()
