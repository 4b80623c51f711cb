"""Order lines, several ids and targets, absent rows, exclusions and issued forecasts, as tables."""

import numpy as np
import pandas as pd
import pytest
from toys import shop, study_of
from toys import table_of as study_table

from foresail.data.horizon import Horizon
from foresail.data.spacing import Spacing
from foresail.errors import ForesailError

DAILY, MONTHLY = ({"resample": {"every": every, "how": "sum"}} for every in ("1D", "1M"))


def values(table, series=None):
    frame = table.frame if series is None else table.frame[table.frame["series"] == series]
    return (
        frame.set_index("time")[table.schema.target]
        .dropna()
        .rename(index=lambda time: f"{time:%Y-%m-%d}")
        .to_dict()
    )


def test_like_lines_are_separate_sales_and_a_day_without_one_is_zero(table_of):
    rows = [("01", "n", 7)] * 3 + [("02", "s", 7), ("03", "n", 7), ("04", "n", 12)]
    lines = pd.DataFrame(
        [(f"2024-01-{day}", store, item, 2) for day, store, item in rows],
        columns=["date", "store", "item", "qty"],
    )
    table = table_of(lines, series=["store", "item"], **DAILY)
    assert [[*values(table, name).values()] for name in ("n/7", "s/7", "n/12")] == [
        [6, 0, 2, 0],
        [2, 0, 0],
        [2],
    ]
    assert table.schema.categories == {"store": ("n", "s"), "item": ("7", "12")}
    with pytest.raises(ForesailError, match="resample"):
        table_of(lines.assign(qty=range(6)), series=["store", "item"])


def test_overlapping_exports_count_once(save):
    from foresail.data.assembly import build_table
    from foresail.data.settings import DataSettings
    from foresail.data.sources import read_sources

    first = save("date,qty\n2024-01-01,1\n2024-01-01,1\n2024-01-02,1\n", "a.csv")
    second = save("date,qty\n2024-01-02,1\n2024-01-02,1\n2024-01-03,5\n", "b.csv")
    settings = DataSettings.parse({"path": [first, second], **DAILY})
    assert [*values(build_table(read_sources(settings), settings, 1)).values()] == [2, 2, 5]


@pytest.mark.parametrize(("how", "february"), [("sum", 1334), ("mean", 46), ("last", 60), ("max", 60)])
def test_days_become_whole_months(table_of, how, february):
    days = pd.date_range("2024-01-02", "2024-04-29")
    table = table_of({"date": days, "y": days.day_of_year}, resample={"every": "1M", "how": how})
    assert values(table).keys() == {"2024-02-01", "2024-03-01"} and values(table)["2024-02-01"] == february
    assert "unfinished period from 2024-04-01" in " ".join(table.notes)


def test_a_month_with_a_missing_day_has_no_total(table_of):
    days = pd.date_range("2024-01-01", "2024-03-31").drop("2024-02-10")
    assert [*values(table_of({"date": days, "y": 5.5}, **MONTHLY)).values()] == [170.5, 170.5]
    assert [*values(table_of({"date": days, "y": 5.5}, absent="zero", **MONTHLY)).values()] == [
        170.5,
        154,
        170.5,
    ]


@pytest.mark.parametrize(("until", "last"), [("2023-09-29", "2023-09-01"), ("2023-09-28", "2023-08-01")])
def test_a_markets_month_ends_on_its_last_open_day(table_of, until, last):
    table = table_of(
        {"date": pd.bdate_range("2023-01-02", until), "y": 5.5}, resample={"every": "1M", "how": "mean"}
    )
    assert max(values(table)) == last


@pytest.mark.parametrize(
    ("until", "last"), [("2024-01-30 23:00", "2024-01-30"), ("2024-01-30 13:00", "2024-01-29")]
)
def test_a_day_of_lines_that_stops_at_noon_is_unfinished(table_of, until, last):
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01 09:00", periods=30).repeat(80) + pd.to_timedelta(
        random.integers(36_000, size=2400), "s"
    )
    table = table_of({"time": times[times < until], "qty": 1}, **DAILY)
    assert max(values(table)) == last and set(values(table).values()) == {80}


