"""A trading study's settings."""

from typing import Literal

from foresail.study import BaseStudy
from foresail.trading.settings import TradingSettings


class TradingStudy(BaseStudy, TradingSettings):
    routines = ("paper",)

    kind: Literal["trading"] = "trading"

    def slow_imports(self) -> list[str]:
        return ["foresail.trading.walk_forward", "foresail.models.training"]
