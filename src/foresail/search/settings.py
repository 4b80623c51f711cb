"""The `search` block of a study."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, PositiveFloat, PositiveInt, model_validator

from foresail.options import Options

MAX_TRIALS = 100_000
_DEFAULT_TRIALS = 20

Method = Literal["grid", "random", "bayesian", "none"]
Point = dict[str, Any]
"""A value for each setting searched, by name."""


class Dimension(Options):
    """The values that one setting may take: a list, or a range with both ends included.

    A range between whole numbers holds only whole numbers, unless its `step` is a fraction.
    """

    values: tuple[Any, ...] = ()
    low: int | FiniteFloat = 0
    high: int | FiniteFloat = 0
    step: PositiveInt | PositiveFloat | None = None
    log: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        listed = given if isinstance(given, list | tuple) else [given]
        return {"values": [value for at, value in enumerate(listed) if value not in listed[:at]]}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values:
            if self.low or self.high or self.step or self.log:
                raise ValueError("give either a list of values or a range, not both.")
        elif not {"low", "high"} <= self.model_fields_set or self.low >= self.high:
            raise ValueError("write a list such as [4, 6, 8], or a rising range such as {low: 4, high: 8}.")
        elif self.log and (self.low <= 0 or self.step):
            raise ValueError("a range with `log` must start above 0 and have no `step`.")
        elif self.step and (self.high - self.low) / self.step > MAX_TRIALS:
            raise ValueError(f"this range has over {MAX_TRIALS:,} steps. Raise `step`, or leave it out.")
        return self

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int) and not isinstance(self.step, float)

    def choices(self) -> tuple[Any, ...]:
        """Every value of a list or of a range with a step; none for other ranges."""
        if not self.step:
            return self.values
        count = int((self.high - self.low) / self.step + 1e-9) + 1
        return tuple(round(self.low + each * self.step, 12) for each in range(count))

    def grid(self) -> tuple[Any, ...] | range:
        """What a grid visits. A range of fractions or logarithms without a step gives its ends and middle."""
        if choices := self.choices():
            return choices
        if self.whole and not self.log:
            return range(int(self.low), int(self.high) + 1)
        middle = math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2
        return tuple(
            dict.fromkeys((self.low, round(middle) if self.whole else float(f"{middle:.4g}"), self.high))
        )


Space = dict[str, Dimension]
"""By setting name; a dotted name reaches into a group of settings."""


class SearchSettings(Options):
    """`trials` is the budget of each model, and `seconds` that of all together. `space` is by model."""

    method: Method = "bayesian"
    trials: Annotated[PositiveInt, Field(le=MAX_TRIALS)] | None = None
    seconds: PositiveFloat | None = None
    batch: PositiveInt = 4
    prune: bool | None = None
    space: dict[str, Space] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_method(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given

    @property
    def most_trials(self) -> float:
        """A grid is visited whole, and a search with a time limit goes on until then."""
        return self.trials or (math.inf if self.seconds or self.method == "grid" else _DEFAULT_TRIALS)

    @property
    def prunes(self) -> bool:
        """A grid scores every point on every fold unless told otherwise, because its surfaces need them."""
        return self.method != "grid" if self.prune is None else self.prune
