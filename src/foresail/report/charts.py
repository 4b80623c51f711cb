"""Plotly figures as plain dictionaries, which skip `graph_objects`' slow validation, in one style."""

import html
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from foresail.report.text import Text

Figure = dict[str, Any]
"""`{"data": [traces], "layout": {...}}`, whose values may be arrays, Series and times."""

INK, BLUE, ORANGE, GREEN, RED, GREY = "#1c2733", "#1f66b3", "#d9730d", "#23835a", "#c23b32", "#8793a0"
PALETTE = (BLUE, ORANGE, GREEN, "#8456b8", RED, "#1596a5", "#a3822a", GREY)

_AXIS = {
    "automargin": True,
    "gridcolor": "#e9edf1",
    "zerolinecolor": "#c5cdd6",
    "title": {"standoff": 8},
    "exponentformat": "none",
    "separatethousands": True,
}
_STYLE = {
    "font": {
        "family": 'system-ui, "Malgun Gothic", "Noto Sans CJK KR", sans-serif',
        "size": 12,
        "color": INK,
    },
    "colorway": PALETTE,
    "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def styled(figure: Figure) -> Figure:
    """`figure` in the common style and in JSON's types, with times by the local clock.

    Plotly reads tags in any label, so every string is escaped unless it is `Markup`.
    """
    return _plain(figure | {"layout": {"template": {"layout": _STYLE}, **figure.get("layout", {})}})


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **settings}


def clock(time: date) -> str:
    """As Plotly reads times, by the local clock."""
    return time.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def is_zoomable(figure: Figure) -> bool:
    """Whether it runs along a horizontal axis, and so is no ranking, map or surface."""
    return all("z" not in trace and trace.get("orientation") != "h" for trace in figure["data"])


def plotly_locale(t: Text) -> dict[str, Any]:
    """Plotly's own words and ways to write a date."""
    months, days = t("chart.months").split(), t("time.weekdays").split()
    days = days[-1:] + days[:-1]  # its week starts on Sunday
    patterns = {key: t(f"chart.{key}") for key in ("year", "month", "dayMonth", "dayMonthYear")}
    tips = ("chart.zoom_tip", "chart.legend_tip", "chart.trace")
    return {
        "format": patterns | {"months": months, "shortMonths": months, "days": days, "shortDays": days},
        "dictionary": {Text("en")(key): t(key) for key in tips},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return str(value) if isinstance(value, Markup) else html.escape(value, quote=False)
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, float | np.floating):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    if isinstance(value, date):
        return None if value is pd.NaT else clock(value)
    if isinstance(value, np.generic):
        return _plain(pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item())
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index):
        return [_plain(each) for each in value]
    return value
