"""A Kedro session that closes its MLflow runs however it ends, and fails in plain words."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kedro.framework.project import settings
from kedro.framework.session import KedroSession
from kedro.io import DatasetError
from kedro.runner import ParallelRunner

from foresail.errors import AlertsRaised, ForesailError
from foresail.pipelines.hooks import StudyHooks

_NO_ROOM = ("No space left", "Disk quota exceeded", "File too large", "disk is full")
_KEDRO_REFUSALS = ("Failed to find the pipeline", "Pipeline does not contain", "Pipeline contains no nodes")


class StudySession(KedroSession):
    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        _require_runnable(kwargs.get("pipeline_names") or [], kwargs.get("runner"))
        try:
            with _stopping_on_sigterm():
                return super().run(*args, **kwargs)
        except AlertsRaised:
            raise
        except BaseException as error:
            plain = _in_plain_words(error, self._project_path)
            for hooks in settings.HOOKS:
                if isinstance(hooks, StudyHooks):
                    hooks.abandon(plain or error)
            if plain:
                raise plain from None
            raise


def _require_runnable(pipelines: list[str], runner: object) -> None:
    if len({name.partition(".")[0] for name in pipelines}) < len(set(pipelines)):
        raise ForesailError(
            "Name one pipeline of each study: NAME, NAME.retrain and NAME.forecast all forecast."
        )
    if isinstance(runner, ParallelRunner):  # its nodes would run away from the locks, tracking and alerts
        raise ForesailError(
            "ParallelRunner is not supported: a study already trains in parallel. "
            "Leave out --runner, and set the study's `workers` or `cluster`."
        )


def _in_plain_words(error: BaseException, root: Path) -> ForesailError | None:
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
    from foresail.tracking.store import Store

    if failure := Store(root).explain(cause):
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
