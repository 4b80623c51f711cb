"""What an agent sees of the bars: windows of relative moves, scaled by their training range."""

import numpy as np
import pandas as pd

from foresail.data.spacing import Spacing
from foresail.data.table import Schema, Table
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers
from foresail.features.settings import Task
from foresail.trading.bars import Bars

CHANNELS = ("change", "gap", "above", "below", "activity")
VOLUME_DAYS = 250
_WIDTH = 8.0  # of the training range after scaling, which gives a typical day a size near 1


def moves_of(bars: Bars) -> Panel:
    """`CHANNELS` in logarithms: the close and the open against the last close, the high and low beyond the day's
    open and close, and the volume against its past year. A halted day has only its change."""
    close = np.log(bars.close)
    before = np.append(close[0], close[:-1])
    opening, high, low, volume = (
        np.log(np.where(bars.halted | (values <= 0), np.nan, values))
        for values in (bars.open, bars.high, bars.low, bars.volume)
    )
    moves = (
        close - before,
        np.append(0, (opening - before)[1:]),
        np.maximum(high - np.maximum(opening, close), 0),
        np.maximum(np.minimum(opening, close) - low, 0),
        volume - pd.Series(volume).rolling(VOLUME_DAYS, min_periods=1).mean().to_numpy(),
    )
    columns = {name: np.nan_to_num(values) for name, values in zip(CHANNELS, moves, strict=True)}
    frame = pd.DataFrame({"series": "stock", "time": bars.dates.astype("datetime64[us]"), **columns})
    schema = Schema(target=CHANNELS[0], past=CHANNELS[1:], spacing=Spacing(unit="market_day"))
    return Panel.of(Table(frame, schema), Task(horizon=1, season=1))


def windows_of(moves: Panel, scalers: Scalers, length: int) -> np.ndarray:
    """[N, length, channels] for every day, oldest bar first.

    Each channel is min-max scaled, and then shifted so that no move stays 0. Nothing exceeds the training range's
    width, however wild a later day is.
    """
    days = np.maximum(np.arange(len(moves.target))[:, None] + np.arange(1 - length, 1), 0)
    columns = np.column_stack([moves.target, *moves.inputs.values()])
    return (np.clip(columns / scalers.span[0], -1, 1) * _WIDTH).astype(np.float32)[days]
