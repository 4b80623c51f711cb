from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browsing import chromium
from toys import experiment_of, only_member, shop, study_of, table_of, with_future

from foresail.data.gate.result import Check, GateResult
from foresail.evaluation.backtest import evaluate
from foresail.evaluation.experiment import fit_forecaster
from foresail.evaluation.predictions import walk_forward
from foresail.forecaster.aggregates import aggregate
from foresail.monitoring.status import Status
from foresail.report.findings import Findings
from foresail.search.tuning import tune_models

CHECKS = GateResult(checks=(Check(name="rows", passed=True, message="There are enough rows."),))
FIRST = Status("1", pd.DataFrame(), pd.DataFrame())


@pytest.fixture(scope="session")
def findings_of():
    """Findings of a study of `frame`, with the linear model unless told; `only` gives one model all the weight."""

    def run(frame, data=None, only=None, **settings):
        study = study_of(data, **{"models": ["linear"]} | settings)
        experiment, executor = experiment_of(frame, study), study.executor()
        tuning = tune_models(experiment, study.models, study.search, 0, executor)
        backtest = evaluate(experiment.panel, walk_forward(experiment, tuning.models, 0, executor))
        if only:
            backtest = replace(backtest, ensemble=only_member(backtest.ensemble, only))
        forecaster = fit_forecaster(experiment, tuning.models, backtest.ensemble, study.data, 0, executor)
        table = table_of(frame, study)
        issued = forecaster.issue(table)
        return Findings(
            "toy",
            study.report,
            study.data,
            table,
            CHECKS,
            forecaster,
            issued.frame,
            aggregate(issued),
            backtest,
            tuning,
            FIRST,
            tested=backtest,
        )

    return run


@pytest.fixture(scope="session")
def one_shop(findings_of):
    """Fourteen days ahead from Wednesday 2022-01-26."""
    frame = with_future(shop(402), 14, "sales", "visits")
    data = {"target": "sales", "past": ["visits"], "known": ["promotion"], "holidays": "KR"}
    return findings_of(frame, data, horizon=14)


@pytest.fixture(scope="session")
def odd_names(findings_of):
    """Three shops and a new one, whose names and columns would be code in a page or a spreadsheet."""
    names = ["=1+1", "</script><script>alert(1)</script>", '<a href="x">서울</a> & co']
    shops = [shop(214, seed, 100 * (seed + 1)).assign(shop=name) for seed, name in enumerate(names)]
    shops.append(shop(214).tail(17).assign(shop="new"))
    frame = pd.concat([with_future(each, 14, "sales") for each in shops]).drop(columns="visits")
    frame = frame.rename(columns={"sales": "<b>sales</b>", "promotion": "<i>{deal}</i>"})
    data = {"target": "<b>sales</b>", "series": "shop", "known": ["<i>{deal}</i>"], "simulated": True}
    return findings_of(frame, data, horizon=14)


@pytest.fixture(scope="session")
def many_shops(findings_of):
    """More than are packed in one block. s3 is erratic, and s299, a tenth of the total, has a gap on 2021-03-22."""
    shops = [shop(80, seed, 10 + seed).assign(shop=f"s{seed}") for seed in range(300)]
    shops[3]["sales"] *= np.random.default_rng(0).uniform(0.1, 2, 80)
    shops[299]["sales"] *= 17
    shops[299].loc[77, "sales"] = shops[5].loc[76, "sales"] = np.nan
    data = {"target": "sales", "series": "shop", "unit": "kg", "labels": {"s17": "서울 강남"}}
    return findings_of(pd.concat(shops), data)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
