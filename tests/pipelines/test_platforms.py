"""What differs from one user's machine to the next: their own files, their console, their libraries."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from toys import experiment_of, foresail, output, shell, shop, study_of, write_study

from foresail.errors import ForesailError
from foresail.evaluation.experiment import Job, fit_model
from foresail.models.catalogue import build_model
from foresail.pipelines.config import StudyLoader

GUIDE = Path(__file__).parents[2] / "docs" / "how-to" / "own-model.md"
DRIFT = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[0]


@pytest.fixture(autouse=True)
def import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A Korean name, and a model beside a file that has the name of a real module."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "slopes.py").write_text(DRIFT)
    (folder / "statistics.py").write_text("raise SystemExit('not the standard library')")
    line = shop(120)[["date"]].assign(매출=lambda frame: 10.0 + frame.index + frame.index % 2 / 100)
    models = {"drift": {"kind": "slopes.Drift", "span": 14}}
    study = write_study(folder, line, "매출", models=models, workers=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", sys.path.copy())
        study_of(workers=2).warm_up()  # workers that started before the model was found
        assert foresail(folder, "run", study).exit_code == 0
    return folder


def test_a_model_beside_the_study_is_found_by_the_workers(desk):
    assert output(desk, "leaderboard.csv", "매출").set_index("model").loc["drift", "mae"] < 0.02


def test_kedro_finds_it_too_and_prints_a_korean_name_on_a_western_console(desk):
    (desk / "pyproject.toml").write_text((GUIDE.parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    for folder in ("src", "conf/base"):
        (desk / folder).mkdir(parents=True)
    (desk / "conf/base/parameters.yml").write_bytes((desk / "매출.yml").read_bytes())
    result = shell(desk, "kedro", "run", "--pipeline=매출.forecast", PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and r"\ub9e4\ucd9c" in result.stdout, result.stderr


def test_foresail_prints_it_too(desk):
    result = shell(desk, "foresail", "init", "매출", PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and r"In \ub9e4\ucd9c" in result.stdout, result.stderr


def test_the_champion_opens_from_python_in_that_folder(desk):
    program = "import foresail; print(*foresail.load_champion('매출').members)"
    assert "drift" in subprocess.check_output([sys.executable, "-P", "-c", program], cwd=desk, text=True)


def study_beside(folder, module, code=DRIFT):
    folder.mkdir()
    (folder / f"{module}.py").write_text(code)
    (folder / "s.yml").write_text(f"s: {{data: {{path: a.csv}}, models: [{module}.Drift]}}")
    return StudyLoader(str(folder / "s.yml")).studies["s"]


def test_two_models_of_one_name_are_never_mixed_up(tmp_path):
    assert study_beside(tmp_path / "north", "twin").models["Drift"].span == 28
    with pytest.raises(ForesailError, match=r"both .*north and .*south have a module 'twin'"):
        study_beside(tmp_path / "south", "twin")


@pytest.mark.parametrize(
    ("module", "code", "message"),
    [
        ("random", DRIFT, "a name that no installed module has"),
        ("unfinished", "class Drift(", r"unfinished\.py, line 1"),
        ("unrelated", "class Drift: pass", "neither a subclass"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_explained(tmp_path, module, code, message):
    with pytest.raises(ForesailError, match=message):
        study_beside(tmp_path / "desk", module, code)


def test_a_missing_openmp_is_explained(tmp_path, monkeypatch):
    """A stand-in fails on import as XGBoost does."""
    (tmp_path / "xgboost.py").write_text("raise ValueError('could not be loaded: libomp.dylib for Mac OSX')")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("xgboost", "foresail.models.trees"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(ForesailError, match="brew install libomp"):
        build_model(study_of(models="xgboost").models["xgboost"])


def test_a_network_trains_inside_a_slurm_job(monkeypatch):
    for name, value in {"NTASKS": "4", "JOB_NAME": "forecast", "PROCID": "2", "LOCALID": "2"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    study = study_of({"target": "sales"}, models={"mlp": {"max_steps": 5}})
    model = fit_model(experiment_of(shop(120), study), Job("mlp", study.models["mlp"], 0, 0))
    assert model.curves["train_loss"]
