"""What each release stored still opens whole. `make.py` made the archives, on simulated data."""

import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from toys import foresail, output

from foresail import load_champion
from foresail.tracking.store import Store

NUMBERS = ["forecast", "lo80", "hi80", "lo95", "hi95"]
DONE = (0, 3)  # with or without alerts


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def project(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def assert_same(frame, stored):
    pd.testing.assert_frame_equal(frame, stored, rtol=1e-5)


def runs_of(project):
    store = Store(project)
    found = store.client.search_runs([store.experiment(name) for name in ("shop", "levels", "stock")])
    return {run.info.run_id: (run.info.status, run.data.to_dictionary()) for run in found}


@pytest.mark.parametrize("study", ["shop", "levels"])
def test_the_champion_forecasts_what_it_did(project, study):
    """Every kind of learner has weight in one of the two."""
    stored = {name: output(project, name, study) for name in ("forecast.csv", "ledger.csv")}
    periods = output(project, "aggregates.csv", study)
    result = foresail(project, "forecast", f"{study}.yml")
    assert result.exit_code in DONE, result.output
    for name, frame in stored.items():
        assert_same(output(project, name, study)[frame.columns], frame)
    # Figures by period are read off paths that are drawn afresh, so only their sums and spans are as stored.
    now, spans = output(project, "aggregates.csv", study), periods.columns.drop([*NUMBERS, "peak_time"])
    assert_same(now[spans], periods[spans])
    totals = periods["statistic"] == "total"
    assert_same(now.loc[totals, ["forecast"]], periods.loc[totals, ["forecast"]])
    assert now.loc[totals, "forecast"].between(now.loc[totals, "lo80"], now.loc[totals, "hi80"]).all()


def test_the_champion_opens_from_python_and_through_mlflow(project):
    history, stored = pd.read_csv(project / "shop.csv"), output(project, "forecast.csv", "shop")
    champion = load_champion("shop", project)
    assert set(champion.members) >= {"linear", "xgboost", "mlp", "rnn", "lstm", "gru", "relu_lstm"}
    assert_same(champion.forecast(history)[NUMBERS], stored[NUMBERS])
    source = Store(project).client.get_model_version_by_alias("shop", "champion").source
    assert_same(mlflow.pyfunc.load_model(source).predict(history)[NUMBERS], stored[NUMBERS])


def test_the_earlier_champion_can_be_restored(project):
    issued = output(project, "ledger.csv", "shop").query("version == 1").tail(7).reset_index()
    assert "version 1" in foresail(project, "rollback", "shop.yml").output
    history = pd.read_csv(project / "shop.csv").query("date <= @issued.time.max()")
    history.loc[history["date"] > issued["origin"][0], ["sales", "visits"]] = None
    assert_same(load_champion("shop", project).forecast(history)[NUMBERS], issued[NUMBERS])


def test_retraining_adds_to_the_runs_the_versions_and_the_ledger(project):
    runs, ledger = runs_of(project), output(project, "ledger.csv", "shop").drop(columns="actual")
    with closing(sqlite3.connect(project / "mlflow.db")) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (len(runs),)
    shutil.copy(project / "later" / "shop.csv", project)
    result = foresail(project, "retrain", "shop.yml", "--params", "shop.retrain.promote=earned")
    assert result.exit_code in DONE, result.output
    later, grown = runs_of(project), output(project, "ledger.csv", "shop")
    assert {key: later[key] for key in runs} == runs
    (tags,) = (later[key][1]["tags"] for key in later.keys() - runs if "decision" in later[key][1]["tags"])
    assert tags["decision"] == "promoted"
    assert_same(grown[ledger.columns][: len(ledger)], ledger)
    assert grown["version"][len(ledger) :].tolist() == [3] * 7
    assert grown["actual"][: len(ledger)].notna().all()


def test_a_search_leaves_the_earlier_journal_whole(project):
    (journal,) = (project / "data" / "06_models" / "shop" / "search").iterdir()
    trials = journal.read_bytes()
    assert foresail(project, "run", "shop.yml").exit_code in DONE
    assert journal.read_bytes() == trials


def test_the_paper_account_goes_on(project):
    days = output(project, "paper.csv", "stock")
    assert "No new bar" in foresail(project, "paper", "stock.yml").output
    assert_same(output(project, "paper.csv", "stock"), days)
    shutil.copy(project / "later" / "stock.csv", project)
    assert foresail(project, "paper", "stock.yml").exit_code == 0
    *earlier, sale, today = output(project, "paper.csv", "stock").itertuples()
    assert [day.equity for day in (*earlier, sale)] == days["equity"].tolist()
    assert (sale.status, sale.filled, today.shares) == ("filled", sale.shares, 0)
    assert today.cash == pytest.approx(sale.cash + sale.filled * sale.price, rel=0.003)  # less costs
