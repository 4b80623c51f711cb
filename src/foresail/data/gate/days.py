"""The dates that explain an odd value: holidays, and shifts that the user has accepted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.gate.recent import Recent
from foresail.data.holidays import public_holidays
from foresail.data.settings import DataSettings
from foresail.data.times import DAY

_FEWEST_HOLIDAYS = 5
_MOST_SERIES = 100


@dataclass(frozen=True)
class Days:
    """Arrays of datetime64[D]: public holidays, the user's own, and the starts of accepted shifts."""

    public: np.ndarray
    extra: np.ndarray
    accepted: np.ndarray

    @classmethod
    def of(cls, recent: Recent, settings: DataSettings) -> Self:
        """Steps longer than a day have no holidays. Without `data.holidays`, Korea's are used if the series
        plainly keep them, since Seollal and Chuseok vary too much in date and length to be learnt.
        """
        extra = np.array([day[:10] for day in settings.extra_holidays], "datetime64[D]")
        accepted = np.array(settings.gate.accept_shifts, "datetime64[D]")
        if recent.step_days > 1:
            return cls(extra[:0], extra[:0], accepted)
        year = pd.Timestamp(recent.times[:, -1].max()).year
        public = np.array(
            list(public_holidays(settings.holidays or "KR", range(year - 4, year + 2))), "datetime64[D]"
        )
        return cls(public if settings.holidays or _stand_out(recent, public) else public[:0], extra, accepted)

    @property
    def around_holidays(self) -> np.ndarray:
        days = np.concatenate([self.public, self.extra])
        return np.concatenate([days - DAY, days, days + DAY])


def _stand_out(recent: Recent, days: np.ndarray) -> bool:
    """Whether `days` typically differ from the week before by several times what other days do."""
    daily = recent.only(np.arange(0, len(recent.names), 1 + len(recent.names) // _MOST_SERIES)).by_day()
    now, before = daily.values[:, 7:], daily.values[:, :-7]
    size = np.abs(now) + np.abs(before)
    change = np.abs(now - before) / np.where(size > 0, size, np.nan)
    chosen, known = daily.falls_on(days)[:, 7:], ~np.isnan(change)
    if min((chosen & known).sum(), (~chosen & known).sum()) < _FEWEST_HOLIDAYS * len(change):
        return False
    return bool(np.median(change[chosen & known]) > 2.5 * np.median(change[~chosen & known]))
