"""Small simulated data sets in the layouts of the real files, and a way to recognise them.

Write them with `python -m foresail.data.samples FOLDER`. The freight sample's constants were fitted to the
real indices, and none of its values is real. Every other parameter is an invented round number.
`RandomState` is used because its stream is the same in every version of NumPy.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import holidays
import numpy as np
import pandas as pd

from foresail.files import replacing

_FIRST_DAYS = {
    "bdi": "2004-11-22",
    "earlier bdi": "2019-12-02",
    "load": "2021-11-29",
    "claims": "2020-11-30",
    "stock": "2018-12-03",
}
_LAST_DAY = pd.Timestamp("2024-12-01")
_ROWS_COMPARED = 200
_FEWEST_MATCHES = 3

# The log index's yearly season, as the cosines and sines of five harmonics.
_FREIGHT_SEASON = np.array([[-0.016, -0.025, 0.007, 0.019, 0.017], [-0.087, -0.06, -0.019, -0.015, -0.013]])
# For Capesize, Panamax, Supramax and Handysize: the usual level, the share of the season, the size of a
# shock, and how much a day's log change takes from its own last two and from the index's last.
_FREIGHT_PARTS = np.array(
    [
        [2400, 1.5, 0.0215, 0.80, -0.15, 0.07],
        [1600, 0.6, 0.0085, 1.06, -0.25, 0.04],
        [1250, 0.7, 0.0050, 0.74, 0.08, 0.05],
        [750, 0.5, 0.0040, 0.64, 0.16, 0.03],
    ]
)
_FREIGHT_REVERSION = 0.0005
_FREIGHT_COHESION = 0.004
_STORES = {"north": 1.0, "south": 0.6}
_ITEMS = {
    "milk": ("dairy", 5),
    "yogurt": ("dairy", 3),
    "oat milk": ("dairy", 3),
    "bread": ("bakery", 4),
    "cake": ("bakery", 0.3),
    "rice": ("pantry", 1.5),
    "lard": ("pantry", 1),
    "saffron": ("pantry", 0.1),
}
"""Each item's category, and its orders a day. Oat milk is new, and lard was discontinued."""


def _days(name: str) -> pd.DatetimeIndex:
    return pd.date_range(_FIRST_DAYS[name], _LAST_DAY)


def _is_holiday(days: pd.DatetimeIndex, country: str, subdivision: str | None = None) -> np.ndarray:
    calendar = holidays.country_holidays(country, subdiv=subdivision, years=days.year.unique().tolist())
    return days.isin(pd.to_datetime(list(calendar)))


def _persistent(shocks: np.ndarray, memory: float) -> np.ndarray:
    """An AR(1) process driven by `shocks` along the first axis."""
    values = shocks.copy()
    for step in range(1, len(values)):
        values[step] += memory * values[step - 1]
    return values


def _winter(days: pd.DatetimeIndex) -> np.ndarray:
    """1 in late January, -1 in late July."""
    return np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 25) / 365)


def _bdi(seed: int = 1) -> pd.DataFrame:
    random = np.random.RandomState(seed)
    days = _days("bdi")
    days = days[(days.day_of_week < 5) & ~_baltic_is_closed(days)]
    usual, seasonal, size, last, before_last, lead = _FREIGHT_PARTS.T
    # Calm and wild spells last years, and each ship size also has wild days of its own.
    nerves = np.exp(_persistent(random.normal(0, 0.025, (len(days), 1)), 0.998))
    shocks = 0.5 * random.normal(size=(len(days), 1)) + 0.7 * random.standard_t(6, (len(days), 4))
    logs, moves = np.zeros((2, len(days), 4))
    weights = usual / usual.sum()
    for day in range(2, len(days)):
        market = logs[day - 1] @ weights
        momentum = last * moves[day - 1] + before_last * moves[day - 2] + lead * (moves[day - 1] @ weights)
        pull = _FREIGHT_REVERSION * market + _FREIGHT_COHESION * (logs[day - 1] - market)
        moves[day] = momentum - pull + size * nerves[day] * shocks[day]
        logs[day] = logs[day - 1] + moves[day]
    angles = 2 * np.pi * np.outer(days.day_of_year, np.arange(1, 6)) / 365.25
    season = np.cos(angles) @ _FREIGHT_SEASON[0] + np.sin(angles) @ _FREIGHT_SEASON[1]
    return _freight_file(days, np.round(usual * np.exp(logs + np.outer(season, seasonal))), random)


def _earlier_bdi() -> pd.DataFrame:
    """The sample up to release 0.2.0, kept so that copies of it are still recognised."""
    random = np.random.RandomState(1)
    days = _days("earlier bdi")
    days = days[days.day_of_week < 5]
    shocks = 0.6 * random.normal(size=(len(days), 1)) + 0.8 * random.normal(size=(len(days), 4))
    changes = _persistent(shocks * [0.025, 0.01, 0.005, 0.003], 0.7)
    parts = np.round([2000, 1400, 1100, 600] * np.exp(_persistent(changes, 0.98)))
    return _freight_file(days, parts, random)[~_baltic_is_closed(days)]


