import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresail.data.reading.dates import read_stamps
from foresail.data.reading.numbers import read_numbers
from foresail.data.reading.sheet import AmbiguityError, Sheet
from foresail.errors import ForesailError


def numbers(cells, mark=None, separator=None, **others):
    return read_numbers(Sheet("file", pd.DataFrame({"n": cells, **others}), separator=separator), "n", mark)


def stamps(cells, order=None):
    sheet = Sheet("file", pd.DataFrame({"t": cells}))
    return read_stamps(sheet, sheet.cells["t"], order)


def dates(cells, order=None):
    return stamps(cells, order).wall.tolist()


NUMBER_STYLES = [
    "{:.2f}".format,
    "{:+,.2f}".format,
    "{:.12e}".format,
    "{:,.2f}%".format,
    "${:,.2f}".format,
    " {:,.2f} MW".format,
    lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:,.2f} €".translate(str.maketrans(",.-", "\u202f,−")),
    lambda value: f"{value:,.2f}".replace(",", "'"),
    lambda value: f"({-value:,.2f})" if value < 0 else f"{value:,.2f}",
    lambda value: f"{-value:.2f}-" if value < 0 else f"{value:.2f}",
]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8), st.sampled_from(NUMBER_STYLES))
def test_numbers_come_back_exactly_from_every_style(cents, spell):
    values = [each / 100 for each in cents]
    assert numbers([spell(value) for value in values]).tolist() == values


def test_metres_are_not_taken_for_millions():
    with pytest.raises(ForesailError, match=r"'3\.1 m' ends in a letter that could be a unit"):
        numbers(["3.1 m", "-", "2.9 m"])
    assert numbers(["3.1m", "2.9m"]).tolist() == numbers(["$3.1 m", "$2.9 m"]).tolist() == [3.1e6, 2.9e6]
    assert numbers(["3.1 m", "900 k"]).tolist() == [3.1e6, 9e5]


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=8))
def test_thousands_points_are_right_or_refused_between_semicolons(values):
    cells = [f"{value:,}".replace(",", ".") for value in values]
    assert numbers(cells, mark=",").tolist() == values
    try:
        found = numbers(cells, separator=";")
    except AmbiguityError:
        assert max(values) < 10**6
    else:
        assert found.tolist() == values


@given(st.lists(st.text("0123456789.,-+ eK%()x", max_size=8), min_size=1, max_size=4))
def test_any_text_gives_finite_numbers_or_a_message(cells):
    try:
        assert not np.isinf(numbers(cells)).any()
    except ForesailError as error:
        assert "column 'n'" in str(error)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.1K", "2.35M", "0.5B", "12"], [1100, 2_350_000, 5e8, 12]),
        (["1.5만", "3억", "1,200원"], [15_000, 3e8, 1200]),
        (["１２３", "12,34,567.5", '="0042"'], [123, 1_234_567.5, 42]),
        (["1.234", "12.500"], [1.234, 12.5]),
        (["1,234", "987"], [1234, 987]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["TRUE", "false", "Y", "n", ""], [1, 0, 1, 0, np.nan]),
        (["1", "-", "N/A", "#N/A", ".", "null", "n/e", "…", "#N/A N/A", "NaN"], [1] + [np.nan] * 9),
        ([1.234, "2,500", None, True], [1.234, 2500, np.nan, 1]),
    ],
)
def test_known_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(cells), expected)


@pytest.mark.parametrize(
    "cell", ["1,2,3", "1.2.3", "12 34", "--5", "(5", "5kg", "5%", "1e999", "2,5", "<5", "5~7", "y"]
)
def test_a_cell_that_is_not_the_columns_kind_of_number_is_refused(cell):
    with pytest.raises(ForesailError, match="row 2, column 'n'"):
        numbers(["1.5", "2.25", cell])


def test_another_column_settles_the_decimal_mark():
    assert numbers(["1.234"], separator=";", price=["3,50"]).tolist() == [1234]
    assert numbers(["1.234"], separator=";", price=["3.50"]).tolist() == [1.234]


