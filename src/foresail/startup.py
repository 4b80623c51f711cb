"""Settings for a process that is Foresail's own, made before its heavy imports."""

import atexit
import gc


def relax_garbage_collection() -> None:
    """By default the collector's passes over the libraries' objects take a third of the time to import them."""
    gc.set_threshold(200_000, 50)
    atexit.register(gc.freeze)
