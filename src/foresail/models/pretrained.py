"""Chronos-2, a pretrained model that forecasts without being fitted. Its weights download on first use."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from foresail.errors import ForesailError
from foresail.features.scalers import compress, expand
from foresail.features.view import View
from foresail.features.windows import Training
from foresail.models.base import Model
from foresail.models.settings import ChronosSettings

_VALUES_AT_ONCE = 16_384
_LARGE_MOVE = 0.4  # a series that moves this much in logarithms from step to step is forecast in them
_KEPT = "newest.safetensors"


class Chronos(Model[ChronosSettings]):
    """Reads the target, the past and known inputs, and the holidays. Forecasts are its medians."""

    def __init__(self, settings: ChronosSettings) -> None:
        super().__init__(settings)
        self._kept: dict[str, np.ndarray] = {}
        """Medians by a digest of all that the model read."""

    def fit(self, training: Training, seed: int) -> None:
        """A fit on all the data keeps its forecast, so that nothing need load the weights until there is more."""
        last = training.data.panel.last
        if np.array_equal(training.ends, last):
            tasks, horizon = self._tasks(training.data.view(last)), training.data.panel.task.horizon
            self._kept = {_digest(tasks, horizon): self._medians(tasks, horizon)}

    def predict(self, view: View) -> np.ndarray:
        tasks, horizon, logged = self._tasks(view), view.panel.task.horizon, _in_logarithms(view)
        medians = self._kept.get(_digest(tasks, horizon))
        medians = self._medians(tasks, horizon) if medians is None else medians
        return np.where(logged, expand(medians * logged, view.scaler(view.scalers.knee)), medians)

    def save(self, folder: Path) -> None:
        save_file(self._kept, folder / _KEPT)

    def load(self, folder: Path) -> None:
        self._kept = load_file(folder / _KEPT) if (folder / _KEPT).exists() else {}

    def _medians(self, tasks: list[dict[str, Any]], horizon: int) -> np.ndarray:
        pipeline = _pipeline(self.settings.source)
        # Batches are padded to their longest member, so like lengths go together.
        order = np.argsort([len(task["target"]) for task in tasks], kind="stable")
        batch = max(_VALUES_AT_ONCE // len(tasks[order[-1]]["target"]), 1)
        # Where the processor has bfloat16 it is about four times faster, at the same error.
        with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            _, found = pipeline.predict_quantiles(
                [tasks[row] for row in order], horizon, [0.5], batch_size=batch
            )
        medians = np.empty((len(tasks), horizon))
        medians[order] = np.stack([median[0].float().numpy() for median in found])
        return medians

    def _tasks(self, view: View) -> list[dict[str, Any]]:
        logged = _in_logarithms(view)[:, 0]
        return [self._task(view.take(slice(row, row + 1)), each) for row, each in enumerate(logged)]

    def _task(self, view: View, logged: bool) -> dict[str, Any]:
        panel = view.panel
        offsets = np.arange(-min(view.age[0, 0], self.settings.context - 1), 1)
        target = view.past(panel.target, offsets)
        past = {name: view.past(values, offsets)[0] for name, values in panel.inputs.items()}
        future = {name: view.known(panel.inputs[name], view.steps)[0] for name in panel.schema.known}
        if panel.calendar.days_off and panel.on_daily_grid:
            for known, at in ((past, offsets), (future, view.steps)):
                known["_holiday"] = panel.calendar.holiday[view.ticks(at)[0]].astype(float)
        return {
            "target": (compress(target, view.scaler(view.scalers.knee)) if logged else target)[0],
            "past_covariates": past,
            "future_covariates": future,
        }


def _in_logarithms(view: View) -> np.ndarray:
    return view.scaler(view.scalers.move) * view.scalers.learnable[view.series, None] > _LARGE_MOVE


def _digest(tasks: list[dict[str, Any]], horizon: int) -> str:
    described = json.dumps(
        [horizon, tasks], default=lambda values: hashlib.sha256(values.tobytes()).hexdigest()
    )
    return hashlib.sha256(described.encode()).hexdigest()


@lru_cache(maxsize=1)
def _pipeline(source: str) -> Any:
    try:
        import transformers
        from chronos import Chronos2Pipeline
    except ImportError:
        raise ForesailError("The model 'chronos' needs an extra: pip install '.[pretrained]'.") from None
    transformers.logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with suppress(OSError, ValueError):  # once downloaded, it is used as it is, without asking the hub
        return Chronos2Pipeline.from_pretrained(source, device_map=device, local_files_only=True)
    try:
        return Chronos2Pipeline.from_pretrained(source, device_map=device)
    except (OSError, ValueError) as error:
        raise ForesailError(
            f"Cannot load the pretrained model '{source}': {str(error).splitlines()[0]} "
            "Without a network, set models.chronos.source to a folder that holds it."
        ) from None
