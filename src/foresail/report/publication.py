"""The files and the summary that end a forecasting run."""

import pandas as pd

from foresail.monitoring.ledger import with_actuals
from foresail.report.brief import Brief
from foresail.report.console import summary_text
from foresail.report.findings import Findings
from foresail.report.outputs import Outputs
from foresail.report.page import Page
from foresail.report.workbook import workbook


def build_outputs(findings: Findings) -> Outputs:
    brief = Brief(findings)
    files: dict[str, pd.DataFrame | str | bytes] = {
        "forecast.csv": findings.forecast,
        "aggregates.csv": brief.outlook.aggregates,
        "forecast.xlsx": workbook(brief),
        "report.html": Page(brief).html(),
    }
    if tested := findings.tested:
        files |= {
            "backtest.csv": tested.forecasts,
            "leaderboard.csv": tested.leaderboard,
            "by_step.csv": tested.by_step,
        }
    if findings.issues:
        files["ledger.csv"] = with_actuals(findings.issues, findings.table)
    return Outputs(files, findings.table.schema, summary_text(brief))
