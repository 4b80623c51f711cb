"""A trading study as a user runs it."""

import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from browsing import chromium, open_page
from kiwoom_server import APPKEY, CODE, SECRETKEY
from markets import QUICK_AGENT
from mlflow import MlflowClient
from toys import foresail, output, write_study

from foresail.pipelines.config import StudyLoader
from foresail.trading.agent import Agent
from foresail.trading.exchange import Action
from foresail.trading.settings import CostSettings

CHECKOUT = Path(__file__).parents[2]
SMALL = {"kind": "trading", "learners": ["dqn"], "seeds": 2, "backtest": {"folds": 2}, "agent": QUICK_AGENT}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("trading")
    search = {"method": "random", "trials": 2}
    result = foresail(folder, "run", write_study(folder, frame[:275], **SMALL, search=search))
    assert result.exit_code == 0 and "buy-and-hold" in result.output
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    shutil.copytree(finished / "data", tmp_path / "data")
    for name in ("toy.csv", "toy.yml", "mlflow.db"):
        shutil.copy(finished / name, tmp_path)
    return tmp_path


def test_the_files_agree_with_one_another_and_with_mlflow(finished):
    board = output(finished, "leaderboard.csv").set_index("strategy")
    equity, trades = output(finished, "equity.csv"), output(finished, "trades.csv")
    assert set(board.index) == {"dqn", "dqn_frozen", "buy_and_hold", "cash", "threshold"}
    final = equity.groupby(["strategy", "seed"])["equity"].last().groupby("strategy").mean()
    assert board["total_return"].to_dict() == pytest.approx((final / 100_000 - 100).to_dict(), abs=1e-3)
    paid = trades.groupby("strategy")[["slippage", "commission", "tax"]].sum().sum(axis=1) / 2
    assert paid.to_dict() == board["costs"][board["trades"] > 0].to_dict()
    client = MlflowClient(f"sqlite:///{finished}/mlflow.db")
    runs = {
        run.info.run_name.partition(" #")[0]: run
        for run in client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    }
    for name in board.index:
        assert runs[name].data.metrics["sharpe"] == pytest.approx(board["sharpe"][name], abs=1e-3)
    assert "search dqn" in runs and runs["toy"].data.tags["selected"] == board["selected"].idxmax()
    tags, params = runs["toy"].data.tags, runs["toy"].data.params
    assert tags["verdict"] in (finished / "data/08_reporting/toy/report.html").read_text(encoding="utf-8")
    assert (params["backtest.start"], params["backtest.end"]) == (equity["time"].min(), equity["time"].max())
    assert params["agent.learning_rate"] == runs[tags["selected"]].data.params["learning_rate"]
    assert [runs[name].data.metrics["rank"] for name in board.index] == [1, 2, 3, 4, 5]
    stored = Agent.load(Path(client.download_artifacts(runs["toy"].info.run_id, "agent")))
    assert stored.manifest.design.name == board["selected"].idxmax()


def test_the_report_draws_on_a_phone(finished):
    with (
        chromium() as browser,
        open_page(browser, finished / "data/08_reporting/toy/report.html", 360) as page,
    ):
        assert "buy-and-hold" in page.inner_text("#verdict")
        assert page.locator("#policy .hm, #values .hm").count() == 4
        page.select_option("#trades select", "Threshold rule")
        page.locator("#trades [data-group]:not([hidden]) .scatterlayer .trace").first.wait_for()


def test_the_paper_command_steps_once_a_bar(folder, frame):
    assert "No new bar" not in foresail(folder, "paper", "toy.yml").output
    assert "No new bar" in foresail(folder, "paper", "toy.yml").output
    frame[:276].to_csv(folder / "toy.csv", index=False)
    assert foresail(folder, "paper", "toy.yml").exit_code == 0
    assert pd.to_datetime(output(folder, "paper.csv")["date"]).tolist() == frame["date"][274:276].tolist()
    shutil.rmtree(folder / "data" / "06_models")
    refusal = foresail(folder, "paper", "toy.yml").output
    assert "Run the study" in refusal and "Failed while loading" not in refusal


def test_the_paper_command_takes_kiwooms_keys_from_the_credentials_and_stores_none(
    folder, finished, kiwoom, monkeypatch
):
    monkeypatch.setattr(Agent, "policy", lambda *_: lambda *_: Action.BUY)
    kiwoom.page = 600
    paper = f"toy.paper={{broker: kiwoom, code: '{CODE}', url: '{kiwoom.url}'}}"
    missing = foresail(folder, "paper", "toy.yml", "--params", paper)
    assert missing.exit_code == 1 and "conf/local/credentials.yml" in missing.output
    keys = folder / "conf" / "local" / "credentials.yml"
    keys.parent.mkdir(parents=True)
    keys.write_text(f"kiwoom: {{appkey: {APPKEY}, secretkey: {SECRETKEY}}}")
    assert "was filled" in foresail(folder, "paper", "toy.yml", "--params", paper).output
    assert len(kiwoom.orders) == 1
    written = [
        path for root in (folder, finished) for path in root.rglob("*") if path.is_file() and path != keys
    ]
    secrets = [each.encode() for each in (APPKEY, SECRETKEY, *kiwoom.tokens)]
    assert not [path for path in written if any(secret in path.read_bytes() for secret in secrets)]


def test_the_configured_study_says_simulated_in_every_output(tmp_path):
    shutil.copytree(CHECKOUT / "conf", tmp_path / "conf", ignore=shutil.ignore_patterns("local"))
    shutil.copytree(CHECKOUT / "data" / "01_raw", tmp_path / "data" / "01_raw")
    shutil.copy(tmp_path / "conf" / "base" / "parameters_trading.yml", tmp_path / "study.yml")
    with chdir(tmp_path):
        assert StudyLoader("conf").studies["trading"].costs == CostSettings()
    small = "trading={seeds: 1, learners: [sarsa], modes: [frozen], workers: 1, agent: {rounds: 2}, "
    small += "report: {language: ko}}"
    for command in ("run", "paper"):
        assert "시뮬레이션 데이터" in foresail(tmp_path, command, "study.yml", "--params", small).output
    reports = tmp_path / "data" / "08_reporting" / "trading"
    assert "시뮬레이션 데이터입니다" in (reports / "report.html").read_text(encoding="utf-8")
    assert [set(pd.read_csv(path)["data"]) for path in reports.glob("*.csv")] == [{"simulated"}] * 4
