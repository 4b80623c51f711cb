"""A forecaster as an MLflow model: `mlflow.pyfunc.load_model(...).predict(history)`."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from foresail import __version__
from foresail.errors import ForesailError
from foresail.forecaster.forecaster import Forecaster

_FOLDER = "forecaster"


class Served:
    """It has no signature, which would refuse zone-aware times and drop columns: the reader checks the input."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster

    def predict(self, history: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The rows of forecast.csv. A refusal is MLflow's own kind of error, which its server answers with 400."""
        try:
            forecast = self.forecaster.forecast(_as_frame(history))
        except ForesailError as error:
            raise MlflowException.invalid_parameter_value(error.message) from None
        return forecast.assign(data="simulated") if self.forecaster.manifest.columns.simulated else forecast


def _as_frame(history: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(history)
    except ValueError:
        raise ForesailError("The history should be a table, with the columns of the study's data.") from None


def save_model(forecaster: Forecaster, folder: Path) -> Path:
    """Write the MLflow model under the scratch `folder` and return its path."""
    import mlflow.pyfunc  # slow, and a run that only forecasts does without

    forecaster.save(folder / _FOLDER)
    mlflow.pyfunc.save_model(
        folder / "model",
        loader_module=__name__,
        data_path=str(folder / _FOLDER),
        pip_requirements=[f"foresail=={__version__}"],
    )
    return folder / "model"


def load_forecaster(model: Path) -> Forecaster:
    return Forecaster.load(model / "data" / _FOLDER)


def _load_pyfunc(path: str) -> Served:
    """MLflow calls this by name."""
    return Served(Forecaster.load(Path(path)))
