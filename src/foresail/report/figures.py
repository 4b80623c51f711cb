"""The figures of a forecasting page."""

from typing import Any

import numpy as np
import pandas as pd

from foresail.data.table import Table
from foresail.errors import ForesailError, suggest
from foresail.forecaster.distribution import RANGES
from foresail.forecaster.drivers import Drivers
from foresail.report.charts import BLUE, GREY, INK, ORANGE, PALETTE, Figure, axis, styled
from foresail.report.text import Language, Text, number, percent
from foresail.report.wording import Wording, short

_SHADES = {80: "rgba(31,102,179,0.22)", 95: "rgba(31,102,179,0.10)"}
_HOVER = ",.6~r"
_MOST_DRIVERS = 7


def forecast_figure(
    table: Table, forecast: pd.DataFrame, series: str | None = None, language: Language = "en"
) -> Figure:
    """One series' recent history and forecast, by default the first, ready for `plotly.graph_objects.Figure`."""
    words, schema = Wording(Text(language), table.schema.spacing), table.schema
    names = list(forecast["series"].unique())
    name = names[0] if series is None else str(series)
    if name not in names:
        raise ForesailError(f"There is no series '{name}' in the forecast. {suggest(name, names)}")
    ahead = forecast[forecast["series"] == name]
    figure = fan_chart(history_before(table, ahead), ahead, schema.target, words)
    title = f"{name} ({words.t('shell.simulated_short')})" if schema.simulated else name
    figure["layout"] |= {"title": {"text": title}, "margin": {"t": 70}}
    return styled(figure)


def history_before(table: Table, ahead: pd.DataFrame) -> pd.DataFrame:
    """time and actual, up to the origin of one series' forecast."""
    frame, first = table.frame, ahead.iloc[0]
    rows = frame[(frame["series"] == first["series"]) & (frame["time"] <= first["origin"])]
    return pd.DataFrame({"time": rows["time"], "actual": rows[table.schema.target]})


def fan_chart(history: pd.DataFrame, ahead: pd.DataFrame, target: str, words: Wording) -> Figure:
    """`history` has time and actual. Enough of it is shown to judge the forecast by, and no more."""
    t, lone = words.t, len(ahead) == 1
    recent = history.tail(max(len(ahead) * 3 // 2, min(2 * words.spacing.season, 4 * len(ahead)), 24))
    ranged = ahead
    if lone:  # one step has no width, so its range fans out from the last value
        last = recent.iloc[-1]
        ranged = pd.DataFrame(
            [dict.fromkeys(ahead, last["actual"]) | {"time": last["time"]}, ahead.iloc[0].to_dict()]
        )
    traces: list[dict[str, Any]] = []
    for level in reversed(RANGES):
        name = t("page.range", level=level)
        edge = {"x": ranged["time"], "mode": "lines", "line": {"width": 0}, "name": name, "legendgroup": name}
        traces.append(edge | {"y": ranged[f"hi{level}"], "showlegend": False})
        traces.append(edge | {"y": ranged[f"lo{level}"], "fill": "tonexty", "fillcolor": _SHADES[level]})
    traces.append(
        line(recent["time"], recent["actual"], t("page.actual"), INK, width=1.4) | {"legendrank": 1}
    )
    traces.append(
        line(ahead["time"], ahead["forecast"], t("page.forecast"), BLUE, width=2.2) | {"legendrank": 2}
    )
    if "final" in ahead and (ahead["final"] != ahead["forecast"]).any():
        traces.insert(-2, line(ahead["time"], ahead["final"], t("overrides.final"), ORANGE, width=2.2))
    return {"data": traces, "layout": over_time(target, ahead["time"])}


def line(x: pd.Series, y: pd.Series, name: str, colour: str, **style: Any) -> dict[str, Any]:
    mode = "lines+markers" if len(x) < 13 else "lines"
    return {"x": x, "y": y, "name": name, "mode": mode, "line": {"color": colour, **style}}


def over_time(title: str, times: pd.Series | pd.Index) -> dict[str, Any]:
    """The layout of lines over time."""
    zone = getattr(times.dtype, "tz", None)
    return _lines(axis(str(zone or ""), type="date"), axis(short(title)))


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
    layout = {
        "xaxis": {"showticklabels": False, "showgrid": False, "fixedrange": True},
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
    rows = rows.reset_index()
    traces = [
        line(rows["time"], rows["actual"], words.t("page.actual"), INK, width=1),
        line(rows["time"], rows["forecast"], words.t("page.forecast"), BLUE, width=1.2),
    ]
    return {"data": traces, "layout": over_time(target, rows["time"])}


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
