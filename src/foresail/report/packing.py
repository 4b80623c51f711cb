"""The numbers of every series, packed so that a page can hold tens of thousands. static/series.js unpacks them."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foresail.forecaster.distribution import BOUNDS
from foresail.report.charts import clock
from foresail.report.figures import steps_of_history
from foresail.report.findings import Findings

_BLOCK = 256  # series that are compressed together, and unpacked when one of them is shown
_DIGITS, _MOST_DIGITS, _MOST_DECIMALS = 4, 14, 20  # JavaScript counts exactly to 15 digits


@dataclass(frozen=True)
class Packed:
    """Arrays are [S, slots]: the total and then the series by size, over their recent steps and their horizon."""

    findings: Findings
    scores: pd.DataFrame
    """By series, its backtest's figures in percent."""

    def json(self) -> dict[str, Any]:
        findings, names = self.findings, self.names
        decimals = self._decimals()
        scale = 10.0 ** decimals[:, None]
        columns = {name: _blocks(self._line(name) * scale) for name in self.lines}
        columns["time"] = _blocks(np.where(self._ticks >= 0, self._used.searchsorted(self._ticks), np.nan))
        columns["decimals"] = _blocks(decimals[:, None])
        columns["scores"] = _blocks(10 * self.scores.reindex(names).to_numpy())
        return {
            "names": names.tolist(),
            "labels": ["" if (label := findings.label(name)) == name else label for name in names],
            "times": [clock(time) for time in self.times],
            "moments": [findings.words.moment(time) for time in self.times],
            "block": _BLOCK,
            "columns": columns,
        }

    @cached_property
    def names(self) -> pd.Index:
        total, names = self.findings.total, self.findings.sizes.index
        return names.insert(0, total) if total else names

    @property
    def lines(self) -> list[str]:
        findings = self.findings
        held = {"final": "final" in findings.forecast, "previous": len(findings.previous) > 0}
        return ["actual", "forecast", *BOUNDS, *filter(held.get, held)]

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        return self.findings.panel.timeline[self._used]

    @cached_property
    def _past(self) -> int:
        return steps_of_history(self.findings.horizon, self.findings.words.spacing)

    @cached_property
    def _rows(self) -> np.ndarray:
        """Of the panel, or -1 before a series began. The total has those of its oldest series."""
        findings, panel = self.findings, self.findings.panel
        series = findings.names.get_indexer(self.names)
        if findings.total:
            summed = findings.names.get_indexer(findings.aggregates.summed)
            series[0] = summed[(panel.last - panel.first)[summed].argmax()]
        rows = panel.last[series, None] + np.arange(1 - self._past, panel.task.horizon + 1)
        return np.where(rows >= panel.first[series, None], rows, -1)

    @cached_property
    def _ticks(self) -> np.ndarray:
        return np.where(self._rows >= 0, self.findings.panel.tick[self._rows], -1)

    @cached_property
    def _used(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self._ticks[self._ticks >= 0]))

    @cached_property
    def _issued(self) -> tuple[np.ndarray, np.ndarray]:
        """The series and the slot of each row of the forecast."""
        rows = self.findings.forecast
        return self._positions(rows), rows["step"].to_numpy() + self._past - 1

    def _positions(self, rows: pd.DataFrame) -> np.ndarray:
        codes, names = pd.factorize(rows["series"])
        return self.names.get_indexer(names)[codes]

    def _line(self, name: str) -> np.ndarray:
        findings, past, values = self.findings, self._past, np.full(self._rows.shape, np.nan)
        if name == "actual":
            rows = self._rows[:, :past]
            values[:, :past] = np.where(rows >= 0, findings.panel.target[rows], np.nan)
        elif name == "previous":
            self._place_previous(values)
        else:
            values[self._issued] = findings.forecast[name]
        if findings.total:
            values[0] = self._total(name).reindex(findings.panel.timeline[self._ticks[0]])
            values[0, self._ticks[0] < 0] = np.nan
        if name in BOUNDS and findings.horizon == 1:  # as in `fan_chart`
            values[:, past - 1] = self._line("actual")[:, past - 1]
        return values

    def _total(self, name: str) -> pd.Series:
        findings, total = self.findings, self.names[0]
        if name == "previous":
            return findings.issued(total, findings.previous)
        return (findings.history(total) if name == "actual" else findings.ahead(total).set_index("time"))[
            name
        ]

    def _place_previous(self, values: np.ndarray) -> None:
        rows, timeline = self.findings.previous, self.findings.panel.timeline
        # One key for a series and a time, which never falls from one slot to the next.
        stride = len(timeline) + 1
        keys = (stride * np.arange(len(values))[:, None] + self._ticks).ravel()
        series, ticks = self._positions(rows), timeline.get_indexer(rows["time"])
        wanted = stride * series + ticks
        slots = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        found = (keys[slots] == wanted) & (series >= 0) & (ticks >= 0)
        values.flat[slots[found]] = rows.get("final", rows["forecast"]).to_numpy()[found]

    def _decimals(self) -> np.ndarray:
        """[S] enough for `_DIGITS` figures of a series' upper range."""
        reach = np.fmax(np.abs(self._line("lo80")), np.abs(self._line("hi80")))
        largest = np.fmax.reduce(np.fmax(reach, np.abs(self._line("actual"))), axis=1)
        usual = np.nanmean(reach, axis=1)
        usual, largest = (1 + np.floor(np.log10(np.where(each > 0, each, 1))) for each in (usual, largest))
        return np.minimum(np.clip(_DIGITS - usual, 0, _MOST_DECIMALS), _MOST_DIGITS - largest)


def _blocks(values: np.ndarray) -> list[str]:
    return [_compressed(values[start : start + _BLOCK].ravel()) for start in range(0, len(values), _BLOCK)]


def _compressed(values: np.ndarray) -> str:
    """Rounded `values` in few bytes, which is what their changes take.

    A change of n has the code 2n + 1, or -2n if it is negative, and a blank has 0. The first byte says how many
    bytes a code has. Then come the lowest bytes of all the codes, then the next, as the higher ones compress well.
    """
    present, codes = np.isfinite(values), np.zeros(len(values), "<u8")
    changes = np.diff(values[present].round().astype(np.int64), prepend=0)
    codes[present] = np.where(changes < 0, -2 * changes, 2 * changes + 1)
    width = int(codes.max()).bit_length() // 8 + 1
    planes = codes.view(np.uint8).reshape(-1, 8)[:, :width].T
    return base64.b64encode(zlib.compress(bytes([width]) + planes.tobytes(), level=3)).decode()
