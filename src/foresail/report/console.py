"""The summary that ends a run."""

import pandas as pd

from foresail.evaluation.significance import verdict
from foresail.models.catalogue import SELECTED


def leaderboard_text(leaderboard: pd.DataFrame, metric: str, reference: str) -> str:
    shown = leaderboard.set_index("model")[[metric, "skill", "p_value", "coverage80", "weight", "seconds"]]
    digits = {
        metric: "{:.4g}",
        "skill": "{:.1f}%",
        "p_value": "{:.3f}",
        "coverage80": "{:.0f}%",
        "weight": "{:.2f}",
    }
    formats = {name: digits.get(name, "{:.1f}").format for name in shown}
    table = shown.rename_axis(None).to_string(formatters=formats, na_rep="", col_space=9)
    skill, p = shown.loc[SELECTED, ["skill", "p_value"]]
    return f"{table}\n\n{SELECTED} against {reference}: {verdict(skill, p)}."
