"""The fitted ensemble: what is registered, loaded and served."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foresail.data import shards
from foresail.data.assembly import build_table
from foresail.data.gate.precedent import Precedent
from foresail.data.gate.settings import GateSettings
from foresail.data.gate.suite import check_table
from foresail.data.reading.sheet import Sheet
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, settings_for
from foresail.data.spacing import YEAR_DAYS
from foresail.data.table import Schema, Table
from foresail.errors import DataWarning, ForesailError
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.settings import Task
from foresail.features.view import Scaled, View
from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Conditions
from foresail.forecaster.distribution import Distribution
from foresail.forecaster.ensemble import Ensemble
from foresail.forecaster.forecast import Forecast
from foresail.forecaster.members import ask, fallback_note, no_forecast
from foresail.forecaster.migration import from_format_1
from foresail.forecaster.overrides import read_overrides
from foresail.forecaster.reconciliation import reconcile
from foresail.messages import Message
from foresail.models.base import Model
from foresail.models.catalogue import Models, build_model, learns_at_origin
from foresail.options import Options

if TYPE_CHECKING:
    from foresail.execution.workers import Workers

FORMAT = 2
_MOST_NOTES = 5
_ROOM_TO_GROW = 1.2
_FEWEST_STEPS, _FEW = 60, 0.1


class Manifest(Options):
    """Everything about a forecaster but its learned numbers."""

    format: int = FORMAT
    data: DataSettings
    columns: Schema
    task: Task
    models: Models
    trained_until: datetime
    fingerprint: str
    failed: tuple[str, ...] = ()
    """Members of the blend that could not be fitted on all the data."""


@dataclass(frozen=True)
class Forecaster:
    """`members` holds each weighted model once for every seed."""

    manifest: Manifest
    scalers: Scalers
    members: dict[str, list[Model]]
    ensemble: Ensemble

    def table(self, history: pd.DataFrame) -> Table:
        """A raw frame read and checked as the training data was, without the study's `start` and `end`.

        What would stop a run is refused, and its alerts are warnings.
        """
        settings = settings_for(history, self.manifest.data.model_copy(update={"start": None, "end": None}))
        sources = Sources.from_frame(self._with_fitted_ids(history, settings.ids or ("unique_id",)), settings)
        table = build_table(sources, settings, self.manifest.task.extent, self.manifest.columns)
        self._require_same_kind(table.schema)
        checks = check_table(table, settings, self.precedent(), training=False)
        checks.raise_if_failed()
        if table.parents and str(table.newest.date()) not in settings.gate.accept_shifts:
            self._require_whole_hierarchy(table)
        for alert in checks.alerts:
            warnings.warn(alert.message, DataWarning, stacklevel=3)
        return table

    def precedent(self) -> Precedent:
        """What it was trained on. To forecast, it needs only a part of that history, and of those series."""
        scalers, schema, task = self.scalers, self.manifest.columns, self.manifest.task
        steps, inputs = round(scalers.years * schema.spacing.steps_per_year), [*schema.past, *schema.known]
        low, high = (
            pd.DataFrame(each[:, 1 : len(inputs) + 1], list(scalers.names), inputs).drop(
                columns=list(schema.categories), errors="ignore"
            )
            for each in (scalers.low, scalers.low + scalers.span)
        )
        needed = max(_FEWEST_STEPS, 2 * schema.spacing.cycle, 2 * (task.horizon - task.lead))
        until = pd.Timestamp(self.manifest.trained_until)
        return Precedent(schema.spacing, until, steps, min(steps // 2, needed), low, high)

    def reads_like(self, data: DataSettings) -> bool:
        """Whether `data` names the files that it was trained on, read in the same way."""
        return (
            self.manifest.data.model_copy(
                update={name: getattr(data, name) for name in ("gate", "unit", "labels")}
            )
            == data
        )

    def forecast(self, data: pd.DataFrame | Table, overrides: pd.DataFrame | None = None) -> pd.DataFrame:
        """The rows of forecast.csv for the steps after each series' last value."""
        forecast = self.issue(data, overrides)
        for note in forecast.notes:
            warnings.warn(note, DataWarning, stacklevel=2)
        return forecast.frame

    def issue(
        self,
        data: pd.DataFrame | Table,
        overrides: pd.DataFrame | None = None,
        workers: "Workers | None" = None,
    ) -> Forecast:
        """The forecast as a distribution, from which totals, peaks and chances can be read too.

        `overrides` is a table of a person's figures, read as a file of them would be.
        """
        table = data if isinstance(data, Table) else self.table(data)
        if not (live := ~table.names.isin(table.ended)).any():
            raise ForesailError(
                "Every series has ended, with nothing but zeros of late. Check the export and data.absent."
            )
        task, large = self.manifest.task, shards.is_large(table)
        panel = self._panel(shards.recent_part(table, task.horizon) if large else table)
        origins, copula = panel.last[live], self.ensemble.copula.for_series(self._positions(panel.names))
        _require_known_inputs(panel, origins)
        if large:
            found = shards.over_shards(_predict_newest, self, table, workers, "Forecasting", live)
            notes = tuple(dict.fromkeys(note for _, said in found for note in said))[:_MOST_NOTES]
            owners = np.unique(shards.owners_of(table)[live], return_inverse=True)[1]
            distribution = Distribution.interleaved((found.pop(0)[0] for _ in range(len(found))), owners)
            distribution = reconcile(distribution, panel, origins, copula) if panel.parents else distribution
        else:
            distribution, notes = self.predict(self._scaled(panel), origins)
        are_prices = panel.schema.spacing.keeps_own_rows and self.scalers.walks
        adds_up = panel.schema.adds_up and not (are_prices or panel.parents)
        issued = Forecast(panel, origins, distribution, copula, notes, adds_up)
        if overrides is None:
            return issued
        given = read_overrides(
            [Sheet.from_frame(overrides, "the overrides")], issued.frame, self.manifest.data, panel.schema
        )
        return replace(issued, overrides=given.assign(reason="override"))

    def asking(self, quantiles: Any = None, above: Any = None, accept_shifts: Any = ()) -> "Forecaster":
        """The same model, with other quantiles or chances, or taking more shifts as real. None changes nothing."""
        asked = {
            name: value for name, value in (("quantiles", quantiles), ("above", above)) if value is not None
        }
        task = Task.parse(dict(self.manifest.task) | asked)
        data, more = self.manifest.data, GateSettings.parse({"accept_shifts": accept_shifts}).accept_shifts
        gate = data.gate.model_copy(update={"accept_shifts": data.gate.accept_shifts + more})
        return replace(
            self,
            manifest=self.manifest.model_copy(
                update={"task": task, "data": data.model_copy(update={"gate": gate})}
            ),
        )

    def scaled(self, table: Table, since: int | None = None) -> Scaled:
        """`table` under this forecaster's scalers, to be viewed from its newest origins or from the tick `since` on."""
        return self._scaled(self._panel(table), since)

    def ensemble_for(self, scalers: Scalers) -> Ensemble:
        """With its series in the order of other `scalers`."""
        return self.ensemble.for_series(self._positions(scalers.names))

    def blend_for(self, view: View) -> Blend:
        """Once the history has outgrown the training data, weight moves to the members that learn from all of it."""
        blend, trained = self.ensemble_for(view.scalers).blend, self.scalers.years
        since = (view.newest_time - pd.Timestamp(self.manifest.trained_until)).days / YEAR_DAYS
        fading = min(_ROOM_TO_GROW * trained / (trained + max(since, 0)), 1) ** 4
        return blend.scaled(
            np.array(
                [1 if learns_at_origin(self.manifest.models[name]) else fading for name in blend.members]
            )
        )

    def predict(self, scaled: Scaled, origins: np.ndarray) -> tuple[Distribution, tuple[Message, ...]]:
        """The members' predictions, blended, calibrated and reconciled, and a note for each member that failed."""
        view = scaled.view(origins)
        ensemble, conditions = self.ensemble_for(view.scalers), Conditions.at(view)
        predictions, notes = {name: no_forecast(view) for name in ensemble.blend.members}, []
        for name, models in self.members.items():
            predictions[name], failure = ask(models, view)
            notes += fallback_note(name, predictions[name], failure, models[0].covers(view))
        found = ensemble.calibration.apply(self.blend_for(view).apply(predictions, conditions), conditions)
        return reconcile(
            found, scaled.panel, origins, ensemble.copula
        ) if scaled.panel.parents else found, tuple(notes)

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        manifest = self.manifest.model_copy(update={"format": FORMAT})
        (folder / "forecaster.json").write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        self.scalers.save(folder / "scalers.safetensors")
        self.ensemble.save(folder)
        for name, models in self.members.items():
            for seed, model in enumerate(models):
                (folder / name / str(seed)).mkdir(parents=True, exist_ok=True)
                model.save(folder / name / str(seed))

    @classmethod
    def load(cls, folder: Path | str) -> "Forecaster":
        folder = Path(folder).absolute()
        stored = json.loads((folder / "forecaster.json").read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise ForesailError(f"The model in {folder} was saved by a newer Foresail. Upgrade to open it.")
        scalers = Scalers.load(folder / "scalers.safetensors")
        if stored["format"] == 1:
            stored, ensemble = from_format_1(stored, scalers, folder.parent.parent / "evidence")
        else:
            ensemble = Ensemble.load(folder)
        manifest = Manifest.parse(stored, "forecaster.json")
        members = {}
        for name in (name for name in ensemble.blend.members if name not in manifest.failed):
            members[name] = [build_model(manifest.models[name]) for _ in range(manifest.models[name].seeds)]
            for seed, model in enumerate(members[name]):
                model.load(folder / name / str(seed))
        return cls(manifest, scalers, members, ensemble)

    def _panel(self, table: Table) -> Panel:
        self._require_same_kind(table.schema)
        return Panel.of(table.recoded(self.manifest.columns.categories), self.manifest.task)

    def _scaled(self, panel: Panel, until: int | None = None) -> Scaled:
        """A model of a sample measures each series afresh, over as many steps as it learned from."""
        if not self.manifest.task.sampled_from:
            return Scaled(panel, self.scalers.for_series(panel.names))
        rows = panel.history_until(len(panel.timeline) if until is None else until)
        ends = panel.first + np.bincount(panel.series[rows], minlength=len(panel.names))
        steps = round(self.scalers.years * panel.schema.spacing.steps_per_year)
        return Scaled(panel, self.scalers.refitted(panel, rows[rows >= ends[panel.series[rows]] - steps]))

    def _positions(self, names: Sequence[str] | np.ndarray) -> np.ndarray:
        """Among the series that it was trained on, or -1."""
        return pd.Index(self.scalers.names).get_indexer(pd.Index(names))

    def _with_fitted_ids(self, history: pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
        """pandas reads the id 000660 as the number 660, which is still the series that was fitted."""
        for column in columns:
            ids = history.get(column)
            if isinstance(ids, pd.Series) and ids.dtype.kind in "iu":
                names = self.manifest.columns.categories.get(column) or (
                    name.partition("/")[0] for name in self.scalers.names
                )
                codes = pd.Series({name: int(name) for name in names if name.isdecimal()})
                spellings = {number: name for name, number in codes.drop_duplicates(keep=False).items()}
                widths = {len(name) for name in spellings.values()}
                # A sample knows only some of the names, but shows how the others are spelled.
                is_padded = self.manifest.task.sampled_from and len(widths) == 1
                others = ids.astype("str").str.zfill(widths.pop() if is_padded else 0)
                history = history.assign(**{column: ids.map(spellings).fillna(others)})
        return history

    def _require_whole_hierarchy(self, table: Table) -> None:
        lacking = pd.Index(self.scalers.names).difference(table.names)
        if len(lacking) > _FEW * len(self.scalers.names):
            raise ForesailError(
                f"The history lacks {len(lacking):,} of the hierarchy's series, such as '{lacking[0]}', so its sums "
                f"would be too low. Send them all or, if they are gone, add {table.newest.date()} to accept_shifts."
            )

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
            ("static inputs", list(fitted.static), list(given.static)),
            ("text inputs", sorted(fitted.categories), sorted(given.categories)),
            ("spacing", fitted.spacing.describe(), given.spacing.describe()),
            ("steps in a season", fitted.spacing.season, given.spacing.season),
        ):
            if then != now:
                raise ForesailError(
                    f"This model was trained with the {what} {then!r}, not {now!r}. Run the study again."
                )


def _predict_newest(forecaster: Forecaster, shard: Table) -> tuple[Distribution, tuple[Message, ...]]:
    scaled = forecaster.scaled(shard)
    return forecaster.predict(scaled, scaled.panel.last)


def _require_known_inputs(panel: Panel, origins: np.ndarray) -> None:
    rows = panel.ahead(origins)
    for name in panel.schema.known:
        missing = np.isnan(panel.inputs[name][rows])
        if missing.any():
            times = panel.times(rows[missing])
            raise ForesailError(
                f"The known input '{name}' has no value from {times.min()} to {times.max()}. "
                "Add rows that give it for the whole horizon, with the target left blank."
            )
