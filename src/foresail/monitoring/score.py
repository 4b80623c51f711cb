"""Scores in words: how the last forecast did, and any metric's value."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from foresail.data.times import spell
from foresail.evaluation.metrics import PERCENTAGES
from foresail.messages import Message


def spell_score(metric: str, value: float) -> str:
    """To four figures, which tell close rivals apart, and with its sign if it is a percentage."""
    return f"{value:.4g}%" if metric in PERCENTAGES else f"{value:.4g}"


@dataclass(frozen=True)
class Score:
    """`brief` fits in a column, and `sentence` stands alone."""

    brief: Message
    sentence: Message

    @classmethod
    def of_last_forecast(cls, ledger: pd.DataFrame) -> Self | None:
        """From the latest origin that has any actuals, as last issued, over all series together."""
        rows = ledger.dropna(subset="actual")
        if rows.empty:
            return None
        origin = rows["origin"].max()
        rows = rows[rows["origin"] == origin].drop_duplicates(["series", "time"], keep="last")
        miss, size = (rows["forecast"] - rows["actual"]).abs().mean(), rows["actual"].abs().mean()
        error = Message("status.wape", error=100 * miss / size) if size else Message("status.mae", error=miss)
        inside = rows["actual"].between(rows["lo80"], rows["hi80"]).sum()
        when = spell(pd.Timestamp(origin))
        return cls(error, Message("status.scored", origin=when, error=error, count=len(rows), inside=inside))
