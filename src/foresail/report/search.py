"""Figures of a search: its history, the settings that mattered, a grid's surfaces, and the trees' importances."""

from itertools import accumulate, combinations
from typing import Any, get_args

from markupsafe import Markup

from foresail.models.importances import Importances
from foresail.models.settings import Importance
from foresail.report.charts import BLUE, GREY, ORANGE, Figure, axis
from foresail.report.text import Text
from foresail.search.history import History, spell_point
from foresail.search.settings import Point
from foresail.search.tuning import Tuning

_FEATURES_SHOWN = 15


def search_charts(tuning: Tuning, t: Text) -> list[tuple[str, Figure]]:
    """Headings and figures; none for a study that neither searches nor selects features."""
    charts = [
        chart for model, history in tuning.searches.items() for chart in history_charts(model, history, t)
    ]
    return charts + [
        (t("search.features", model=model), importance_figure(importances, t))
        for model, importances in tuning.importances.items()
    ]


def history_charts(model: str, history: History, t: Text) -> list[tuple[str, Figure]]:
    """Those of one search, whatever it optimised."""
    if history.best is None:
        return []
    charts = [(t("search.history", model=model), _history(history, t))]
    if len(history.importance) > 1:
        charts.append((t("search.settings", model=model), _settings(history, t)))
    if history.method == "grid" and (surfaces := _surfaces(history, t)):
        charts.append((t("search.surfaces", model=model), surfaces))
    return charts


def importance_figure(importances: Importances, t: Text) -> Figure:
    """The leading features by gain, weight or cover, at the reader's choice. Those not selected are grey."""
    views: dict[str, tuple[list[dict], dict]] = {}
    for kind in sorted(get_args(Importance), key=lambda kind: kind != "gain"):
        names = importances.ranked(kind)[:_FEATURES_SHOWN][::-1]
        figures = getattr(importances, kind)
        total = sum(figures.values()) or 1
        colours = [BLUE if importances.kept is None or name in importances.kept else GREY for name in names]
        views[t(f"search.{kind}")] = (
            [_bars(names, [100 * figures[name] / total for name in names], colours)],
            {},
        )
    return _with_menu(views, {"xaxis": axis(t("search.share")), "yaxis": {"type": "category"}})


def _history(history: History, t: Text) -> Figure:
    """A pruned trial has no score on every fold, so it is only marked along the foot."""
    numbered = list(enumerate(history.trials))
    complete = {
        at: trial.score for at, trial in numbered if trial.state == "complete" and trial.score is not None
    }
    stopped = [at for at, _ in numbered if at not in complete]
    hover = Markup("%{text}<br>%{y}<extra></extra>")
    traces = [
        {"name": t("search.trial"), "x": list(complete), "y": list(complete.values()), "mode": "markers"}
        | {"text": [spell_point(history.trials[at].point) for at in complete], "hovertemplate": hover},
        {"name": t("search.best"), "x": list(complete), "mode": "lines", "line": {"shape": "hv"}}
        | {"y": list(accumulate(complete.values(), max if history.maximise else min))},
        {
            "name": t("search.stopped"),
            "x": stopped,
            "y": [0.02] * len(stopped),
            "yaxis": "y2",
            "mode": "markers",
        }
        | {"text": [spell_point(history.trials[at].point) for at in stopped], "hoverinfo": "text"}
        | {"marker": {"symbol": "x", "color": GREY, "size": 6}},
    ]
    layout = {
        "xaxis": axis(t("search.number")),
        "yaxis": axis(f"{t('search.validation')} {history.metric.upper()}"),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False},
    }
    return {"data": traces, "layout": layout}


def _settings(history: History, t: Text) -> Figure:
    names = sorted(history.importance, key=history.importance.__getitem__)
    bars = _bars(names, [100 * history.importance[name] for name in names], BLUE)
    return {"data": [bars], "layout": {"xaxis": axis(t("search.share"))}}


def _surfaces(history: History, t: Text) -> Figure | None:
    """Training and validation scores over each pair of settings, with the others as at the grid's best point."""
    values = {name: list(dimension.grid()) for name, dimension in history.space.items()}
    on_grid = tuple(
        trial
        for trial in history.trials
        if trial.state == "complete" and all(trial.point[name] in each for name, each in values.items())
    )
    best = history.model_copy(update={"trials": on_grid}).best_point
    varied = [name for name, each in values.items() if len(each) > 1]
    if not best or len(varied) < 2:
        return None
    found = {_place(trial.point, values): trial for trial in on_grid}
    views = {}
    for across, along in combinations(varied, 2):
        cells = [
            [found.get(_place(best | {across: x, along: y}, values)) for x in values[across]]
            for y in values[along]
        ]
        traces = [
            {"type": "surface", "name": t(f"search.{part}"), "showscale": False, "showlegend": True}
            | {"z": [[cell and getattr(cell, score) for cell in row] for row in cells]}
            | {"x": [str(x) for x in values[across]], "y": [str(y) for y in values[along]]}
            | {"colorscale": [[0, pale], [1, colour]], "opacity": 0.9}
            for part, score, pale, colour in (
                ("validation", "score", "#c9def3", BLUE),
                ("training", "training_score", "#f8dfc5", ORANGE),
            )
        ]
        fixed = spell_point({name: best[name] for name in varied if name not in (across, along)})
        scene = {
            "xaxis": axis(across, type="category"),
            "yaxis": axis(along, type="category"),
            "zaxis": axis(history.metric.upper()),
            "aspectmode": "cube",
            "camera": {"eye": {"x": -1.5, "y": -1.7, "z": 0.4}, "center": {"z": -0.2}},
        }
        views[f"{across} × {along}" + (f" ({fixed})" if fixed else "")] = traces, {"scene": scene}
    return _with_menu(views, {})


def _place(point: Point, values: dict[str, list[Any]]) -> tuple[int, ...]:
    return tuple(each.index(point[name]) for name, each in values.items())


def _with_menu(views: dict[str, tuple[list[dict], dict]], layout: dict[str, Any]) -> Figure:
    """One figure that shows the traces and layout of one of its `views` at a time."""
    owners = [label for label, (traces, _) in views.items() for _ in traces]
    buttons = [
        {"label": label, "method": "update", "args": [{"visible": [owner == label for owner in owners]}, own]}
        for label, (_, own) in views.items()
    ]
    first = owners[0]
    menu = {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
    return {
        "data": [
            trace | {"visible": label == first} for label, (traces, _) in views.items() for trace in traces
        ],
        "layout": layout | views[first][1] | {"updatemenus": [menu], "legend": {"y": 0, "yanchor": "top"}},
    }


def _bars(names: list[str], shares: list[float], colour: str | list[str]) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "x": shares,
        "y": names,
        "name": "",
        "marker": {"color": colour},
    }
