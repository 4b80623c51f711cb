"""The figures of a forecasting page."""

from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd

from foresail.data.spacing import Spacing
from foresail.data.table import Table
from foresail.errors import ForesailError, suggest
from foresail.forecaster.distribution import BOUNDS, RANGES
from foresail.forecaster.drivers import Drivers
from foresail.report.charts import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, RED, Figure, axis, styled
from foresail.report.text import Text, number, percent
from foresail.report.wording import Wording, short

_SHADES = {80: "rgba(31,102,179,0.22)", 95: "rgba(31,102,179,0.10)"}
_HOVER = ",.6~r"
_MOST_DRIVERS = 7
_FULL_BAR = 0.05  # of the starting point, so that drivers which hardly matter do not fill the chart
_FAN_LINES: dict[str, tuple[str, int, str, dict[str, Any]]] = {
    "previous": ("page.previous", 3, GREEN, {"width": 1.5, "dash": "dot"}),
    "final": ("overrides.final", 4, ORANGE, {"width": 2.2}),
    "actual": ("page.actual", 1, INK, {"width": 1.4}),
    "forecast": ("page.forecast", 2, BLUE, {"width": 2.2}),
}


def forecast_figure(
    table: Table, forecast: pd.DataFrame, words: Wording, series: str | None = None
) -> Figure:
    """A series, by its id or label, or else the first, ready for `plotly.graph_objects.Figure`."""
    ids = list(forecast["series"].unique())
    names = {words.label(name): name for name in ids} | {name: name for name in ids}
    asked, schema = ids[0] if series is None else str(series), table.schema
    if asked not in names:
        raise ForesailError(f"There is no series '{asked}' in the forecast. {suggest(asked, names)}")
    ahead, title = forecast[forecast["series"] == names[asked]], words.label(names[asked])
    figure = fan_chart(history_before(table, ahead), ahead, words.with_unit(schema.target), words)
    title += f" ({words.t('shell.simulated_short')})" * schema.simulated
    figure["layout"] |= {"title": {"text": title}, "margin": {"t": 70}}
    if words.t.language != "en":  # a notebook's Plotly has only English names for the months
        pattern = "%Y-%m-%d %H:%M" if words.spacing.unit == "minute" else "%Y-%m-%d"
        figure["layout"]["xaxis"] |= {"tickformat": pattern, "hoverformat": pattern}
    return styled(figure)


def history_before(table: Table, ahead: pd.DataFrame) -> pd.Series:
    """By time, the actuals up to the origin of one series' forecast."""
    frame, first = table.frame, ahead.iloc[0]
    rows = frame[(frame["series"] == first["series"]) & (frame["time"] <= first["origin"])]
    return rows.set_index("time")[table.schema.target]


