"""Text and static inputs."""

import numpy as np
import pandas as pd
import pytest

from foresail.data.assembly import build_table
from foresail.data.settings import DataSettings
from foresail.data.sources import read_sources
from foresail.data.table import Schema
from foresail.errors import ForesailError

NAN = np.nan


def days(cells, ahead=0, **columns):
    """Daily sales beside `cells` in the column `deal`, the last `ahead` rows being the future."""
    sales = [10.0] * (len(cells) - ahead) + [NAN] * ahead
    return pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=len(cells)), "y": sales, "deal": cells, **columns}
    )


def shops(**columns):
    """Two shops of three days each, of which `b` opens a day earlier."""
    times = pd.to_datetime([f"2024-01-0{day}" for day in (2, 3, 4, 1, 2, 3)])
    return pd.DataFrame({"shop": list("aaabbb"), "day": times, "y": 10.0, **columns})


def assert_codes(table, name, expected):
    assert table.frame[name].dtype == np.float64
    np.testing.assert_array_equal(table.frame[name], expected)


@pytest.mark.parametrize("kind", ["str", "object", "category"])
def test_categories_are_in_order_of_first_appearance_then_of_name(table_of, kind):
    frame = shops(deal=pd.Series(["tv", "ad", "tv", "web", "mail", "web"], dtype=kind))
    table = table_of(frame.sample(frac=1, random_state=0), 1, series="shop", past="deal")
    assert table.schema.categories == {"deal": ("web", "mail", "tv", "ad")}
    assert_codes(table, "deal", [2, 3, 2, NAN, 0, 1, 0, NAN])
    earlier = table_of(frame, 1, series="shop", past="deal", end="2024-01-02")
    assert earlier.schema.categories == {"deal": ("web", "mail", "tv")}


@pytest.mark.parametrize("mark", ["flyer", "x", "Y"])
def test_a_blank_is_a_category_and_a_promotion_does_not_run_on(table_of, mark):
    frame = days([None, mark, None, mark, mark, None, None, mark], ahead=2).drop(index=4)
    table = table_of(frame, 3, target="y", known="deal")
    assert table.schema.categories == {"deal": ("", mark)}
    assert_codes(table, "deal", [0, 1, 0, 1, 0, 0, 0, 1, NAN])
    assert not table.unreported


def test_a_blank_ahead_is_missing_where_the_history_has_none(table_of):
    table = table_of(days(["sun", "rain", "fog", "sun", None], ahead=1).drop(index=2), 1, known="deal")
    assert table.schema.categories == {"deal": ("sun", "rain")}
    assert_codes(table, "deal", [0, 1, 1, 0, NAN])


def test_blank_past_text_does_not_make_future_rows_overdue(table_of):
    frame = days(["ad", None, "ad", None, None], ahead=2, price=1.0)
    assert not table_of(frame, target="y", past="deal", known="price").unreported


def test_a_stored_schema_keeps_its_codes_and_marks_new_categories(table_of):
    fitted = table_of(days(["0", "b", "a", "0"]), known="deal", target="y").schema
    stored = Schema.model_validate_json(fitted.model_dump_json())
    table = table_of(days(["a", "c", "0", "c"], ahead=1), 1, stored)
    assert table.schema == fitted
    assert_codes(table, "deal", [2, -1, 0, -1])
    assert table.notes == ("'deal' has values that the model did not learn from: 'c'.",)
    assert_codes(table_of(days([0, 0, 0], ahead=1), 1, stored), "deal", [0, 0, 0])


def test_a_stored_column_of_numbers_does_not_become_text(table_of):
    stored = table_of(days([1, 2, 3]), known="deal", target="y").schema
    with pytest.raises(ForesailError, match="'low' is not a number"):
        table_of(days(["low", "high", "low"]), 1, stored)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "3.5", "oops"],
        ["0"] * 40 + ["O"],
        ["0", "1"] * 20 + ["O", "l"],
        ["yes", "no"] * 20 + ["yse"],
        [str(number) for number in range(20)] + ["closed"] * 40,
        [f"{number} degrees" for number in range(50)],
    ],
)
def test_numbers_with_slips_are_refused(table_of, cells):
    with pytest.raises(ForesailError, match=r"row \d+, column 'deal': .* is not a number"):
        table_of(days(cells), known="deal", target="y")


@pytest.mark.parametrize(
    "labels",
    [
        ["0"] * 30 + ["a", "b"],
        ["yes", "no", "partly"],
        ["N", "S", "E", "W"],
        ["NA", "EU"],
        ["none", "2 for 1"],
    ],
)
def test_labels_that_resemble_numbers_or_blanks_are_kept(table_of, labels):
    table = table_of(days(labels * 3), known="deal", target="y")
    assert table.schema.categories == {"deal": tuple(dict.fromkeys(labels))}


def test_a_label_is_the_same_however_it_is_typed(table_of):
    typed = ["Big sale", "BIG  SALE", "big\u00a0sale.", " \uff42ig sale", "none"]
    table = table_of(days(typed), 0, known="deal")
    assert table.schema.categories == {"deal": ("Big sale", "none")}
    assert_codes(table, "deal", [0, 0, 0, 0, 1])
    assert_codes(table_of(days(["NONE", "big sale"]), 0, table.schema), "deal", [1, 0])


