"""The figures of a trading page."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from foresail.report.charts import BLUE, GREEN, GREY, INK, ORANGE, RED, Figure, axis
from foresail.report.figures import line, over_time
from foresail.report.text import Text, percent
from foresail.report.trading.findings import Findings
from foresail.trading.agent import state_maps
from foresail.trading.settings import BUY_AND_HOLD, CASH, THRESHOLD

_MOST_POINTS = 800
_BAND = "rgba(31,102,179,0.12)"
_OTHERS = "rgba(35,131,90,0.45)"


def equity_curves(findings: Findings, t: Text) -> Figure:
    """As multiples of the capital. The agents that were not selected are drawn thin."""
    equity = findings.equity / findings.settings.capital
    equity = equity.iloc[:: -(1 + len(equity) // _MOST_POINTS)].iloc[::-1].round(4)
    times, chosen = equity.index, equity[findings.selected]

    def curve(name: str, colour: str, **style: Any) -> dict[str, Any]:
        return line(times, equity[name].mean(axis=1).round(4), t(f"trading.{name}"), colour, **style)

    edge = {"x": times, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    traces = [
        edge | {"y": chosen.max(axis=1)},
        edge | {"y": chosen.min(axis=1), "fill": "tonexty", "fillcolor": _BAND},
        curve(findings.selected, BLUE, width=2.4) | {"zorder": 2},
        curve(BUY_AND_HOLD, INK, width=1.8) | {"zorder": 1},
        curve(THRESHOLD, ORANGE, width=1.3),
        curve(CASH, GREY, width=1.2, dash="dot"),
    ]
    if others := findings.agents[1:]:  # under one entry, which leaves room for the chart on a phone
        group = {"legendgroup": "others", "showlegend": False}
        traces += [curve(name, _OTHERS, width=1) | group for name in others]
        key = {"x": [None], "y": [None], "name": t("trading.others"), "showlegend": True}
        traces.append(traces[-1] | key)
    layout = over_time(t("trading.multiple"), times)
    wide = equity.max(axis=None) > 5 * equity.min(axis=None)
    layout["yaxis"] |= {
        "type": "log" if wide else "linear",
        "hoverformat": ".2f",
        "minorloglabels": "complete",
    }
    return {"data": traces, "layout": layout}


def trades_on_prices(findings: Findings, strategy: str, t: Text) -> Figure:
    """Under the first seed, each trade at its open."""
    bars, times = findings.exchange.bars, findings.equity.index
    trades = findings.trades
    trades = trades[(trades["strategy"] == strategy) & (trades["seed"] == findings.agent.manifest.seed)]
    traces = [line(times, pd.Series(bars.close[-len(times) :]), t("trading.close"), GREY, width=1.2)]
    for side, colour, symbol in (("buy", GREEN, "triangle-up"), ("sell", RED, "triangle-down")):
        rows = trades[trades["side"] == side]
        marker = {"color": colour, "symbol": symbol, "size": 10 if len(trades) < 150 else 7}
        traces.append(
            {"x": rows["time"], "y": rows["open"], "mode": "markers", "marker": marker}
            | {"name": f"{t(f'trading.{side}')} ({len(rows):,})"}
        )
    return {"data": traces, "layout": over_time(t("trading.price"), times) | {"hovermode": "closest"}}


def maps(findings: Findings, t: Text) -> tuple[list[tuple[str, Figure]], list[tuple[str, Figure]]]:
    """The headed policy maps, then the value maps on one scale."""
    in_cash, in_shares = state_maps(findings.agent, findings.exchange)
    volume, gain = t("trading.volume_axis"), t("trading.gain_axis")
    policies = [
        (t(f"trading.{side}_map"), _map(grid, rows, t, "%{z:.0f}%", colour, (0, 100)))
        for side, grid, rows, colour in (
            ("buy", in_cash.trades, volume, "#5cb88f"),
            ("sell", in_shares.trades, gain, "#e58a83"),
        )
    ]
    both = np.concatenate([in_cash.value.to_numpy().ravel(), in_shares.value.to_numpy().ravel()])
    scale = (np.nanmin(both), np.nanmax(both))
    values = [
        (t(f"trading.{state}_map"), _map(grid, rows, t, "%{z:.2f}", "#6fa6de", scale))
        for state, grid, rows in (("cash", in_cash.value, volume), ("shares", in_shares.value, gain))
    ]
    return policies, values


def _map(
    grid: pd.DataFrame, rows: str, t: Text, cell: str, colour: str, scale: tuple[float, float]
) -> Figure:
    heat = {"type": "heatmap", "z": grid.to_numpy(), "zmin": scale[0], "zmax": scale[1], "xgap": 2, "ygap": 2}
    heat |= {"colorscale": [[0, "#f4f6f8"], [1, colour]], "showscale": False, "hoverinfo": "skip"}
    heat |= {"texttemplate": Markup(cell), "textfont": {"color": INK, "size": 11}}

    def labelled(title: str, values: pd.Index, decimals: int) -> dict[str, Any]:
        ticks = [percent(value, decimals, signed=True) for value in values]
        plain = {
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
            "ticks": "",
            "tickfont": {"size": 11},
        }
        return axis(title, tickvals=range(len(ticks)), ticktext=ticks, **plain)

    layout = {
        "xaxis": labelled(t("trading.move_axis"), grid.columns, 1),
        "yaxis": labelled(rows, grid.index, 0),
    }
    return {"data": [heat], "layout": layout}
