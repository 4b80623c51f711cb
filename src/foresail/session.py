"""A Kedro session that closes its MLflow runs however it ends, and fails in plain words."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kedro.framework.session import KedroSession
from kedro.io import DatasetError
from kedro.pipeline.pipeline import OutputNotUniqueError

from foresail.errors import AlertsRaised, ForesailError
from foresail.hooks import STUDY_HOOKS

_NO_ROOM = ("No space left", "Disk quota exceeded", "File too large", "disk is full")
_KEDRO_REFUSALS = ("Failed to find the pipeline", "Pipeline does not contain", "Pipeline contains no nodes")


class StudySession(KedroSession):
    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with _stopping_on_sigterm():
                result = super().run(*args, **kwargs)
            STUDY_HOOKS.finish()
        except AlertsRaised:
            raise
        except BaseException as error:
            plain = _in_plain_words(error)
            STUDY_HOOKS.abandon(plain or error)
            if plain:
                raise plain from None
            raise
        return result


def _in_plain_words(error: BaseException) -> ForesailError | None:
    """The user's side of `error`, or None if it is a fault of ours and deserves its traceback."""
    cause = error
    while isinstance(cause, DatasetError) and cause.__cause__:  # both the dataset and the catalog wrap it
        cause = cause.__cause__
    if isinstance(cause, ForesailError):
        return cause
    if any(sign in str(cause) for sign in _NO_ROOM):
        return ForesailError(
            "The disk is full. The champion, the ledger and the earlier outputs are whole: make room and run again."
        )
    if isinstance(error, OutputNotUniqueError):
        return ForesailError(
            "Name one pipeline of each study: NAME, NAME.retrain and NAME.forecast all forecast."
        )
    from foresail.tracking.store import Store

    if failure := Store(STUDY_HOOKS.root).explain(cause):
        return ForesailError(failure)
    if isinstance(error, DatasetError | OSError) or str(error).startswith(_KEDRO_REFUSALS):
        return ForesailError(str(error))
    return None


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
