"""Chronos-2, a pretrained model that forecasts without being fitted. Its weights download on first use."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from foresail.errors import ForesailError
from foresail.features.scalers import compress, expand
from foresail.features.view import ORIGIN, View
from foresail.features.windows import Training
from foresail.models.base import LEVELS, Model, Prediction, pinball_loss
from foresail.models.settings import ChronosSettings

_VALUES_AT_ONCE = 16_384
_COLUMNS_TOGETHER = 100  # the size of group that it was trained on
_REHEARSED_FORECASTS, _REHEARSED_WINDOWS = 200, 4
_LARGE_MOVE = 0.4  # a series that moves this much in logarithms from step to step is forecast in them
_KEPT, _CHOICES, _TUNED = "quantiles.safetensors", "choices.json", "tuned"

Inputs = dict[str, Any]
"""What Chronos reads of one series at one origin."""


class Chronos(Model[ChronosSettings]):
    """Reads the target, the past and known inputs, and the holidays, and gives its own quantiles."""

    def __init__(self, settings: ChronosSettings) -> None:
        super().__init__(settings)
        self.cross_learning = bool(settings.cross_learning)
        self._tuned: Any = None
        self._kept: dict[str, np.ndarray] = {}
        """Quantiles by a digest of all that the model read."""

    def fit(self, training: Training, seed: int) -> None:
        """A fit on all the data keeps its forecast, so that nothing need load the weights until there is more."""
        newest, horizon = training.newest, training.task.horizon
        if self.settings.cross_learning is None:
            self.cross_learning = self._gains_from_others(newest)
        if self.settings.fine_tune_steps:
            self._tuned = self._fine_tuned(newest, seed)
        if training.final:
            tasks, times = self._tasks(newest), newest.ticks(ORIGIN)[:, 0]
            self._kept = {_digest(tasks, horizon): self._at_origins(tasks, times, horizon)}

    def predict(self, view: View) -> Prediction:
        tasks, horizon, logged = self._tasks(view), view.task.horizon, _in_logarithms(view)[..., None]
        found = self._kept.get(_digest(tasks, horizon))
        found = self._at_origins(tasks, view.ticks(ORIGIN)[:, 0], horizon) if found is None else found
        found = np.where(logged, expand(found * logged, view.scaler(view.scalers.knee)[..., None]), found)
        return Prediction.of_quantiles(LEVELS, view.by_step(found))

    def save(self, folder: Path) -> None:
        save_file(self._kept, folder / _KEPT)
        (folder / _CHOICES).write_text(json.dumps({"cross_learning": self.cross_learning}))
        if self._tuned:
            self._tuned.save_pretrained(folder / _TUNED)

    def load(self, folder: Path) -> None:
        self._kept = load_file(folder / _KEPT) if (folder / _KEPT).exists() else {}
        if (folder / _CHOICES).exists():
            self.cross_learning = json.loads((folder / _CHOICES).read_bytes())["cross_learning"]
        if self.settings.fine_tune_steps:
            self._tuned = _read_weights(str(folder / _TUNED))

    def _gains_from_others(self, newest: View) -> bool:
        """Rehearse the last few horizons of the training data, with the series apart and then together."""
        horizon, ends = newest.task.horizon, newest.ticks(ORIGIN)[:, 0]
        rows = np.flatnonzero((ends == np.bincount(ends).argmax()) & (newest.age[:, 0] > horizon + 3))
        if len(rows) < 2:
            return False
        most = _REHEARSED_FORECASTS // (1 + len(newest.schema.past) + len(newest.schema.known)) + 2
        whole, gain = self._tasks(newest.take(rows[:most])), 0.0
        for window in range(1, min(most // len(whole), _REHEARSED_WINDOWS) + 1):
            parts = [_held_back(each, window * horizon, horizon) for each in whole]
            parts = [part for part in parts if np.isfinite(part[0]["target"]).sum() > 3]
            if parts:
                tasks, actual = [task for task, _ in parts], np.array([after for _, after in parts])
                both = np.array([self._quantiles(tasks, horizon, each) for each in (False, True)])
                apart, together = np.nansum(pinball_loss(actual, both), axis=2)
                gain += np.nansum((apart - together) / (apart + together))
        return bool(gain > 0)

    def _fine_tuned(self, newest: View, seed: int) -> Any:
        pipeline, horizon = _pipeline(self.settings.source), newest.task.horizon
        with TemporaryDirectory() as folder:
            tuned = pipeline.fit(
                self._tasks(newest, context=int(newest.age.max()) + 1),
                horizon,
                context_length=self.settings.context,
                learning_rate=self.settings.learning_rate,
                num_steps=self.settings.fine_tune_steps,
                batch_size=self.settings.batch_size,
                output_dir=folder,
                remove_printer_callback=True,
                disable_tqdm=True,
                seed=seed,
            )
        tuned.model.eval()  # it is left with dropout on
        return tuned

    def _at_origins(self, tasks: list[Inputs], times: np.ndarray, horizon: int) -> np.ndarray:
        """Only series at one time learn from each other, because a later one holds the future of an earlier."""
        _, group, sizes = np.unique(times, return_inverse=True, return_counts=True)
        group = np.where(self.cross_learning & (sizes[group] > 1), group, -1)
        found = np.empty((len(tasks), horizon, len(LEVELS)))
        for each in np.unique(group).tolist():
            rows = np.flatnonzero(group == each)
            found[rows] = self._quantiles([tasks[row] for row in rows], horizon, together=each >= 0)
        return found

    def _quantiles(self, tasks: list[Inputs], horizon: int, together: bool) -> np.ndarray:
        pipeline = self._tuned or _pipeline(self.settings.source)
        # Batches are padded to their longest member, so like lengths go together.
        order = np.argsort([len(task["target"]) for task in tasks], kind="stable")
        batch = _COLUMNS_TOGETHER if together else max(_VALUES_AT_ONCE // len(tasks[order[-1]]["target"]), 1)
        # Where the processor has bfloat16 it is about four times faster, at the same error.
        with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            found, _ = pipeline.predict_quantiles(
                [tasks[row] for row in order],
                horizon,
                LEVELS.tolist(),
                batch_size=batch,
                cross_learning=together,
            )
        quantiles = np.empty((len(tasks), horizon, len(LEVELS)))
        quantiles[order] = np.stack([each[0].float().numpy() for each in found])
        return quantiles

    def _tasks(self, view: View, context: int | None = None) -> list[Inputs]:
        logged, context = _in_logarithms(view)[:, 0], context or self.settings.context
        return [self._task(view.take(slice(row, row + 1)), each, context) for row, each in enumerate(logged)]

    def _task(self, view: View, logged: bool, context: int) -> Inputs:
        schema, calendar = view.schema, view.calendar
        offsets = np.arange(-min(view.age[0, 0], context - 1), 1)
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


def _held_back(task: Inputs, steps: int, horizon: int) -> tuple[Inputs, np.ndarray]:
    """The task as it stood `steps` ago, and the horizon of values that followed."""
    past = task["past_covariates"]
    return {
        "target": task["target"][:-steps],
        "past_covariates": {name: values[:-steps] for name, values in past.items()},
        "future_covariates": {name: past[name][-steps:][:horizon] for name in task["future_covariates"]},
    }, task["target"][-steps:][:horizon]


def _in_logarithms(view: View) -> np.ndarray:
    return view.scaler(view.scalers.move) * view.scalers.learnable[view.series, None] > _LARGE_MOVE


def _digest(tasks: list[Inputs], horizon: int) -> str:
    described = json.dumps(
        [horizon, tasks], default=lambda values: hashlib.sha256(values.tobytes()).hexdigest()
    )
    return hashlib.sha256(described.encode()).hexdigest()


def _read_weights(source: str) -> Any:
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


_pipeline = lru_cache(maxsize=1)(_read_weights)
