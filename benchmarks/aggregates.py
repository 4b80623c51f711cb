"""Coverage of the ranges for totals and peaks, and the bias of peaks, replayed over a study's backtest.

    foresail run STUDY.yml && python benchmarks/aggregates.py NAME...

At each origin the figures are made as a report made then would have made them: from the errors whose actuals had
arrived. Beside them stand the short cuts: summing each step's bounds, and taking the forecast's highest point.
"""

import sys
from pathlib import Path

import pandas as pd
from foresail.report.outlook import Outlook

from foresail.evaluation.backtest import Backtest
from foresail.evaluation.folds import Plan
from foresail.features.scalers import Scalers
from foresail.features.view import Scaled
from foresail.models.catalogue import SELECTED
from foresail.pipelines.datasets import TableFile


def replay(name: str) -> pd.DataFrame:
    """One row for each origin, series, period and statistic, with what happened. Begun periods are left out."""
    table = TableFile(f"data/02_intermediate/{name}/table.parquet").load()
    plan = Plan.model_validate_json(Path(f"data/04_feature/{name}/plan.json").read_bytes())
    earliest = Scalers.load(min(Path(f"data/04_feature/{name}/scalers").iterdir()))
    scaled = Scaled(plan.panel(table), earliest)
    backtest = Backtest.load(Path(f"data/07_model_output/{name}/backtest"))
    tested = backtest.forecasts[backtest.forecasts["model"] == SELECTED]
    record = pd.concat([backtest.validation, tested], ignore_index=True)
    results = []
    for origin, issued in tested.groupby("origin"):
        if len(issued) < plan.task.horizon * issued["series"].nunique():
            continue  # an actual is missing
        outlook = Outlook.of(scaled, issued, record[record["time"] <= origin])
        steps = issued[["series", "time", "actual", "forecast", "lo80", "hi80"]]
        if outlook.total:
            total = steps.drop(columns="series").groupby("time", as_index=False).sum()
            steps = pd.concat([steps, total.assign(series=outlook.total)])
        figures = outlook.aggregates.query("statistic != 'mean' and actual_steps == 0 and steps > 1")
        pairs = figures[["series", "start", "end"]].reset_index().merge(steps, on="series")
        inside = pairs[pairs["time"].between(pairs["start"], pairs["end"])].groupby("index")
        inside = inside[["actual", "forecast", "lo80", "hi80"]]
        plain = inside.sum().where(figures["statistic"] == "total", inside.max(), axis=0)
        of = figures["series"].eq(outlook.total).map({True: "all series", False: "one series"})
        results.append(figures.join(plain.add_prefix("plain_")).assign(of=of))
    return pd.concat(results).rename(columns={"plain_actual": "actual"})


def score(rows: pd.DataFrame) -> pd.Series:
    actual = rows["actual"]
    shares = {
        "cover80": actual.between(rows["lo80"], rows["hi80"]),
        "cover95": actual.between(rows["lo95"], rows["hi95"]),
        "width80": (rows["hi80"] - rows["lo80"]) / actual,
        "too_low": rows["forecast"] < actual,
        "bias": rows["forecast"] / actual - 1,
        "mape": (rows["forecast"] / actual - 1).abs(),
        "plain_cover80": actual.between(rows["plain_lo80"], rows["plain_hi80"]),
        "plain_width80": (rows["plain_hi80"] - rows["plain_lo80"]) / actual,
        "plain_too_low": rows["plain_forecast"] < actual,
        "plain_bias": rows["plain_forecast"] / actual - 1,
        "plain_mape": (rows["plain_forecast"] / actual - 1).abs(),
    }
    return pd.Series({"count": len(rows)} | {name: 100 * values.mean() for name, values in shares.items()})


if __name__ == "__main__":
    for study in sys.argv[1:]:
        scores = replay(study).groupby(["of", "period", "statistic"]).apply(score)
        print(f"\n{study} (all but the count in percent)\n{scores.round(2).to_string()}")
