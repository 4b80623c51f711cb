"""A forecaster as an MLflow model: `mlflow.pyfunc.load_model(...).predict(history)`."""

import logging
import platform
from pathlib import Path
from typing import Any, Literal

import mlflow
import pandas as pd
import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from foresail import __version__
from foresail.errors import ForesailError
from foresail.features.settings import Quantiles, Thresholds
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.forecaster import Forecaster
from foresail.options import Options

_DATA = "data/forecaster"


class Served:
    """It has no signature, which would refuse zone-aware times and drop columns: the reader checks the input."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster

    def predict(self, history: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The rows of forecast.csv or, with `output: aggregates` among the `params`, of aggregates.csv.

        A refusal is MLflow's own kind of error, which its server answers with 400.
        """
        try:
            asked = _Params.parse(params or {}, "params")
            issued = self.forecaster.asking(asked.quantiles, asked.above).issue(_as_frame(history))
        except ForesailError as error:
            raise MlflowException.invalid_parameter_value(error.message) from None
        for note in issued.notes:
            logging.getLogger(__name__).warning(note)
        rows = aggregate(issued).table if asked.output == "aggregates" else issued.frame
        return rows.assign(data="simulated") if self.forecaster.manifest.columns.simulated else rows


class _Params(Options):
    output: Literal["forecast", "aggregates"] = "forecast"
    quantiles: Quantiles | None = None
    above: Thresholds | None = None


def _as_frame(history: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(history)
    except ValueError:
        raise ForesailError("The history should be a table, with the columns of the study's data.") from None


def save_model(forecaster: Forecaster, model: Path) -> None:
    """Write into `model` what `mlflow.pyfunc.save_model` would, without its slow search of every installed package."""
    forecaster.save(model / _DATA)
    python, packages = (
        platform.python_version(),
        [f"mlflow=={mlflow.__version__}", f"foresail=={__version__}"],
    )
    environments = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    flavor = {"loader_module": __name__, "data": _DATA, "env": environments, "python_version": python}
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


def load_forecaster(model: Path) -> Forecaster:
    return Forecaster.load(model / _DATA)


def _load_pyfunc(path: str) -> Served:
    """MLflow calls this by name."""
    return Served(Forecaster.load(Path(path)))
