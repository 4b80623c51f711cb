"""A forecaster as an MLflow model: `mlflow.pyfunc.load_model(...).predict(history)`."""

import filecmp
import platform
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from foresail.data.sources import read_request
from foresail.errors import DataWarning, ForesailError
from foresail.features.settings import Quantiles, Thresholds
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.forecaster import Forecaster
from foresail.options import Many, Options

_DATA, _CODE = "data/forecaster", "code.zip"
_SHIPPED = (
    *(f"{name}.py" for name in ("__init__", "errors", "files", "messages", "options", "tensors")),
    "strings/*.toml",
    "data/**/*.py",
    "features/*.py",
    "models/*.py",
    "forecaster/*.py",
    "tracking/__init__.py",
    "tracking/wrapper.py",
)
_REQUIRED = (
    "mlflow charset-normalizer click great-expectations holidays numpy pandas pyarrow pydantic "
    "python-calamine safetensors scipy sqlalchemy"
)
_REQUIRED_BY = {
    "trees": "xgboost xgboost-cpu",
    "network": "torch",
    "statistical": "statsmodels",
    "regressor": "scikit-learn skops",
    "pretrained": "torch chronos-forecasting",
}
"""By the module of a member."""


class Served:
    """It has no signature, which would refuse zone-aware times and drop columns: the reader checks the input."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster
        self.overrides: pd.DataFrame | None = None
        """Those that stand in the study's ledger."""

    def predict(self, history: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The rows of forecast.csv or, with `output: aggregates` among the `params`, of aggregates.csv.

        A refusal is MLflow's own kind of error, which its server answers with 400. Alerts are warnings.
        """
        try:
            asked = _Params.parse(params or {}, "params")
            issued = self.forecaster.asking(asked.quantiles, asked.above, asked.accept_shifts).issue(
                self._as_frame(history)
            )
            issued = replace(issued, overrides=self.overrides)
            rows = aggregate(issued).table if asked.output == "aggregates" else issued.frame
        except ForesailError as error:
            raise MlflowException.invalid_parameter_value(error.message) from None
        for note in issued.notes:
            warnings.warn(note, DataWarning, stacklevel=2)
        return rows.assign(data="simulated") if self.forecaster.manifest.columns.simulated else rows

    def _as_frame(self, history: Any) -> pd.DataFrame:
        if isinstance(history, bytes):
            return read_request(history, self.forecaster.manifest.data)
        try:
            return pd.DataFrame(history)
        except ValueError:
            raise ForesailError(
                "The history should be a table, with the columns of the study's data."
            ) from None


class _Params(Options):
    output: Literal["forecast", "aggregates"] = "forecast"
    quantiles: Quantiles | None = None
    above: Thresholds | None = None
    accept_shifts: Many[str] = ()


def save_model(forecaster: Forecaster, model: Path) -> None:
    """Write into `model` what `mlflow.pyfunc.save_model` would, without its slow search of every installed package."""
    forecaster.save(model / _DATA)
    _save_code(model / _CODE)
    python, packages = platform.python_version(), _requirements(forecaster)
    environments = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    flavor = {
        "loader_module": __name__,
        "data": _DATA,
        "code": _CODE,
        "env": environments,
        "python_version": python,
    }
    Model().add_flavor("python_function", **flavor).save(model / "MLmodel")
    conda = [f"python={python}", "pip", {"pip": packages}]
    files = {
        "conda.yaml": yaml.safe_dump(
            {"name": "mlflow-env", "channels": ["conda-forge"], "dependencies": conda}
        ),
        "python_env.yaml": yaml.safe_dump(
            {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
        "requirements.txt": "\n".join(packages),
    }
    for name, text in files.items():
        (model / name).write_text(text)


def _save_code(archive: Path) -> None:
    """The model carries the code that serves it, since pip would fetch whatever was published under our name."""
    package = Path(__file__).parents[1]
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as code:
        for path in sorted(path for pattern in _SHIPPED for path in package.glob(pattern)):
            code.write(path, path.relative_to(package.parent))


def share_code(model: Path, earlier: Path) -> None:
    """Where an `earlier` model has the same code, which is most of a small model's size, keep it on disk once."""
    with suppress(OSError):  # not every file system has hard links
        if filecmp.cmp(model / _CODE, earlier / _CODE, shallow=False):
            (link := model / "link").hardlink_to(earlier / _CODE)
            link.replace(model / _CODE)


def _requirements(forecaster: Forecaster) -> list[str]:
    """Those that are installed, at their versions without a local part such as +cpu, which no index has."""
    modules = {type(seeds[0]).__module__.rpartition(".")[2] for seeds in forecaster.members.values()}
    pinned = []
    for name in dict.fromkeys(
        " ".join([_REQUIRED, *(_REQUIRED_BY.get(each, "") for each in sorted(modules))]).split()
    ):
        with suppress(PackageNotFoundError):
            pinned.append(f"{name}=={version(name).partition('+')[0]}")
    return pinned


def load_forecaster(model: Path) -> Forecaster:
    return Forecaster.load(model / _DATA)


def _load_pyfunc(path: str) -> Served:
    """MLflow calls this by name."""
    return Served(Forecaster.load(Path(path)))
