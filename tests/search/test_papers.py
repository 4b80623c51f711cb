"""The published methods in conf/, with their training cut short."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from toys import foresail, output

from foresail.data.assembly import build_table
from foresail.data.sources import read_sources
from foresail.evaluation.backtest import evaluate
from foresail.evaluation.experiment import Experiment
from foresail.evaluation.predictions import walk_forward
from foresail.execution.workers import Workers
from foresail.pipelines.config import StudyLoader
from foresail.search.spaces import settings_at
from foresail.tracking.store import Store

CHECKOUT = Path(__file__).parents[2]


def backtest(name, env=None):
    with chdir(CHECKOUT):
        study = StudyLoader("conf", env)["parameters"][name]
        table = build_table(read_sources(study.data), study.data, study.horizon)
    plan = study.plan(table)
    panel = plan.panel(table)
    experiment = Experiment.prepare(panel, plan.folds)
    quick = {"max_steps": 3, "n_estimators": 3}
    models = {
        name: settings_at(each, {key: value for key, value in quick.items() if hasattr(each, key)})
        for name, each in study.models.items()
    }
    return experiment, evaluate(panel, walk_forward(experiment, models, 0, Workers(1)))


@pytest.mark.parametrize(
    ("name", "origins", "window", "ahead"),
    [
        ("bdi_paper_stage2", 250, (5, 6), 0),
        ("load_paper_week", 4, (0, 1), 9),
        ("claims_paper", 75, (30, 4), 0),
    ],
)
def test_a_study_runs_on_the_simulated_sample_with_the_published_inputs(name, origins, window, ahead):
    experiment, result = backtest(name)
    examples = experiment.training(0).examples
    assert (examples.window.shape[1:], examples.ahead.shape[2]) == (window, ahead)
    assert result.forecasts["origin"].nunique() == pytest.approx(origins, rel=0.01)
    assert np.isfinite(result.leaderboard["mape"]).all()


@pytest.mark.parametrize(
    ("name", "days", "naive"), [("bdi_paper", 624, 1.629), ("bdi_paper_stage2", 250, 1.735)]
)
def test_the_real_bdi_has_eight_inputs_and_the_published_test_days(name, days, naive, real_data):
    experiment, result = backtest(name, "real")
    assert experiment.training(0).examples.window.shape[2] == 8
    assert result.forecasts["origin"].nunique() == days
    assert result.leaderboard.set_index("model").loc["naive", "mape"] == pytest.approx(naive, abs=5e-4)


def test_the_load_grid_reaches_the_report_and_mlflow(tmp_path):
    (tmp_path / "data/01_raw").mkdir(parents=True)
    shutil.copy(CHECKOUT / "data/01_raw/load_simulated.csv", tmp_path / "data/01_raw")
    small = (
        "workers=1",
        "search.trials=6",
        "models.xgboost.n_estimators=5",
        "models.papers_choice.n_estimators=5",
    )
    params = ",".join(f"load_paper.{each}" for each in small)
    studies = CHECKOUT / "conf/base/parameters_papers.yml"
    result = foresail(tmp_path, "run", studies, "--study", "load_paper", "--params", params)
    assert result.exit_code == 0, result.output
    assert {"xgboost", "papers_choice"} < set(output(tmp_path, "leaderboard.csv", "load_paper")["model"])
    page = (tmp_path / "data/08_reporting/load_paper/report.html").read_text(encoding="utf-8")
    assert "scores over the grid: xgboost" in page and "Feature importance: xgboost" in page
    store = Store(tmp_path)
    trials = store.client.search_runs([store.experiment("load_paper")], "tags.state = 'complete'")
    assert [set(trial.data.params) for trial in trials] == [{"max_depth", "subsample", "gamma"}] * 6
    [journal] = (tmp_path / "data/06_models/load_paper/search").iterdir()
    assert len(journal.read_text().split()) == 6
