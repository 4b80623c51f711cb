"""The files and the summary that end a trading run or a paper-trading step."""

import textwrap

import pandas as pd

from foresail.report.outputs import Outputs
from foresail.report.search import history_charts
from foresail.report.settings import ReportSettings
from foresail.report.shell import render
from foresail.report.text import Text
from foresail.report.trading import figures, wording
from foresail.report.trading.findings import Findings
from foresail.trading.paper import PaperDay
from foresail.trading.settings import THRESHOLD


def build_outputs(findings: Findings, settings: ReportSettings) -> Outputs:
    t = Text(settings.language)
    equity = findings.test[["strategy", "seed", "time", "held", "equity"]]
    files: dict[str, pd.DataFrame | str | bytes] = {
        "leaderboard.csv": findings.scores.round(4),
        "equity.csv": equity.astype({"held": "int64", "equity": "int64"}),
        "trades.csv": findings.trades,
        "report.html": _page(findings, t),
    }
    tracked = {"report.html": _page(findings, t, still=True)}
    return Outputs(files, findings.table.schema, _summary(findings, t), tracked)


def _page(findings: Findings, t: Text, still: bool = False) -> str:
    searches = [
        chart for name, history in findings.searches.items() for chart in history_charts(name, history, t)
    ]
    context = {"findings": findings, "figures": figures, "wording": wording, "searches": searches}
    charted = [*findings.agents, THRESHOLD]
    return render(
        "trading.html", t, findings.name, findings.table.schema.simulated, still, charted=charted, **context
    )


def _summary(findings: Findings, t: Text) -> str:
    header, rows = wording.leaderboard(findings, t, compact=True)
    with pd.option_context("display.unicode.east_asian_width", True):
        table = pd.DataFrame(rows, columns=header).set_index(header[0]).rename_axis(None).to_string()
    conclusion = textwrap.fill(" ".join(wording.conclusion(findings, t)), 110)
    return f"{table}\n\n{conclusion}\n{t('summary.paper_agent', agent=t(f'trading.{findings.selected}'))}"


def paper_outputs(day: PaperDay, agent: str, broker: str, t: Text) -> Outputs:
    facts = day.entry.model_dump() | {
        "agent": agent,
        "broker": broker,
        "action": t(f"paper.{day.entry.action}"),
    }
    lines = [
        t(f"paper.{key}", **facts)
        for key in ("account", "had_chosen" if day.repeated else "chose", day.entry.status)
    ]
    return Outputs({"paper.csv": day.journal}, day.table.schema, "\n".join(lines))