def steps_of_history(horizon: int, spacing: Spacing) -> int:
    """Enough to judge a forecast by, and no more."""
    return max(horizon * 3 // 2, min(2 * spacing.season, 4 * horizon), 24)


def fan_chart(
    history: pd.Series, ahead: pd.DataFrame, target: str, words: Wording, previous: pd.Series | None = None
) -> Figure:
    """`history` and `previous`, an earlier forecast, are by time."""
    recent, rows = history.tail(steps_of_history(len(ahead), words.spacing)), ahead.set_index("time")
    lines = {"actual": recent, "forecast": rows["forecast"]}
    for bound in BOUNDS:  # one step has no width, so its range fans out from the last value
        lines[bound] = pd.concat([recent.tail(1), rows[bound]]) if len(rows) == 1 else rows[bound]
    if "final" in rows and (rows["final"] != rows["forecast"]).any():
        lines["final"] = rows["final"]
    if previous is not None and len(shown := previous[recent.index[0] :]):
        lines["previous"] = shown
    return {"data": fan_traces(lines, words.t), "layout": over_time(target, rows.index)}


def fan_traces(lines: dict[str, pd.Series], t: Text) -> list[dict[str, Any]]:
    """Of `BOUNDS` and some of `_FAN_LINES`, each by time. A trace's `meta` says which it is."""
    traces: dict[str, dict[str, Any]] = {}
    for level in reversed(RANGES):
        name, high, low = t("page.range", level=level), lines[f"hi{level}"], lines[f"lo{level}"]
        edge = {"x": high.index, "mode": "lines", "line": {"width": 0}, "name": name, "legendgroup": name}
        traces[f"hi{level}"] = edge | {"y": high, "showlegend": False}
        traces[f"lo{level}"] = edge | {"y": low, "fill": "tonexty", "fillcolor": _SHADES[level]}
    for key, (name, rank, colour, style) in _FAN_LINES.items():
        if key in lines:
            traces[key] = line(lines[key].index, lines[key], t(name), colour, **style) | {"legendrank": rank}
    return [trace | {"meta": key} for key, trace in traces.items()]


def level_line(times: pd.Series, value: float, name: str) -> dict[str, Any]:
    """A trace that marks one value across `times`, with its name written on it."""
    level = line(times.iloc[[0, -1]], [value] * 2, name, RED, dash="dash", width=1.2)
    label = {"text": ["", name], "textposition": "top left", "textfont": {"color": RED}, "cliponaxis": False}
    return level | label | {"mode": "lines+text", "hoverinfo": "skip", "showlegend": False}


def line(x: Sized, y: Sized, name: str, colour: str, **style: Any) -> dict[str, Any]:
    mode = "lines+markers" if len(x) < 13 else "lines"
    return {"x": x, "y": y, "name": name, "mode": mode, "line": {"color": colour, **style}}


def over_time(title: str, times: pd.Series | pd.Index) -> dict[str, Any]:
    """The layout of lines over time."""
    zone = getattr(times.dtype, "tz", None)
    return _lines({"type": "date"} | (axis(str(zone)) if zone else {}), axis(short(title)))


def holiday_shades(days: pd.DatetimeIndex, intraday: bool, name: str) -> list[dict[str, Any]]:
    """Shapes behind the given days. A daily value is drawn at midnight, so its shade is centred there."""
    day = pd.Timedelta(days=1)
    starts = days if intraday else days - day / 2
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    shade |= {"fillcolor": "rgba(217,115,13,0.13)", "name": name, "legendgroup": name, "legendrank": 2000}
    return [shade | {"x0": start, "x1": start + day, "showlegend": not at} for at, start in enumerate(starts)]


def driver_bars(drivers: Drivers, words: Wording) -> Figure:
    """Each driver's mean effect, as a share of the starting point if that is positive."""
    effects = _largest(drivers, words).mean().sort_values(key=np.abs)
    relative = bool(drivers.start.min() >= 0 and drivers.start.mean() > 0)
    values = 100 * effects / drivers.start.mean() if relative else effects
    labels = [percent(each, 2, signed=True) if relative else number(each, 3, signed=True) for each in values]
    bars = {"type": "bar", "orientation": "h", "x": values, "y": range(len(values)), "hoverinfo": "skip"}
    bars["marker"] = {"color": [BLUE if value > 0 else ORANGE for value in values]}
    rows = {"tickvals": range(len(values)), "showgrid": False, "zeroline": False, "ticklabelstandoff": 6}
    low, high = min(values.min(), 0), max(values.max(), 0)
    spare = max(_FULL_BAR * (100 if relative else np.abs(drivers.start).mean()) - (high - low), 0) / 2
    scale = {"range": [low - spare, high + spare], "fixedrange": True}
    layout = {
        "xaxis": scale | {"showticklabels": False, "showgrid": False},
        "yaxis": rows | {"ticktext": [short(name, 26) for name in values.index], "fixedrange": True},
        "yaxis2": rows
        | {"ticktext": labels, "overlaying": "y", "matches": "y", "side": "right", "tickmode": "array"},
        "showlegend": False,
        "bargap": 0.45,
    }
    return {"data": [bars, {"yaxis": "y2"}], "layout": layout}


def driver_steps(drivers: Drivers, times: pd.Series, target: str, words: Wording) -> Figure:
    effects = _largest(drivers, words)
    bars = [
        {
            "type": "bar",
            "x": times,
            "y": effects.iloc[:, at],
            "name": short(name),
            "marker": {"color": colour},
        }
        for at, (name, colour) in enumerate(zip(effects, PALETTE, strict=False))
    ]
    layout = over_time(words.t("drivers.effect", target=short(target, 24)), times)
    return {"data": bars, "layout": layout | {"barmode": "relative", "bargap": 0.1}}


def error_by_step(by_step: pd.DataFrame, metric: str, naive: str, words: Wording) -> Figure:
    traces = [
        line(by_step["step"], by_step["error"], words.t("page.forecast"), BLUE),
        line(by_step["step"], by_step["naive_error"], naive, GREY),
    ]
    return {"data": traces, "layout": _lines(_step_axis(by_step, words), axis(metric, rangemode="tozero"))}


def coverage_by_step(by_step: pd.DataFrame, words: Wording) -> Figure:
    traces, promised = [], []
    for level, colour in zip(RANGES, (BLUE, GREY), strict=True):
        traces.append(
            line(by_step["step"], by_step[f"coverage{level}"], words.t("page.range", level=level), colour)
        )
        dashes = {"color": colour, "dash": "dot", "width": 1}
        promised.append(
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level, "line": dashes}
        )
    shares = axis(words.t("page.inside_axis"), range=[0, 102])
    return {"data": traces, "layout": _lines(_step_axis(by_step, words), shares) | {"shapes": promised}}


