"""From the times written in a file to the instants at which its periods start."""

import numpy as np
import pandas as pd

from foresail.data.reading.columns import ParsedSheet
from foresail.data.times import are_dates, from_wall_clock, instants, spell
from foresail.errors import ForesailError
from foresail.messages import Message


def own_zone(parts: list[ParsedSheet]) -> tuple[str | None, list[Message]]:
    """The zone of files for which the study gives none, and a note if that needs one.

    Times without an offset have no zone. Neither do dates, which some vendors write as local midnights.
    """
    stamps = [part.stamps for part in parts]
    stated = [each for each in stamps if each.utc is not None and not each.is_epoch]
    if not stated or all(are_dates(each.wall) for each in stamps):
        return None, []
    if len(stated) < len(stamps):
        raise ForesailError(
            "Some files give their times with a UTC offset and some without. Set data.timezone "
            "(--timezone) to the zone of the latter."
        )
    zones = {each.zone for each in stamps}
    zone = (zones.pop() if len(zones) == 1 else None) or "UTC"
    return zone, [Message("reading.utc")] if zone == "UTC" else []


def start_instants(
    part: ParsedSheet, codes: np.ndarray, zone: str | None, length: np.timedelta64
) -> np.ndarray:
    """When each row's period starts, in UTC if there is a `zone`; NaT for a filler in a skipped hour.

    `length` is that of a period if the stamps are at its end, and zero otherwise.
    """
    stamps = part.stamps
    if stamps.days is not None:
        length = np.timedelta64(0, "us")
    if zone is None:
        return stamps.wall - length if length else stamps.wall
    if stamps.utc is not None:
        return stamps.utc - length
    if not length and are_dates(stamps.wall):
        return instants(from_wall_clock(stamps.wall, zone))

    # Around a clock change, files differ: an end may be named by the clock of the period it closes or of the
    # next one, and numbered hours may follow the clock or count from midnight. The reading that fits wins.
    readings = [_localise(stamps.wall - length, part, codes, zone)]
    if length:
        readings.append(_localise(stamps.wall, part, codes, zone) - length)
    if stamps.days is not None:
        readings.append(instants(from_wall_clock(stamps.days, zone)) + (stamps.wall - stamps.days))
    has_values = np.any([np.nan_to_num(values) != 0 for values in part.values.values()], axis=0)
    best = readings[0]
    if len(readings) > 1:
        # One file may go one way in spring and the other in autumn, so each half year chooses for itself.
        halves = pd.factorize(stamps.wall.astype("datetime64[M]").astype(np.int64) // 6)[0]
        misfits = [_misfits(reading[has_values], codes[has_values]) for reading in readings]
        counts = np.array([np.bincount(halves[has_values], each, halves.max() + 1) for each in misfits])
        ranked = np.argsort(counts.sum(axis=1), kind="stable")
        best = np.choose(ranked[counts[ranked].argmin(axis=0)][halves], readings)
    if (skipped := np.isnat(best) & has_values).any():
        row = int(skipped.argmax())
        before = pd.Timestamp(stamps.wall[row] - np.timedelta64(2, "D")).tz_localize(zone)
        fixed = f"Etc/GMT{-round(before.utcoffset() / pd.Timedelta(hours=1)):+}"
        raise ForesailError(
            f"{part.where(row)}: {spell(pd.Timestamp(stamps.wall[row]))} never happened in {zone}, because "
            "the clocks went forward. If times mark the end of each period, set stamps: end (--stamps "
            f"end); if the file ignores summer time, set the timezone to {fixed}."
        )
    return best


def _misfits(moments: np.ndarray, codes: np.ndarray) -> np.ndarray:
    rows = pd.DataFrame({"code": codes, "moment": moments})
    return (rows["moment"].isna() | rows.duplicated()).to_numpy()


def _localise(wall: np.ndarray, part: ParsedSheet, codes: np.ndarray, zone: str) -> np.ndarray:
    """UTC instants, with NaT for a skipped time. Of a repeated time, the first in the file's direction is the
    earlier one."""
    times = pd.DatetimeIndex(wall)
    moments = times.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").to_numpy(
        "datetime64[us]", copy=True
    )
    unclear = np.flatnonzero(np.isnat(moments))
    if not len(unclear):
        return moments
    steps = np.diff(wall).view(np.int64)
    if (steps < 0).sum() > 4 * (steps > 0).sum():
        unclear = unclear[::-1]
    content = pd.util.hash_pandas_object(
        pd.DataFrame({name: each[unclear] for name, each in part.values.items()}), index=False
    )
    same_time = content.groupby([codes[unclear], wall[unclear]])
    # Where rows are there twice over, a copy of the first is not the second.
    copies = round(len(wall) / (len(wall) - _misfits(wall, codes).sum()) - 0.25)
    differ = same_time.transform("nunique") > 1
    later = np.where(differ, content != same_time.transform("first"), same_time.cumcount() >= copies)
    placed = times[unclear].tz_localize(zone, ambiguous=~later, nonexistent="NaT")
    moments[unclear] = placed.to_numpy("datetime64[us]")
    return moments
