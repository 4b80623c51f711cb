"""Mishaps, and the champion over HTTP."""

import errno
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from mlflow import MlflowClient
from toys import command, foresail, output, shop, write_study

from foresail import aggregates, forecast, load_champion
from foresail.tracking import serving
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

NUMBERS = ["forecast", "lo80", "hi80", "lo95", "hi95"]
SETTINGS = {"data": {"target": "sales", "series": "code"}, "models": ["linear"]}


def branches(days=400):
    return pd.concat([shop(days, 1).assign(code="005930"), shop(days, 1, 7).assign(code="000660")])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kept(folder):
    return contents(folder / "data/08_reporting") | contents(folder / "data/09_ledger")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    assert foresail(folder, "run", write_study(folder, branches(), **SETTINGS)).exit_code == 0
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "새 폴더 1")


def test_a_copied_or_moved_project_keeps_to_its_new_place(original, copy):
    before = contents(original)
    write_study(copy, branches(401), **SETTINGS)
    assert foresail(copy, "retrain", "toy.yml").exit_code == 0
    assert contents(original) == before
    moved = copy.rename(copy.with_name("moved"))
    assert foresail(moved, "rollback", "toy.yml").exit_code == 0
    assert foresail(moved, "forecast", "toy.yml").exit_code == 0
    assert not copy.exists()
    client = MlflowClient(*[f"sqlite:///{moved}/mlflow.db"] * 2)
    assert all(each.source.startswith(moved.as_uri()) for each in client.search_model_versions())


def test_a_killed_run_is_marked_by_the_next(copy):
    write_study(copy, branches(401), **SETTINGS)
    decision = copy / "data/06_models/toy/decision.json"
    decision.unlink()
    with subprocess.Popen(command("foresail", "retrain", "toy.yml"), cwd=copy) as process:
        while not decision.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    store = Store(copy)
    assert Registry(store, "toy").load().manifest.task.horizon == 7
    assert foresail(copy, "retrain", "toy.yml").exit_code == 0
    runs = store.client.search_runs([store.experiment("toy")], "tags.pipeline = 'toy.retrain'")
    assert [run.info.status for run in runs] == ["FINISHED", "KILLED"]


def test_a_full_disk_is_named_and_loses_nothing(copy, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = kept(copy)
    write_study(copy, branches(401), **SETTINGS)
    with monkeypatch.context() as patched:
        patched.setattr("foresail.tracking.registry.save_model", full)
        result = foresail(copy, "retrain", "toy.yml")
    assert (result.exit_code, "The disk is full" in result.output) == (1, True)
    assert (kept(copy), Registry(Store(copy), "toy").champion_version()) == (before, "1")
    assert "replaces version 1" in foresail(copy, "retrain", "toy.yml").output


def test_an_unreachable_server_is_named_without_its_password(copy, monkeypatch):
    before = kept(copy)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:s3cr3t@127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        result = foresail(copy, "retrain", "toy.yml")
    assert result.exit_code == 1
    assert "cannot be reached" in result.output and "s3cr3t" not in result.output
    assert kept(copy) == before


def test_four_studies_and_a_repeat_start_at_once_in_an_empty_folder(tmp_path):
    files = [write_study(tmp_path, shop(120), name, {"target": "sales"}, models=[]) for name in "abcd"]
    runs = [subprocess.Popen(command("foresail", "run", file), cwd=tmp_path) for file in [*files, files[0]]]
    assert [run.wait() for run in runs] == [0] * 5
    assert [Registry(Store(tmp_path), name).champion_version() for name in "abcd"] == ["1"] * 4


@pytest.fixture
def client(copy, monkeypatch):
    monkeypatch.setenv("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "false")  # so that the server's change is undone
    with TestClient(serving.create_app(serving.ServedChampion(Registry(Store(copy), "toy")))) as client:
        yield client


def as_csv(frame):
    return {"content": frame.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}


def test_the_server_gives_the_batch_forecast_to_many_clients(client, copy):
    history = branches().astype({"date": "str"})
    requests = [
        as_csv(history),
        {"json": {"dataframe_records": history.to_dict("records")}},
        {"json": {"dataframe_split": history.to_dict("split", index=False)}},
    ]
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda request: client.post("/invocations", **request), requests * 6))
    for response in responses:
        served = pd.DataFrame(response.json()["predictions"])
        assert served["series"].unique().tolist() == ["000660", "005930"]
        pd.testing.assert_frame_equal(served[NUMBERS], output(copy, "forecast.csv")[NUMBERS])


def test_quantiles_chances_and_aggregates_are_the_same_in_files_in_python_and_over_http(client, copy):
    asked = {"quantiles": [0.5, 0.99], "above": [100]}
    write_study(copy, branches(), **SETTINGS, **asked)
    assert foresail(copy, "forecast", "toy.yml").exit_code == 0  # with no retraining
    body = {"dataframe_records": branches().astype({"date": "str"}).to_dict("records"), "params": asked}
    model, numbers = load_champion("toy", copy), [*NUMBERS, "mean", "q50", "q99", "above_100"]
    for name, path, function in (
        ("forecast", "/invocations", forecast),
        ("aggregates", "/aggregates", aggregates),
    ):
        written = output(copy, f"{name}.csv")[numbers]
        pd.testing.assert_frame_equal(
            pd.DataFrame(client.post(path, json=body).json()["predictions"])[numbers], written
        )
        pd.testing.assert_frame_equal(function(model, branches(), **asked)[numbers], written)
    assert "peak_time" in client.post("/aggregates", **as_csv(branches())).json()["predictions"][0]
    assert "quantiles" in client.post("/invocations", json=body | {"params": {"quantiles": [99]}}).text


def test_a_bad_request_gets_its_cause(client):
    for request, cause in [
        (as_csv(branches().drop(columns="sales")), "'sales'"),
        (as_csv(branches().drop(columns="code")), "'code'"),
        (as_csv(branches().iloc[::7]), "weekly"),
        (as_csv(branches().groupby("code").tail(30)), "only 30 steps"),
        (
            as_csv(branches())
            | {"content": branches().to_csv(index=False).replace("\n", ",7\n")[:-3] + ",1,2\n"},
            "the request",
        ),
        ({"json": {"inputs": 3}}, "table"),
        ({"content": "{", "headers": {"Content-Type": "application/json"}}, "JSON"),
        ({"content": "a,b"}, "Content-Type"),
    ]:
        response = client.post("/invocations", **request)
        assert response.is_client_error and cause in response.text, response.text


def test_the_server_reads_text_as_a_file_and_tells_of_alerts(client):
    frame = branches().reset_index(drop=True)
    frame.loc[397, "sales"] *= 100
    text = "Weekly export\n\n" + frame.to_csv(index=False, sep=";", decimal=",")
    response = client.post("/invocations", content=text, headers={"Content-Type": "text/csv"})
    assert "the request, line 401" in response.headers["X-Alerts"]
    assert max(row["forecast"] for row in response.json()["predictions"]) < 200


def test_the_server_follows_the_champion(client, copy, monkeypatch):
    monkeypatch.setattr(serving, "_CHECK_SECONDS", 0)
    write_study(copy, branches(401), **SETTINGS)
    foresail(copy, "retrain", "toy.yml")
    assert client.post("/invocations", **as_csv(branches())).headers["X-Model-Version"] == "2"
