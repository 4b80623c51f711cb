"""How much boosted trees rely on each feature."""

from typing import Literal

from foresail.models.settings import Importance
from foresail.options import Options


class Importances(Options):
    """By feature name: how many splits use it, their mean gain, and the mean weight of rows that they cover.

    Where features were selected, these are the figures that ranked them all, and `kept` names those chosen.
    """

    format: Literal[1] = 1
    weight: dict[str, float]
    gain: dict[str, float]
    cover: dict[str, float]
    kept: tuple[str, ...] | None = None

    def ranked(self, by: Importance) -> list[str]:
        """The names, most important first."""
        figures: dict[str, float] = getattr(self, by)
        return sorted(figures, key=lambda name: -figures[name])
