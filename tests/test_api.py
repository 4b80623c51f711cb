from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from toys import foresail as command_line
from toys import output, shop, with_future, write_study

import foresail
from foresail.errors import ForesailError

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SETTINGS = {"horizon": 7, "models": ["linear"], "workers": 1}
DATA = {"target": "sales", "series": "branch", "known": ["promotion"]}
NUMBERS = ["forecast", "lo80", "hi80", "lo95", "hi95"]


def test_python_gives_the_numbers_of_the_pipeline(tmp_path):
    frame = pd.concat([with_future(shop(seed=k), 7, "sales").assign(branch=f"00{k}") for k in range(2)])
    assert command_line(tmp_path, "run", write_study(tmp_path, frame, data=DATA, **SETTINGS)).exit_code == 0
    history = foresail.read(tmp_path / "toy.csv", series="branch")
    settings = SETTINGS | {"target": "sales", "known": "promotion"}

    tested = foresail.backtest(history, **settings)
    pd.testing.assert_frame_equal(tested.forecasts[NUMBERS], output(tmp_path, "backtest.csv")[NUMBERS])
    model, champion = foresail.fit(history, **settings), foresail.load_champion("toy", tmp_path)
    for fitted, raw in ((model, history), (champion, frame), (champion, history)):
        forecast = foresail.forecast(fitted, raw)
        pd.testing.assert_frame_equal(forecast[NUMBERS], output(tmp_path, "forecast.csv")[NUMBERS])
        assert forecast["series"].unique().tolist() == ["000", "001"]

    drawn = foresail.plot(model, history, "001").data[-1].y[-7:]
    assert list(drawn) == pytest.approx(forecast["forecast"].tail(7).tolist())
    promoted = history[history["sales"].isna()][["series", "time"]].assign(promotion=1)
    assert foresail.what_if(model, history, promoted)["difference"].max() > 10


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ForesailError, match="Did you mean 'target'"):
        foresail.backtest(shop(), targt="sales")
    with pytest.raises(ForesailError, match="data gate"):
        foresail.fit(
            shop().assign(sales=lambda f: f["sales"].mask(f.index > 392, 0)), target="sales", **SETTINGS
        )
    with pytest.raises(ForesailError, match="No study has been run"):
        foresail.load_champion("toy", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_ends_in_a_figure(path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    assert any("plotly" in kind for each in notebook.cells[-1].outputs for kind in each.get("data", {}))


def test_hour_ending_stamps_are_moved_once(tmp_path):
    hours = pd.date_range("2021-03-01 01:00", periods=24 * 20, freq="h")
    raw = pd.DataFrame({"ending": hours, "load": 100.0 + hours.hour})
    raw.to_csv(tmp_path / "load.csv", index=False)
    model = foresail.fit(raw, stamps="end", horizon=2, season=24, models=[], workers=1)
    for history in (raw, foresail.read(tmp_path / "load.csv", stamps="end")):
        assert foresail.forecast(model, history)["time"][0] == pd.Timestamp("2021-03-21 00:00")


@pytest.mark.parametrize("history", ["sales.csv", shop().set_index("date")["sales"]])
def test_history_of_another_type_is_refused_by_name(history):
    with pytest.raises(ForesailError, match="must be a pandas DataFrame"):
        foresail.backtest(history)


def test_a_closed_branch_needs_no_plan_but_an_open_one_does():
    planned = with_future(shop(200), 7, "sales").assign(branch="open")
    frame = pd.concat([planned, shop(100, seed=1).assign(branch="closed")])
    forecast = foresail.forecast(foresail.fit(frame, **DATA, **SETTINGS), frame)
    assert forecast.query("series == 'open'")["time"].tolist() == planned["date"].tail(7).tolist()
    with pytest.raises(ForesailError, match="in series 'late'"):
        foresail.fit(pd.concat([planned, shop(192, seed=1).assign(branch="late")]), **DATA, **SETTINGS)
