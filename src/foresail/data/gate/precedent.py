"""What earlier data was like, for judging a new file."""

from dataclasses import dataclass

import pandas as pd

from foresail.data.spacing import Spacing


@dataclass(frozen=True)
class Precedent:
    """What the champion was trained on, and what the last run saw."""

    spacing: Spacing
    trained_until: pd.Timestamp
    steps: int
    """In the longest series that it was trained on."""
    fewest_steps: int
    """That a new file must hold."""
    low: pd.DataFrame
    """By series, the least value in training of each input that is a number."""
    high: pd.DataFrame
    sizes: pd.Series | None = None
    """By series, for those that were up to date in the last run. None if some may be left out at will."""
