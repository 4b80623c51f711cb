"""A study's settings, composed of the settings classes that live beside the code they steer."""

import pkgutil
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from foresail.data.horizon import MAX_STEPS, Horizon, parse_span
from foresail.data.settings import DataSettings, Levels
from foresail.data.spacing import Spacing
from foresail.errors import ForesailError
from foresail.evaluation.settings import BacktestSettings, ValidationSettings
from foresail.features.settings import FeatureSettings, Metric, Quantiles, Task, Thresholds
from foresail.models.catalogue import Models, costs_by_origin, slow_imports
from foresail.monitoring.settings import MonitorSettings, RetrainSettings, ScheduleSettings
from foresail.options import Many, Options
from foresail.report.settings import ReportSettings
from foresail.search.settings import SearchSettings
from foresail.search.spaces import spaces_for

if TYPE_CHECKING:
    from foresail.data.table import Table
    from foresail.evaluation.folds import Plan
    from foresail.execution.workers import Workers
    from foresail.monitoring.schedule import Cron


class BaseStudy(Options):
    """What every kind of study has. `name` comes from the study's key."""

    routines: ClassVar[tuple[str, ...]] = ()
    """What a schedule may run besides the whole study, as in NAME.retrain. The first is the default."""

    name: str = "study"
    kind: str
    data: DataSettings
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    workers: Annotated[PositiveInt, Field(le=1024)] | None = None
    cluster: str | None = None
    report: ReportSettings = ReportSettings()
    monitor: MonitorSettings = MonitorSettings()
    schedule: Many[ScheduleSettings] = ()

    def cron_of(self, schedule: ScheduleSettings) -> "Cron":
        from foresail.monitoring.schedule import Cron

        return Cron(schedule.cron, schedule.timezone or self.data.timezone)

    def executor(self) -> "Workers":
        from foresail.execution.workers import Workers

        return Workers(self.workers, self.cluster)

    def warm_up(self) -> None:
        """Start on the workers' imports, which take as long as all else that comes before training."""
        self.executor().warm_up(self.slow_imports())

    def slow_imports(self) -> list[str]:
        return []


class Study(BaseStudy):
    """A forecasting study."""

    routines = ("retrain", "forecast")

    kind: Literal["forecasting"] = "forecasting"
    horizon: int | str | None = None
    lead: Annotated[NonNegativeInt, Field(lt=MAX_STEPS)] = 0
    hierarchy: Levels | None = None
    season: PositiveInt | None = None
    metric: Metric | None = None
    quantiles: Quantiles = ()
    above: Thresholds = ()
    backtest: BacktestSettings = BacktestSettings()
    validation: ValidationSettings = ValidationSettings()
    features: FeatureSettings = FeatureSettings()
    models: Models = Field(default="default", validate_default=True)
    search: SearchSettings = SearchSettings(method="none")
    retrain: RetrainSettings = RetrainSettings()

    @field_validator("metric", mode="before")
    @classmethod
    def _in_lower_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    @field_validator("horizon", mode="before")
    @classmethod
    def _steps_or_span(cls, value: Any) -> Any:
        if value is None or not re.fullmatch(r"-?\d+(\.0)?", text := str(value).strip()):
            return value if value is None else parse_span(text) and text.replace(" ", "")
        if not 0 < float(text) <= MAX_STEPS:
            raise ValueError(f"it should be from 1 to {MAX_STEPS} steps; found {text}.")
        return int(float(text))

    @field_validator("hierarchy", mode="before")
    @classmethod
    def _as_levels(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_spaces(self) -> Self:
        spaces_for(self.models, self.search)
        return self

    def slow_imports(self) -> list[str]:
        return ["foresail.evaluation.experiment", *slow_imports(self.models)]

    def plan(self, table: "Table") -> "Plan":
        from foresail.evaluation.folds import Plan

        validation = self.validation.with_defaults(self.search.method != "none", costs_by_origin(self.models))
        return Plan.make(table, self.task(table.schema.spacing), self.backtest, validation)

    @property
    def extent(self) -> Horizon:
        return Horizon(self.horizon or self.season, self.lead)

    def task(self, spacing: Spacing) -> Task:
        season = self.season or spacing.season
        return Task(
            horizon=self.extent.steps(spacing),
            lead=self.lead,
            span=self.horizon if isinstance(self.horizon, str) else None,
            reconciled=self.hierarchy is not None,
            season=season,
            **({"metric": self.metric} if self.metric else {}),
            quantiles=self.quantiles,
            above=self.above,
            features=self.features,
            holidays=self.data.holidays,
            extra_holidays=self.data.extra_holidays,
        )


KINDS = {
    "forecasting": "foresail.study.Study",
    "trading": "foresail.pipelines.trading.study.TradingStudy",
}
"""The settings class of each kind of study, imported only when a study is of that kind."""


def parse_study(name: Any, values: Any) -> BaseStudy:
    """The study under one top-level key of a parameters file."""
    if not isinstance(name, str) or not re.fullmatch(r"\w{1,100}", name):
        raise ForesailError(
            f"The study name {name!r} should be text of letters, digits and underscores, such as "
            f"'{study_name(str(name))}'. Put a name of digits in quotes."
        )
    if not isinstance(values, Mapping) or "data" not in values:
        raise ForesailError(
            f"'{name}' is not a study. Each top-level key is a study's name, with at least `data: {{path: FILE}}` "
            "under it."
        )
    kind = str(values.get("kind", "forecasting"))
    if kind not in KINDS:
        raise ForesailError(f"{name}.kind: '{kind}' is not one of {', '.join(KINDS)}.")
    return pkgutil.resolve_name(KINDS[kind]).parse({**values, "name": name}, name)


def study_name(text: str) -> str:
    """A valid study name made from any text, such as a file's name."""
    return re.sub(r"\W+", "_", text).strip("_")[:100] or "study"
