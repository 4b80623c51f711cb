"""Times in settings and in outputs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.spacing import Spacing

DAY = np.timedelta64(1, "D")
MINUTE = np.timedelta64(1, "m")


def parse_bound(text: str, timezone: str | None, end: bool) -> pd.Timestamp:
    """The inclusive bound that ISO `text` names: with `end`, a bare date means that day's last microsecond.

    The result is in `timezone`, or naive without one (an offset in the text is then dropped).
    """
    moment = pd.Timestamp(text).as_unit("us")
    if moment.tzinfo is not None:
        return moment.tz_convert(timezone) if timezone else moment.tz_localize(None)
    if end and len(text) <= len("2014-01-01"):
        moment += pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
    if timezone is None:
        return moment
    return moment.tz_localize(timezone, ambiguous=not end, nonexistent="shift_forward")


def format_times(times: pd.Series, spacing: Spacing | None) -> pd.Series:
    """ISO 8601 text for `times`, under the same index; missing times stay missing.

    Naive midnights are plain dates unless the spacing is finer than a day.
    """
    codes, distinct = pd.factorize(times)
    distinct = pd.DatetimeIndex(distinct)
    wall = distinct.tz_localize(None).to_numpy("datetime64[s]")
    intraday = spacing is not None and spacing.unit == "minute"
    if distinct.tz is None and not intraday and are_dates(wall):
        text = pa.array(wall.astype("datetime64[D]")).cast(pa.string())
    else:
        text = pc.binary_replace_slice(pa.array(wall).cast(pa.string()), 10, 11, "T")
    if distinct.tz is not None:
        which, offsets = pd.factorize((wall - distinct.to_numpy("datetime64[s]")) // MINUTE)
        spelled = [f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in offsets]
        text = pc.binary_join_element_wise(text, pa.array(spelled, pa.string()).take(which), "")
    return pd.Series(pd.array(text, dtype="str").take(codes, allow_fill=True), times.index, name=times.name)


def are_dates(wall: np.ndarray) -> bool:
    """Whether every time is a midnight."""
    return bool((wall == wall.astype("datetime64[D]")).all())


def weekday_of(days: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (days.astype("datetime64[D]").astype(np.int64) + 3) % 7


def wall_clock(times: pd.Series) -> np.ndarray:
    """What a local clock showed at `times`, as datetime64[us]."""
    return times.dt.tz_localize(None).to_numpy("datetime64[us]")


def instants(times: pd.Series) -> np.ndarray:
    """`times` as datetime64[us]: in UTC if they have a zone, and as they are otherwise."""
    return times.to_numpy("datetime64[us]")


def from_instants(values: np.ndarray, timezone: str | None) -> pd.Series:
    """The inverse of `instants`."""
    times = pd.Series(values.astype("datetime64[us]", copy=False), copy=False)
    return times.dt.tz_localize("UTC").dt.tz_convert(timezone) if timezone else times


def from_wall_clock(values: np.ndarray, timezone: str | None) -> pd.Series:
    """The inverse of `wall_clock`, taking the first of a repeated time and the next after a skipped one."""
    times = pd.Series(values.astype("datetime64[us]", copy=False))
    if timezone is None:
        return times
    return times.dt.tz_localize(timezone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def moved(times: pd.Series, step: Spacing, count: int) -> pd.Series:
    """`times` after `count` steps; days, weeks and months keep to the local clock."""
    if step.unit == "minute":
        return times + pd.Timedelta(minutes=step.count * count)
    unit = {"week": "weeks", "month": "months"}.get(step.unit, "days")
    moved = times.dt.tz_localize(None) + pd.DateOffset(**{unit: step.count * count})
    return from_wall_clock(moved.to_numpy(), zone_of(times))


def zone_of(times: pd.Series) -> str | None:
    return None if times.dt.tz is None else str(times.dt.tz)


def spell(moment: pd.Timestamp) -> str:
    """One time as a message shows it: by the local clock, and a midnight as its date."""
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00").removesuffix(" 00:00")
