import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler
from toys import experiment_of, shop, study_of, table_of

from foresail.errors import ForesailError
from foresail.features.inputs import examples_at
from foresail.features.panel import Panel
from foresail.features.scalers import Scalers, compress, expand
from foresail.features.view import Scaled

DATA = {"target": "sales", "past": ["visits"], "known": ["promotion"], "holidays": "KR"}


def panel_of(frame, data=DATA, **settings):
    study = study_of(data, **{"horizon": 10, **settings})
    table = table_of(frame, study)
    return Panel.of(table, study.task(table.schema.spacing))


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e6))
def test_compression_is_reversible(value, knee):
    assert expand(compress(np.array(value), knee), knee) == pytest.approx(value, rel=1e-9, abs=1e-9)


def test_min_max_scalers_match_scikit_learn_on_the_training_rows():
    frame = shop()
    scalers = Scalers.fit(panel_of(frame), np.arange(200))
    theirs = MinMaxScaler().fit(frame.iloc[:200, 1:])
    np.testing.assert_allclose(scalers.low[0], theirs.data_min_)
    np.testing.assert_allclose(scalers.span[0], theirs.data_range_)


def test_the_anchor_is_last_week_for_a_weekly_pattern_and_the_last_value_for_a_walk():
    frame = shop()
    assert Scalers.fit(panel_of(frame), np.arange(300)).anchor_period == 7
    frame["sales"] = 100 + np.random.default_rng(0).normal(size=len(frame)).cumsum()
    assert Scalers.fit(panel_of(frame), np.arange(300)).anchor_period == 1


@pytest.mark.parametrize("features", [{}, {"scaling": "level", "window": 5, "lags": [1, 7]}, {"lags": [2]}])
@pytest.mark.parametrize("origin", [3, 400, 770])
def test_no_input_changes_with_what_was_unknown_at_the_origin(features, origin):
    frame = shop(800)
    changed = frame.copy()
    changed.loc[origin + 1 :, ["sales", "visits"]] *= -7
    changed.loc[origin + 11 :, "promotion"] += 5
    scalers = Scalers.fit(panel_of(frame, features=features), np.arange(750))
    before, after = (
        examples_at(
            Scaled(panel_of(each, features=features), scalers).view(np.array([origin])),
            np.arange(1, 11)[None],
        )
        for each in (frame, changed)
    )
    for part in ("window", "summary", "ahead", "anchor", "unit"):
        np.testing.assert_array_equal(getattr(before, part), getattr(after, part))
    assert before.rows().shape == (10, len(before.names))


def test_training_targets_stop_at_the_fold():
    experiment = experiment_of(shop(), study_of(DATA, horizon=10))
    for number, fold in enumerate(experiment.folds):
        training = experiment.training(number)
        rows = training.view.origins[:, None] + training.examples.steps
        assert rows[training.targets.weight > 0].max() == fold.until


def test_lunar_substitute_bridge_and_own_holidays():
    panel = panel_of(shop(730, start="2017-01-01"), DATA | {"extra_holidays": ["2018-07-11"]})
    flags = pd.DataFrame(panel.calendar.days_off, index=panel.timeline)
    assert flags.loc["2018-09-22":"2018-09-27", "holiday"].tolist() == [
        0,
        1,
        1,
        1,
        1,
        0,
    ]  # Chuseok and its substitute
    assert flags.loc["2018-09-27", "first_day_back"] == 1
    assert flags.loc["2018-05-21", "bridge_day"] == 1  # the Monday before Buddha's birthday
    assert flags.loc["2018-07-11", "holiday"] == 1


def test_a_holiday_is_replaced_by_the_week_before_as_a_guide():
    panel = panel_of(shop(730, start="2017-01-01"))
    liberation_day = panel.timeline.get_loc("2018-08-15")
    assert panel.usual[liberation_day] == panel.target[liberation_day - 7]
    assert panel.latest[liberation_day] == panel.target[liberation_day]


def test_the_calendar_follows_local_time():
    frame = pd.DataFrame({"time": pd.date_range("2024-03-30", periods=72, freq="h", tz="UTC"), "load": 1.0})
    panel = panel_of(frame, {"timezone": "Europe/Berlin"})
    assert panel.calendar.plain["hour"][[0, 48]].tolist() == [
        2,
        3,
    ]  # midnight UTC, before and after the change


def test_an_unknown_country_is_named():
    with pytest.raises(ForesailError, match=r"data\.holidays: 'KRR'.*'KR'"):
        panel_of(shop(), DATA | {"holidays": "KRR"})
