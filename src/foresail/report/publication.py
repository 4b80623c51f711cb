"""The files and the summary that end a forecasting run."""

from functools import partial

import pandas as pd

from foresail.models.catalogue import SELECTED
from foresail.monitoring.ledger import with_actuals
from foresail.monitoring.score import spell_score
from foresail.report.findings import Findings
from foresail.report.headline import ended_note, forecast_cards, override_record
from foresail.report.outputs import Outputs
from foresail.report.page import Page
from foresail.report.workbook import workbook

_MOST_ALERTS = 5
_MOST_UNSCORED = 500_000  # beyond which they are left to forecast.csv


def build_outputs(findings: Findings) -> Outputs:
    page = Page(findings)
    files: dict[str, pd.DataFrame | str | bytes] = {
        "forecast.csv": findings.forecast,
        "aggregates.csv": findings.aggregates.table,
        "forecast.xlsx": workbook(findings, page.cards),
        "report.html": page.html(),
    }
    if tested := findings.tested:
        files |= {
            "backtest.csv": tested.forecasts,
            "leaderboard.csv": tested.leaderboard,
            "by_step.csv": tested.by_step,
        }
        files |= {
            f"{name}.csv": rows for name in ("by_period", "by_level") if len(rows := getattr(tested, name))
        }
    if findings.issues:
        rows = with_actuals(findings.issues, findings.table)
        files["ledger.csv"] = rows if len(rows) <= _MOST_UNSCORED else rows.dropna(subset="actual")
    return Outputs(
        files, findings.table.schema, summary_text(findings), {"report.html": page.html(still=True)}
    )


def summary_text(findings: Findings) -> str:
    """The leaderboard if there is a new one, the forecast, then what needs attention."""
    lines, t = [], findings.words.t
    if findings.tested:
        lines += [_leaderboard_text(findings.tested.leaderboard, findings.panel.task.metric), ""]
        if not findings.trained:
            lines.append(t("summary.rejected", version=findings.status.version))
    verdict, reference = t(f"verdict.{findings.verdict}"), findings.backtest.ensemble.reference
    lines.append(t("summary.verdict", model=SELECTED, reference=reference, verdict=verdict))
    of = f"{findings.label(findings.focus)}. " if len(findings.sizes) > 1 else ""
    lines += [
        f"{of}{card.label}: {card.value} ({card.note.splitlines()[0]})" for card in forecast_cards(findings)
    ]
    if len(findings.overridden):
        lines.append(t("summary.overridden", count=f"{len(findings.overridden):,}"))
    lines += filter(None, [override_record(findings), ended_note(findings)])
    lines += [t("summary.note", note=t.say(note)) for note in findings.notes]
    lines += [t("summary.alert", message=t.say(message)) for message in findings.alerts[:_MOST_ALERTS]]
    if len(findings.alerts) > _MOST_ALERTS:
        lines.append(t("summary.more_alerts", count=len(findings.alerts) - _MOST_ALERTS))
    return "\n".join([*lines, *map(t.say, filter(None, [findings.status.decision]))])


def _leaderboard_text(leaderboard: pd.DataFrame, metric: str) -> str:
    shown = leaderboard.set_index("model")[[metric, "skill", "p_value", "coverage80", "weight", "seconds"]]
    formats = {
        metric: partial(spell_score, metric),
        "skill": "{:.1f}%".format,
        "p_value": "{:.3f}".format,
        "coverage80": "{:.0f}%".format,
        "weight": "{:.2f}".format,
        "seconds": "{:.1f}".format,
    }
    return shown.rename_axis(None).to_string(formatters=formats, na_rep="", col_space=9)
