"""Coverage of the ranges for totals and peaks, and their bias, over the test period of a benchmark study.

    python benchmarks/aggregates.py load claims bdi_quarter

One model is fitted on the data before the test. At each origin, its figures for every period that has not begun are
set beside what happened, and beside the short cut of summing each step's bounds or taking their highest.
"""

import sys

import numpy as np
import pandas as pd
from harness import benchmark_study, header, row

from foresail.data.sources import read_sources
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.forecast import Forecast
from foresail.monitoring.ledger import Ledger
from foresail.monitoring.versions import ChampionHistory
from foresail.study import parse_study
from foresail.workflows.steps import run_steps
from foresail.workflows.train import READING, TRAINING, ingest


def replay(name: str) -> pd.DataFrame:
    """One row for each origin, period and statistic of a study of one series, with what happened."""
    settings = benchmark_study(name)
    study = parse_study(name, settings)
    source = read_sources(study.data)
    table = ingest(source, study)
    ticks = [tick for fold in study.plan(table).folds if fold.role == "test" for tick in fold.origins]
    end = table.frame["time"][ticks[0]].isoformat()
    earlier = parse_study(name, settings | {"data": settings["data"] | {"end": end}, "backtest": {}})
    model = run_steps(
        READING | TRAINING,
        source=source,
        champions=ChampionHistory(),
        ledger=Ledger(),
        study=earlier,
        search_folder=None,
    )["forecaster"]
    scaled, actual = model.scaled(table), table.frame.set_index("time")[table.schema.target]
    results = []
    for origin in np.array(ticks)[:, None]:
        forecast = Forecast(
            scaled.panel, origin, model.predict(scaled.view(origin))[0], model.ensemble.copula
        )
        steps = forecast.frame.set_index("time")[["lo80", "hi80"]].assign(actual=actual)
        figures = aggregate(forecast).table.query("statistic != 'mean' and actual_steps == 0 and steps > 1")
        for each in figures.query("not partial").to_dict("records"):
            plain = steps[each["start"] : each["end"]].agg("sum" if each["statistic"] == "total" else "max")
            results.append(each | plain.add_prefix("plain_").to_dict())
    return pd.DataFrame(results)


if __name__ == "__main__":
    header("Figure", "Cases", "In 80% range", "In 95% range", "Bias", "In the short cut's 80% range")
    for name in sys.argv[1:]:
        for (period, statistic), rows in replay(name).groupby(["period", "statistic"], sort=False):
            actual = rows["plain_actual"]
            held = [
                actual.between(rows[f"{kind}lo{level}"], rows[f"{kind}hi{level}"]).mean()
                for kind, level in (("", 80), ("", 95), ("plain_", 80))
            ]
            bias = f"{rows['forecast'].sum() / actual.sum() - 1:+.1%}"
            row(
                f"`{name}`, {period} {statistic}",
                len(rows),
                f"{held[0]:.0%}",
                f"{held[1]:.0%}",
                bias,
                f"{held[2]:.0%}",
            )
