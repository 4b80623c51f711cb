"""The `search` block of a study."""

from typing import Literal

from pydantic import PositiveInt

from foresail.options import Options


class SearchSettings(Options):
    """`trials` is the budget of each model."""

    method: Literal["random", "bayesian", "none"] = "bayesian"
    trials: PositiveInt = 20