def test_accents_in_utf8_are_not_taken_for_korean(read_file):
    regions = ["Luë Göfé-Naçfädâ", "Süd"] * 8
    assert read_file(days(regions)).to_frame()["deal"].tolist() == regions


def test_booleans_are_numbers_and_a_categorical_of_numbers_is_text(table_of):
    frame = days([True, False, True], size=pd.Categorical([30, 10, 30]), big=True)
    table = table_of(frame, 0, target="y", known=["deal", "size"], static="big")
    assert table.schema.categories == {"size": ("30", "10")}
    assert table.frame[["deal", "size", "big"]].to_numpy().tolist() == [[1, 0, 1], [0, 1, 1], [1, 0, 1]]


def test_text_is_never_the_target(table_of):
    with pytest.raises(ForesailError, match="'a' is not a number"):
        table_of(days(["a", "b", "a"]), target="deal")


def test_static_inputs_fill_every_row_of_their_series(table_of):
    frame = shops(area=[NAN, 80, NAN, NAN, NAN, NAN], region=["north"] * 3 + [None, None, "south"])
    table = table_of(frame, 1, series="shop", static=["area", "region", "shop"])
    assert table.schema.static == ("area", "region", "shop")
    assert table.schema.categories == {"region": ("south", "north"), "shop": ("b", "a")}
    assert_codes(table, "area", [80] * 4 + [NAN] * 4)
    assert_codes(table, "region", [1] * 4 + [0] * 4)
    assert table.notes == ("'area' has no value for 1 series, such as 'b'.",)
    moved = table_of(frame.replace("north", "east"), 1, table.schema, series="shop")
    assert_codes(moved, "region", [-1] * 4 + [0] * 4)


@pytest.mark.parametrize(("old", "new"), [(80, 90), ("north", "east")])
def test_a_static_input_that_changes_is_refused_with_the_place(table_of, old, new):
    with pytest.raises(
        ForesailError, match=f"'site' changes from {old!r} to {new!r} at 2024-01-03 in series 'b'"
    ):
        table_of(shops(site=[old] * 5 + [new]), series="shop", target="y", static="site")


def test_a_table_with_dates_across_keeps_its_static_columns(save):
    path = save("item,aisle,2024-01-01,2024-01-02,2024-01-03\nsoap,home,1,2,3\ntea,food,4,5,6\n")
    settings = DataSettings(path=path, series="item", static="aisle")
    table = build_table(read_sources(settings), settings, 0)
    assert table.schema.categories == {"aisle": ("food", "home")}
    assert_codes(table, "aisle", [1, 1, 1, 0, 0, 0])


def test_files_share_their_categories_and_a_later_one_can_cancel_a_promotion(save):
    first = save("day,y,deal\n2024-01-01,5,tv\n2024-01-02,6,ad\n2024-01-03,,tv\n", "1.csv")
    second = save("day,y,Deal\n2024-01-03,7,\n2024-01-04,8,\n", "2.csv")
    settings = DataSettings(path=[first, second], known="deal")
    table = build_table(read_sources(settings), settings, 0)
    assert table.schema.categories == {"deal": ("tv", "ad", "")}
    assert_codes(table, "deal", [0, 1, 2, 2])


def test_text_that_conflicts_is_refused_only_if_it_is_used(read_file):
    content = "day,y,deal\n2024-01-01,5,tv\n2024-01-01,5,ad\n2024-01-02,6,tv\n"
    with pytest.raises(ForesailError, match="column 'deal' is 'tv' and 'ad'"):
        read_file(content, target="y", known="deal")
    records = read_file(content)
    assert list(records.values) == ["y"]
    assert "Left out the column 'deal'" in records.notes[0]


def test_what_is_read_keeps_its_text_and_gives_the_same_table_as_the_file(save, read_file, table_of):
    frame = days([None, "tv", None, "ad"] * 3, ahead=2, holiday=["0", "0", "0", "a"] * 3, region="NA east")
    roles = {"target": "y", "known": ["deal", "holiday"], "static": "region"}
    settings = DataSettings(path=save(frame), **roles)
    from_file = build_table(read_sources(settings), settings, 2)
    for options in ({}, roles):
        understood = read_file(frame, **options).to_frame().drop(columns="series")
        assert list(understood) == ["time", "y", "deal", "holiday", "region"]
        assert table_of(understood, **roles).fingerprint() == from_file.fingerprint()


def test_a_joined_calendar_of_text_lists_only_its_days(save, table_of):
    join = {"path": save(days(["sun", "rain", "sun"], heat=1.5)), "columns": ["heat", "deal"]}
    frame = days([0, 0, 0, 0]).drop(columns="deal")
    table = table_of(frame, known=["heat", "deal"], join=join)
    assert [table.schema.categories["deal"][int(code)] for code in table.frame["deal"]] == [
        "sun",
        "rain",
        "sun",
        "",
        "",
        "",
    ]
    with pytest.raises(ForesailError, match="'heat' cannot be joined"):
        table_of(frame, static="heat", join=join)


def test_the_hashes_of_data_without_text_or_static_inputs_are_those_that_ledgers_hold(table_of):
    table = table_of(days([1, 2, 3]), known="deal", target="y")
    assert table.fingerprint() == "d2120c5b66b2669a"
    assert "static" not in DataSettings().model_dump_json()
    assert DataSettings(static="area").model_dump()["static"] == ("area",)
