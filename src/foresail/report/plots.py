"""Small still pictures for each model's MLflow run."""

import io
import warnings

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

_MAX_POINTS = 1500


def backtest_plot(forecasts: pd.DataFrame, title: str) -> str:
    """SVG of one model's newest forecast for each time, against the actual, for the first series."""
    rows = forecasts[forecasts["series"] == forecasts["series"].iloc[0]]
    rows = rows.drop_duplicates("time", keep="last").sort_values("time").tail(_MAX_POINTS)
    times = rows["time"].dt.tz_localize(None)
    figure = Figure(figsize=(10, 3.5))
    axes = figure.subplots()
    axes.fill_between(times, rows["lo80"], rows["hi80"], alpha=0.25, linewidth=0, label="80% range")
    axes.plot(times, rows["actual"], color="black", linewidth=1, label="actual")
    axes.plot(times, rows["forecast"], linewidth=1, label="forecast")
    axes.set_ylabel(rows["series"].iloc[0], parse_math=False)
    return _svg(figure, title)


def loss_plot(curves: dict[str, list[float]], title: str) -> str:
    figure = Figure(figsize=(6, 3.5))
    axes = figure.subplots(subplot_kw={"xlabel": "epoch or round"})
    for name, losses in curves.items():
        axes.plot(range(1, len(losses) + 1), losses, label=name.replace("_", " "))
    return _svg(figure, title)


def _svg(figure: Figure, title: str) -> str:
    figure.axes[0].set_title(title, parse_math=False)
    figure.axes[0].legend(loc="upper right")
    figure.subplots_adjust(bottom=0.15)
    text = io.StringIO()
    # The browser's fonts have the Korean letters that Matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(text, format="svg")
    return text.getvalue()
