"""The product as a user runs it."""

import io
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient
from toys import QUICK, command, foresail, output, shell, shop, write_study

CHECKOUT = Path(__file__).parents[2]
SALES = {"target": "sales"}


def runs(folder):
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client, client.search_runs([each.experiment_id for each in client.search_experiments()])


def reports(folder):
    return {path.name: path.read_bytes() for path in (folder / "data" / "08_reporting" / "toy").iterdir()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    models = {name: QUICK[name] for name in ("linear", "gru")}
    result = shell(folder, "foresail", "run", write_study(folder, shop(), data=SALES, models=models))
    assert (result.returncode, result.stderr) == (0, "")
    assert "selected" in result.stdout
    return folder


@pytest.fixture
def project(tmp_path):
    """A copy of the Kedro project."""
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    shutil.copytree(CHECKOUT / "conf", tmp_path / "conf", ignore=shutil.ignore_patterns("local"))
    shutil.copytree(CHECKOUT / "data" / "01_raw", tmp_path / "data" / "01_raw")
    (tmp_path / "src").mkdir()
    return tmp_path


def test_the_output_files(finished):
    keys, numbers = (
        ["series", "origin", "time", "step", "model"],
        ["forecast", "lo80", "hi80", "lo95", "hi95", "mean"],
    )
    assert list(output(finished, "backtest.csv")) == [*keys, "actual", *numbers]
    forecast = output(finished, "forecast.csv")
    assert list(forecast) == [*keys, *numbers]
    assert forecast.loc[0, keys].tolist() == ["sales", "2022-02-07", "2022-02-08", 1, "selected"]
    board = output(finished, "leaderboard.csv")
    assert {"model", "mase", "skill", "p_value", "coverage80", "coverage95", "seconds"} <= set(board)
    assert set(board["model"]) == {"naive", "seasonal_naive", "linear", "gru", "selected"}
    assert b"simulated" not in reports(finished)["leaderboard.csv"]


def test_mlflow_has_a_parent_and_comparable_children(finished):
    client, found = runs(finished)
    by_name = {run.info.run_name.split()[0]: run for run in found if run.info.status == "FINISHED"}
    parent, gru, linear = by_name["toy"], by_name["gru"], by_name["linear"]
    assert parent.data.params["data.target"] == "sales"
    assert {"fingerprint", "foresail_version"} <= set(parent.data.tags)
    assert gru.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert gru.data.params["max_steps"] == "20"
    assert set(linear.data.metrics) <= set(gru.data.metrics)
    assert gru.data.metrics["mape"] == pytest.approx(
        output(finished, "leaderboard.csv").set_index("model")["mape"]["gru"]
    )
    assert len(client.get_metric_history(gru.info.run_id, "validation_loss")) > 1
    assert {file.path for file in client.list_artifacts(gru.info.run_id)} == {"backtest.svg", "loss.svg"}


def test_the_champion_forecasts_a_raw_frame_in_a_fresh_process(finished):
    script = (
        "import sys, mlflow, pandas as pd;"
        "model = mlflow.pyfunc.load_model('models:/toy@champion');"
        "print(model.predict(pd.read_csv('toy.csv')).to_csv());"
        "assert 'lightning' not in sys.modules"
    )
    result = shell(finished, "python", "-c", script, DO_NOT_TRACK="1")
    assert result.returncode == 0, result.stderr
    numbers = ["forecast", "lo80", "hi95"]
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(result.stdout))[numbers], output(finished, "forecast.csv")[numbers]
    )


def test_forecasting_imports_nothing_that_only_training_needs(finished):
    script = (
        "import sys; from foresail.cli import main;"
        "main(['forecast', 'toy.yml'], standalone_mode=False);"
        "assert not (heavy := {'lightning', 'optuna', 'matplotlib', 'statsmodels'} & set(sys.modules)), heavy"
    )
    result = shell(finished, "python", "-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ("toy.data.path=nowhere.csv", "nowhere.csv"),
        ("toy.data.target=sale", "'sales'"),
        ("toy.horizn=3", "'horizon'"),
        ("toy.data.end=2021-01-06", "Too little history"),
    ],
)
def test_a_mistake_ends_in_a_short_message_and_loses_nothing(finished, params, cause):
    before = reports(finished)
    result = foresail(finished, "run", "toy.yml", "--params", params)
    assert result.exit_code == 1
    assert cause in result.output and "dataset" not in result.output
    assert len(result.output.splitlines()) <= 2
    assert reports(finished) == before
    if "horizn" not in params:
        newest = runs(finished)[1][0]
        assert newest.info.status == "FAILED"
        assert cause in newest.data.tags["error"]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_marked_killed(tmp_path, interruption):
    slow = {"lstm": {"epochs": 10**6, "max_steps": None, "patience": 10**6}}
    study = write_study(
        tmp_path, shop(), data=SALES, models=slow, workers=1 + (interruption == signal.SIGTERM)
    )
    process = subprocess.Popen(
        command("foresail", "run", study),
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job inherits it ignored
    )
    try:
        while not (tmp_path / "data/06_models/toy/tuning.json").exists() and process.poll() is None:
            time.sleep(0.2)
        time.sleep(1)
        process.send_signal(interruption)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode != 0
    assert [run.info.status for run in runs(tmp_path)[1]] == ["KILLED"]


