"""Small still pictures for each model's MLflow run. Matplotlib would take longer than all of the report."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.report.charts import BLUE, INK, PALETTE
from foresail.report.pictures import round_levels
from foresail.report.shell import template

_TICKS = 5

_MAX_POINTS = 1500
_LEFT, _RIGHT, _TOP, _BOTTOM = 130, 950, 60, 310  # of the axes, in the template's pixels


class _Words(NamedTuple):
    title: str
    note: str
    across: str
    up: str


def backtest_plot(forecasts: pd.DataFrame, model: str, series: str, quantity: str) -> str:
    """SVG of one model's newest forecast for each time of one series, against the actual."""
    rows = forecasts.sort_values(["time", "origin"]).drop_duplicates("time", keep="last").tail(_MAX_POINTS)
    lines = {"actual": (rows["actual"], INK), "forecast": (rows["forecast"], BLUE)}
    times = pd.Index(rows["time"])
    pattern = "%Y-%m-%d" if (times == times.normalize()).all() else "%Y-%m-%d %H:%M"
    marks = {times.asi8[at]: times[at].strftime(pattern) for at in _spaced(len(times))}
    steps = " to ".join(map(str, dict.fromkeys([rows["step"].min(), rows["step"].max()])))
    words = _Words(
        title=f"{model}: backtest of {series}",
        note=f"Each time shows the last forecast that was made for it, {steps} step(s) ahead.",
        across="Time that was forecast" + (f" ({times.tz})" if times.tz else ""),
        up=quantity,
    )
    return _svg(words, times.asi8, marks, lines, rows[["lo80", "hi80"]].to_numpy())


def loss_plot(curves: dict[str, list[float]], model: str, step: str) -> str:
    """`step` is what the losses are counted in, such as epochs."""
    rounds = np.arange(1, max(map(len, curves.values())) + 1)
    lines = {
        name.replace("_", " "): (losses, PALETTE[at % len(PALETTE)])
        for at, (name, losses) in enumerate(curves.items())
    }
    marks = {each: str(each) for each in rounds[_spaced(len(rounds))]}
    words = _Words(
        title=f"{model}: loss while training",
        note="In the backtest's first fit. Lower is better, but two models' losses cannot be compared.",
        across=step,
        up="Loss, on the model's own scale",
    )
    return _svg(words, rounds, marks, lines, np.empty((0, 2)))


def _svg(
    words: _Words, x: np.ndarray, marks: dict[int, str], lines: dict[str, tuple], band: np.ndarray
) -> str:
    """`lines` are values and a colour by name, `marks` label some of `x`, and `band` is [len(x) or 0, 2]."""
    shown = np.concatenate([band.ravel(), *(values for values, _ in lines.values())])
    shown = shown[np.isfinite(shown)]
    levels = round_levels(shown.min(), shown.max()) if len(shown) else round_levels(0, 0)

    def across(values: np.ndarray) -> np.ndarray:
        return np.interp(values, x[[0, -1]], (_LEFT, _RIGHT)).round().astype(int)

    def up(values: np.ndarray) -> np.ndarray:
        return np.interp(values, levels[[0, -1]], (_BOTTOM, _TOP)).round().astype(int)

    def points(values: np.ndarray) -> list[str]:
        at = np.flatnonzero(np.isfinite(values))
        return list(map("{},{}".format, across(x[at]).tolist(), up(np.asarray(values)[at]).tolist()))

    return template("plot.svg").render(
        words=words,
        top=_TOP,
        left=_LEFT,
        right=_RIGHT,
        bottom=_BOTTOM,
        marks=zip(across(np.array(list(marks))), marks.values(), strict=True),
        levels=zip(up(levels), (f"{level:,.12g}" for level in levels), strict=True),
        band=" ".join(points(band[:, 0]) + points(band[:, 1])[::-1]),
        lines=[(name, " ".join(points(values)), colour) for name, (values, colour) in lines.items()],
    )


def _spaced(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _TICKS)).round().astype(int)
