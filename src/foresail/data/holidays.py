"""Public holidays, and the days on which a market is open."""

import datetime as dt
from functools import cache
from typing import get_args

import holidays
import numpy as np
from holidays.registry import COUNTRIES

from foresail.data.spacing import Market, Spacing
from foresail.errors import ForesailError, suggest

_EXCHANGES = {"krx": "XKRX", "nyse": "XNYS", "lse": "XLON", "jpx": "XJPX"}
_YEARS_COMPARED = 3
_LEAST_EVIDENCE = 4
_LEAST_AGREEMENT = 0.75


def public_holidays(code: str, years: range, substitutes: bool = True) -> holidays.HolidayBase:
    """English names by date for a country such as KR or a region such as AU-VIC."""
    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(
            country, region or None, years, observed=substitutes, language="en_US"
        )
    except NotImplementedError:
        known = holidays.list_supported_countries(include_aliases=False)
        codes = [f"{country}-{each}" for each in known[country]] if country in known else known
        name = code.lower().replace(" ", "")
        named = [spellings[1] for spellings in COUNTRIES.values() if name in map(str.lower, spellings)]
        raise ForesailError(
            f"data.holidays: '{code}' is not a country code such as KR or a region such as AU-VIC. "
            + suggest(named[0] if named else code.upper(), codes)
        ) from None


@cache
def _closed_in(market: str, year: int) -> tuple[dt.date, ...]:
    if market != "baltic":
        return tuple(holidays.financial_holidays(_EXCHANGES[market], years=year))
    # The Baltic Exchange keeps England's bank holidays, and publishes nothing from Christmas to the new year.
    england = holidays.country_holidays("GB", subdiv="ENG", years=year)
    return (*england, *(dt.date(year, 12, day) for day in range(25, 32)))


def _calendar(spacing: Spacing, first: np.datetime64, last: np.datetime64) -> np.busdaycalendar:
    years = range(int(str(first)[:4]), int(str(last)[:4]) + 1)
    closed = [day for year in years for day in _closed_in(spacing.market, year)] if spacing.market else []
    return np.busdaycalendar(
        weekmask=[day in spacing.weekdays for day in range(7)],
        holidays=np.array([*closed, *(day[:10] for day in spacing.closures)], dtype="datetime64[D]"),
    )


def open_days_after(days: np.ndarray, ahead: np.ndarray, spacing: Spacing) -> np.ndarray:
    """The open day that lies `ahead` open days after each of `days` (datetime64[D]); the two broadcast."""
    reach = (int(ahead.max(initial=0)) + len(spacing.closures)) * 10 // len(spacing.weekdays) + 30
    calendar = _calendar(spacing, days.min(), days.max() + reach)
    return np.where(ahead == 0, days, np.busday_offset(days, ahead, roll="backward", busdaycal=calendar))


def infer_market(days: np.ndarray, spacing: Spacing) -> Market | None:
    """The market whose recent holidays are clearly the weekdays absent from `days` (sorted datetime64[D])."""
    first, last = max(days[0], days[-1] - 365 * _YEARS_COMPARED), days[-1]
    span = np.arange(first, last + 1)
    span = span[np.is_busday(span, busdaycal=_calendar(spacing, first, last))]
    absent = ~np.isin(span, days)
    if absent.sum() < _LEAST_EVIDENCE:
        return None
    agreement = {}
    for market in get_args(get_args(Market)[0]):
        calendar = _calendar(spacing.model_copy(update={"market": market}), first, last)
        closed = ~np.is_busday(span, busdaycal=calendar)
        agreement[market] = (closed & absent).sum() / (closed | absent).sum()
    best = max(agreement, key=agreement.__getitem__)
    return best if agreement[best] >= _LEAST_AGREEMENT else None
