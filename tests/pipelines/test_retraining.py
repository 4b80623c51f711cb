"""Weeks in the life of a study."""

import json
import shutil
import threading
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from kedro.framework.project import configure_project
from toys import foresail, output, shop, with_future, write_study

from foresail.monitoring.ledger import read_ledger
from foresail.pipelines.forecasting.pipeline import create_pipelines
from foresail.pipelines.session import StudySession
from foresail.report.outputs import Outputs
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

DATA = {"target": "sales", "known": ["promotion"]}


class Desk:
    """A folder in which a study is run on ever newer data."""

    def __init__(self, folder, **settings):
        self.folder, self.settings = folder, {"models": ["linear"], **settings}

    def do(self, command, day=None, *params, frame=None, code=0):
        if day:
            frame = shop(500) if frame is None else frame
            known = frame.iloc[: day + 7].assign(sales=frame["sales"].iloc[:day])
            write_study(self.folder, known, data=DATA, **self.settings)
        result = foresail(self.folder, command, "toy.yml", *(f"--params=toy.{each}" for each in params))
        assert result.exit_code == code, result.output
        return result.output

    def kedro(self, pipeline="toy", **options):
        """What `kedro run` does with these options."""
        configure_project("foresail", preserve_logging=True)
        with chdir(self.folder), StudySession.create(self.folder, False, conf_source="toy.yml") as session:
            session.run(pipeline_names=[pipeline], **options)

    @property
    def versions(self):
        return len(self.registry.store.client.search_model_versions())

    @property
    def registry(self):
        return Registry(Store(self.folder), "toy")

    @property
    def champion(self):
        return self.registry.champion_version()

    @property
    def ledger(self):
        return read_ledger(self.folder / "data/09_ledger/toy").issues

    def file(self, name):
        return (self.folder / "data/08_reporting/toy" / name).read_bytes()

    def last_run(self):
        store = Store(self.folder)
        return store.client.search_runs([store.experiment("toy")], "tags.pipeline LIKE 'toy%'")[0]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_forecast_retrain_and_rollback(desk):
    assert "no champion yet" in desk.do("forecast", 400, code=1)
    desk.do("run")
    board = desk.file("leaderboard.csv")
    desk.do("forecast", 407)
    first = desk.file("forecast.csv")
    assert (desk.champion, desk.file("leaderboard.csv")) == ("1", board)
    assert output(desk.folder, "forecast.csv")["origin"][0] == "2022-02-14"

    assert "as its error was no higher" in desk.do("retrain")
    run = desk.last_run()
    assert (desk.champion, run.data.tags["decision"], run.data.tags["tuning"]) == ("2", "promoted", "reused")
    assert run.data.metrics["gate_origins"] == 7  # those since version 1 was trained
    assert desk.registry.champion().card.trained_until == pd.Timestamp("2022-02-14")
    assert "nothing to retrain" in desk.do("retrain")
    assert [each.stamp.version for each in desk.ledger] == ["1", "1", "2"]

    assert "version 1" in desk.do("rollback")
    assert "nothing to retrain" in desk.do("retrain")  # or a schedule would undo the rollback at once
    assert (desk.champion, desk.file("forecast.csv")) == ("1", first)
    assert "no champion before" in desk.do("rollback", code=1)


def test_retraining_has_the_nodes_of_the_whole_study():
    names = {key: {node.name for node in each.nodes} for key, each in create_pipelines("toy").items()}
    assert names["toy.retrain"] == names["toy"] | {"toy.assess"}
    assert names["toy.forecast"] < names["toy"]


def test_retraining_with_nothing_new_trains_and_stores_nothing(desk):
    def written():
        folders = ("04_feature", "05_model_input", "06_models/toy/forecaster", "07_model_output/toy/backtest")
        files = [path for folder in folders for path in (desk.folder / "data" / folder).rglob("*")]
        return {path: path.stat().st_mtime_ns for path in files}

    desk.do("run", 400)
    before = written()
    assert "nothing to retrain" in desk.do("retrain")
    assert written() == before != {}
    assert "tuning" not in desk.last_run().data.tags


def test_retraining_runs_in_parts(desk):
    desk.do("run", 400)
    desk.do("forecast", 407)
    desk.kedro("toy.retrain", to_nodes=["toy.evaluate"])
    assert desk.champion == "1"
    desk.kedro("toy.retrain", from_nodes=["toy.fit"])
    card = desk.registry.champion().card
    assert (desk.champion, card.searched_until) == ("2", pd.Timestamp("2022-02-07"))


def test_a_stored_decision_registers_its_model_once(desk):
    desk.do("run", 400)
    desk.kedro(only_missing_outputs=True)
    desk.kedro(from_nodes=["toy.register"])
    assert (desk.versions, len(desk.ledger)) == (1, 1)

    desk.do("run", 407)
    desk.do("rollback")
    desk.kedro(only_missing_outputs=True)
    assert (desk.versions, desk.champion, desk.ledger[-1].stamp.version) == (2, "1", "1")


def test_only_missing_outputs_makes_again_what_follows_from_them(desk):
    desk.do("run", 400)
    shutil.rmtree(desk.folder / "data/06_models/toy/forecaster")
    desk.kedro(only_missing_outputs=True)
    assert (desk.versions, desk.last_run().data.tags["decision"]) == (1, "unchanged")

    write_study(desk.folder, with_future(shop(500)[:414], 7, "sales"), data=DATA, **desk.settings)
    desk.kedro(to_nodes=["toy.judge"])
    desk.kedro(only_missing_outputs=True)
    assert (desk.versions, desk.champion) == (2, "2")
    assert output(desk.folder, "forecast.csv")["origin"][0] == "2022-02-14"


