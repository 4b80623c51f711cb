"""What a person finds who compares a study's runs in MLflow."""

import shutil
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import pytest
from toys import foresail, output, shop, write_study

from foresail.pipelines.trading.records import verdict_tags
from foresail.tracking import outputs
from foresail.tracking.registry import Registry
from foresail.tracking.runs import Run, as_markdown
from foresail.tracking.store import Store

SETTINGS = {
    "data": {"target": "sales", "unit": "boxes"},
    "models": {"xgboost": {"n_estimators": 1}, "croston": {"if_suited": True}},
    "search": {"method": "grid", "space": {"xgboost": {"n_estimators": [2, 12]}}},
    "retrain": {"promote": "always"},
}


def on_disk(folder):
    """Bytes, with hard links counted once."""
    return sum({each.stat().st_ino: each.stat().st_size for each in folder.rglob("*.*")}.values())


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    """A run, a retrain a week later, a needless retrain and a forecast; and what each added to mlruns/."""
    folder, sizes = tmp_path_factory.mktemp("weeks"), [0]
    for command, days in (("run", 200), ("retrain", 207), ("retrain", 207), ("forecast", 207)):
        unused = {"seed": 5, "search": "none"} if command == "forecast" else {}
        study = write_study(folder, shop(207)[:days], **SETTINGS | unused)
        assert foresail(folder, command, study).exit_code == 0
        sizes.append(on_disk(folder / "mlruns"))
    return folder, pd.Series(sizes).diff()[1:].tolist()


@pytest.fixture(scope="module")
def store(weeks):
    return Store(weeks[0])


def found(store, where):
    return store.client.search_runs([store.experiment("toy")], where, order_by=["start_time"])


@pytest.fixture(scope="module")
def runs(store):
    return found(store, "tags.pipeline != ''")


def children(store, run):
    """As the UI lists them."""
    return found(store, f"tags.mlflow.parentRunId = '{run.info.run_id}'")[::-1]


def differences(one, other):
    return {name for name, _ in one.data.params.items() ^ other.data.params.items()}


def test_a_retrain_differs_from_its_run_only_in_the_dates(runs, weeks):
    first, retrain, needless, forecast = runs
    assert retrain.data.tags["tuning"] == "reused"
    assert differences(first, retrain) == {"data.last_time", "backtest.start", "backtest.end"}
    assert differences(retrain, needless) == differences(retrain, forecast) == set()
    assert retrain.data.metrics["mase"] == needless.data.metrics["mase"] == forecast.data.metrics["mase"]
    times, params = output(weeks[0], "backtest.csv")["time"], retrain.data.params
    assert (params["backtest.start"], params["backtest.end"]) == (times.min(), times.max())
    assert {each.dataset.name for each in retrain.inputs.dataset_inputs} == {
        "sales to 2021-07-29",
        f"backtest {times.min()} to {times.max()}",
    }


def test_the_parameters_are_those_that_the_champion_was_trained_with(runs, store):
    params = runs[1].data.params
    assert Registry(store, "toy").load().manifest.models["xgboost"].n_estimators == 12
    assert {name: value for name, value in params.items() if name.endswith("t.n_estimators")} == {
        "models.xgboost.n_estimators": "12"
    }
    assert not [name for name in params if "croston" in name]
    resolved = {"horizon": "7", "season": "7", "metric": "mase", "validation.folds": "2"}
    assert resolved.items() <= params.items()


def test_names_ranks_descriptions_and_durations_tell_runs_apart(runs, store, weeks):
    assert [run.info.run_name for run in runs] == [
        "toy #1 to 2021-07-22",
        "toy.retrain #2 to 2021-07-29",
        "toy.retrain #3 to 2021-07-29",
        "toy.forecast #4 to 2021-07-29",
    ]
    board, models = output(weeks[0], "leaderboard.csv"), children(store, runs[1])
    marks = ["best", "rank 2", "rank 3", "rank 4"]
    assert [run.info.run_name for run in models] == list(map("{} #2 ({})".format, board["model"], marks))
    assert [run.data.tags["best"] for run in models] == ["true", "false", "false", "false"]
    for run in (*runs, *models):
        assert min(run.data.metrics) == next(iter(run.data.metrics)) == "_mase"
        assert run.data.tags["mlflow.note.content"].startswith(f"MASE {run.data.metrics['mase']:.4g}")
    trials = children(store, children(store, runs[0])[-1])
    assert [run.info.run_name for run in trials] == ["xgboost trial 2 #1 (best)", *[ANY] * 2]
    for run in (*models, *trials):
        assert run.info.end_time - run.info.start_time == round(1000 * run.data.metrics["seconds"])
    plot = store.client.download_artifacts(models[0].info.run_id, "backtest.svg")
    assert "sales (boxes)" in Path(plot).read_text(encoding="utf-8")


def test_a_retrain_adds_little_to_mlruns(weeks):
    assert weeks[1][1] < 200_000


def test_a_large_output_is_named_and_not_copied(weeks, tmp_path, monkeypatch):
    shutil.copy(weeks[0] / "mlflow.db", tmp_path)
    monkeypatch.setattr(outputs, "MAX_BYTES", 5)
    files = {"small.csv": "a", "large.csv": "a" * 6, "report.html": "a" * 6}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    run = Run.start(Store(tmp_path), "toy", "toy", {})
    outputs.log_outputs(run, tmp_path, files, {"report.html": "b"})
    logged = {path.name: path.read_text() for path in (tmp_path / "mlruns").rglob("*.*")}
    assert "large.csv" in logged.pop("left_out.txt")
    assert logged == {"small.csv": "a", "report.html": "b"}


def test_the_champions_outlive_every_tag(weeks, tmp_path):
    folder = shutil.copytree(weeks[0], tmp_path / "copy")
    registry = Registry(Store(folder), "toy")
    client, cards = registry.store.client, [each.card for each in registry.history().versions]
    for version in client.search_model_versions():
        for tag in version.tags:
            client.delete_model_version_tag("toy", version.version, tag)
    for tag in client.get_registered_model("toy").tags:
        client.delete_registered_model_tag("toy", tag)
    assert [each.card for each in registry.history().versions] == cards and len(cards) == 2
    assert "version 1" in foresail(folder, "rollback", "toy.yml").output
    assert foresail(folder, "forecast", "toy.yml").exit_code == 0
    shutil.rmtree(folder / "mlruns")
    assert "Restore mlruns/" in foresail(folder, "forecast", "toy.yml").output


def test_a_trading_runs_tags_speak_of_the_selected_agent_and_repeat_the_headline():
    scores = pd.DataFrame(
        {
            "strategy": ["sarsa", "buy_and_hold", "dqn", "threshold", "cash"],
            "annual_return": [9, 5, 2, 1, 0],
            "p_vs_buy_and_hold": [0.4, None, 1, None, None],
        }
    )
    assert verdict_tags(scores, "dqn") == {
        "verdict": "No agent beats buy-and-hold by more than luck.",
        "selected": "dqn",
        "against_buy_and_hold": "behind",
    }
    assert verdict_tags(scores, "sarsa")["against_buy_and_hold"] == "ahead, within luck"


def test_names_in_a_description_stay_text():
    assert as_markdown("![a](b) <img> *c* p < 0.1") == r"!\[a\](b) &lt;img> \*c\* p < 0.1"
