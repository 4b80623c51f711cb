from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from toys import backtest_of, shop, study_of, table_of

from foresail.data.gate.result import Check, GateResult
from foresail.monitoring.accuracy import judge_accuracy
from foresail.monitoring.alerts import drift_alerts, status_of
from foresail.monitoring.ledger import Issue, Ledger, Stamp
from foresail.monitoring.settings import MonitorSettings

STUDY = study_of({"target": "sales", "past": ["visits"]}, models=["linear"])
TABLE = table_of(shop(), STUDY)
END = datetime(2022, 2, 7)


@pytest.fixture(scope="module")
def backtest():
    return backtest_of(shop(), STUDY)


@pytest.fixture
def live(backtest):
    """The backtest's last four weeks, as if they had been issued a year later."""
    rows = backtest.forecasts.query("model == 'selected'").tail(28)
    return rows.assign(time=rows["time"] + pd.Timedelta(weeks=52))


@pytest.mark.parametrize(
    ("days", "factor", "expected"),
    [(28, 1, set()), (1, 0.1, set()), (7, 0.4, {"error"}), (28, 0.4, {"error", "bias", "coverage"})],
)
def test_accuracy_alerts_need_more_than_an_odd_day(backtest, live, days, factor, expected):
    live.loc[live.index[-days:], "actual"] *= factor
    assert {alert.kind for alert in judge_accuracy(live, backtest, TABLE.schema.spacing)[1]} == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda v: v, None),
        (lambda v: 2 * v, "far outside"),
        (lambda v: np.full(len(v), 50.0), "has stood at 50"),
    ],
)
def test_input_drift(change, words):
    frame = shop()
    frame.loc[385:, "visits"] = change(frame["visits"][385:].to_numpy())
    alerts = drift_alerts(table_of(frame, STUDY), pd.Timestamp("2022-01-01"))
    assert [words in alert.message for alert in alerts] == ([True] if words else [])


def kinds_after(days, backtest, checks=(), end=None, **monitor):
    """The alerts when the same data is forecast again `days` later."""
    forecast = backtest.forecasts.head(7).drop(columns="actual")
    first, again = (
        Issue(Stamp(line="a", version="1", fingerprint="f", origin=END, issued=issued), forecast)
        for issued in (datetime.now(UTC) - timedelta(days=days), datetime.now(UTC))
    )
    champion = SimpleNamespace(backtest=backtest, card=SimpleNamespace(trained_until=END))
    data, settings = STUDY.data.model_copy(update={"end": end}), MonitorSettings(**monitor)
    status = status_of(
        again, Ledger([first]), TABLE, champion, GateResult(checks=checks), None, data, settings
    )
    return [alert.kind for alert in status.alerts]


def test_old_data_is_stale_only_once_it_has_stopped_arriving_or_passed_a_stated_age(backtest):
    assert kinds_after(7, backtest) == []
    assert kinds_after(14, backtest) == ["stale"]
    assert kinds_after(14, backtest, end="2022-02-07") == []
    assert kinds_after(0, backtest, stale_after="3D") == ["stale"]


def test_the_data_gates_alerts_are_passed_on(backtest):
    shift = Check(name="sustained_shift", passed=False, severity="alert", message="It moved.")
    assert kinds_after(0, backtest, (shift,)) == ["sustained_shift"]
