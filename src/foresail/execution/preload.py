"""Imported by the process from which the workers are forked, so that they import the libraries only once."""

import gc
import os
import threading

from foresail.execution.processes import PRELOAD, import_all
from foresail.startup import relax_garbage_collection


def _leave_with(parent: int, done: threading.Event) -> None:
    """A program that fails early must not leave this process holding its output open."""
    while os.getppid() == parent:
        if done.wait(0.05):
            return
    os._exit(0)


if PRELOAD in os.environ:
    _parent, *_modules = os.environ.pop(PRELOAD).split()
    _watcher = threading.Thread(target=_leave_with, args=(int(_parent), _done := threading.Event()))
    _watcher.start()
    relax_garbage_collection()
    import_all(_modules)
    _done.set()
    _watcher.join()
    gc.freeze()  # or each worker's collector would copy the pages that they share
