import ast
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions

import mlflow.pyfunc
import yaml
from toys import QUICK, forecaster_of, shop, study_of

from foresail.tracking import wrapper


def test_a_model_is_saved_as_mlflow_would_save_it(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    wrapper.save_model(forecaster_of(shop(100), study_of({"target": "sales"}, models=[])), ours)
    mlflow.pyfunc.save_model(
        theirs,
        loader_module=wrapper.__name__,
        data_path=str(ours / "data" / "forecaster"),
        pip_requirements=str(ours / "requirements.txt"),
    )

    def described(folder):
        model, python, conda = (
            yaml.safe_load((folder / name).read_text())
            for name in ("MLmodel", "python_env.yaml", "conda.yaml")
        )
        return (
            {
                key: value
                for key, value in model["flavors"]["python_function"].items()
                if value and key != "code"
            },
            (python.keys(), python["python"], python["dependencies"]),
            (conda["channels"], conda["dependencies"][::2]),
            (folder / "requirements.txt").read_text().split(),
            {path.relative_to(folder) for path in (folder / "data").rglob("*")},
        )

    assert described(ours) == described(theirs)


def test_a_model_runs_on_its_own_code_and_asks_only_for_published_packages(tmp_path):
    model = forecaster_of(shop(200), study_of({"target": "sales"}, models={"xgboost": QUICK["xgboost"]}))
    wrapper.save_model(model, tmp_path)
    shop(200).to_csv(tmp_path / "history.csv", index=False)
    script = (
        "import mlflow.pyfunc, pandas, sys;"
        "rows = mlflow.pyfunc.load_model('.').predict(pandas.read_csv('history.csv'));"
        "assert all('code.zip' in each.__file__ for name, each in sys.modules.items() if name.startswith('foresail'));"
        "print(rows['forecast'].sum().round(6))"
    )
    served = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert served.stdout.strip() == str(model.forecast(shop(200))["forecast"].sum().round(6)), served.stderr

    required = {line.partition("==")[0] for line in (tmp_path / "requirements.txt").read_text().split()}
    with zipfile.ZipFile(tmp_path / "code.zip") as code:
        sources = [code.read(name) for name in code.namelist() if "/models/" not in name or "trees" in name]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    imported = [
        node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    packages = {name.partition(".")[0] for name in imported} - {*sys.stdlib_module_names, "foresail", "yaml"}
    providers = packages_distributions()
    assert "foresail" not in required
    assert [
        name
        for name in packages
        if not required & {each.lower().replace("_", "-") for each in providers[name]}
    ] == []
