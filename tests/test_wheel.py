import zipfile
from pathlib import Path

from toys import output, shell


def test_the_wheel_works_outside_the_checkout(tmp_path):
    built = shell(
        tmp_path, "python", "-m", "build", "--wheel", "--no-isolation", "-o", ".", Path(__file__).parents[1]
    )
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def python(folder, *arguments):
        result = shell(folder, "python", *arguments, PYTHONPATH=str(tmp_path / "site"))
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert str(tmp_path / "site") in python(tmp_path, "-c", "import foresail; print(foresail.__file__)")
    python(tmp_path, "-m", "foresail", "init", "demo")
    python(
        tmp_path / "demo", "-m", "foresail", "run", "load.yml", "--params", "load.models=[],load.workers=1"
    )
    assert len(output(tmp_path / "demo", "forecast.csv", "load")) == 168
