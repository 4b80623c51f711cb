"""Settings for a process that is Foresail's own, made before its heavy imports."""

import atexit
import gc
import io
import sys


def prepare_process() -> None:
    """For a command. A name that the console's encoding lacks is printed as escapes, as on standard error."""
    relax_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def relax_garbage_collection() -> None:
    """By default the collector's passes over the libraries' objects take a third of the time to import them."""
    gc.set_threshold(200_000, 50)
    atexit.register(gc.freeze)
