import mlflow.pyfunc
import yaml
from toys import forecaster_of, shop, study_of

from foresail import __version__
from foresail.tracking import wrapper


def test_a_model_is_saved_as_mlflow_would_save_it(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    wrapper.save_model(forecaster_of(shop(100), study_of({"target": "sales"}, models=[])), ours)
    mlflow.pyfunc.save_model(
        theirs,
        loader_module=wrapper.__name__,
        data_path=str(ours / "data" / "forecaster"),
        pip_requirements=[f"foresail=={__version__}"],
    )

    def described(folder):
        model, python, conda = (
            yaml.safe_load((folder / name).read_text())
            for name in ("MLmodel", "python_env.yaml", "conda.yaml")
        )
        return (
            {key: value for key, value in model["flavors"]["python_function"].items() if value},
            (python.keys(), python["python"], python["dependencies"]),
            (conda["channels"], conda["dependencies"][::2]),
            (folder / "requirements.txt").read_text(),
            {path.relative_to(folder) for path in (folder / "data").rglob("*")},
        )

    assert described(ours) == described(theirs)
