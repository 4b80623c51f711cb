"""How far apart a table's rows are."""

from typing import Literal

from foresail.options import Options


class Spacing(Options):
    """One step of a series: `count` units. A market day is a day on which the series has a row."""

    unit: Literal["minute", "day", "market_day", "week", "month"]
    count: int = 1