def test_sales_without_their_zeros_need_the_setting(table_of):
    sales = shop().assign(sales=np.random.default_rng(0).poisson(0.4, 400))[["date", "sales"]]
    rows = sales[sales["sales"] > 0]
    with pytest.raises(ForesailError, match=r"no row for 6.% of its steps.*data.absent: zero"):
        table_of(rows)
    assert [*values(table_of(rows, absent="zero")).values()] == sales["sales"][
        rows.index[0] : rows.index[-1] + 1
    ].tolist()
    with pytest.raises(ForesailError, match=r"data.absent"):
        table_of(rows.assign(sales=rows["sales"].mask(rows.index == rows.index[5], -1)))  # one return
    assert len(values(table_of(rows, absent="missing"))) == len(rows)
    assert len(values(table_of(shop().loc[rows.index], target="sales"))) == len(rows)  # a meter's gaps


def test_several_targets_are_series_that_see_each_other(table_of):
    frame = pd.concat([shop(30).assign(branch=11), shop(30, 1).assign(branch=26)])
    table = table_of(frame, target=["sales", "visits"], series="branch")
    assert table.frame["series"].unique().tolist() == ["11/sales", "11/visits", "26/sales", "26/visits"]
    rows = table.frame.query("series == '26/visits'")[:30]
    assert (
        rows[["value", "sales"]].to_numpy().tolist() == shop(30, 1)[["visits", "sales"]].to_numpy().tolist()
    )


def test_the_columns_of_other_libraries_need_no_settings(table_of):
    frame = pd.DataFrame(
        {"unique_id": [1, 2] * 9, "ds": pd.date_range("2024", periods=9).repeat(2), "y": 3, "price": 1}
    )
    table = table_of(frame)
    assert (table.schema.target, table.frame["series"].unique().tolist()) == ("y", ["1", "2"])


def test_exclusions_blank_their_steps_and_keep_the_origin(table_of):
    frame = shop(30).assign(out=lambda frame: np.where(frame.index == 3, "x", ""))
    table = table_of(
        frame, target="sales", exclude=[{"when": "out"}, {"from": "2021-01-30", "to": "2021-03-01"}]
    )
    assert np.flatnonzero(table.frame["sales"][:30].isna()).tolist() == [3, 26, 27, 28, 29]
    assert table.newest == frame["date"].max() and "out" not in table.frame


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"data": {"exclude": [{"from": "2021-01-01", "to": "2021-02-01"}, {"from": "2021-02-01"}]}},
            "overlaps",
        ),
        ({"data": {"exclude": {"from": "2021-02-01", "to": "2021-01-01"}}}, "is after"),
        ({"data": {"exclude": {"form": "2021-02-01"}}}, "Did you mean 'from'"),
        ({"data": {"exclude": {"when": "outage"}}}, "no column 'outage'"),
        ({"data": {"exclude": {"from": "2020-01-01"}}}, "leaves no value"),
        ({"data": {"resample": {"every": "3D"}}}, "not one of"),
        ({"data": {"resample": {"every": "1h"}}}, "do not fit"),
        ({"hierarchy": [["brnch"]]}, "Did you mean 'branch'"),
        ({"horizon": "3 fortnights"}, "such as 36h"),
        ({"horizon": "2h"}, "less than one step"),
    ],
)
def test_mistakes_are_named(settings, cause):
    data = {"target": "sales", "series": "branch"} | settings.get("data", {})
    with pytest.raises(ForesailError, match=cause):
        study_table(
            pd.concat([shop(60).assign(branch=name) for name in "ab"]), study_of(**settings | {"data": data})
        )


@pytest.mark.parametrize(
    ("span", "unit", "count", "steps"),
    [
        ("4W", "day", 1, 28),
        ("3M", "day", 1, 92),
        ("1Y", "month", 3, 4),
        ("2D", "minute", 30, 96),
        ("4W", "market_day", 1, 20),
        ("3M", "week", 1, 14),
    ],
)
def test_a_span_in_steps(span, unit, count, steps):
    assert Horizon(span).steps(Spacing(unit=unit, count=count)) == steps


