"""Hierarchies, periods, leads, exclusions and overrides, from a study to its files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from toys import foresail, output, shop, write_study

import foresail as api
from foresail.data.samples import demand, order_lines, promotions
from foresail.errors import ForesailError
from foresail.tracking import serving
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

DATA = {"target": "sales", "series": ["region", "item"], "labels": {"N": "North"}, "unit": "boxes"}
SETTINGS = {"hierarchy": [["region"], ["item"]], "horizon": 14, "models": ["linear"], "quantiles": [0.5]}
QUICK = {"models": ["linear"], "workers": 1}


def stores(days=400):
    parts = [
        shop(430, k, 50 * (k + 1))[:days].assign(region=r, item=i)
        for k, (r, i) in enumerate(["Na", "Nb", "Sa", "Sb"])
    ]
    return pd.concat(parts, ignore_index=True)[["date", "region", "item", "sales"]]


def assert_adds_up(rows, column, index="time"):
    wide = rows.pivot(index=index, columns="series", values=column)
    for whole, parts in {
        "(total)": ["region=N", "region=S"],
        "region=N": ["N/a", "N/b"],
        "item=a": ["N/a", "S/a"],
    }.items():
        np.testing.assert_allclose(wide[whole], wide[parts].sum(axis=1), rtol=1e-9)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    result = foresail(folder, "run", write_study(folder, stores(), data=DATA, **SETTINGS))
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def folder(planned, tmp_path):
    return shutil.copytree(planned, tmp_path / "desk")


def test_every_level_adds_up_and_is_scored(planned):
    forecast, tested = (
        output(planned, "forecast.csv"),
        output(planned, "backtest.csv").query("model == 'selected'"),
    )
    assert_adds_up(forecast, "forecast")
    assert_adds_up(tested, "forecast", ["origin", "time"])
    assert_adds_up(
        output(planned, "aggregates.csv").query("statistic == 'total'"), "mean", ["period", "start"]
    )
    assert forecast["mean"].equals(forecast["forecast"])
    widths = (forecast["hi80"] - forecast["lo80"]).groupby(forecast["series"]).mean()
    assert (
        0.4 < widths["(total)"] / widths[["N/a", "N/b", "S/a", "S/b"]].sum() < 0.8
    )  # the parts err independently
    levels = output(planned, "by_level.csv").set_index("level")
    assert levels["series"].to_dict() == {"(total)": 1, "region": 2, "item": 2, "(bottom)": 4}
    assert levels["coverage80"].between(68, 92).all()
    page = (planned / "data/08_reporting/toy/report.html").read_text(encoding="utf-8")
    assert "region=North" in page and "boxes" in page


def test_python_gives_the_same_plan_from_either_layout(planned):
    model = api.load_champion("toy", planned)
    own = api.read(planned / "toy.csv", series=["region", "item"])
    for history in (stores(), own, own.drop(columns=["region", "item"])):
        np.testing.assert_allclose(
            api.forecast(model, history)["hi80"], output(planned, "forecast.csv")["hi80"]
        )


def test_a_part_of_the_hierarchy_is_not_passed_off_as_its_total(planned):
    with pytest.raises(ForesailError, match="sums would be too low"):
        api.forecast(api.load_champion("toy", planned), stores().query("region == 'N'"))


def override(folder, rows, *options, code=0):
    pd.DataFrame(rows, columns=["series", "time", "final"]).to_csv(folder / "ours.csv", index=False)
    result = foresail(folder, "override", "toy.yml", "ours.csv", *(options or ["--reason", "=A <b>fair</b>"]))
    assert result.exit_code == code, result.output
    return result.output


def test_overrides_are_carried_kept_scored_and_withdrawn(folder):
    before, truth = output(folder, "forecast.csv"), stores(414).set_index(["region", "item", "date"])["sales"]
    exact = truth["N", "a", "2022-02-09"]
    override(
        folder, [("N/a", "2022-02-09", exact), ("N/a", "2022-02-18", 500), ("region=N", "2022-02-18", 900)]
    )
    after = output(folder, "forecast.csv")
    pd.testing.assert_frame_equal(after[before.columns], before)
    assert_adds_up(after, "final")
    assert_adds_up(
        output(folder, "aggregates.csv").query("statistic == 'total'"), "final", ["period", "start"]
    )
    assert after.set_index(["series", "time"])["final"]["N/b", "2022-02-18"] == pytest.approx(400)
    assert "=A &lt;b&gt;fair" in (folder / "data/08_reporting/toy/report.html").read_text(encoding="utf-8")
    assert (
        pd.read_excel(folder / "data/08_reporting/toy/forecast.xlsx", "Overrides")["reason"][0]
        == "=A <b>fair</b>"
    )

    write_study(folder, stores(407), data=DATA, **SETTINGS)
    assert (
        "Overrides have helped: over 1 steps they missed by 0"
        in foresail(folder, "retrain", "toy.yml").output
    )
    assert (
        output(folder, "forecast.csv").query("series == 'N/a' and time == '2022-02-18'")["final"].item()
        == 500
    )
    scored = output(folder, "ledger.csv").query("series == 'N/a' and time == '2022-02-09'").iloc[-1]
    assert scored["actual"] == pytest.approx(scored["final"]) != scored["forecast"]

    served = serving.ServedChampion(Registry(Store(folder), "toy"), ledger=folder / "data/09_ledger/toy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "false")
        client = TestClient(serving.create_app(served))
        answer = client.post(
            "/invocations", content=(folder / "toy.csv").read_bytes(), headers={"Content-Type": "text/csv"}
        )
    np.testing.assert_allclose(
        pd.DataFrame(answer.json()["predictions"])["final"], output(folder, "forecast.csv")["final"]
    )

    override(folder, [("N/a", "2022-02-09", None), ("N/a", "2022-02-18", None)], "--withdraw")
    assert output(folder, "forecast.csv").dropna(subset="reason")["series"].tolist() == ["region=N"]
    assert foresail(folder, "override", "toy.yml", "--withdraw").exit_code == 0
    assert output(folder, "forecast.csv").eval("final == forecast").all()


def test_an_edited_copy_of_the_forecast_overrides_only_what_was_changed(planned):
    model = api.load_champion("toy", planned)
    edited = api.forecast(model, stores()).eval("final = forecast")
    edited.loc[len(edited) - 1, "final"] += 10
    found = api.forecast(model, stores(), overrides=edited)
    assert (found["final"] - found["forecast"]).round(6).value_counts()[
        10
    ] == 4  # itself and its three parents


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("N/c", "2022-02-09", 1)], "line 2: the forecast has no series 'N/c'"),
        ([("N/a", "2022-02-09", 1), ("N/a", "2022-03-09", 1)], "line 3: 2022-03-09 is not a step"),
        ([("N/a", "2022-02-09", 1), ("N/b", "2022-02-09", 1), ("region=N", "2022-02-09", 5)], "contradicts"),
    ],
)
def test_a_bad_override_changes_nothing(folder, rows, cause):
    def kept():
        return {
            path: path.read_bytes()
            for part in ("08_reporting", "09_ledger")
            for path in (folder / "data" / part).rglob("*.*")
        }

    before = kept()
    assert cause in override(folder, rows, code=1)
    assert kept() == before


def test_order_lines_give_four_weeks_units(tmp_path):
    """On thirty times the sample's orders, so that chance alone is well under 5%."""
    rates = demand(1).assign(orders=lambda rows: 30 * rows["orders"])
    promotions(rates).to_csv(tmp_path / "promotions.csv", index=False)
    lines = order_lines(rates, 1)
    settings = {
        "target": "qty",
        "series": ["store", "item"],
        "static": "category",
        "resample": {"every": "1D"},
    }
    settings |= {"known": "promotion", "join": {"path": tmp_path / "promotions.csv", "columns": "promotion"}}
    model = api.fit(
        lines, hierarchy=[["store"]], horizon="4W", models=["linear", "regression"], workers=1, **settings
    )
    units = api.forecast(model, lines).groupby("series")["forecast"].sum()
    future = rates[rates["date"] > lines["date"].max()]
    truth = 1.25 * future.groupby(future["store"] + "/" + future["item"])["orders"].sum()
    assert units["(total)"] == pytest.approx(truth.sum(), rel=0.05)
    assert units["north/oat milk"] == pytest.approx(truth["north/oat milk"], rel=0.3)
    assert "north/lard" not in units


