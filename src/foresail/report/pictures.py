"""A figure as a still picture of a few kilobytes, for templates/picture.html. It knows the traces that pages use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foresail.report.charts import PALETTE, Figure
from foresail.report.text import number

Trace = dict[str, Any]

_SIDE = 1000  # of the square that marks are drawn in, which the page stretches to fit
_MOST_POINTS = 500
_TICKS = 5
_DAY = 86_400
_WAYS = {"yaxis": "↓", "xaxis": "→"}
_DASHES = {"dot": "2 3", "dash": "6 4"}


class Mark(NamedTuple):
    path: str
    colour: str
    kind: str
    """area, line or bars"""
    width: float = 0
    dashes: str = ""


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def grids(figure: Figure) -> list[Grid]:
    """A table for each heatmap and surface."""
    tables = []
    for trace in _shown(figure):
        if "z" in trace:
            axes = figure["layout"].get("scene", figure["layout"])
            across, up = (trace.get(side) or axes[f"{side}axis"]["ticktext"] for side in "xy")
            title = " · ".join(f"{axes[axis]['title']['text']} {way}" for axis, way in _WAYS.items())
            cells = zip(up, np.array(trace["z"], float), strict=True)
            rows = [[name, *(_cell(trace, value) for value in row)] for name, row in cells]
            tables.append(Grid(title, [trace.get("name", ""), *across], rows[::-1]))
    return tables


def _cell(trace: Trace, value: float) -> str:
    """As Plotly writes it, where the trace has a template such as `%{z:.0f}%`."""
    if "texttemplate" in trace and np.isfinite(value):
        return str(trace["texttemplate"]).removeprefix("%").format(z=value)
    return number(value, 3)


def round_levels(low: float, high: float) -> np.ndarray:
    """A few multiples of 1, 2 or 5 times a power of ten, which enclose `low` and `high`."""
    least = (high - low or abs(high) or 1) / _TICKS
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    return step * np.arange(np.floor(low / step), np.floor(high / step) + 2)


@dataclass(frozen=True)
class Axis:
    settings: dict[str, Any]
    values: pd.Index
    """Those of all its traces."""
    role: str = ""
    """Of an axis with bars: they stand in `slots` along one, and their `lengths` run along the other."""

    @cached_property
    def categories(self) -> pd.Index | None:
        return self.values.unique() if self.values.inferred_type == "string" else None

    def numbers(self, values: Any) -> np.ndarray:
        if self.categories is not None:
            return self.categories.get_indexer(values).astype(float)
        if self.settings.get("type") == "date":
            return np.array(
                (pd.DatetimeIndex(values).tz_localize(None) - pd.Timestamp(0).as_unit("s")).total_seconds()
            )
        numbers = np.array(values, float)
        return np.log10(numbers) if self.settings.get("type") == "log" else numbers

    @cached_property
    def distinct(self) -> np.ndarray:
        numbers = self.numbers(self.values)
        return np.unique(numbers[np.isfinite(numbers)]) if np.isfinite(numbers).any() else np.zeros(1)

    @property
    def slot(self) -> float:
        return np.median(np.diff(self.distinct)) if len(self.distinct) > 1 else 1.0

    @cached_property
    def ends(self) -> tuple[float, float]:
        low, high = self.distinct[[0, -1]]
        if self.role == "lengths" or self.settings.get("rangemode") == "tozero":
            low, high = min(low, 0), max(high, 0)
        margin = self.slot / 2 if self.role == "slots" else 0.02 * (high - low or abs(high) or 1)
        return self.settings.get("range", (low - margin, high + margin))

    def place(self, numbers: np.ndarray) -> np.ndarray:
        low, high = self.ends
        return (_SIDE * (numbers - low) / (high - low or 1)).round()

    @property
    def title(self) -> str:
        return self.settings.get("title", {}).get("text", "")

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        """Each label, and how far along it stands in percent."""
        settings = self.settings
        if not (settings.get("showticklabels", True) and settings.get("visible", True)):
            return []
        if "ticktext" in settings or self.categories is not None:
            labels = list(settings["ticktext"] if self.categories is None else self.categories)
            at = np.arange(len(labels))
        elif settings.get("type") == "date":
            at, labels = self._dates()
        elif settings.get("type") == "log":
            levels = [float(f"{each:.1g}") for each in np.logspace(*self.ends, _TICKS + 1)]
            at, labels = np.log10(levels), [f"{level:,.12g}" for level in levels]
        else:
            at = round_levels(*self.ends)
            labels = [f"{level:,.12g}" for level in at]
        shares = zip(100 * self.place(at) / _SIDE, labels, strict=True)
        return [(share, label) for share, label in shares if 0 <= share <= 100]

    def _dates(self) -> tuple[np.ndarray, list[str]]:
        at = np.quantile(self.distinct, [0.12, 0.5, 0.88], method="nearest")
        by_day = np.ptp(self.distinct) > 6 * _DAY or not (self.distinct % _DAY).any()
        at = np.unique(_DAY * (at / _DAY).round() if by_day else at)
        return at, list(
            pd.DatetimeIndex(at.astype(np.int64).astype("datetime64[s]")).strftime(
                "%Y-%m-%d" if by_day else "%m-%d %H:%M"
            )
        )


@dataclass(frozen=True)
class Picture:
    """Of lines, bands, markers and bars. A figure with a menu shows its first view."""

    figure: Figure

    @cached_property
    def x(self) -> Axis:
        return self._axis("x")

    @cached_property
    def y(self) -> Axis:
        return self._axis("y")

    @property
    def right(self) -> list[tuple[float, str]]:
        """The labels of a second vertical axis."""
        settings = self.figure["layout"].get("yaxis2")
        return Axis(settings, self.y.values, self.y.role).ticks if settings else []

    @property
    def legend(self) -> list[tuple[str, str]]:
        """Names and colours."""
        layout = self.figure["layout"]
        entries = [
            (each, _colour(each, at)) for at, each in enumerate(_shown(self.figure)) if len(each.get("x", ()))
        ]
        entries += [(each, each.get("fillcolor")) for each in layout.get("shapes", ())]
        entries.sort(key=lambda entry: entry[0].get("legendrank", 1000))
        return [
            (each["name"], colour)
            for each, colour in entries
            if each.get("name") and (each.get("showlegend", True) or "textposition" in each)
        ]

    @property
    def marks(self) -> list[Mark]:
        shapes = [self._shape(shape) for shape in self.figure["layout"].get("shapes", ())]
        return [*shapes, *self._bars(), *self._lines()]

    @cached_property
    def _traces(self) -> list[Trace]:
        """Those with points, each with its colour."""
        return [
            trace | {"colour": _colour(trace, at)}
            for at, trace in enumerate(_shown(self.figure))
            if pd.notna(pd.Index(trace.get("x", []))).any()
        ]

    @property
    def _bar_traces(self) -> list[Trace]:
        return [trace for trace in self._traces if trace.get("type") == "bar"]

    @property
    def _sides(self) -> str:
        """That along which bars stand, and that of their lengths."""
        return "yx" if any(trace.get("orientation") == "h" for trace in self._traces) else "xy"

    @cached_property
    def _stacks(self) -> tuple[np.ndarray, np.ndarray]:
        """[traces, bars] where each bar starts and ends."""
        lengths = np.nan_to_num(np.array([trace[self._sides[1]] for trace in self._bar_traces], float))
        if self.figure["layout"].get("barmode") != "relative":
            return 0 * lengths, lengths
        ends = np.where(lengths > 0, lengths.clip(min=0).cumsum(axis=0), lengths.clip(max=0).cumsum(axis=0))
        return ends - lengths, ends

    def _axis(self, side: str) -> Axis:
        settings = self.figure["layout"].get(f"{side}axis", {})
        if self._bar_traces and side == self._sides[1]:
            return Axis(settings, pd.Index(self._stacks[1].ravel()), "lengths")
        parts = [pd.Index(trace[side]) for trace in self._traces if f"{side}axis" not in trace] or [
            pd.Index([])
        ]
        return Axis(settings, parts[0].append(parts[1:]), "slots" if self._bar_traces else "")

    def _shape(self, shape: dict[str, Any]) -> Mark:
        if shape["type"] == "rect":
            left, right = self.x.place(self.x.numbers([shape["x0"], shape["x1"]])).clip(0, _SIDE)
            return Mark(f"M{left:.0f} 0H{right:.0f}V{_SIDE}H{left:.0f}", shape["fillcolor"], "area")
        level = self.y.place(self.y.numbers([shape["y0"]]))[0]
        return Mark(f"M0 {level:.0f}H{_SIDE}", shape["line"]["color"], "line", 1, _DASHES["dot"])

    def _bars(self) -> Iterator[Mark]:
        if not (traces := self._bar_traces):
            return
        slots, lengths = (getattr(self, side) for side in self._sides)
        spell = "M{0:.0f} {1:.0f}V{2:.0f}" if self._sides == "xy" else "M{1:.0f} {0:.0f}H{2:.0f}"
        abreast = 1 if self.figure["layout"].get("barmode") == "relative" else len(traces)
        every = 1 + len(slots.distinct) // _MOST_POINTS
        width = 0.7 * every * slots.slot / abreast
        for at, (trace, *ends) in enumerate(zip(traces, *self._stacks, strict=True)):
            centres = slots.numbers(trace[self._sides[0]]) + (at % abreast - (abreast - 1) / 2) * width
            bars = np.column_stack([slots.place(centres), *map(lengths.place, ends)])
            colours = np.broadcast_to(trace.get("marker", {}).get("color", trace["colour"]), len(bars))
            for colour in np.unique(colours):
                own = bars[(colours == colour) & (bars[:, 1] != bars[:, 2])][::every]
                path = "".join(spell.format(*bar) for bar in own)
                yield Mark(path, colour, "bars", round(_SIDE * width / np.ptp(slots.ends), 1))

    def _lines(self) -> Iterator[Mark]:
        before = np.empty((0, 2))
        for trace in self._traces:
            if trace.get("type") == "bar":
                continue
            up = Axis(self.figure["layout"]["yaxis2"], self.y.values) if "yaxis" in trace else self.y
            points = np.column_stack(
                [self.x.place(self.x.numbers(trace["x"])), up.place(up.numbers(trace["y"]))]
            )
            style = trace.get("line", {})
            if "markers" in trace["mode"]:
                dots = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
                yield Mark("".join(f"M{x:.0f} {y:.0f}h0" for x, y in dots), trace["colour"], "line", 6)
            points = _thinned(points)
            if style.get("shape") == "hv":
                points = np.column_stack([points[:, 0].repeat(2)[1:], points[:, 1].repeat(2)[:-1]])
            if "fill" in trace:
                outline = np.vstack([points, before[::-1]])
                yield Mark(_path(outline[np.isfinite(outline).all(axis=1)]), trace["colour"], "area")
            elif "lines" in trace["mode"] and (width := style.get("width", 2)):
                yield Mark(_path(points), trace["colour"], "line", width, _DASHES.get(style.get("dash"), ""))
            before = points


def _shown(figure: Figure) -> list[Trace]:
    return [trace for trace in figure["data"] if trace.get("visible", True)]


def _colour(trace: Trace, position: int) -> str:
    own = trace.get("fillcolor") or trace.get("line", {}).get("color") or trace.get("marker", {}).get("color")
    return own if isinstance(own, str) else PALETTE[position % len(PALETTE)]


def _thinned(points: np.ndarray) -> np.ndarray:
    """The highest and lowest of each stretch, and the gaps, so that a long line keeps its outline."""
    if len(points) <= _MOST_POINTS:
        return points
    heights = pd.Series(points[:, 1]).dropna()
    stretches = heights.groupby(heights.index * (_MOST_POINTS // 2) // len(points))
    gaps = np.flatnonzero(np.isnan(points[:, 1]))
    return points[
        np.unique([0, *stretches.idxmin(), *stretches.idxmax(), *gaps, len(points) - 1]).astype(int)
    ]


def _path(points: np.ndarray) -> str:
    """SVG's commands for a line through `points`, broken where one is blank."""
    present = np.flatnonzero(np.isfinite(points).all(axis=1))
    runs = np.split(points[present].astype(int), np.flatnonzero(np.diff(present) > 1) + 1)
    return "".join(
        f"M{run[0, 0]} {run[0, 1]}l0 0"
        + "".join(f" {x} {y}" for x, y in np.diff(run, axis=0)).replace(" -", "-")
        for run in runs
        if len(run)
    )
