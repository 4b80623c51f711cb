"""The gate as a whole: suites, results, known inputs and users' own expectations."""

import json
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml

from foresail.data.assembly import build_table
from foresail.data.gate.leakage import measure_leakage
from foresail.data.gate.result import GateResult
from foresail.data.gate.suite import check_table
from foresail.data.samples import SAMPLES
from foresail.data.settings import DataSettings
from foresail.data.sources import read_sources
from foresail.errors import ForesailError


@pytest.fixture
def study(tmp_path):
    """Save a frame and read it as a study would, giving the table and its settings."""

    def read(frame, horizon=7, **settings):
        frame.to_csv(tmp_path / "data.csv", index=False)
        settings = DataSettings.parse(
            {"path": str(tmp_path / "data.csv"), "time": "date", **settings}, "data"
        )
        return build_table(read_sources(settings), settings, horizon), settings

    return read


@pytest.fixture
def claims():
    return SAMPLES["claims"]().astype({"cold": float, "eye": float})


def test_clean_data_passes_quietly_offline_and_the_result_survives_json(study, claims, capfd, monkeypatch):
    connections = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: connections.append(address))
    result = check_table(*study(claims, target="cold", past=["eye"]))
    result.raise_if_failed()
    assert all(check.passed for check in result.checks)
    assert {"target_missing", "newest_level", "input_present"} <= {check.name for check in result.checks}
    assert GateResult.model_validate_json(result.model_dump_json()) == result
    assert (tuple(capfd.readouterr()), connections) == (("", ""), [])


def test_great_expectations_is_imported_only_to_run_a_suite():
    code = "import sys, foresail.data.gate.suite; sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_halved_week_stops_and_both_remedies_in_the_message_work(study, claims):
    claims.loc[claims["date"] >= "2024-11-25", "cold"] /= 2
    result = check_table(*study(claims, target="cold"))
    with pytest.raises(
        ForesailError, match=r"from 2024-11-25.*data.end: 2024-11-24 .*add 2024-11-25 to data.gate"
    ):
        result.raise_if_failed()
    assert not check_table(*study(claims, target="cold", end="2024-11-24")).failures
    gate = yaml.safe_load("accept_shifts: 2024-11-25")
    assert not check_table(*study(claims, target="cold", gate=gate)).failures


def test_a_sustained_shift_is_an_alert_and_the_run_goes_on(study, claims):
    claims.loc[claims["date"] >= "2024-11-04", "cold"] /= 2
    result = check_table(*study(claims, target="cold"))
    result.raise_if_failed()
    assert [check.name for check in result.alerts] == ["sustained_shift"]


def test_a_mostly_missing_target_and_an_empty_input_stop(study, claims):
    table, settings = study(claims, target="cold", past=["eye"])
    table.frame["eye"] = np.nan
    table.frame.loc[np.random.default_rng(0).random(len(table.frame)) < 0.7, "cold"] = np.nan
    failed = {(check.name, check.column) for check in check_table(table, settings).failures}
    assert {("target_missing", "cold"), ("input_present", "eye")} <= failed
    table.frame["cold"] = np.nan
    assert "'cold' is empty" in check_table(table, settings).failures[0].message


def test_a_known_input_missing_over_the_horizon_names_the_column_and_dates(study, claims):
    claims["promotion"] = claims.index % 11 == 0
    claims = claims.astype({"promotion": int})
    claims.loc[claims["date"] > "2024-11-27", "cold"] = np.nan
    assert not check_table(*study(claims, horizon=4, target="cold", known=["promotion"])).failures
    (failure,) = check_table(*study(claims, horizon=7, target="cold", known=["promotion"])).failures
    assert "'promotion' is missing at 3 of the 7 steps" in failure.message
    assert "2024-12-02 to 2024-12-04" in failure.message


def test_blank_last_rows_are_unreported_unless_they_hold_only_known_inputs(table_of, claims):
    def unreported(frame, **roles):
        return table_of(frame, target="cold", **roles).unreported

    claims.loc[claims["date"] >= "2024-11-25", "cold"] = np.nan
    assert unreported(claims) == unreported(claims, past=["eye"], known=["asthma"]) == {"cold": 7}
    assert unreported(claims, known=["asthma"]) == unreported(claims, end="2024-11-24") == {}
    assert unreported(claims, end="2024-11-27") == {"cold": 3}


def accused(table, trusted=()):
    return [each.message for each in measure_leakage(table, trusted) if each.value > each.limit]


