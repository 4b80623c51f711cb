"""`foresail`, with its stack sampled to find the wall time that MLflow takes. speed.py runs this.

It imports nothing heavy itself, so the command starts as it does for a user.
"""

import sys
import threading
import time
import traceback
from collections import Counter
from types import FrameType

from foresail.cli import main

# Besides MLflow itself, the code that exists only to feed it.
TRACKING = ("/mlflow/", "/foresail/tracking/", "/forecasting/records.py")
INTERVAL = 0.01


def activity(frame: FrameType) -> str:
    """Whatever tracking calls counts as tracking, the libraries that it imports included."""
    stack = [each.f_code for each, _ in traceback.walk_stack(frame)][::-1]
    for depth, code in enumerate(stack):
        if any(part in code.co_filename for part in TRACKING):
            names = {inner.co_name for inner in stack[depth:]}
            return "set-up" if names & {"<module>", "_find_and_load", "_create_database"} else "calls"
    return "other"


def sample(thread: int | None, seconds: Counter[str]) -> None:
    before = time.perf_counter()
    while True:
        time.sleep(INTERVAL)
        now = time.perf_counter()
        seconds[activity(sys._current_frames()[thread])] += now - before
        before = now


if __name__ == "__main__":
    spent: Counter[str] = Counter()
    threading.Thread(target=sample, args=(threading.get_ident(), spent), daemon=True).start()
    main(sys.argv[1:], standalone_mode=False)
    print(spent["set-up"], spent["calls"])