@pytest.mark.parametrize("command", ["retrain", "forecast"])
def test_the_run_after_an_interrupted_promotion_writes_its_backtest(desk, monkeypatch, command):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    desk.do("run", 400)
    with monkeypatch.context() as patched:
        patched.setattr(Outputs, "save", interrupt)
        desk.do("retrain", 407, code=1)
    assert (desk.champion, output(desk.folder, "backtest.csv")["time"].max()) == ("2", "2022-02-07")
    desk.do(command)
    tested = output(desk.folder, "backtest.csv")
    assert (desk.versions, tested["time"].max()) == (2, "2022-02-14")
    assert set(tested["model"]) == {"naive", "seasonal_naive", "linear", "selected"}
    assert "coverage80" not in desk.do(command)  # the leaderboard is new only once


def test_revised_actuals_are_scored_again(desk):
    desk.do("run", 400)
    desk.do("forecast", 407)
    before = output(desk.folder, "ledger.csv").dropna(subset="actual")
    assert before["actual"].tolist() == pytest.approx(shop(500)["sales"][400:407].tolist())
    revised = shop(500)
    revised.loc[403, "sales"] += 1
    desk.do("forecast", 407, frame=revised)
    after = output(desk.folder, "ledger.csv").dropna(subset="actual")
    assert (after["actual"] - before["actual"]).round(6).tolist() == [0, 0, 0, 1, 0, 0, 0]
    assert after["forecast"].tolist() == before["forecast"].tolist()


def test_a_broken_challenger_is_not_promoted_and_the_user_is_told(desk):
    desk.do("run", 400)
    forecast = desk.file("forecast.csv")
    said = desk.do("run", None, "models=[naive]")
    assert "not promoted" in said and "other settings (models)" in said and "refitted" in said
    assert b"not promoted" in desk.file("report.html")
    assert (desk.champion, desk.file("forecast.csv")) == ("1", forecast)
    assert "linear" not in set(output(desk.folder, "leaderboard.csv")["model"])
    figures = desk.last_run().data.metrics
    assert figures["gate_challenger"] > 2 * figures["gate_champion"]

    assert "not promoted" in desk.do("retrain", 407, "models.linear.alpha=1e9")
    assert (desk.champion, output(desk.folder, "forecast.csv")["origin"][0]) == ("1", "2022-02-14")
    desk.do("retrain", None, "models.linear.alpha=1e9", "retrain.promote=always")
    assert desk.champion == "2"


def test_a_champion_that_has_seen_the_future_never_forecasts(desk):
    desk.do("run", 420)
    assert "has seen what it would forecast" in desk.do("forecast", None, "data.end=2022-02-07", code=1)
    assert "without a comparison" in desk.do("retrain", None, "data.end=2022-02-07")
    assert desk.registry.champion().card.trained_until == pd.Timestamp("2022-02-07")
    assert output(desk.folder, "ledger.csv")["version"].unique().tolist() == [2]


def test_other_data_starts_a_new_line_and_the_old_one_can_be_resumed(desk):
    desk.do("run", 400)
    other = shop(500, seed=1, level=30)
    assert "no longer fits the study" in desk.do("forecast", 407, frame=other, code=1)
    assert "run the whole study" in desk.do("retrain", code=1)
    assert "other values for the same dates" in desk.do("run", code=3)
    assert output(desk.folder, "ledger.csv")["actual"].isna().all()
    assert "from real to simulated" in desk.do("run", 407, "data.simulated=true")
    assert "replaces version 1" in desk.do("retrain")
    assert output(desk.folder, "ledger.csv")["version"].unique().tolist() == [1, 4]


def test_retraining_leaves_a_fixed_backtest_behind_and_searches_on_its_cadence(tmp_path):
    settings = {"backtest": {"start": "2021-07-01"}, "search": {"method": "random", "trials": 2}}
    desk = Desk(tmp_path, retrain={"search_every": "2W"}, **settings)
    desk.do("run", 400)
    tunings = []
    for day in (407, 414):
        desk.do("retrain", day)
        tunings.append(desk.last_run().data.tags["tuning"])
    assert tunings == ["reused", "new"]
    assert desk.registry.champion().model.backtest.validation["time"].max() > pd.Timestamp("2021-11-01")


@pytest.fixture
def webhook():
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hooks/s3cr3t", posts
        server.shutdown()


def test_a_shift_raises_an_alert_everywhere_and_retraining_goes_on(tmp_path, webhook):
    address, posts = webhook
    desk, fallen = Desk(tmp_path, monitor={"webhook": address}), shop(500)
    fallen.loc[400:, "sales"] *= 0.8
    desk.do("run", 400)
    assert posts == []
    said = desk.do("retrain", 407, frame=fallen, code=3)
    run = desk.last_run()
    assert "missed by 2" in said and b"missed by 2" in desk.file("report.html")
    assert "The last forecast, from 2022-02-07: WAPE 2" in said
    assert (run.info.status, desk.champion) == ("FINISHED", "2")
    assert run.data.tags["alert.error"] == posts[0]["alerts"][0]["message"]
    assert output(desk.folder, "forecast.csv")["origin"][0] == "2022-02-14"

    desk.do("forecast", None, "data.path=gone.csv", code=1)
    assert posts[1]["alerts"][0]["kind"] == "failed"
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "toy.yml"]
    assert "s3cr3t" not in said and not any(b"s3cr3t" in path.read_bytes() for path in files)