def _baltic_is_closed(days: pd.DatetimeIndex) -> np.ndarray:
    return _is_holiday(days, "GB", "ENG") | ((days.month == 12) & (days.day >= 25))


def _freight_file(days: pd.DatetimeIndex, parts: np.ndarray, random: np.random.RandomState) -> pd.DataFrame:
    """The index as the mean of its four `parts`, beside a day rate and fuel prices."""
    brent = 70 * np.exp(_persistent(random.normal(0, 0.02, len(days)), 0.995))
    bunker = 6 * brent * np.exp(_persistent(random.normal(0, 0.01, len(days)), 0.95))
    frame = pd.DataFrame(parts.astype(int), columns=["bci", "bpi", "bsi", "bhsi"])
    frame.insert(0, "date", days)
    frame.insert(1, "bdi", np.round(parts.mean(axis=1)).astype(int))
    frame["capesize_4tc"] = np.round(8 * parts[:, 0] * random.normal(1, 0.005, len(days))).astype(int)
    frame["brent"] = np.where(random.rand(len(days)) < 0.01, np.nan, brent.round(2))
    frame["bunker_hk180"] = np.where(random.rand(len(days)) < 0.03, np.nan, bunker.round(1))
    return frame


def _temperature(days: pd.DatetimeIndex, random: np.random.RandomState) -> np.ndarray:
    """[days, 24]"""
    hours = np.arange(24)
    weather = _persistent(random.normal(0, 1.5, 1 + len(days)), 0.75)
    weather = weather[:-1, None] + np.diff(weather)[:, None] * hours / 24
    return 13 - 14 * _winter(days)[:, None] + 4 * np.cos(2 * np.pi * (hours - 15) / 24) + weather


def _weather() -> pd.DataFrame:
    """Each morning's forecasts of the mean temperature behind the load sample, for that day and the next two."""
    days, random = _days("load"), np.random.RandomState(2)
    actual, ahead = _temperature(days, random).mean(axis=1), np.tile(np.arange(3), len(days))
    day = np.arange(len(days)).repeat(3)
    expected = actual[np.minimum(day + ahead, len(days) - 1)] + random.normal(0, 0.4 + 0.4 * ahead)
    issued, dates = days[day] + pd.Timedelta(hours=6), days[day] + pd.to_timedelta(ahead, "D")
    return pd.DataFrame(
        {"issued": issued.strftime("%Y-%m-%d %H:%M"), "date": dates, "temperature": expected.round(1)}
    )


def _load() -> pd.DataFrame:
    random = np.random.RandomState(2)
    days, hours = _days("load"), np.arange(24)
    temperature = _temperature(days, random)
    climate = 0.008 * np.maximum(12 - temperature, 0) + 0.02 * np.maximum(temperature - 21, 0)
    working = np.where(
        _is_holiday(days, "KR"), 0.1, np.array([0.95, 1, 1, 1, 1, 0.4, 0.2])[days.day_of_week.to_numpy()]
    )[:, None]
    daytime = np.interp(hours, [0, 4, 6, 9, 11, 12, 14, 18, 23], [0.25, 0, 0.15, 0.9, 1, 0.85, 1, 0.9, 0.4])
    activity = 0.1 * working + (0.1 + 0.15 * working) * daytime
    growth = 1 + 0.01 * np.arange(len(days))[:, None] / 365
    noise = _persistent(random.normal(0, 0.003, 24 * len(days)), 0.8).reshape(-1, 24)
    demand = 50_000 * growth * (1 + activity + climate + noise)
    frame = pd.DataFrame(demand.round().astype(int), columns=[f"{hour + 1}시" for hour in hours])
    frame.insert(0, "날짜", days)
    return frame


def _claims() -> pd.DataFrame:
    random = np.random.RandomState(3)
    days = _days("claims")
    holiday = _is_holiday(days, "KR")
    opening = np.array([1.3, 1, 0.95, 0.95, 1, 0.9, 0.1])[days.day_of_week.to_numpy()]
    opening = np.where(holiday, np.minimum(opening, 0.2), np.where(np.roll(holiday, 1), 1.25, 1) * opening)
    frame = pd.DataFrame({"date": days})
    usual = {
        "cold": (300_000, 0.35),
        "eye": (50_000, -0.15),
        "asthma": (30_000, 0.2),
        "dermatitis": (60_000, -0.1),
    }
    for name, (level, swing) in usual.items():
        spread = _persistent(random.normal(0, 0.015, len(days)), 0.97) + random.normal(0, 0.03, len(days))
        frame[name] = np.round(level * opening * np.exp(swing * _winter(days) + spread)).astype(int)
    return frame


