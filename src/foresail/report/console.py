"""The summary that ends a run."""

import pandas as pd

from foresail.evaluation.significance import VERDICTS
from foresail.models.catalogue import SELECTED
from foresail.report.brief import Brief
from foresail.report.headline import forecast_cards

_MOST_ALERTS = 5


def summary_text(brief: Brief) -> str:
    """The leaderboard if there is a new one, the forecast, then what needs attention."""
    findings, lines = brief.findings, []
    if findings.tested:
        lines += [_leaderboard_text(findings.tested.leaderboard, brief.scaled.panel.task.metric), ""]
        if not findings.trained:
            lines.append(f"Those models were not promoted. From version {findings.status.version}:")
    lines.append(f"{SELECTED} against {findings.backtest.recipe.reference}: {VERDICTS[brief.verdict]}.")
    of = f"{brief.label(brief.focus)}. " if len(brief.sizes) > 1 else ""
    lines += [
        f"{of}{card.label}: {card.value} ({card.note.splitlines()[0]})" for card in forecast_cards(brief)
    ]
    lines += [f"ALERT: {message}" for message in brief.alerts[:_MOST_ALERTS]]
    if len(brief.alerts) > _MOST_ALERTS:
        lines.append(f"And {len(brief.alerts) - _MOST_ALERTS} more alerts in the report.")
    return "\n".join([*lines, *filter(None, [findings.status.decision])])


def _leaderboard_text(leaderboard: pd.DataFrame, metric: str) -> str:
    shown = leaderboard.set_index("model")[[metric, "skill", "p_value", "coverage80", "weight", "seconds"]]
    digits = {
        metric: "{:.4g}",
        "skill": "{:.1f}%",
        "p_value": "{:.3f}",
        "coverage80": "{:.0f}%",
        "weight": "{:.2f}",
    }
    formats = {name: digits.get(name, "{:.1f}").format for name in shown}
    return shown.rename_axis(None).to_string(formatters=formats, na_rep="", col_space=9)
