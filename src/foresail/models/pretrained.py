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
from foresail.models.base import LEVELS, Model, Prediction
from foresail.models.settings import ChronosSettings

_VALUES_AT_ONCE = 16_384
_LARGE_MOVE = 0.4  # a series that moves this much in logarithms from step to step is forecast in them
_KEPT = "quantiles.safetensors"


class Chronos(Model[ChronosSettings]):
    """Reads the target, the past and known inputs, and the holidays, and gives its own quantiles."""

    def __init__(self, settings: ChronosSettings) -> None:
        super().__init__(settings)
        self._kept: dict[str, np.ndarray] = {}
        """Quantiles by a digest of all that the model read."""

    def fit(self, training: Training, seed: int) -> None:
        """A fit on all the data keeps its forecast, so that nothing need load the weights until there is more."""
        if training.final:
            tasks, horizon = self._tasks(training.newest), training.task.horizon
            self._kept = {_digest(tasks, horizon): self._quantiles(tasks, horizon)}

    def predict(self, view: View) -> Prediction:
        tasks, horizon, logged = self._tasks(view), view.task.horizon, _in_logarithms(view)[..., None]
        found = self._kept.get(_digest(tasks, horizon))
        found = self._quantiles(tasks, horizon) if found is None else found
        found = np.where(logged, expand(found * logged, view.scaler(view.scalers.knee)[..., None]), found)
        return Prediction.of_quantiles(LEVELS, view.by_step(found))

    def save(self, folder: Path) -> None:
        save_file(self._kept, folder / _KEPT)

    def load(self, folder: Path) -> None:
        self._kept = load_file(folder / _KEPT) if (folder / _KEPT).exists() else {}

    def _quantiles(self, tasks: list[dict[str, Any]], horizon: int) -> np.ndarray:
        pipeline = _pipeline(self.settings.source)
        # Batches are padded to their longest member, so like lengths go together.
        order = np.argsort([len(task["target"]) for task in tasks], kind="stable")
        batch = max(_VALUES_AT_ONCE // len(tasks[order[-1]]["target"]), 1)
        # Where the processor has bfloat16 it is about four times faster, at the same error.
        with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            found, _ = pipeline.predict_quantiles(
                [tasks[row] for row in order], horizon, LEVELS.tolist(), batch_size=batch
            )
        quantiles = np.empty((len(tasks), horizon, len(LEVELS)))
        quantiles[order] = np.stack([each[0].float().numpy() for each in found])
        return quantiles

    def _tasks(self, view: View) -> list[dict[str, Any]]:
        logged = _in_logarithms(view)[:, 0]
        return [self._task(view.take(slice(row, row + 1)), each) for row, each in enumerate(logged)]

    def _task(self, view: View, logged: bool) -> dict[str, Any]:
        schema, calendar = view.schema, view.calendar
        offsets = np.arange(-min(view.age[0, 0], self.settings.context - 1), 1)
        target = view.observed(offsets)
        past = {name: view.input(name, offsets)[0] for name in (*schema.past, *schema.known)}
        future = {name: view.input(name, view.steps)[0] for name in schema.known}
        for inputs, at in ((past, offsets), (future, view.steps)):
            inputs |= {name: inputs[name].astype(str) for name in inputs.keys() & schema.categories}
            if calendar.days_off and calendar.on_daily_grid:
                inputs["_holiday"] = calendar.holiday[view.ticks(at)[0]].astype(float)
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