@pytest.mark.parametrize(
    "disguise",
    [lambda y: y, lambda y: 5 - y / 1000, np.log, lambda y: y.round(-3), lambda y: y.where(y.index % 9 > 0)],
    ids=["copy", "rescaled", "logarithm", "rounded", "with gaps"],
)
def test_the_target_in_disguise_is_named_unless_vouched_for(study, claims, disguise):
    table, _ = study(claims.assign(plan=disguise(claims["cold"])), target="cold", known=["eye", "plan"])
    (message,) = accused(table)
    assert "'plan'" in message
    assert "'eye'" not in message
    assert not accused(table, ["Plan"])
    with pytest.raises(ForesailError, match="Did you mean 'plan'"):
        accused(table, ["plann"])


def test_parts_that_add_up_to_the_target_are_named(study, claims):
    claims["total"] = claims["cold"] / 5 + claims["eye"] + claims["dermatitis"]
    table, _ = study(claims, target="total", known=["cold", "eye", "asthma", "dermatitis"])
    assert "'cold', 'eye', 'dermatitis'" in accused(table)[0]


def test_the_same_days_sub_indices_stop_the_run(study):
    known = ["bci", "bpi", "bsi", "bhsi"]
    result = check_table(*study(SAMPLES["bdi"](), 1, target="bdi", known=known, end="2024-06-28"))
    assert [check.name for check in result.failures] == ["known_disguise"]


def test_honest_inputs_pass_however_much_they_explain(study):
    random = np.random.default_rng(0)
    shop = pd.DataFrame({"date": pd.date_range("2022-01-01", periods=800)})
    shop["promotion"] = random.integers(2, size=800)
    shop["hours"] = np.where(shop["date"].dt.day_of_week == 6, 4, 12) * (random.random(800) > 0.03)
    shop["temperature"] = random.normal(15, 5, 800)
    shop["day"] = shop.index
    shop["sales"] = (
        shop["hours"] * (1 + shop["promotion"]) * (shop["temperature"] + random.normal(100, 2, 800))
    )
    table, _ = study(shop, target="sales", known=["promotion", "hours", "temperature", "day"])
    assert not accused(table)


def test_categories_are_no_disguise_and_own_expectations_see_their_labels(study, claims):
    claims = claims.assign(cold=claims.index % 90 * 7 % 90 + 100.0, region="north")
    # The codes of these labels, which first appear in order, move exactly with the target.
    claims.loc[:89, "cold"] = np.arange(90) + 100.0
    claims["band"] = claims["cold"].map("band {:.0f}".format)
    in_set = {"type": "expect_column_values_to_be_in_set", "column": "region"}
    gate = {"expectations": [in_set | {"value_set": each} for each in (["north"], [0])], "set_aside": False}
    table, settings = study(claims, 0, target="cold", known=["band"], static=["region"], gate=gate)
    assert (table.frame["band"] == table.frame["cold"] - 100).all()
    assert not accused(table)
    assert [check.passed for check in check_table(table, settings).checks[-2:]] == [True, False]


@pytest.mark.parametrize("first", [1701, 1950, 2150])
@pytest.mark.parametrize("shortest", [3, 14])
def test_short_yearly_series_with_invented_dates_pass(study, first, shortest):
    random = np.random.default_rng(0)
    rows = [
        (f"s{number}", f"{first + year}-01-01", 100 * 1.05**year * random.lognormal(0, 0.1))
        for number in range(60)
        for year in range(shortest + number % 30)
    ]
    frame = pd.DataFrame(rows, columns=["id", "date", "y"])
    for part in (frame, frame[frame["id"] == "s0"]):
        table, settings = study(part, 5, series="id")
        assert table.schema.spacing.describe() == "yearly"
        assert len(table.frame) == len(part) + 5 * part["id"].nunique()
        assert not check_table(table, settings).failures


@pytest.mark.parametrize("first", [1, 1650, 2150, 5000])
def test_yearly_dates_may_lie_far_from_today_unless_one_stands_alone(table_of, first):
    years = (np.datetime64(f"{first:04}") + np.arange(100)).astype("datetime64[us]")
    table = table_of({"time": years, "y": np.arange(100.0) + 50}, 5)
    assert table.frame["time"].iloc[-1].year == first + 104
    assert not check_table(table, DataSettings()).failures
    with pytest.raises(ForesailError, match=r"row 101.* is not a date"):
        table_of({"time": np.append(years, np.datetime64("8000-01-01")), "y": 1.0})


