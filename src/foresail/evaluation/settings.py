"""The `backtest` and `validation` blocks of a study."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from foresail.data.settings import Moment
from foresail.options import Options


class BacktestSettings(Options):
    """`start` is the first time forecast. `window` slides the training period instead of expanding it."""

    start: Moment | None = None
    every: PositiveInt | None = None
    refit: Literal["never"] | PositiveInt = "never"
    window: PositiveInt | None = None

    @field_validator("refit", mode="before")
    @classmethod
    def _never_or_count(cls, value: Any) -> Any:
        if value != "never" and not (type(value) is int and value > 0):
            raise ValueError(f"write 'never' or a number of origins, such as 4; found {value!r}.")
        return value


class ValidationSettings(Options):
    """Expanding folds over the last `share` of the history before the backtest."""

    folds: PositiveInt | None = None
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    every: PositiveInt | None = None
    per_horizon: PositiveFloat | None = None
    """Without `every`, about this many origins fall within the length of a horizon."""

    most: PositiveInt | None = None
    """At most this many origins for one series, and fewer for many, here and in a backtest that has no `start`."""

    def with_defaults(self, searching: bool, costly_origins: bool) -> "ValidationSettings":
        """A search prunes its trials between folds; without one, a second fold only costs another fit."""
        defaults = {
            "folds": 2 if searching else 1,
            "per_horizon": 1.5 if costly_origins else 5,
            "most": 60 if costly_origins else None,
        }
        return self.model_copy(
            update={name: getattr(self, name) or value for name, value in defaults.items()}
        )
