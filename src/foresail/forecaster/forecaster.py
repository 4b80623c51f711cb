"""The fitted ensemble: what is registered, loaded and served."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from foresail.data.assembly import build_table
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, settings_for
from foresail.data.table import Schema, Table
from foresail.errors import ForesailError
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.settings import Task
from foresail.features.view import Scaled, View
from foresail.forecaster.intervals import Spread
from foresail.forecaster.recipe import Recipe
from foresail.models.base import Model
from foresail.models.catalogue import SELECTED, Models, build_model
from foresail.options import Options

FORMAT = 1


class Manifest(Options):
    """Everything about a forecaster but its learned numbers."""

    format: int = FORMAT
    data: DataSettings
    columns: Schema
    task: Task
    models: Models
    recipe: Recipe
    trained_until: datetime
    fingerprint: str


@dataclass(frozen=True)
class Forecaster:
    """`members` holds each weighted model once for every seed."""

    manifest: Manifest
    scalers: Scalers
    members: dict[str, list[Model]]

    def table(self, history: pd.DataFrame) -> Table:
        """A raw frame read as the training data was, without the study's `start` and `end`."""
        settings = settings_for(history, self.manifest.data.model_copy(update={"start": None, "end": None}))
        sources = Sources.from_frame(self._with_fitted_ids(history, settings.series), settings)
        return build_table(sources, settings, self.manifest.task.horizon, self.manifest.columns)

    def forecast(self, data: pd.DataFrame | Table) -> pd.DataFrame:
        """The steps after each series' last value: series, origin, time, step, model, forecast and bounds."""
        table = data if isinstance(data, Table) else self.table(data)
        scaled = self.scaled(table)
        view = scaled.view(scaled.panel.last)
        _require_known_inputs(view)
        spread, forecast = Spread.at(view), self.predict(view)
        bounds = spread.bounds(forecast, np.array(self.manifest.recipe.radii)[:, None])
        frame = view.panel.long_frame(view.origins, {"forecast": forecast, **bounds})
        frame.insert(4, "model", SELECTED)
        return frame

    def scaled(self, table: Table) -> Scaled:
        """`table` under this forecaster's scalers, to be viewed from any origins."""
        self._require_same_kind(table.schema)
        panel = Panel.of(table, self.manifest.task)
        return Scaled(panel, self.scalers.for_series(panel.names))

    def predict(self, view: View) -> np.ndarray:
        """[N, horizon] point forecasts."""
        forecasts = {
            name: np.mean([model.forecast(view) for model in models], axis=0)
            for name, models in self.members.items()
        }
        return self.manifest.recipe.blend(forecasts)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "forecaster.json").write_text(self.manifest.model_dump_json(indent=1), encoding="utf-8")
        self.scalers.save(folder / "scalers.safetensors")
        for name, models in self.members.items():
            for seed, model in enumerate(models):
                (folder / name / str(seed)).mkdir(parents=True, exist_ok=True)
                model.save(folder / name / str(seed))

    @classmethod
    def load(cls, folder: Path) -> "Forecaster":
        stored = json.loads((folder / "forecaster.json").read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise ForesailError(f"The model in {folder} was saved by a newer Foresail. Upgrade to open it.")
        manifest = Manifest.parse(stored, "forecaster.json")
        members = {}
        for name in manifest.recipe.weights:
            members[name] = [build_model(manifest.models[name]) for _ in range(manifest.models[name].seeds)]
            for seed, model in enumerate(members[name]):
                model.load(folder / name / str(seed))
        return cls(manifest, Scalers.load(folder / "scalers.safetensors"), members)

    def _with_fitted_ids(self, history: pd.DataFrame, series: str | None) -> pd.DataFrame:
        """pandas reads the id 000660 as the number 660, which is still the series that was fitted."""
        ids = history.get(series)
        if not isinstance(ids, pd.Series) or ids.dtype.kind not in "iu":
            return history
        codes = pd.Series({name: int(name) for name in self.scalers.names if name.isdecimal()})
        spellings = {number: name for name, number in codes.drop_duplicates(keep=False).items()}
        return history.assign(**{str(series): ids.map(spellings).fillna(ids.astype("str"))})

    def _require_same_kind(self, given: Schema) -> None:
        fitted = self.manifest.columns
        if fitted.simulated and not given.simulated:
            raise ForesailError(
                "This model was trained on simulated data and will not forecast real data. "
                "Run the study on the real file first."
            )
        for what, then, now in (
            ("target", fitted.target, given.target),
            ("past inputs", list(fitted.past), list(given.past)),
            ("known inputs", list(fitted.known), list(given.known)),
            ("spacing", fitted.spacing.describe(), given.spacing.describe()),
            ("steps in a season", fitted.spacing.season, given.spacing.season),
        ):
            if then != now:
                raise ForesailError(
                    f"This model was trained with the {what} {then!r}, not {now!r}. Run the study again."
                )


def _require_known_inputs(view: View) -> None:
    for name in view.panel.schema.known:
        missing = np.isnan(view.known(view.panel.inputs[name], view.steps))
        if missing.any():
            times = view.panel.times(view.panel.ahead(view.origins)[missing])
            raise ForesailError(
                f"The known input '{name}' has no value from {times.min()} to {times.max()}. "
                "Add rows that give it for the whole horizon, with the target left blank."
            )