def _stock() -> pd.DataFrame:
    random = np.random.RandomState(4)
    days = _days("stock")
    days = days[days.day_of_week < 5]
    nerves = np.exp(_persistent(random.normal(0, 0.06, len(days)), 0.97))
    overnight, session, above, below = nerves * random.normal(size=(4, len(days)))
    closing = 50_000 * np.exp(np.cumsum(0.0002 + 0.006 * overnight + 0.012 * session))
    opening = closing * np.exp(-0.012 * session)
    prices = {
        "Open": opening,
        "High": np.maximum(opening, closing) * (1 + 0.006 * np.abs(above)),
        "Low": np.minimum(opening, closing) * (1 - 0.006 * np.abs(below)),
        "Close": closing,
    }
    frame = pd.DataFrame(prices).round(-2).astype(int)
    frame.insert(0, "Date", days)
    frame["Volume"] = np.round(10_000_000 * nerves * random.lognormal(0, 0.3, len(days))).astype(int)
    closed = _is_holiday(days, "KR") | days.strftime("%m-%d").isin(["05-01", "12-31"])
    return frame[~closed].reset_index(drop=True)


def demand(seed: int = 5) -> pd.DataFrame:
    """The mean number of orders, each of one or two units, by day, store and item, and for four weeks beyond."""
    random, days = (
        np.random.RandomState(seed),
        pd.date_range(end=_LAST_DAY + pd.Timedelta(weeks=4), periods=308),
    )
    left, frames = (_LAST_DAY - days).days.to_numpy(), []
    for item, (category, rate) in _ITEMS.items():
        promotion = random.choice(["", "flyer", "two for one"], len(days) // 7, p=[0.8, 0.12, 0.08]).repeat(7)
        lift = pd.Series(promotion).map({"": 1, "flyer": 1.4, "two for one": 2}).to_numpy()
        on_sale = {"oat milk": left < 10, "lard": left > 70}.get(item, True)
        orders = rate * on_sale * lift * np.array([0.8, 0.8, 0.9, 1, 1.2, 1.5, 0.8])[days.day_of_week]
        rows = {"date": days, "item": item, "category": category, "promotion": promotion}
        frames += [
            pd.DataFrame(rows | {"store": store, "orders": size * orders}) for store, size in _STORES.items()
        ]
    return pd.concat(frames, ignore_index=True)


def order_lines(rates: pd.DataFrame, seed: int = 5) -> pd.DataFrame:
    random, rates = np.random.RandomState(seed), rates[rates["date"] <= _LAST_DAY]
    lines = rates.loc[
        rates.index.repeat(random.poisson(rates["orders"])), ["date", "store", "item", "category"]
    ]
    return lines.assign(qty=1 + (random.rand(len(lines)) < 0.25)).sort_values(
        "date", kind="stable", ignore_index=True
    )


def promotions(rates: pd.DataFrame) -> pd.DataFrame:
    return rates.loc[rates["promotion"] != "", ["date", "item", "promotion"]].drop_duplicates()


SAMPLES: dict[str, Callable[[], pd.DataFrame]] = {
    "bdi": _bdi,
    "load": _load,
    "claims": _claims,
    "stock": _stock,
    "weather": _weather,
    "orders": lambda: order_lines(demand()),
    "promotions": lambda: promotions(demand()),
}


def write_samples(folder: Path) -> None:
    """Write each sample to `folder` as NAME_simulated.csv, in UTF-8."""
    for name, simulate in SAMPLES.items():
        with replacing(folder / f"{name}_simulated.csv") as draft:
            simulate().to_csv(draft, index=False, lineterminator="\n")


@cache
def _values_by_time(name: str) -> pd.DataFrame:
    frame = SAMPLES.get(name, _earlier_bdi)()
    days, values = pd.DatetimeIndex(frame.iloc[:, 0]), frame.iloc[:, 1:].to_numpy(float)
    if name == "load":
        return pd.DataFrame(values.ravel(), pd.date_range(days[0], periods=values.size, freq="h"))
    return pd.DataFrame(values, days)


def is_sample(frame: pd.DataFrame, target: str) -> bool:
    """Whether the `target` values of a table's frame are those of a simulated sample.

    Values decide, not names: most of the rows that share their local time with a sample must equal it. So a
    renamed, trimmed or extended copy is recognised, and a real file under a sample's name is not.
    """
    times = pd.DatetimeIndex(frame["time"]).tz_localize(None)
    values = frame[target].to_numpy(float)
    usable = ~np.isnan(values) & (times < _LAST_DAY + pd.Timedelta(days=1))
    for name, first_day in _FIRST_DAYS.items():
        rows = np.flatnonzero(usable & (times >= pd.Timestamp(first_day)))
        if len(rows) < _FEWEST_MATCHES:
            continue
        rows = rows[:: 1 + len(rows) // _ROWS_COMPARED]
        sample = _values_by_time(name)
        places = sample.index.get_indexer(times[rows])
        rows, places = rows[places >= 0], places[places >= 0]
        matches = (sample.to_numpy()[places] == values[rows, None]).any(axis=1)
        if matches.sum() >= _FEWEST_MATCHES and matches.mean() > 0.5:
            return True
    return False


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m foresail.data.samples FOLDER")
    write_samples(Path(sys.argv[1]))
