"""Fitting and asking the members of an ensemble, so that none sees the future and none can end a study."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from foresail.errors import ForesailError
from foresail.features.view import ORIGIN, View
from foresail.messages import Message
from foresail.models.base import Model, Prediction
from foresail.models.catalogue import CATALOGUE

T = TypeVar("T")


def attempt(work: Callable[[], T]) -> tuple[T | None, str]:
    """The result of `work`, or None and why it failed. A mistake in the settings still stops the run."""
    try:
        with np.errstate(all="ignore"):
            return work(), ""
    except (ForesailError, MemoryError):
        raise
    except Exception as error:
        return None, f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def ask(models: Sequence[Model], view: View) -> tuple[Prediction, str]:
    """The mean over a member's seeds, with NaN where it has no forecast, and the cause if it failed."""
    # Of two origins in one view the later holds the earlier's future. Our own models are tested not to look.
    times = view.ticks(ORIGIN)[:, 0] * (not all(model.settings.kind in CATALOGUE for model in models))
    order = np.argsort(times, kind="stable")
    batches = np.split(order, np.flatnonzero(np.diff(times[order])) + 1)
    parts, failure = [], ""
    for batch in [view] if len(batches) == 1 else map(view.take, batches):
        found, cause = attempt(lambda: averaged([model.forecast(batch) for model in models]))  # noqa: B023
        parts.append(found or no_forecast(batch))
        failure = failure or cause
    return Prediction.combined(parts).take(np.argsort(order)), failure


def averaged(seeds: Sequence[Prediction]) -> Prediction:
    return seeds[0] if len(seeds) == 1 else Prediction.combined(seeds, lambda each: np.mean(each, axis=0))


def no_forecast(view: View) -> Prediction:
    return Prediction(np.full((len(view), view.task.horizon), np.nan))


def fallback_note(name: str, prediction: Prediction, failure: str, covered: np.ndarray) -> list[Message]:
    """A sentence, if some of a member's forecasts are missing at the origins that it `covered`."""
    missing = np.isnan(prediction.median[covered]).any(axis=1)
    if not missing.any():
        return []
    cause = failure or Message("models.not_finite")
    if missing.all():
        return [Message("models.no_forecast", name=name, cause=cause)]
    return [Message("models.some_forecasts", name=name, count=missing.sum(), total=len(missing), cause=cause)]
