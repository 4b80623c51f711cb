"""A forecaster as an MLflow model: `mlflow.pyfunc.load_model(...).predict(history)`."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd

from foresail import __version__
from foresail.forecaster.forecaster import Forecaster

_FOLDER = "forecaster"


class Served:
    """It has no signature, which would refuse zone-aware times and drop columns: the reader checks the input."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster

    def predict(self, history: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.forecaster.forecast(pd.DataFrame(history))


def save_model(forecaster: Forecaster, folder: Path) -> Path:
    """Write the MLflow model under the scratch `folder` and return its path."""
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