DATE_STYLES = [
    *("%Y-%m-%d", "%Y%m%d", "%Y.%m.%d", "%Y. %m. %d.", "%Y/%m/%d (%a)", "%Y년 %m월 %d일", "%Y年%m月%d日"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%A, %B %d, %Y", "%d %B %Y"),
]
CLOCK_STYLES = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %H시 %M분", " %H:%M:00.000"]
MOMENTS = st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2049, 1, 1)).map(
    lambda moment: moment.replace(second=0, microsecond=0)
)


@given(st.lists(MOMENTS, max_size=6), st.sampled_from(DATE_STYLES), st.sampled_from(["", *CLOCK_STYLES]))
def test_dates_come_back_from_every_style(moments, date_style, clock_style):
    moments = [*moments, dt.datetime(2024, 1, 31, 13, 5)]
    expected = moments if clock_style else [moment.replace(hour=0, minute=0) for moment in moments]
    assert dates([moment.strftime(date_style + clock_style) for moment in moments]) == expected


@given(
    MOMENTS, st.integers(1, 40), st.sampled_from(["D", "7D", "MS"]), st.sampled_from(["dmy", "mdy", "ymd"])
)
def test_short_dates_are_right_or_refused_and_the_setting_decides(start, count, step, order):
    days = pd.date_range(min(start.date(), dt.date(2040, 1, 1)), periods=count, freq=step)
    cells = days.strftime("/".join(f"%{part}" for part in order))
    assert dates(cells, order) == list(days)
    try:
        found = dates(cells)
    except AmbiguityError as error:
        assert order in str(error)
    else:
        assert found == list(days)


@given(st.lists(st.text("0123456789-/.: TZ+Qw년월janm", max_size=18), min_size=1, max_size=3))
def test_any_text_gives_dates_or_a_message(cells):
    try:
        assert all(1700 <= moment.year <= 2200 for moment in dates(cells))
    except ForesailError as error:
        assert "column 't'" in str(error)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (20140101, "2014-01-01"),
        (20140101.0, "2014-01-01"),
        (201403, "2014-03-01"),
        (2014, "2014-01-01"),
        (201401011330, "2014-01-01 13:30"),
        (41640.5, "2014-01-01 12:00"),
        (1388534400000, "2014-01-01"),
        ("Jan-1970", "1970-01-01"),
        ("Mar-98", "1998-03-01"),
        ("03/2014", "2014-03-01"),
        ("2014M03", "2014-03-01"),
        ("2014년 3월", "2014-03-01"),
        ("2014년 1월 1일 수요일", "2014-01-01"),
        ("2014Q3", "2014-07-01"),
        ("Q3 2014", "2014-07-01"),
        ("2014.3/4", "2014-07-01"),
        ("2014-W02", "2014-01-06"),
        ("1. März 2014", "2014-03-01"),
        ("March 3rd, 2014", "2014-03-03"),
        ("01.02.2014", "2014-02-01"),
        ("2014-01-01 24:00", "2014-01-02"),
        ("2014-01-01 오후 3:00:00", "2014-01-01 15:00"),
        ("1/13/2014 12:00:00 a.m.", "2014-01-13"),
        ("2014-01-01 00:59:59.999", "2014-01-01 01:00"),
        ("2014-01-06 ~ 2014-01-12", "2014-01-06"),
        (dt.date(2014, 1, 1), "2014-01-01"),
        (pd.Period("2014-03"), "2014-03-01"),
    ],
)
def test_known_dates(cell, expected):
    assert dates([cell]) == [pd.Timestamp(expected)]


def test_october_survives_being_read_as_a_number():
    assert [moment.month for moment in dates([2014.09, 2014.1, 2014.11])] == [9, 10, 11]


def test_first_days_of_months_settle_their_order_by_even_spacing():
    months = pd.date_range("2020-01-01", periods=30, freq="MS")
    assert dates(months.strftime("%d/%m/%Y")) == dates(months.strftime("%m/%d/%Y")) == list(months)


@pytest.mark.parametrize(
    "cell", ["2014-01-01T09:00:00+09:00", "2014/01/01 09:00 KST", "1 Jan 2014 00:00 GMT"]
)
def test_offsets_give_the_instant(cell):
    assert stamps([cell]).utc.tolist() == [dt.datetime(2014, 1, 1)]
