"""Large panels, at a thousandth of the size: a sample teaches the models, and shards are worked on one at a time."""

import numpy as np
import pandas as pd
import pytest
import yaml
from toys import foresail, output, shop, study_of, table_of

import foresail as api
from foresail.data import shards
from foresail.data.gate.suite import check_table
from foresail.data.sources import Sources, open_sources, read_sources
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.workflows.train import ingest

SERIES, DAYS = 120, 200
DATA = {"target": "sales", "series": ["store", "item"]}
SETTINGS = {"horizon": 7, "models": ["linear"], "quantiles": [0.5], "workers": 1}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    for name, rows in (("LARGE_ROWS", 10_000), ("SHARD_ROWS", 5000), ("_SAMPLE_ROWS", 1000)):
        monkeypatch.setattr(shards, name, rows)


def sales(days=DAYS):
    random = np.random.default_rng(0)
    level = random.lognormal(4, 0.5, (SERIES, 1)) * np.resize([1, 1.1, 1.2, 1.1, 1.4, 0.8, 0.5], DAYS + 14)
    values = (level * random.lognormal(0, 0.05, level.shape))[:, :days]
    series = np.arange(SERIES).repeat(days)
    return pd.DataFrame(
        {
            "date": np.tile(pd.date_range("2023-01-02", periods=days), SERIES),
            "store": [f"s{number % 4}" for number in series],
            "item": [f"i{number // 4}" for number in series],
            "sales": values.round(2).ravel(),
        }
    )


def write(folder, frame, **settings):
    """A file for each month, so that every series is spread over all of them."""
    (folder / "sales").mkdir(exist_ok=True)
    for month, rows in frame.groupby(frame["date"].dt.month):
        rows.to_parquet(folder / "sales" / f"{month}.parquet", index=False)
    study = {"data": {"path": "sales", **DATA}, **SETTINGS, **settings}
    (folder / "toy.yml").write_text(yaml.safe_dump({"toy": study}))


def sharded(frame, folder, **data):
    study = study_of(DATA | data, horizon=7)
    return ingest(Sources.from_frame(frame, study.data), folder, study), study


@pytest.mark.parametrize("hierarchy", [None, [["store"]]])
def test_stored_shards_give_the_numbers_of_the_table_in_memory(tmp_path, hierarchy):
    write(tmp_path, sales(), hierarchy=hierarchy)
    result = foresail(tmp_path, "run", "toy.yml")
    assert result.exit_code == 0, result.output
    assert "random sample of" in result.output
    table, count = (
        Table.load(tmp_path / "data/02_intermediate/toy/table.parquet"),
        SERIES + 5 * bool(hierarchy),
    )
    assert len(table.shards.paths) >= 5 and len(table.frame) < len(sales()) / 4

    settings = DATA | SETTINGS | {"hierarchy": hierarchy}
    model, forecast = api.fit(sales(), **settings), output(tmp_path, "forecast.csv")
    for name, whole in (
        ("forecast.csv", api.forecast(model, sales())),
        ("aggregates.csv", api.aggregates(model, sales())),
    ):
        assert whole["series"].tolist() == output(tmp_path, name)["series"].tolist()
        columns = ["forecast", "lo80", "hi95"]
        np.testing.assert_allclose(output(tmp_path, name)[columns], whole[columns], rtol=1e-6)

    truth = sales(DAYS + 7).assign(
        series=lambda rows: rows["store"] + "/" + rows["item"], time=lambda rows: rows["date"].astype(str)
    )
    scored = forecast.merge(truth, on=["series", "time"])
    assert len(scored) == 7 * SERIES
    assert (scored["forecast"] / scored["sales"] - 1).abs().mean() < 0.047  # the noise alone makes 0.04
    assert 0.7 < scored["sales"].between(scored["lo80"], scored["hi80"]).mean() < 0.9

    tested = output(tmp_path, "backtest.csv").query("model == 'selected'")
    board = output(tmp_path, "leaderboard.csv").set_index("model")
    assert tested["series"].nunique() == count
    assert board.loc["selected", "mae"] == pytest.approx((tested["forecast"] - tested["actual"]).abs().mean())
    if hierarchy:
        for rows in (forecast, tested):
            sums = rows.groupby(rows["series"].str.extract(r"(total|=|/)")[0])["forecast"].sum()
            np.testing.assert_allclose(sums, sums["total"])

    write(tmp_path, sales(DAYS + 7), hierarchy=hierarchy)
    result = foresail(tmp_path, "retrain", "toy.yml")
    assert result.exit_code == 0 and "new line" not in result.output, result.output
    assert len(output(tmp_path, "ledger.csv").dropna(subset="actual")) == 7 * count
    assert len(list(tmp_path.glob("data/02_intermediate/toy/shards/*"))) == 2
    assert "unreadable" not in foresail(tmp_path, "status").output


def test_the_backtest_of_every_series_sees_no_future():
    settings, frame = DATA | SETTINGS | {"backtest": {"start": "2023-06-26"}}, sales()
    later = frame.assign(sales=frame["sales"] * np.where(frame["date"] >= "2023-07-03", 1.2, 1))
    before, after = (
        api.backtest(each, **settings).forecasts.query("origin < '2023-07-03'").drop(columns="actual")
        for each in (frame, later)
    )
    assert before["series"].nunique() == SERIES and before["origin"].nunique() == 2
    pd.testing.assert_frame_equal(before, after)


