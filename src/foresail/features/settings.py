"""The `features` block of a study, and the task that every model is set."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from foresail.options import Many, Options

Metric = Literal["mse", "rmse", "mae", "mape", "smape", "wape", "mase", "r2"]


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
    season: PositiveInt
    metric: Metric = "mase"
    features: FeatureSettings = FeatureSettings()
    holidays: str | None = None
    extra_holidays: tuple[str, ...] = ()

    @property
    def reach(self) -> int:
        """How many steps a learner predicts in one call."""
        return 1 if self.features.strategy == "recursive" else self.horizon
