"""`foresail status` and runs of several studies, in a folder that release 0.2.0 left."""

import re
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from toys import foresail, output

from foresail.monitoring.score import Score, spell_score
from foresail.pipelines.config import StudyLoader
from foresail.pipelines.locks import study_lock
from foresail.tracking.runs import Run
from foresail.tracking.store import Store
from foresail.workflows.status import standing_of


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def rows(result):
    """The table's cells, by study."""
    lines = result.stdout.partition("\n\n")[0].splitlines()[1:]
    return {line.split()[0]: re.split(r"  +", line)[1:] for line in lines}


def page(folder):
    return (folder / "data" / "08_reporting" / "index.html").read_text(encoding="utf-8")


def standing(project, now, **settings):
    study = StudyLoader(str(project / "shop.yml"), runtime_params={"shop": settings}).studies["shop"]
    return standing_of(study, Store(project), now, running=False)


def test_each_study_has_a_line_and_other_tools_yaml_has_none(project):
    (project / "compose.yaml").write_text("volumes: {data: {driver: local}}")
    (project / "mkdocs.yml").write_text("site_name: !ENV NAME")
    result = foresail(project, "status")
    found, equity = rows(result), output(project, "paper.csv", "stock")["equity"]
    last = output(project, "ledger.csv", "shop").query("origin == '2021-06-22'")
    wape = (last["forecast"] - last["actual"]).abs().sum() / last["actual"].sum()
    assert (result.exit_code, list(found)) == (0, ["levels", "shop", "stock"])
    assert found["shop"][1].startswith("2021-06-29") and found["shop"][2:4] == [
        "version 2",
        f"WAPE {wape:.1%}",
    ]
    assert found["levels"][3] == "no actuals yet"
    assert all("not stale for its age alone" in text for text in (result.stdout, page(project)))
    assert found["stock"][2:4] == ["dqn", f"paper {equity.iloc[-1] / equity[0] - 1:+.1%}"]

    foresail(project, "rollback", "shop.yml")
    assert rows(foresail(project, "status", "shop.yml")) == {
        "shop": [*found["shop"][:2], "version 1", *found["shop"][3:]]
    }


def test_a_failing_study_stops_no_other_and_then_needs_attention(project):
    (project / "levels.csv").unlink()
    shutil.copy(project / "later" / "shop.csv", project)
    with (project / "shop.yml").open("a") as file:
        file.write("\nmistyped: {data: {path: shop.csv}, <b>horizn: 3}\n")
    (project / "torn.yml").write_text("torn: {data:")
    files = ("torn.yml", "levels.yml", "shop.yml")
    result = foresail(project, "forecast", *files, "--params", "shop.monitor.stale_after=3D")
    assert result.exit_code == 1 and "3 of 4 studies failed: torn.yml, levels, mistyped." in result.stderr
    assert "shop finished with alerts: stale" in result.stderr
    said = re.search(r"The last forecast, from 2021-06-29: (WAPE \S+) on 7 actual", result.stdout)

    result = foresail(project, "status")
    states = {name: cells[0] for name, cells in rows(result).items()}
    assert states == {
        "levels": "failed",
        "mistyped": "unreadable",
        "shop": "stale",
        "stock": "OK",
        "torn.yml": "unreadable",
    }
    assert result.exit_code == 3 and "levels: levels.forecast failed. No file matches" in result.stderr
    assert rows(result)["shop"][3] == said[1]
    assert re.findall(r'<td><a href="([^"]*)"', page(project)) == ["shop/report.html"]
    assert "&lt;b&gt;horizn" in page(project)

    korean = foresail(project, "status", "shop.yml", "stock.yml", "--language", "ko")
    assert "데이터가 오래되었습니다" in korean.stderr and "데이터가 오래되었습니다" in page(project)


def test_run_names_each_study_that_failed(tmp_path):
    (tmp_path / "a.yml").write_text(
        "a: {data: {path: a.csv}, horizon: 0}\nb: {data: {path: b.csv}, lead: -1}"
    )
    result = foresail(tmp_path, "run", "a.yml", "gone.yml")
    assert result.exit_code == 1 and "3 of 3 studies failed: a, b, gone.yml." in result.stderr
    assert "no study 'c'" in foresail(tmp_path, "run", "a.yml", "--params", "c.lead=1").stderr


def test_a_new_project_has_never_run_and_gets_no_database(tmp_path):
    assert "no study file" in foresail(tmp_path, "status").stderr
    (tmp_path / "conf" / "base").mkdir(parents=True)
    (tmp_path / "conf" / "base" / "parameters.yml").write_text(
        "매출: {data: {path: a.csv}, report: {language: ko}, schedule: {cron: 30 6 * * mon, timezone: Asia/Seoul}}",
        encoding="utf-8",
    )
    result = foresail(tmp_path, "status")
    assert (result.exit_code, rows(result)["매출"][0]) == (3, "실행 전")
    assert "stale_after" not in result.stdout
    assert rows(result)["매출"][-1].endswith("06:30 KST") and not (tmp_path / "mlflow.db").exists()


def test_a_missed_time_is_overdue_after_an_hour(project):
    schedule = {"cron": "0 6 * * *", "timezone": "UTC"}
    ran = standing(project, datetime.now(UTC)).last_run
    due = standing(project, ran, schedule=schedule).next_run
    assert due.hour == 6 and ran < due <= ran + timedelta(days=1)
    assert not standing(project, due + timedelta(minutes=59), schedule=schedule).concerns
    (concern,) = standing(project, due + timedelta(minutes=61), schedule=schedule).concerns
    assert concern.kind == "overdue"


def test_data_grows_stale_between_runs(project):
    (concern,) = standing(project, datetime(2021, 7, 4, tzinfo=UTC), monitor={"stale_after": "3D"}).concerns
    assert concern.kind == "stale"
    assert not standing(project, datetime(2021, 7, 1, tzinfo=UTC), monitor={"stale_after": "3D"}).concerns


def test_an_open_run_is_running_or_was_killed(project):
    Run.start(Store(project), "shop", "shop.retrain", {"pipeline": "shop.retrain"})
    with study_lock(project, "shop"):
        assert rows(foresail(project, "status", "shop.yml"))["shop"][0] == "running"
    assert "stopped before it finished" in foresail(project, "status", "shop.yml").stderr


def test_a_damaged_output_spoils_only_its_own_line(project):
    (project / "data" / "08_reporting" / "shop" / "ledger.csv").write_text("a,b\n1,2")
    assert [cells[0] for cells in rows(foresail(project, "status")).values()] == ["OK", "unreadable", "OK"]


@pytest.mark.parametrize("study", ["levels", "shop"])
def test_a_ledger_of_scored_rows_alone_gives_the_same_line(project, study):
    """That is all that a large study's ledger.csv holds, and after its first run it is no rows at all."""
    whole, path = rows(foresail(project, "status")), project / "data" / "08_reporting" / study / "ledger.csv"
    pd.read_csv(path).dropna(subset="actual").to_csv(path, index=False)
    assert rows(foresail(project, "status")) == whole


def test_a_percentage_carries_its_sign():
    assert [spell_score(metric, 5.0974) for metric in ("wape", "mase")] == ["5.097%", "5.097"]


def test_a_reissue_counts_once_and_zeros_have_no_percentage():
    issues = pd.DataFrame({"origin": "2024-01-01", "series": "a", "time": [2, 2], "forecast": [9.0, 2.0]})
    score = Score.of_last_forecast(issues.assign(actual=0.0, lo80=0.0, hi80=3.0))
    assert score.brief == "MAE 2" and "on 1 actual" in score.sentence
