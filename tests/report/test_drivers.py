from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toys import experiment_of, only_member, shop, study_of, with_future

from foresail.features.inputs import examples_at
from foresail.forecaster.drivers import MEMBERS, Driver, _driver_of
from foresail.models.catalogue import build_model

DATA = {"target": "sales", "past": ["visits"], "known": ["promotion"]}


def assert_adds_up(findings):
    drivers = findings.drivers
    forecast = findings.forecast.groupby("step")["forecast"].sum().to_numpy()[: len(drivers.start)]
    assert drivers.start + sum(drivers.effects.values()) == pytest.approx(forecast, rel=1e-5)
    return drivers


def test_effects_add_up_to_the_forecast_and_every_input_has_a_group(one_shop, odd_names):
    assert Driver("other") not in assert_adds_up(one_shop).effects
    assert assert_adds_up(odd_names).series_count == 4


@pytest.mark.parametrize(
    "features", [{"scaling": "level"}, {"strategy": "recursive"}, {"scaling": "level", "lags": 7}]
)
def test_other_kinds_of_input_are_explained_too(findings_of, features):
    findings = findings_of(with_future(shop(200), 7, "sales", "visits"), DATA, "linear", features=features)
    drivers = assert_adds_up(findings)
    assert len(drivers.start) == (1 if "strategy" in features else 7)
    assert Driver("other") not in drivers.effects


def test_a_promotion_is_credited_with_its_thirty_percent(findings_of):
    frame = with_future(shop(400), 7, "sales", "visits")
    frame.loc[frame.index[-7:], "promotion"] = frame["promotion"].iloc[-14:-7].to_numpy()
    day = int(np.flatnonzero(frame["promotion"].iloc[-7:] == 0)[0])
    frame.loc[frame.index[day - 7], "promotion"] = 1
    drivers = findings_of(frame, DATA, "linear").drivers
    assert drivers.effects[Driver("input", "promotion")][day] / drivers.start[day] == pytest.approx(
        0.3, abs=0.05
    )


def test_a_network_credits_the_past_input_that_it_reads_in_its_window(findings_of):
    random = np.random.default_rng(0)
    lead, idle = 100 + random.normal(size=(2, 500)).cumsum(axis=1)
    lead[-1] = lead[-2] + 2
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=500), "price": np.roll(lead, 1), "a:b": lead})
    data = {"target": "price", "past": ["idle", "a:b"]}
    models = {"rnn": {"max_steps": 150, "seeds": 1}}
    findings = findings_of(
        frame.assign(idle=idle)[1:], data, "rnn", horizon=1, models=models, validation={"folds": 1}
    )
    effects = assert_adds_up(findings).effects
    assert effects.pop(Driver("input", "a:b"))[0] == pytest.approx(2, abs=0.7)
    assert max(abs(effect[0]) for effect in effects.values()) < 0.5


def test_a_holiday_is_credited_with_its_dip(findings_of):
    frame = shop(790, start="2020-01-01")[["date", "sales"]]  # to the day before 1 March
    closed = frame["date"][::23]
    frame.loc[closed.index, "sales"] /= 2
    days = [*closed.dt.strftime("%Y-%m-%d"), "2022-03-02"]
    drivers = findings_of(frame, {"extra_holidays": days}, "linear").drivers
    assert drivers.effects[Driver("holidays")][1] / drivers.start[1] == pytest.approx(-0.5, abs=0.12)


def test_a_baseline_has_no_inputs_to_credit(findings_of):
    baseline = findings_of(shop(100), {"target": "sales"}, "naive")
    assert list(assert_adds_up(baseline).effects) == [MEMBERS]


def test_a_member_without_inputs_is_credited_with_its_own_share(one_shop):
    forecaster = replace(
        one_shop.forecaster,
        ensemble=only_member(one_shop.forecaster.ensemble, "linear", naive=0.25),
        members={
            "linear": one_shop.forecaster.members["linear"],
            "naive": [build_model(one_shop.tuning.models["naive"])],
        },
    )
    drivers = replace(one_shop, forecaster=forecaster, forecast=forecaster.forecast(one_shop.table)).drivers
    last = one_shop.table.frame["sales"].dropna().iloc[-1]
    assert drivers.effects[MEMBERS] == pytest.approx(0.25 * (last - drivers.start), abs=1e-3)


@pytest.mark.parametrize("frequency", ["15min", "h", "D", "B", "W", "MS", "QS", "YS"])
def test_every_default_input_belongs_to_a_named_driver(frequency):
    """Inputs are grouped by their names, so a new or renamed one needs a rule."""
    count = {"15min": 3000, "h": 18_000, "D": 1200, "B": 800}.get(frequency, 160)
    frame = with_future(shop(count), 4, "sales", "visits")
    frame["date"] = pd.date_range(end="2024-01-01", periods=count, freq=frequency)
    experiment = experiment_of(frame, study_of(DATA | {"holidays": "KR"}, horizon=4))
    view = experiment.training(0).newest
    names = examples_at(view, np.ones((1, 1), dtype=int)).names
    assert [name for name in names if _driver_of(name, view).kind == "other"] == []
