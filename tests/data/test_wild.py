"""Values that cannot be right are set aside, and real events are not."""

import numpy as np
import pandas as pd
import pytest
from toys import shop

import foresail
from foresail.data.gate.suite import check_table
from foresail.data.settings import DataSettings


def spoiled(frame, rows, factor, column="sales"):
    frame = frame.copy()
    frame.loc[rows, column] *= factor
    return frame


@pytest.mark.parametrize("factor", [0, 0.01, 4, 100, -1])
@pytest.mark.parametrize("rows", [[20], [200], [200, 201, 202], [395], [398]])
def test_only_the_wild_values_are_set_aside(table_of, rows, factor):
    table = table_of(spoiled(shop(), rows, factor), target="sales")
    assert np.flatnonzero(table.frame["sales"][:400].isna()).tolist() == rows
    result = check_table(table, DataSettings())
    (finding,) = result.alerts if rows[0] > 390 else result.notes
    assert f"row {rows[0] + 1})" in finding.message and not result.failures


def test_a_month_in_other_units_is_set_aside(table_of):
    table = table_of(spoiled(shop(800), range(700, 730), 1000), target="sales")
    assert np.flatnonzero(table.frame["sales"][:800].isna()).tolist() == [*range(700, 730)]


def test_real_events_stay(table_of):
    year_apart, shift = spoiled(shop(800), [300, 664], 4), spoiled(shop(), range(300, 400), 3)
    launch = spoiled(shop(), [200], 4).assign(launch=lambda frame: 1.0 * (frame.index == 200))
    lumpy = shop().assign(sales=np.random.default_rng(0).negative_binomial(0.2, 0.05, 400))
    for frame, settings in [
        (year_apart, {}),
        (shift, {}),
        (lumpy, {}),
        (launch, {"known": "launch"}),
        (launch, {"extra_holidays": "2021-07-23"}),
        (launch, {"gate": {"accept_shifts": "2021-07-23"}}),
        (launch, {"gate": {"set_aside": False}}),
    ]:
        assert table_of(frame, target="sales", **settings).set_aside == ()
    assert len(table_of(launch, target="sales").set_aside) == 1


def test_a_wild_input_is_replaced_by_the_value_before(table_of):
    frame = table_of(spoiled(shop(), [100], 1000, "visits"), target="sales", past="visits").frame
    assert frame["visits"][100] == frame["visits"][99]


@pytest.mark.filterwarnings("ignore::foresail.errors.DataWarning")
@pytest.mark.parametrize("row", [0, 150, 330, 397])
def test_one_wild_value_leaves_the_forecast_and_its_range_as_they_were(row):
    def forecast(frame):
        model = foresail.fit(frame, target="sales", horizon=14, models=["linear", "regression"], workers=1)
        return foresail.forecast(model, frame)[["forecast", "hi95"]].sum()

    pd.testing.assert_series_equal(forecast(spoiled(shop(), [row], 100)), forecast(shop()), rtol=0.05)
