"""The `features` block of a study, and the task that every model is set."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt, model_validator

from foresail.data.horizon import Horizon
from foresail.options import Many, Options

Metric = Literal["mse", "rmse", "mae", "mape", "smape", "wape", "mase", "r2", "sql", "rmsse"]
SQUARED_METRICS = ("mse", "rmse", "r2", "rmsse")

Quantiles = Annotated[Many[Annotated[float, Field(ge=0.001, le=0.999)]], Field(max_length=200)]
Thresholds = Annotated[Many[FiniteFloat], Field(max_length=200)]

INPUTS = (
    "running_scale",
    "local_clock",
    "cycles",
    "years",
    "holidays",
    "averages",
    "yearly_season",
    "effects",
    "static",
)
"""What a new learner reads. A stored one names its own, so a name's meaning never changes: add another."""


class FeatureSettings(Options):
    """How history becomes inputs. The defaults follow from the data's spacing."""

    scaling: Literal["change", "level"] = "change"
    strategy: Literal["direct", "recursive"] = "direct"
    window: PositiveInt | None = None
    lags: Many[PositiveInt] = ()
    calendar: Many[Literal["hour", "weekday", "month"]] = ()
    own_past: bool = True
    max_rows: PositiveInt = 90_000

    @model_validator(mode="after")
    def _check_scaling(self) -> Self:
        if not self.own_past and (self.scaling != "level" or self.lags):
            raise ValueError("`own_past: false` needs `scaling: level` and no `lags`.")
        if self.calendar and self.scaling != "level":
            raise ValueError(
                "`calendar` needs `scaling: level`; the default inputs hold the calendar already."
            )
        return self


class Task(Options):
    """What is to be forecast, with every default resolved."""

    horizon: PositiveInt
    """Steps from the origin to the last that is forecast, the `lead` among them."""
    season: PositiveInt
    lead: NonNegativeInt = 0
    span: str | None = None
    """The horizon as a span of time, if it was given as one."""
    reconciled: bool = False
    metric: Metric = "mase"
    features: FeatureSettings = FeatureSettings()
    holidays: str | None = None
    extra_holidays: tuple[str, ...] = ()
    quantiles: Quantiles = ()
    above: Thresholds = ()
    skewed: bool = False
    """Whether the data is so sparse or skewed that its medians add up to far less than its total."""
    closed_when: tuple[tuple[str, float], ...] = ()
    """Known inputs, each with a value at which the target is zero."""
    sampled_from: NonNegativeInt = 0
    """The number of series, if they are so many that models learn from a sample."""
    inputs: tuple[str, ...] = INPUTS

    @property
    def squared(self) -> bool:
        """Whether the metric rewards the mean and not the median."""
        return self.metric in SQUARED_METRICS

    @property
    def gives_mean(self) -> bool:
        """Whether `forecast` is the mean, as it must be to add up over a hierarchy."""
        return self.squared or self.reconciled

    @property
    def extent(self) -> Horizon:
        return Horizon(self.span or self.horizon - self.lead, self.lead)

    @property
    def reach(self) -> int:
        """How many steps a learner predicts in one call."""
        return 1 if self.features.strategy == "recursive" else self.horizon
