"""Which steps after an origin are forecast: a number of them or a span of time, perhaps after a lead."""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

from foresail.data.spacing import DAY_MINUTES, Spacing
from foresail.errors import ForesailError

if TYPE_CHECKING:
    import numpy as np

MAX_STEPS = 10_000

_SPAN = re.compile(r"([1-9]\d{0,4}) ?(min|h|D|W|M|Q|Y)", re.IGNORECASE)
_MINUTES = {"min": 1, "h": 60, "d": DAY_MINUTES, "w": 7 * DAY_MINUTES}
_MONTHS = {"m": 1, "q": 3, "y": 12}
_MOST_DAYS = (0, 31, 62, 92, 123, 153, 184, 215, 245, 276, 306, 337)  # in so many months


def parse_span(text: str) -> tuple[int, int]:
    """The months and the minutes in a span such as `3M` or `4W`. One of them is 0."""
    if (found := _SPAN.fullmatch(text.strip())) is None:
        raise ValueError(
            f"'{text}' is neither a number of steps nor a span such as 36h, 10D, 4W, 3M, 2Q or 1Y."
        )
    count, unit = int(found[1]), found[2].lower()
    return count * _MONTHS.get(unit, 0), count * _MINUTES.get(unit, 0)


class Horizon(NamedTuple):
    """`length` is in steps, or a span, or by default a season. It begins after `lead` steps."""

    length: int | str | None = None
    lead: int = 0

    def steps(self, spacing: Spacing) -> int:
        """From the origin to the end. For a span, the most that it can hold, since months differ in length."""
        length = spacing.season if self.length is None else self.length
        steps = self.lead + (length if isinstance(length, int) else _steps_in(length, spacing))
        if steps > MAX_STEPS:
            raise ForesailError(f"horizon: that is {steps:,} steps ahead, and the limit is {MAX_STEPS:,}.")
        return steps

    def wanted(self, wall: "np.ndarray", spacing: Spacing) -> "np.ndarray":
        """[N, steps] which are forecast, from the [N, 1 + steps] local times of some origins and what follows."""
        import numpy as np
        import pandas as pd

        wanted = np.tile(np.arange(wall.shape[1] - 1) >= self.lead, (len(wall), 1))
        if isinstance(self.length, str) and spacing.unit != "month":
            months, minutes = parse_span(self.length)
            before, first = wall[:, self.lead], wall[:, self.lead + 1]
            # From a month's first step, months are whole ones, on whichever day a market opens.
            month = first.astype("datetime64[M]")
            start = pd.DatetimeIndex(
                np.where((before < month) & (months > 0), month.astype(wall.dtype), first)
            )
            if months or spacing.keeps_own_rows:
                wanted &= (
                    wall[:, 1:] < (start + pd.DateOffset(months=months, minutes=minutes)).to_numpy()[:, None]
                )
        return wanted


def _steps_in(span: str, spacing: Spacing) -> int:
    months, minutes = parse_span(span)
    days = minutes / DAY_MINUTES + math.ceil(months // 12 * 365.25) + _MOST_DAYS[months % 12]
    if spacing.unit == "month":
        steps = (months or round(days / 30.44)) / spacing.count
    elif spacing.keeps_own_rows and days >= 7:
        steps = (
            days // 7 * len(spacing.weekdays) + min(days % 7, len(spacing.weekdays))
        ) * spacing.steps_per_day
    else:
        steps = days * spacing.steps_per_day
    if steps < 0.999:
        raise ForesailError(
            f"horizon: {span} is less than one step of the data, which is {spacing.describe()}."
        )
    return math.ceil(round(steps, 6))