def test_upper_levels_are_sums_that_have_no_value_where_a_part_has_none():
    frame = pd.concat(
        [shop(40, k).assign(store=s, region=r) for k, (s, r) in enumerate(["aN", "bN", "cS"])],
        ignore_index=True,
    )
    frame.loc[5, "sales"] = np.nan
    study = study_of(
        {"target": "sales", "series": "store", "static": "region"}, hierarchy=[["region"], ["store"]]
    )
    wide = study_table(frame, study).frame.pivot(index="time", columns="series", values="sales")
    assert [*wide] == ["(total)", "a", "b", "c", "region=N", "region=S"]
    pd.testing.assert_series_equal(wide["region=N"], wide["a"] + wide["b"], check_names=False)
    pd.testing.assert_series_equal(wide["(total)"], wide["region=N"] + wide["c"], check_names=False)


def test_a_files_own_total_is_not_counted_twice():
    parts = [shop(40, k).assign(store=name) for k, name in enumerate("abc")]
    nation = parts[0].assign(store="all", sales=sum(each["sales"] for each in parts))
    frame = study_table(
        pd.concat([*parts, nation]), study_of({"target": "sales", "series": "store"}, hierarchy=[])
    ).frame
    assert frame["series"].unique().tolist() == ["(total)", "a", "b", "c"]
    np.testing.assert_allclose(frame["sales"][:40], nation["sales"])


def test_each_row_holds_the_forecasts_that_had_been_issued(table_of, save):
    days = pd.date_range("2021-01-04", periods=14)
    issues = pd.DataFrame(
        [(day, day + pd.Timedelta(days=k), 100 * day.day + k) for day in days for k in range(4)],
        columns=["run", "date", "heat"],
    )
    join = {"path": save(issues.sample(frac=1, random_state=0)), "columns": "heat", "issued": "run"}
    frame = table_of(shop(10), 2, target="sales", known="heat", join=join).frame
    assert frame.loc[3, ["heat", "heat@1", "heat@2"]].tolist() == [700, 701, 702]
    assert frame["heat"][9:].tolist() == [1300, 1301, 1302]


@pytest.mark.parametrize("mark", [1, "flyer"])
def test_evenly_spaced_events_last_one_step(table_of, save, mark):
    events = save(pd.DataFrame({"date": pd.date_range("2021-03-06", periods=5, freq="7D"), "event": mark}))
    table = table_of(
        shop(200), target="sales", exclude={"when": "event"}, join={"path": events, "columns": "event"}
    )
    assert table.frame["sales"][:200].isna().sum() == 5


def test_a_period_that_holds_an_excluded_day_is_excluded(table_of):
    frame = shop(180, start="2021-01-01").assign(stock=lambda rows: np.where(rows.index == 3, "out", "none"))
    exclude = [{"when": "stock"}, {"from": "2021-03-10", "to": "2021-04-05"}]
    assert [*values(table_of(frame, target="sales", exclude=exclude, **MONTHLY))] == [
        "2021-02-01",
        "2021-05-01",
    ]


def test_rare_orders_are_not_taken_for_weeks(table_of):
    days = pd.Timestamp("2023-01-02") + pd.to_timedelta([0, 7, 10, 17, 24, 29, 40, 47, 60, 62, 75, 82], "D")
    found = values(table_of({"date": days, "qty": 1}, absent="zero", **DAILY))
    assert (len(found), sum(found.values())) == (83, 12)


def test_a_label_on_order_lines_does_not_come_to_mean_a_sale(table_of):
    days = pd.date_range("2021-01-01", periods=2000)
    days = days.repeat(np.random.default_rng(0).poisson(0.3, len(days)))
    table = table_of(
        {"date": days, "qty": 1, "deal": np.where(days.day <= 10, "flyer", "")}, 0, known="deal", **DAILY
    )
    assert table.frame.groupby("deal")["qty"].mean().tolist() == pytest.approx([0.3, 0.3], abs=0.05)


def test_small_counts_are_no_total_and_a_levels_code_keeps_its_zeros():
    random = np.random.default_rng(0)
    sales = {
        "a": 1 + random.poisson(0.1, 300),
        "b": 1 + random.poisson(0.3, 300),
        "c": random.poisson(0.1, 300),
    }
    frame = pd.concat(
        [shop(300).assign(sales=v, item=k, dept="01" if k == "a" else "1") for k, v in sales.items()]
    )
    study = study_of({"target": "sales", "series": "item", "static": "dept"}, hierarchy=[["dept"]])
    assert study_table(frame, study).frame["series"].unique().tolist() == [
        "(total)",
        "dept=01",
        "dept=1",
        *"abc",
    ]