def test_months_are_whole_and_their_means_are_scored(tmp_path):
    walk = 1000 * np.exp(np.random.default_rng(0).normal(0, 0.01, (1500, 2)).cumsum(axis=0))
    frame = pd.DataFrame(walk, columns=["a", "b"]).assign(date=pd.bdate_range(end="2023-09-29", periods=1500))
    study = write_study(tmp_path, frame, data={"target": ["b", "a"]}, horizon="3M", above=[1000], **QUICK)
    assert "b. Mean of 2023-12" in foresail(tmp_path, "run", study).output
    assert output(tmp_path, "forecast.csv")["time"].max() == "2023-12-29"
    means = output(tmp_path, "aggregates.csv").query("statistic == 'mean' and period in ('month', 'quarter')")
    assert (len(means), set(means["series"]), means["partial"].any()) == (8, {"a", "b"}, False)

    # Each origin's own month, worked out again from the backtest's rows.
    scores, tested = (
        output(tmp_path, "by_period.csv"),
        output(tmp_path, "backtest.csv").query("model == 'selected'"),
    )
    assert pd.to_datetime(tested["origin"]).map(pd.offsets.BMonthEnd().is_on_offset).all()
    actuals = frame.melt("date", var_name="series").assign(
        month=lambda rows: rows["date"].dt.strftime("%Y-%m")
    )
    months = actuals.groupby(["series", "month"])["value"].agg(["mean", "size"])
    tested = tested.assign(month=tested["time"].str[:7], miss=tested["forecast"] - tested["actual"])
    first = tested[tested["month"] == tested.groupby(["series", "origin"])["month"].transform("min")]
    misses = (
        first.groupby(["series", "month", "origin"])["miss"]
        .sum()
        .reset_index()
        .join(months, on=["series", "month"])
    )
    wape = 100 * (misses["miss"] / misses["size"]).abs().sum() / misses["mean"].sum()
    assert scores.query("period == 'month' and ahead == 1")["error"].item() == pytest.approx(wape)


