import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from toys import foresail, output, shop, with_future, write_study

from foresail.errors import ForesailError
from foresail.report.what_if_page import what_if_outputs
from foresail.workflows.what_if import what_if

DEAL = "<i>{deal}</i>"


def tried(findings, inputs):
    return what_if(findings.forecaster, findings.table, inputs)


def plain_day(findings):
    ahead = findings.table.frame.tail(14)
    return ahead[ahead["promotion"] == 0]["time"].iloc[0]


def test_one_more_promotion_adds_its_thirty_percent(one_shop, tmp_path):
    day = plain_day(one_shop)
    (tmp_path / "plan.csv").write_text(
        f"Plan B\n\nDay;PROMOTION;note\n{day:%Y.%m.%d};1;sale\n2030.01.01;1;later\n"
    )
    result = tried(one_shop, tmp_path / "plan.csv")
    rows = result.forecast.set_index("time")
    assert list(rows["base"]) == list(one_shop.forecast["forecast"])
    assert rows.loc[day, "what_if"] / rows.loc[day, "base"] == pytest.approx(1.3, abs=0.04)
    assert (rows["difference"] / rows["base"]).drop(day).abs().max() < 0.03
    assert result.unseen == ()


def test_a_value_never_seen_in_training_is_flagged(one_shop):
    result = tried(one_shop, pd.DataFrame({"date": [plain_day(one_shop)], "promotion": [3]}))
    assert "promotion goes outside the values" in what_if_outputs(result, "toy", "1", one_shop.words).summary


def test_values_go_to_the_named_series_alone(odd_names):
    inputs = odd_names.forecast.query("series == '=1+1'")[["series", "time"]].assign(**{DEAL: 1})
    moved = tried(odd_names, inputs.rename(columns={"series": "shop"})).forecast.query("difference != 0")
    assert set(moved["series"]) == {"=1+1"}
    with pytest.raises(ForesailError, match="no series 'neww'"):
        tried(odd_names, inputs.assign(series="neww"))


def test_a_copy_of_a_joined_file_and_a_bare_date_both_serve_hourly_data(findings_of, tmp_path):
    times = pd.date_range("2023-01-01", periods=24 * 31, freq="h")
    heat = 20 + 5 * np.random.default_rng(0).normal(size=len(times))
    weather = pd.DataFrame({"일시": times, "기온": heat})
    weather.to_csv(tmp_path / "weather.csv", index=False)
    join = [{"path": tmp_path / "weather.csv", "time": "일시", "columns": {"heat": "기온"}}]
    data = {"known": ["heat"], "join": join, "timezone": "Asia/Seoul"}
    findings = findings_of(pd.DataFrame({"time": times, "load": 500 + 2 * heat})[:-24], data, horizon=24)
    hotter = tried(findings, weather.assign(기온=heat + 3))
    assert hotter.forecast["difference"].mean() == pytest.approx(6, abs=1)
    all_day = tried(findings, pd.DataFrame({"day": ["2023-01-31"], "heat": [25]}))
    assert list(all_day.scenario.frame["heat"].tail(25) == 25) == [False] + [True] * 24
    with pytest.raises(ForesailError, match="09:30, between two steps"):
        tried(findings, pd.DataFrame({"time": ["2023-01-31 09:30"], "heat": [25]}))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"date": ["2022-01-28"], "promo": [1]}, "none of the study's known inputs, 'promotion'"),
        (
            {"date": ["2021-01-28"], "promotion": [1]},
            "no value for the times forecast, 2022-01-27 to 2022-02-09",
        ),
        ({"date": ["2022-01-28"], "promotion": ["lots"]}, "lots"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(one_shop, columns, cause):
    with pytest.raises(ForesailError, match=cause):
        tried(one_shop, pd.DataFrame(columns))


def test_a_what_if_needs_known_inputs_and_a_change(one_shop, findings_of):
    with pytest.raises(ForesailError, match="the same 'promotion'"):
        tried(one_shop, one_shop.table.frame)
    with pytest.raises(ForesailError, match=r"data\.known"):
        tried(findings_of(shop(100), {"target": "sales"}), shop(110))


def test_the_command_writes_its_own_two_files_and_nothing_else(tmp_path):
    frame = with_future(shop(200), 7, "sales")
    study = write_study(tmp_path, frame, data={"target": "sales", "known": ["promotion"]}, models=["linear"])
    frame.assign(promotion=1).to_csv(tmp_path / "always.csv", index=False)
    assert "no champion yet" in foresail(tmp_path, "what-if", study, "always.csv").output
    assert foresail(tmp_path, "run", study).exit_code == 0

    def stored():
        return {path: path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()}

    before = stored()
    assert "what_if.html" in foresail(tmp_path, "what-if", study, "always.csv").output
    assert {path.name for path, _ in stored().items() ^ before.items()} == {"what_if.csv", "what_if.html"}
    page = (tmp_path / "data/08_reporting/toy/what_if.html").read_text(encoding="utf-8")
    assert "from data up to Thu 2021-07-15" in page
    assert re.search(rf"Made {date.today()} .* with model version 1, trained on data up to 2021-07-15", page)
    compared = output(tmp_path, "what_if.csv")
    assert list(compared["base"]) == pytest.approx(list(output(tmp_path, "forecast.csv")["forecast"]))
    assert compared["difference"].sum() > 0
    earlier = foresail(tmp_path, "what-if", study, "always.csv", "--params", "toy.data.end=2021-06-01")
    assert "has seen what it would forecast" in earlier.output
