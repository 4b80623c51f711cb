"""The time and memory of one piece of work, measured alike in Foresail's environment and a peer's. Linux only."""

import re
import time
from collections.abc import Callable
from pathlib import Path


def footprint(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the megabytes by which the process grew at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # forget any earlier peak
    before, started = _peak(), time.perf_counter()
    work()
    return time.perf_counter() - started, _peak() - before


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