def error_by_day(by_day: pd.DataFrame, naive: str, words: Wording) -> Figure:
    days = [words.weekday(day) if day < 7 else words.t("page.holiday") for day in by_day.index]
    bars = [
        {"type": "bar", "x": days, "y": by_day[column], "name": name, "marker": {"color": colour}}
        for column, name, colour in (("error", words.t("page.forecast"), BLUE), ("naive_error", naive, GREY))
    ]
    return {"data": bars, "layout": _lines({"type": "category"}, axis("WAPE (%)"))}


def against_actual(rows: pd.DataFrame, target: str, words: Wording) -> Figure:
    """`rows` has actual and forecast, by time."""
    traces = [
        line(rows.index, rows["actual"], words.t("page.actual"), INK, width=1),
        line(rows.index, rows["forecast"], words.t("page.forecast"), BLUE, width=1.2),
    ]
    return {"data": traces, "layout": over_time(target, rows.index)}


def _lines(x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    layout = {"xaxis": x, "yaxis": y | {"hoverformat": _HOVER}, "hovermode": "x unified", "showlegend": True}
    return layout | {"legend": {"traceorder": "normal"}}


def _step_axis(by_step: pd.DataFrame, words: Wording) -> dict[str, Any]:
    return axis(words.step_axis(), **({"dtick": 1} if len(by_step) < 8 else {}))


def _largest(drivers: Drivers, words: Wording) -> pd.DataFrame:
    """Effects by step under their names, largest first, with the smallest of many summed."""
    ranked = sorted(drivers.effects.items(), key=lambda pair: -np.abs(pair[1]).mean())
    named = [(words.driver(driver), effect) for driver, effect in ranked]
    if len(named) > _MOST_DRIVERS + 1:
        rest = np.sum([effect for _, effect in named[_MOST_DRIVERS:]], axis=0)
        named[_MOST_DRIVERS:] = [(words.t("drivers.rest", count=len(named) - _MOST_DRIVERS), rest)]
    return pd.DataFrame(np.column_stack([effect for _, effect in named]), columns=[name for name, _ in named])
