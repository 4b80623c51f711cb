"""The report page."""

import jinja2
import pandas as pd
import plotly.graph_objects as go

from foresail.report.console import leaderboard_text
from foresail.report.findings import Findings
from foresail.report.outputs import Outputs


def build_outputs(findings: Findings) -> Outputs:
    backtest, schema = findings.backtest, findings.table.schema
    summary = leaderboard_text(
        backtest.leaderboard, findings.forecaster.manifest.task.metric, backtest.recipe.reference
    )
    files: dict[str, pd.DataFrame | str | bytes] = {
        "backtest.csv": backtest.forecasts,
        "forecast.csv": findings.forecast,
        "leaderboard.csv": backtest.leaderboard,
        "by_step.csv": backtest.by_step,
        "report.html": _page(findings, summary),
    }
    return Outputs(files, schema, summary)


def _page(findings: Findings, summary: str) -> str:
    frame, target = findings.table.frame, findings.table.schema.target
    history = frame[frame["series"] == frame["series"].iloc[0]].tail(500)
    ahead = findings.forecast[findings.forecast["series"] == frame["series"].iloc[0]]
    figure = go.Figure([go.Scatter(x=history["time"], y=history[target], name="actual")])
    figure.add_scatter(x=ahead["time"], y=ahead["forecast"], name="forecast")
    templates = jinja2.Environment(loader=jinja2.PackageLoader("foresail.report"), autoescape=True)
    return templates.get_template("report.html").render(
        findings=findings, summary=summary, chart=figure.to_html(full_html=False)
    )