def test_a_lead_is_skipped_and_a_backtest_sees_the_weather_forecast_of_its_day(tmp_path):
    random, hours = np.random.default_rng(0), pd.date_range("2021-01-01", "2021-06-30 23:00", freq="h")
    heat = pd.Series(random.normal(0, 1, 181).repeat(24) + random.normal(0, 0.3, len(hours)), hours)
    frame = pd.DataFrame(
        {"time": hours, "load": 100 + 5 * heat + 9 * np.sin(hours.hour / 4) + random.normal(0, 2, len(hours))}
    )
    issues = [
        pd.DataFrame(
            {"run": run, "time": ahead.index, "heat": ahead + random.normal(0, 0.7) * (run.hour == 6)}
        )
        for run in hours[hours.hour.isin([6, 18])]
        for ahead in [heat[run : run + pd.Timedelta(hours=47)]]
    ]
    pd.concat(issues).to_csv(tmp_path / "issues.csv", index=False)
    heat.rename_axis("time").rename("heat").to_csv(tmp_path / "actual.csv")
    errors = {}
    for name, join in {
        "issued": {"path": "issues.csv", "issued": "run"},
        "perfect": {"path": "actual.csv"},
    }.items():
        data = {"known": "heat", "join": join | {"columns": "heat"}, "gate": {"trust_known": "heat"}}
        study = write_study(
            tmp_path, frame[frame["time"] < "2021-06-29 10:00"], name, data, lead=14, horizon=24, **QUICK
        )
        assert foresail(tmp_path, "run", study).exit_code == 0
        forecast, tested = (output(tmp_path, file, name) for file in ("forecast.csv", "backtest.csv"))
        assert (forecast["step"].tolist(), forecast["time"][0]) == ([*range(15, 39)], "2021-06-30T00:00:00")
        assert (set(tested["step"]), set(tested["origin"].str[11:13])) == ({*range(15, 39)}, {"09"})
        assert output(tmp_path, "aggregates.csv", name)["steps"].tolist() == [24] * 6
        page = Path(tmp_path, "data/08_reporting", name, "report.html").read_text(encoding="utf-8")
        assert ("taken as perfectly known" in page) == (name == "perfect")
        errors[name] = output(tmp_path, "leaderboard.csv", name).set_index("model")["mae"]["linear"]
    assert errors["issued"] > 1.3 * errors["perfect"]


@pytest.mark.parametrize("every", ["D", "MS"])
@pytest.mark.parametrize("until", ["2021-12-31", "2022-06-30"])
def test_an_excluded_year_is_not_scored_or_copied_forward(every, until):
    times = pd.date_range("2015-01-01", "2023-06-30", freq=every)
    usual = pd.Series(1000 + 300 * np.sin(times.day_of_year / 58.1), times)
    frame = (
        usual * np.where(times.year == 2021, 0.4, 1) * np.random.default_rng(0).normal(1, 0.02, len(times))
    )[:until]
    frame, settings = (
        frame.to_frame("claims"),
        {"exclude": {"from": "2021-01-01", "to": "2021-12-31"}, "horizon": "1Y", "workers": 1},
    )
    for models in (["last_year"], ["linear"]):
        forecast = api.forecast(api.fit(frame, models=models, **settings), frame).set_index("time")[
            "forecast"
        ]
        assert forecast.index[0] == times[times > until][0]
        assert (forecast / usual - 1).abs().mean() < 0.08
    assert 2021 not in api.backtest(frame, models=[], **settings).forecasts["time"].dt.year.unique()


def test_a_total_follows_a_new_level_that_noise_hides_in_its_parts():
    random, times = np.random.default_rng(0), pd.date_range("2005-01-01", periods=64, freq="QS")
    level = 100 * np.exp(random.normal(0, 0.01, 64).cumsum() + 0.04 * np.arange(-57, 7).clip(0))
    parts = level * np.resize([1.2, 0.9, 0.9, 1], 64) * random.normal(1, 0.2, (60, 64))
    frame = pd.DataFrame({"series": np.arange(60).repeat(64), "time": np.tile(times, 60), "y": parts.ravel()})
    model = api.fit(frame, hierarchy=[], horizon=4, models=["linear", "sums"], workers=1)
    assert not model.ensemble.notes
    assert api.forecast(model, frame).query("series == '(total)'")["forecast"].mean() > 0.95 * 60 * level[-1]


def test_a_slow_mover_among_fast_ones_is_not_forecast_as_nothing():
    random = np.random.default_rng(0)
    frame = pd.concat(
        [shop(400).assign(sales=random.poisson(rate, 400), series=rate) for rate in (8, 4, 2, 0.1)]
    )
    forecast = api.forecast(api.fit(frame, target="sales", horizon=28, **QUICK), frame)
    assert forecast.groupby("series")["forecast"].mean().tolist() == pytest.approx(
        [0.1, 2, 4, 8], rel=0.1, abs=0.07
    )
