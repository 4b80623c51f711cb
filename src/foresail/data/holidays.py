"""Public holidays by the code in `data.holidays`."""

import holidays
from holidays.registry import COUNTRIES

from foresail.errors import ForesailError, suggest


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
