"""Chronos-2, a pretrained model that forecasts without being fitted. Its weights download on first use."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from foresail.errors import ForesailError
from foresail.features.scalers import compress, expand
from foresail.features.view import View
from foresail.models.base import Model
from foresail.models.settings import ChronosSettings

_VALUES_AT_ONCE = 16_384
_LARGE_MOVE = 0.4  # a series that moves this much in logarithms from step to step is forecast in them


class Chronos(Model[ChronosSettings]):
    """Reads the target, the past and known inputs, and the holidays. Forecasts are its medians."""

    def predict(self, view: View) -> np.ndarray:
        pipeline, horizon = _pipeline(self.settings.source), view.panel.task.horizon
        logged = view.scaler(view.scalers.move) * view.scalers.learnable[view.series, None] > _LARGE_MOVE
        tasks = [self._task(view.take(slice(row, row + 1)), each) for row, each in enumerate(logged[:, 0])]
        # Batches are padded to their longest member, so like lengths go together.
        order = np.argsort([len(task["target"]) for task in tasks], kind="stable")
        batch = max(_VALUES_AT_ONCE // len(tasks[order[-1]]["target"]), 1)
        # Where the processor has bfloat16 it is about four times faster, at the same error.
        with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            _, medians = pipeline.predict_quantiles(
                [tasks[row] for row in order], horizon, [0.5], batch_size=batch
            )
        forecasts = np.empty((len(tasks), horizon))
        forecasts[order] = np.stack([median[0].float().numpy() for median in medians])
        return np.where(logged, expand(forecasts * logged, view.scaler(view.scalers.knee)), forecasts)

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


@lru_cache(maxsize=1)
def _pipeline(source: str) -> Any:
    try:
        import transformers
        from chronos import Chronos2Pipeline
    except ImportError:
        raise ForesailError("The model 'chronos' needs an extra: pip install '.[pretrained]'.") from None
    transformers.logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return Chronos2Pipeline.from_pretrained(source, device_map=device)
    except (OSError, ValueError) as error:
        raise ForesailError(
            f"Cannot load the pretrained model '{source}': {str(error).splitlines()[0]} "
            "Without a network, set models.chronos.source to a folder that holds it."
        ) from None
