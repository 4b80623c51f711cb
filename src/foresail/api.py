"""The Python interface, on DataFrames. It runs the pipelines' own steps, and writes and tracks nothing.

`settings` are those of a study, with the keys of its `data` block given directly:
`target="sales", holidays="KR", horizon=28, backtest={"every": 7}`.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from foresail.data.reading.ids import with_usual_columns
from foresail.data.settings import DataSettings
from foresail.data.sources import UNDERSTOOD, read_sources, settings_for, understand
from foresail.errors import ForesailError, suggest
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.forecaster import Forecaster
from foresail.messages import Language
from foresail.models.own import look_beside
from foresail.monitoring.ledger import Ledger
from foresail.monitoring.versions import ChampionHistory
from foresail.report.figures import forecast_figure
from foresail.report.wording import Wording
from foresail.study import Study
from foresail.workflows import what_if as scenarios
from foresail.workflows.steps import Steps, run_steps
from foresail.workflows.train import BACKTESTING, READING, TRAINING


def read(path: str | Path | list[str | Path], **settings: Any) -> pd.DataFrame:
    """Read a file, a glob or a list of files into a frame.

    The frame has `series` if one is named, `time`, the numeric columns and any text. `settings` are the keys of a
    study's `data` block, such as `timezone="Asia/Seoul"`.
    """
    data = DataSettings.parse({"path": path, **settings})
    sources = read_sources(data)
    data = with_usual_columns(sources.main, data)
    frame = understand(sources, data).to_frame()
    frame.attrs[UNDERSTOOD] = True
    return frame if data.series else frame.drop(columns="series")


def backtest(history: pd.DataFrame, **settings: Any) -> Backtest:
    """Check the data, blend the models into `selected`, and score every model on the test origins.

    `history` is a frame from `read`, or any frame laid out like a data file. `settings` are those of a study, with
    the keys of its `data` block given directly, as in `target="sales", holidays="KR", horizon=28`.
    """
    return _run(BACKTESTING, history, settings)["backtest"]


def fit(history: pd.DataFrame, **settings: Any) -> Forecaster:
    """Return the blend `selected`, fitted on all of `history` after a backtest has set its weights and ranges.

    The arguments are those of `backtest`.
    """
    return _run(TRAINING, history, settings)["forecaster"]


def forecast(
    model: Forecaster,
    history: pd.DataFrame,
    quantiles: Any = None,
    above: Any = None,
    accept_shifts: Any = (),
    overrides: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the rows of forecast.csv for the steps after `history` ends.

    `quantiles`, such as `[0.1, 0.99]`, adds those quantiles, and `above`, such as `[1500]`, adds the chance of a
    higher value. Both default to the model's own settings. `accept_shifts` lists the dates of real jumps, which the
    data gate then lets through. `overrides` holds your own figures, which appear in a column `final`.
    """
    return model.asking(quantiles, above, accept_shifts).forecast(history, overrides)


def aggregates(
    model: Forecaster,
    history: pd.DataFrame,
    quantiles: Any = None,
    above: Any = None,
    accept_shifts: Any = (),
    overrides: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the rows of aggregates.csv: the forecast's totals, means and peaks by period.

    The arguments are those of `forecast`.
    """
    return aggregate(model.asking(quantiles, above, accept_shifts).issue(history, overrides)).table


def what_if(model: Forecaster, history: pd.DataFrame, inputs: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Return the forecast under other values of the known inputs, beside the base case.

    `inputs` is a frame or a file with a time column and the known inputs to change.
    """
    return scenarios.what_if(model, model.table(history), inputs).forecast


def load_champion(study: str, folder: str | Path = ".") -> Forecaster:
    """Load the champion of a study that was run in `folder`, or from the server in MLFLOW_TRACKING_URI."""
    from foresail.tracking.registry import Registry
    from foresail.tracking.store import Store

    store = Store(Path(folder).resolve())
    if not store.server and not store.database.exists():
        raise ForesailError(f"No study has been run in {store.root}. Give the folder that holds mlflow.db.")
    look_beside(store.root)
    return Registry(store, study).load()


def plot(
    model: Forecaster, history: pd.DataFrame, series: str | None = None, language: Language = "en"
) -> go.Figure:
    """Draw the recent history, the forecast and its ranges for one series, by id or label, or else for the first."""
    table = model.table(history)
    words = Wording.of(table, model.manifest.data, language)
    figure = go.Figure(forecast_figure(table, model.forecast(table), words, series))
    return figure.update_layout(template="plotly_white")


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


def _run(steps: Steps, history: pd.DataFrame, settings: dict[str, Any]) -> dict[str, Any]:
    study = _study(history, settings)
    study.warm_up()
    # The model keeps the settings as given, and not as they were adapted to this frame's layout.
    adapted = study.model_copy(update={"data": settings_for(history, study.data)})
    read = run_steps(
        READING,
        source=history,
        shard_folder=None,
        study=adapted,
        champions=ChampionHistory(),
        ledger=Ledger(),
    )
    return run_steps(steps, **read | {"study": study, "search_folder": None})