def test_shards_agree_on_labels_and_on_the_newest_time(tmp_path):
    frame = sales().assign(
        offer=lambda rows: np.where(rows.index % 997 == 0, "offer " + rows["item"], "none")
    )
    frame = frame[
        (frame["date"] < frame["date"].max()) | (frame.index < DAYS)
    ]  # one series has the newest day
    table, study = sharded(frame, tmp_path, absent="zero", past="offer")
    whole = table_of(frame, study)
    assert table.schema == whole.schema
    pd.testing.assert_frame_equal(shards.whole_history(table).frame, whole.frame)


def test_a_fault_is_weighed_against_the_whole_panel_and_not_its_shard(tmp_path):
    def gate(spoiled):
        frame = sales()
        frame.loc[spoiled(frame) & (frame["date"] > "2023-07-16"), "sales"] *= 0.1
        table, study = sharded(frame, tmp_path)
        found = check_table(table, study.data)
        assert found == check_table(table_of(frame, study), study.data)
        return found

    few = gate(lambda rows: (rows["store"] == "s1") & rows["item"].isin(["i1", "i2"]))
    assert not few.failures and "2 of 120 series" in (few.notes + few.alerts)[0].message
    assert "30 of 120 series" in gate(lambda rows: rows["store"] == "s1").failures[0].message


def test_an_error_names_the_row_of_the_file(tmp_path):
    frame = sales().astype({"sales": str})
    frame.loc[17_000, "sales"] = "about 12"
    frame.to_parquet(tmp_path / "sales.parquet", index=False, row_group_size=7000)
    study = study_of(DATA | {"path": str(tmp_path / "sales.parquet")})
    with pytest.raises(ForesailError, match=r"sales.parquet, row 17001, column 'sales'"):
        ingest(open_sources(study.data), tmp_path / "shards", study)


def test_rows_that_add_up_to_a_small_table_are_not_sampled(tmp_path):
    table, study = sharded(sales(), tmp_path, resample={"every": "1W"})
    assert not table.shards
    pd.testing.assert_frame_equal(table.frame, table_of(sales(), study).frame)


def test_a_folder_split_by_a_column_is_one_table(tmp_path):
    sales(30).to_parquet(tmp_path / "sales", partition_cols=["store"], index=False)
    settings = {"series": ["store", "item"], "target": "sales"}
    sales(30).to_csv(tmp_path / "sales.csv", index=False)
    pd.testing.assert_frame_equal(
        api.read(tmp_path / "sales", **settings), api.read(tmp_path / "sales.csv", **settings)
    )


def test_too_many_rows_are_refused_from_the_footers(tmp_path):
    pd.DataFrame({"id": np.zeros(10**6, np.int8)}).to_parquet(tmp_path / "0.parquet")
    for number in range(1, 51):
        (tmp_path / f"{number}.parquet").symlink_to(tmp_path / "0.parquet")
    study = study_of({"path": str(tmp_path), "series": "id"})
    for read in (read_sources, lambda data: ingest(open_sources(data), tmp_path / "shards", study)):
        with pytest.raises(ForesailError, match=r"51,000,000 rows.*Dask"):
            read(study.data)


def test_actuals_reach_back_beyond_the_recent_steps_in_a_folder_that_has_moved(tmp_path):
    sharded(sales(), tmp_path / "here" / "shards")[0].save(tmp_path / "here" / "table.parquet")
    table = Table.load((tmp_path / "here").rename(tmp_path / "there") / "table.parquet")
    actuals = shards.actuals_since(table, pd.Timestamp("2023-02-01"))
    assert actuals["actual"].sum() == pytest.approx(sales().query("date >= '2023-02-01'")["sales"].sum())


def test_a_users_expectation_sees_all_of_a_column(tmp_path):
    rule = {"type": "expect_column_unique_value_count_to_be_between", "column": "series", "min_value": SERIES}
    table, study = sharded(sales(), tmp_path, gate={"expectations": [rule]})
    assert table.shards and not check_table(table, study.data).failures


def test_a_plan_for_one_item_and_a_few_long_series_are_read_as_one_file(tmp_path):
    pd.DataFrame(
        {"date": ["2023-03-01", "2023-03-09"], "store": "s1", "item": "i1", "offer": "flyer"}
    ).to_csv(tmp_path / "plan.csv", index=False)
    table, study = sharded(
        sales(), tmp_path / "a", known="offer", join={"path": str(tmp_path / "plan.csv"), "columns": "offer"}
    )
    pd.testing.assert_frame_equal(shards.whole_history(table).frame, table_of(sales(), study).frame)
    meters = pd.concat(shop(4000 - 500 * (k == 0), k).assign(store="s", item=k) for k in range(6))
    assert sharded(meters, tmp_path / "b", start="2030-09-01")[0].names.tolist() == [
        f"s/{k}" for k in range(1, 6)
    ]


def test_a_model_of_a_sample_learns_each_series_from_the_history_that_it_is_sent():
    model = api.fit(sales(130), **DATA | SETTINGS)
    latest = sales().query("date >= '2023-05-20'")
    assert model.manifest.task.sampled_from and model.scaled(model.table(latest)).scalers.learnable.all()


def test_more_forecasts_than_a_machine_holds_are_refused():
    frame = pd.DataFrame(
        {"id": np.arange(2000).repeat(2), "date": ["2024-01-01", "2024-01-02"] * 2000, "sales": 1.0}
    )
    with pytest.raises(ForesailError, match="16,000,000 forecasts"):
        api.fit(frame, series="id", horizon=8000, workers=1)


def test_ids_keep_their_leading_zeros_outside_the_sample():
    frame = sales().assign(code=lambda rows: (rows.index // DAYS * 9).map("{:04}".format))[
        ["date", "code", "sales"]
    ]
    model = api.fit(frame, series="code", **SETTINGS)
    assert set(api.forecast(model, frame.astype({"code": int}))["series"]) == set(frame["code"])
