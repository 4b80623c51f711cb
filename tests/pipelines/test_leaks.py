"""The whole pipeline, run again after changing everything that was unknown at a cut inside the backtest."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from toys import QUICK, foresail, output, shop, with_future, write_study

CUT, HORIZON = pd.Timestamp("2022-03-10"), 7
CHRONOS = {"chronos": {"context": 64}} if find_spec("chronos") else {}
DATA = {
    "target": "sales",
    "series": "branch",
    "past": ["visits", "footfall"],
    "known": ["promotion"],
    "holidays": "KR",
    "join": [{"path": "weekly.csv", "columns": {"footfall": "footfall"}, "delay": "3D"}],
}


def run(folder, disturb=False, **settings):
    random = np.random.default_rng(9)
    branches = [with_future(shop(480, seed, 10**seed), HORIZON, "sales", "visits") for seed in range(3)]
    branches[2] = branches[2].iloc[150:]
    frame = pd.concat([rows.assign(branch=f"b{k}") for k, rows in enumerate(branches)], ignore_index=True)
    frame.loc[frame["date"].between("2022-03-08", "2022-03-12"), "visits"] = np.nan  # a gap across the cut
    weekly = pd.DataFrame(
        {"week": pd.date_range("2020-12-25", periods=72, freq="7D"), "footfall": random.random(72)}
    )
    if disturb:
        later = frame["date"] > CUT
        frame.loc[later, ["sales", "visits"]] *= random.uniform(1.1, 1.4, size=(later.sum(), 2))
        beyond = frame["date"] > CUT + pd.Timedelta(days=HORIZON)
        frame.loc[beyond, "promotion"] = 1 - frame["promotion"]
        weekly.loc[weekly["week"] + pd.Timedelta(days=3) > CUT, "footfall"] += 50
    study = write_study(folder, frame, data=DATA, horizon=HORIZON, quantiles=[0.99], above=[10], **settings)
    weekly.to_csv(folder / "weekly.csv", index=False)
    result = foresail(folder, "run", study)
    assert result.exit_code == 0, result.output
    return output(folder, "backtest.csv").drop(columns="actual")


@pytest.mark.parametrize(
    "settings",
    [
        {
            "models": QUICK | {"ets": {}} | CHRONOS,
            "backtest": {"start": "2022-02-01", "every": 6, "refit": 6},
            "validation": {"most": 8},
        },
        {
            "models": ["linear"],
            "backtest": {"start": "2022-02-01", "every": 1, "refit": 30, "window": 200},
            "features": {"strategy": "recursive"},
            "search": {"trials": 3},
        },
    ],
    ids=["every model", "recursive, sliding and tuned"],
)
def test_earlier_forecasts_and_intervals_are_unchanged(tmp_path, settings):
    before, after = run(tmp_path / "a", **settings), run(tmp_path / "b", disturb=True, **settings)
    earlier = pd.to_datetime(before["origin"]) <= CUT
    assert set(before[earlier]["model"]) == {"naive", "seasonal_naive", "selected", *settings["models"]}
    pd.testing.assert_frame_equal(before[earlier], after[earlier], check_exact=True)
    assert (before["forecast"] != after["forecast"])[~earlier].groupby(before["model"]).any().all()


def test_the_same_numbers_with_any_number_of_workers(tmp_path):
    models = {name: QUICK[name] for name in ("linear", "xgboost", "lstm")}
    alone, together = (run(tmp_path / str(count), models=models, workers=count) for count in (1, 2))
    pd.testing.assert_frame_equal(alone, together, check_exact=True)
    pd.testing.assert_frame_equal(
        *(output(tmp_path / count, "forecast.csv") for count in "12"), check_exact=True
    )


def test_resampling_vintages_exclusion_and_reconciliation_see_no_future(tmp_path):
    def backtest(folder, disturb):
        random, days = np.random.default_rng(0), pd.date_range("2021-06-01", "2022-04-30")
        rates = pd.DataFrame(
            [(day, *each) for day in days for each in ("Na", "Nb", "Sa")], columns=["date", "store", "item"]
        )
        lines = rates.loc[rates.index.repeat(random.poisson(4, len(rates)))].reset_index(drop=True)
        lines = lines.assign(
            qty=random.integers(1, 5, len(lines)), short=1 * (random.random(len(lines)) < 0.004)
        )
        issues = pd.DataFrame(
            [(day, day + pd.Timedelta(days=k)) for day in days for k in range(9)], columns=["run", "date"]
        )
        issues["rain"] = random.random(len(issues))
        if disturb:
            later = lines["date"] > CUT
            lines.loc[later, "qty"] += 1
            lines.loc[later, "short"] = 1 * (random.random(later.sum()) < 0.004)
            issues.loc[issues["run"] > CUT, "rain"] = 1 - issues["rain"]
        data = {
            "target": "qty",
            "series": ["store", "item"],
            "resample": {"every": "1D", "how": "sum"},
            "exclude": [{"from": "2021-09-01", "to": "2021-10-15"}, {"when": "short"}],
            "known": "rain",
            "join": {"path": "issues.csv", "columns": "rain", "issued": "run"},
        }
        models = {"xgboost": QUICK["xgboost"], "linear": {}, "regression": {}}
        start = {"start": "2022-02-01", "every": 3, "refit": 10}
        study = write_study(
            folder, lines, data=data, hierarchy=[["store"]], lead=2, horizon=5, models=models, backtest=start
        )
        issues.to_csv(folder / "issues.csv", index=False)
        result = foresail(folder, "run", study)
        assert result.exit_code == 0, result.output
        return (
            output(folder, "backtest.csv")
            .drop(columns="actual")
            .set_index(["model", "series", "origin", "time"])
        )

    before, after = backtest(tmp_path / "a", False).align(backtest(tmp_path / "b", True), join="inner")
    earlier = pd.to_datetime(before.index.get_level_values("origin")) <= CUT
    pd.testing.assert_frame_equal(before[earlier], after[earlier], check_exact=True)
    assert earlier.sum() > 1500 and (before["forecast"] != after["forecast"])[~earlier].mean() > 0.8
