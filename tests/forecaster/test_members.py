"""A user's own model: what it can reach, what it may give, and what happens when it fails."""

import sys
from collections import deque

import numpy as np
import pandas as pd
import pytest
from toys import backtest_of, forecaster_of, foresail, output, shop, study_of, write_study

from foresail.forecaster.forecaster import Forecaster

PLUG_INS = """
import numpy as np
from foresail.models.base import Model, Prediction

HANDED = []

class Spy(Model):
    def fit(self, training, seed):
        self.training = training
    def predict(self, view):
        HANDED.append((self.training, view))
        return view.seasonal_naive(1)

class Raises(Model):
    def predict(self, view):
        return 1 / 0

class CannotFit(Model):
    def fit(self, training, seed):
        if training.final:
            raise KeyError("rows")
    def predict(self, view):
        return view.seasonal_naive(7)

class Patchy(Model):
    def predict(self, view):
        return np.where(view.age % 2, np.nan, view.seasonal_naive(7))

class Misshapen(Model):
    def predict(self, view):
        return np.zeros(3)

class Ranged(Model):
    def predict(self, view):
        return Prediction.of_quantiles([0.9, 0.1][::-1], view.seasonal_naive(7)[..., None] * [1.1, 0.9])
"""
SALES = {"target": "sales"}


@pytest.fixture(autouse=True)
def plug_ins(tmp_path, monkeypatch):
    (tmp_path / "plug_ins.py").write_text(PLUG_INS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("plug_ins", None)


def own(kind):
    return {"linear": {}, "own": {"kind": f"plug_ins.{kind}"}}


def public_arrays(start):
    """Every array within reach of public attributes."""
    found, seen, queue = [], {}, deque(start)
    while queue:
        each = queue.popleft()
        if seen.setdefault(id(each), each) is not each or seen.get((id(each), "done")):
            continue
        seen[id(each), "done"] = True
        if isinstance(each, np.ndarray | pd.DataFrame):
            found.append(np.asarray(each))
        elif isinstance(each, dict | list | tuple):
            queue.extend(each.values() if isinstance(each, dict) else each)
        elif type(each).__module__.startswith("foresail"):
            queue.extend(getattr(each, name) for name in dir(each) if not name.startswith(("_", "model_")))
    return found


def test_no_public_route_leads_to_the_future():
    frame = shop(200)
    backtest_of(frame, study_of(SALES | {"past": "visits"}, horizon=7, models=own("Spy")))
    handed, far = sys.modules["plug_ins"].HANDED, np.arange(-300, 300)
    assert len(handed) > 10
    for training, view in handed[::7]:
        assert len(view) == 1  # or a later origin's past would be this one's future
        future = frame[["sales", "visits"]].to_numpy()[view.age.item() + 1 :]
        readings = [
            view.target(far),
            view.observed(far),
            view.input("visits", far),
            view.average("value", 1, 1, far),
        ]
        readings += [
            view.advanced(np.zeros((1, 9))).target(far),
            training.newest.target(far),
            training.view.target(far),
        ]
        for values in (*readings, *public_arrays([training, view])):
            assert values.dtype.kind != "f" or not np.isin(values, future).any()


@pytest.mark.parametrize(
    ("kind", "note"),
    [
        ("Raises", "'own' gave no forecast (ZeroDivisionError"),
        ("Patchy", "'own' gave no forecast at"),
        ("Misshapen", "should have (1, 7)"),
    ],
)
def test_a_failing_model_falls_back_with_a_note(kind, note, tmp_path):
    result = foresail(tmp_path, "run", write_study(tmp_path, shop(200), data=SALES, models=own(kind)))
    assert result.exit_code == 0 and note in result.output
    assert "gave no forecast" in (tmp_path / "data/08_reporting/toy/report.html").read_text(encoding="utf-8")
    assert output(tmp_path, "backtest.csv").notna().all(axis=None)
    board = output(tmp_path, "leaderboard.csv").set_index("model")
    assert board.loc["selected", "mase"] < 0.9 * board.loc["seasonal_naive", "mase"]


def test_a_model_that_fails_in_the_last_fit_is_left_out_of_the_stored_one(tmp_path):
    frame = shop(200).assign(sales=np.resize([5.5, 1, 2, 9, 4, 7, 3], 200))
    forecaster_of(frame, study_of(SALES, models=own("CannotFit"))).save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model")
    assert "could not be fitted on all the data (KeyError" in loaded.ensemble.notes[-1]
    np.testing.assert_allclose(loaded.forecast(frame)["forecast"], frame["sales"].tail(7), rtol=1e-3)


def test_a_models_own_quantiles_are_put_in_order_and_calibrated():
    rows = backtest_of(shop(900), study_of(SALES, models=own("Ranged"))).forecasts.query("model == 'own'")
    np.testing.assert_allclose(rows["forecast"], shop(900).set_index("date")["sales"].shift(7)[rows["time"]])
    assert 0.72 < rows["actual"].between(rows["lo80"], rows["hi80"]).mean() < 0.88