def test_the_public_sets_pass_before_their_first_and_last_windows(real_data, table_of):
    folder = real_data.parent / "suite"
    if not folder.exists():
        pytest.skip("The public suite is not beside the real data.")
    tasks = json.loads((folder / "tasks.json").read_text())
    stops = []
    for name, task in tasks.items():
        frame, horizon, schema = pd.read_parquet(folder / f"{name}.parquet"), task["horizon"], None
        roles = {role: task[role] for role in ("known", "past", "static")}
        roles |= {"series": "series", "time": "time", "target": "value"}
        numbers = frame[task["known"]].select_dtypes("float").columns
        frame[numbers] = frame.groupby("series")[numbers].ffill().fillna(0)
        from_end = frame.groupby("series").cumcount(ascending=False)
        for window in dict.fromkeys((task["windows"], 1)):
            seen = from_end >= window * horizon
            ahead = frame[~seen & (from_end >= (window - 1) * horizon) & bool(task["known"])]
            given = pd.concat([frame[seen], ahead.drop(columns=["value", *task["past"]])])
            table = table_of(given, horizon, schema, **roles)
            schema = table.schema
            stops += [(name, each.message) for each in check_table(table, DataSettings(**roles)).failures]
    assert not stops


def test_weather_passes_for_a_series_of_working_days(study):
    random = np.random.default_rng(0)
    cold = pd.Series(random.normal(size=700)).ewm(alpha=0.2).mean()
    gas = pd.DataFrame({"date": pd.bdate_range("2022-01-03", periods=700), "cold": cold})
    gas["gas"] = 100 + 20 * cold + random.normal(size=700)
    assert not accused(study(gas, target="gas", known=["cold"])[0])


def test_own_expectations_say_where_they_fail_and_keep_their_severity(study, claims):
    claims.loc[100, "eye"] = -1
    gate = yaml.safe_load("""
        expectations:
          - {type: expect_column_values_to_be_between, column: Eye, min_value: 0}
          - {type: expect_column_mean_to_be_between, kwargs: {column: cold, max_value: 5}, severity: alert}
          - {type: expect_column_values_to_be_unique, column: date}
          - {type: expect_column_max_to_be_between, column: date, min_value: 2024-12-01}
    """)
    result = check_table(*study(claims, target="cold", past=["eye"], gate=gate))
    (failure,), (alert,) = result.failures, result.alerts
    assert "in 1 of 1,463 rows, first at 2021-03-10" in failure.message
    assert f"found {claims['cold'].mean():.0f}"[:-2] in alert.message


@pytest.mark.parametrize(
    ("expectation", "advice"),
    [
        ({"type": "expect_column_values_to_be_betwen"}, "Did you mean 'expect_column_values_to_be_between'"),
        ({"type": "expect_column_values_to_be_unique", "column": "colt"}, "Did you mean 'cold'"),
        ({"type": "expect_column_values_to_be_between", "column": "cold", "min_valu": 0}, "'min_value'"),
        ({"type": "expect_column_values_to_be_unique"}, "column field required"),
        (
            {"type": "expect_column_mean_to_be_between", "column": "series", "min_value": 0},
            "could not be checked",
        ),
    ],
)
def test_a_mistaken_expectation_is_a_short_error(study, claims, expectation, advice):
    with pytest.raises(ForesailError, match=f"data.gate.expectations.0: .*{advice}"):
        check_table(*study(claims, target="cold", gate={"expectations": [expectation]}))


@pytest.mark.parametrize("name", ["bdi", "load", "claims", "m4"])
def test_the_benchmark_studies_pass(real_data, name):
    written = yaml.safe_load((real_data.parent / "studies" / f"{name}.yml").read_text())[name]
    path = real_data / written["data"]["path"].partition("/data/")[2]
    settings = DataSettings.parse({**written["data"], "path": str(path)})
    result = check_table(build_table(read_sources(settings), settings, written["horizon"]), settings)
    assert not result.failures + result.alerts


@pytest.mark.parametrize(
    ("known", "stopped"),
    [(["bci", "bpi", "bsi", "bhsi"], True), (["bci"], True), (["brent", "bunker_hk180"], False), ([], False)],
)
def test_real_sub_indices_are_a_disguise_and_oil_is_not(real_data, known, stopped):
    settings = DataSettings(path=str(real_data / "bdi" / "panel.csv"), time="date", target="bdi", known=known)
    result = check_table(build_table(read_sources(settings), settings, 0), settings)
    failures = result.failures
    assert [check.name for check in failures] == ["known_disguise"] * stopped
    assert not result.alerts