def test_a_data_file_runs_and_saves_its_study_without_touching_an_edited_one(tmp_path):
    shop().to_csv(tmp_path / "my sales (1).csv", index=False)
    (tmp_path / "my_sales_1.yml").write_text("mine")
    arguments = (
        "my sales (1).csv",
        "--target",
        "sales",
        "--horizon",
        3,
        *("--quantile", 0.05, "--quantile", 0.99, "--above", 100),
        "--params",
        "my_sales_1.models=[linear],my_sales_1.workers=1",
    )
    assert foresail(tmp_path, "run", *arguments).exit_code == 0
    first = output(tmp_path, "forecast.csv", "my_sales_1")
    assert len(first) == 3 and list(first)[-3:] == ["q5", "q99", "above_100"]
    assert (tmp_path / "my_sales_1.yml").read_text() == "mine"
    assert foresail(tmp_path, "run", "my_sales_1_2.yml").exit_code == 0
    pd.testing.assert_frame_equal(output(tmp_path, "forecast.csv", "my_sales_1"), first)


def test_kedro_runs_the_sample_in_parts_and_says_it_is_simulated(project):
    quick = "bdi.models=linear,bdi.workers=1"

    def kedro(*arguments, params=""):
        return shell(project, "kedro", "run", *arguments, f"--params={quick}{params}")

    first = kedro("--pipeline=bdi", "--to-nodes=bdi.window")
    assert (first.returncode, first.stdout, first.stderr) == (0, "", "")
    assert not (project / "data" / "08_reporting").exists()
    stale = kedro("--pipeline=bdi", "--from-nodes=bdi.tune", params=",bdi.metric=mae")
    assert "--from-nodes bdi.split" in stale.stderr
    rest = kedro("--pipelines=bdi", "--from-nodes=bdi.tune")
    assert rest.returncode == 0, rest.stderr
    assert "SIMULATED" in rest.stdout
    assert len(output(project, "forecast.csv", "bdi")) == 60
    for file in (project / "data" / "08_reporting" / "bdi").iterdir():
        assert file.suffix == ".xlsx" or b"simulated" in file.read_bytes().lower()
    alerted = kedro("--pipeline=bdi.forecast", params=",bdi.monitor.stale_after=3D")
    assert (alerted.returncode, alerted.stderr) == (3, "bdi finished with alerts: stale.\n")
    assert "nothing to retrain" in foresail(project, "retrain", "bdi", "--params", quick).output


def test_kedro_names_a_wrong_path_and_never_falls_back_on_the_sample(project):
    result = shell(
        project, "kedro", "run", "--pipeline=bdi", "--params", "bdi.data.path=typo.csv,bdi.workers=1"
    )
    assert result.returncode == 1
    assert "typo.csv" in result.stderr
    assert "Traceback" not in result.stderr + result.stdout
    assert not (project / "data" / "08_reporting").exists()


def test_a_catalog_entry_replaces_the_files(project):
    shop().to_parquet(project / "query.parquet")
    (project / "conf/base/parameters_sales.yml").write_text(
        "sales: {data: {target: sales}, models: [], workers: 1}"
    )
    (project / "conf/base/catalog_sales.yml").write_text(
        "sales.source: {type: foresail.pipelines.datasets.ParquetFile, filepath: query.parquet}"
    )
    assert shell(project, "kedro", "run", "--pipeline=sales").returncode == 0
    assert output(project, "forecast.csv", "sales")["time"][0] == "2022-02-08"


def test_two_pipelines_of_one_study_are_refused(project):
    result = shell(project, "kedro", "run", "--pipelines=bdi.retrain,bdi.forecast")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "one pipeline of each study" in result.stderr


def test_the_parallel_runner_is_refused(project):
    result = shell(project, "kedro", "run", "--pipeline=bdi", "--runner=ParallelRunner")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "ParallelRunner is not supported" in result.stderr and "`workers`" in result.stderr
    assert not (project / "mlflow.db").exists()


@pytest.mark.parametrize(
    "arguments", [("registry", "list"), ("catalog", "describe-datasets", "--pipeline=bdi.retrain")]
)
def test_kedro_describes_the_pipelines(project, arguments):
    result = shell(project, "kedro", *arguments)
    assert (result.returncode, "bdi.retrain" in result.stdout) == (0, True), result.stderr
    assert arguments[0] == "registry" or "bdi.backtest" in result.stdout


def test_names_that_yaml_would_mangle_survive_the_saved_study(tmp_path):
    shop().rename(columns={"sales": "${cost}"}).to_csv(tmp_path / "1e3.csv", index=False)
    result = foresail(
        tmp_path, "run", "1e3.csv", "--target", "${cost}", "--params", "1e3.models=[],1e3.workers=1"
    )
    assert result.exit_code == 0, result.output
    assert output(tmp_path, "forecast.csv", "1e3")["series"][0] == "${cost}"
