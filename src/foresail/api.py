"""The Python interface, on DataFrames. It calls what the Kedro nodes call, and writes and tracks nothing.

`settings` are those of a study, with the keys of its `data` block given directly:
`target="sales", holidays="KR", horizon=28, backtest={"every": 7}`.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from foresail.data.assembly import build_table
from foresail.data.gate.suite import check_table
from foresail.data.settings import DataSettings
from foresail.data.sources import UNDERSTOOD, Sources, read_sources, settings_for, understand
from foresail.errors import ForesailError, suggest
from foresail.evaluation.backtest import Backtest, evaluate
from foresail.evaluation.experiment import Experiment
from foresail.evaluation.final_fit import fit_forecaster
from foresail.evaluation.predictions import walk_forward
from foresail.forecaster.forecaster import Forecaster
from foresail.models.settings import ModelSettings
from foresail.report import what_if as scenarios
from foresail.report.figures import forecast_figure
from foresail.report.text import Language
from foresail.search.tuning import tune_models
from foresail.study import Study


def read(path: str | Path | list[str | Path], **settings: Any) -> pd.DataFrame:
    """A file, glob or list as understood: `series` if one is named, `time`, and the numeric columns."""
    data = DataSettings.parse({"path": path, **settings})
    frame = understand(read_sources(data), data).to_frame()
    frame.attrs[UNDERSTOOD] = True
    return frame if data.series else frame.drop(columns="series")


def backtest(history: pd.DataFrame, **settings: Any) -> Backtest:
    """Check the data, choose `selected` on validation folds, and score every model on the test origins."""
    return _tested(history, _study(history, settings))[2]


def fit(history: pd.DataFrame, **settings: Any) -> Forecaster:
    """`selected`, fitted on all of `history` after a backtest has set its weights and intervals."""
    study = _study(history, settings)
    experiment, models, tested = _tested(history, study)
    return fit_forecaster(experiment, models, tested.recipe, study.data, study.seed, study.executor())


def forecast(model: Forecaster, history: pd.DataFrame) -> pd.DataFrame:
    """The steps after `history` ends, with the columns of forecast.csv."""
    return model.forecast(history)


def what_if(model: Forecaster, history: pd.DataFrame, inputs: pd.DataFrame | str | Path) -> pd.DataFrame:
    """The forecast under the other known-ahead values in `inputs`, beside the base case."""
    return scenarios.what_if(model, model.table(history), inputs).forecast


def load_champion(study: str, folder: str | Path = ".") -> Forecaster:
    """The champion of a study that was run in `folder`, or on the server in MLFLOW_TRACKING_URI."""
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store

    store = Store(Path(folder).resolve())
    if not store.server and not store.database.exists():
        raise ForesailError(f"No study has been run in {store.root}. Give the folder that holds mlflow.db.")
    return Registry(store, study).load()


def plot(
    model: Forecaster, history: pd.DataFrame, series: str | None = None, language: Language = "en"
) -> go.Figure:
    """Recent history, the forecast and its ranges for one series, by default the first."""
    table = model.table(history)
    figure = go.Figure(forecast_figure(table, model.forecast(table), series, language))
    return figure.update_layout(
        template="plotly_white", title="Simulated data" if table.schema.simulated else None
    )


def _study(history: pd.DataFrame, settings: dict[str, Any]) -> Study:
    if not isinstance(history, pd.DataFrame):
        raise ForesailError(
            f"The history must be a pandas DataFrame, not {type(history).__name__}. "
            "Make one with foresail.read(FILE), or with a Series' to_frame()."
        )
    allowed = sorted({*DataSettings.model_fields, *Study.model_fields} - {"data", "path"})
    for name in settings.keys() - allowed:
        raise ForesailError(f"Unknown setting '{name}'. {suggest(name, allowed)}")
    data = {name: value for name, value in settings.items() if name in DataSettings.model_fields}
    if "series" in history.columns:  # as `read` names it
        data.setdefault("series", "series")
    return Study.parse({"data": data} | {name: value for name, value in settings.items() if name not in data})


def _tested(history: pd.DataFrame, study: Study) -> tuple[Experiment, dict[str, ModelSettings], Backtest]:
    workers = study.executor()
    study.warm_up()
    data = settings_for(history, study.data)
    table = build_table(Sources.from_frame(history, data), data, study.horizon or study.season)
    check_table(table, study.data).raise_if_failed()
    plan = study.plan(table)
    panel = plan.panel(table)
    experiment = Experiment.prepare(panel, plan.folds)
    models = tune_models(experiment, study.models, study.search, study.seed, workers).models
    return experiment, models, evaluate(panel, walk_forward(experiment, models, study.seed, workers))
