"""Exports that are easily misread or needlessly refused, with invented numbers."""

import bz2
import datetime as dt
import io
import json
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from foresail.cli.read import read
from foresail.data.assembly import build_table
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, read_request, read_sources
from foresail.errors import ForesailError

NAN = np.nan
MONTHS = pd.date_range("2018-01-01", periods=24, freq="MS")
QUARTERS = pd.date_range("2018-04-01", periods=11, freq="QS")
HALVES = pd.date_range("2018-01-01", periods=8, freq="6MS")
WEEKS = pd.date_range("2020-03-02", periods=70, freq="7D")
DAYS = pd.date_range("2021-12-20", periods=30)
YEARS = pd.date_range("1996-01-01", periods=16, freq="YS")


def csv_of(header, cells):
    return "\n".join([f"{header},n", *(f"{cell},{100 + row}" for row, cell in enumerate(cells))]) + "\n"


def holding(cells):
    return pd.DataFrame({"date": DAYS[: len(cells)], "n": cells})


def xlsx(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(buffer)
    return buffer.getvalue()


def zipped(members, extra=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.extra = extra
            archive.writestr(entry, content)
    return buffer.getvalue()


def assert_counts_up(records, times):
    assert records.times.tolist() == list(times)
    assert records.values.iloc[:, 0].tolist() == list(range(100, 100 + len(times)))


PERIODS = [
    ("period", "{0:%Y}.{0.quarter}", QUARTERS),
    ("date", "{0:%Y}-{0.quarter}", QUARTERS),
    ("date", "{0.quarter}/{0:%Y}", QUARTERS),
    ("quarter", "{0:%Y}0{0.quarter}", QUARTERS),
    ("Year,Qtr", "{0:%Y},{0.quarter}", QUARTERS),
    ("year,period", "{0:%Y},Q{0.quarter}", QUARTERS),
    ("year,period", "{0:%Y},M{0:%m}", MONTHS),
    ("date", "{0:%Y}.{0.month}", MONTHS),
    ("시점", "{0:%Y%m}월", MONTHS),
    ("주문월", "{0:%Y-%m}", MONTHS),
    ("Hours a week", "{0:%Y-%m}", MONTHS),
    ("quarter", "{0:%Y-%m}", QUARTERS),
    ("year,week", "{0:%G}.0,{0.week}.0", WEEKS),
    ("year", "FY{0:%Y}", YEARS),
    ("period", "{0:%Y}-H{1}", HALVES),
    ("period", "{0:%Y}.{1}", HALVES),
    ("period", "{0:%G-%V}", WEEKS),
    ("period", "{0:%G%V}", WEEKS),
    ("period", "{0:%G.%V}", WEEKS),
    ("when", "{0:%V/%G}", WEEKS),
    ("when", "{0:%G} week {0.week}", WEEKS),
    ("기간", "{0:%G}년 {0.week}주", WEEKS),
    ("year_week", "{0:%G-%V}", WEEKS[:3]),
    ("Year,Week", "{0:%G},{0.week}", WEEKS),
    ("연도,주차", "{0:%G},{0.week}주", WEEKS),
    ("year,doy", "{0:%Y},{0.day_of_year}", DAYS),
    ("date", "{0:%Y-%j}", DAYS),
    ("year", "{0:%Y}-{2:%y}", YEARS),
    ("season", "{0:%Y}/{2:%Y}", YEARS),
    ("when", "FY{0:%Y}/{2:%y}", YEARS),
    ("month", "{0:%b-%y}", pd.date_range("1946-01-01", periods=80, freq="MS")),
    ("date", "{0:%m/%d/%y}", pd.date_range("1928-01-31", "2020-12-31", freq="QE")),
]


@pytest.mark.parametrize(
    ("header", "form", "times"), PERIODS, ids=lambda each: each if isinstance(each, str) else ""
)
def test_a_year_with_a_numbered_period(read_file, header, form, times):
    cells = [form.format(time, 1 + time.month // 7, time + pd.DateOffset(years=1)) for time in times]
    assert_counts_up(read_file(csv_of(header, cells)), times)


def test_a_week_that_iso_lacks_shows_weeks_from_sunday(read_file):
    records = read_file(csv_of("year,week", ["2014,52", "2014,53", "2015,1"]))
    assert_counts_up(records, pd.date_range("2014-12-21", periods=3, freq="7D"))


def test_weeks_across_the_page(read_file):
    content = f"item,{','.join(WEEKS.strftime('%G-%V'))}\nn,{','.join(map(str, range(100, 170)))}\n"
    assert_counts_up(read_file(content), WEEKS)


PADDED_QUARTERS = csv_of("date", [f"{time.year}-0{time.quarter}" for time in QUARTERS])
REFUSED = {
    PADDED_QUARTERS: "line 2.*month or a quarter.*'%Y-%q'",
    csv_of("date", MONTHS.strftime("%Y-%m")).replace("2018-03", "2018-31"): "line 4.*'2018-31' is not a date",
    csv_of("week", ["2021-52", "2021-53", "2022-00"]): "line 3.*not a week of that year",
    csv_of("year", [2015, 2016, 2017, "2018 Q1"]): "line 5.*shorter period",
    "id,a,b,c,d\nx,12.5,13,14,15\ny,2011.2,2012.3,2013.4,2014.5\nz,1,2,3,4\n": "no column of dates",
    "x,2031.2,2011.3,2043.4,2014.5\nz,1,2,3,4\n": "no column of dates",
    "基準日,1年,10年,20年,30年\n"
    + "R2.4.1,0.1,0.2,0.3,0.4\n" * 11_000: "no column of dates.*line 2 starts with 'R2.4.1'",
    "# means\n# mean\n2020 1 4.5\n2020 2 4.6\n": "line 3.*header is a comment",
    csv_of("date", DAYS.date) + ",130\n": "line 32.*date is empty",
    "date,n\n2024-01-01,5\n2024-01-01,7\n2024-01-02,5\n2024-01-02,7\n": "line 2 and line 3.*add them up",
    "shop,item,date,n\nA,x,2024-01-01,1\nA,y,2024-01-01,2\nB,x,2024-01-01,3\n": "line 2 and line 3.*several columns",
    "x,1990.1,1995.2,2001.3,2010.4\nz,1,2,3,4\n": "no column of dates",
    csv_of("time", [2015.0, 2015.5, 2016.0, 2016.5]): "line 3.*shorter period",
    csv_of("month", ["Jan-48", "Feb-48"]): "line 2.*all four digits",
    csv_of("year,week", ["2020,", "2020,46", "2020,47", "2020,48"]): "line 2.*'2020-' is not a date",
    '{"error": "no such series"}': "JSON with no table",
    '[{"date": "2024-01-01", "n": 1}, {"da': "not well-formed JSON.*line 1",
    zipped({"a.csv": "", "b.csv": ""}): "holds 'a.csv', 'b.csv'. Unpack it",
}


@pytest.mark.parametrize("content", REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_told_is_refused_by_cause(read_file, content):
    with pytest.raises(ForesailError, match=REFUSED[content]):
        read_file(content)


@pytest.mark.parametrize(
    ("date_format", "times"),
    [
        ("%G-%V", WEEKS[:3]),
        ("%Y/%U", pd.date_range("2021-01-03", periods=60, freq="7D")),
        ("day %j of %Y", DAYS),
        ("%d%m%y", DAYS),
        ("%Y-%d-%m", DAYS),
        ("%Hh%M %d.%m.%Y", pd.date_range("2021-03-01", periods=50, freq="30min")),
    ],
)
def test_date_format_decides(read_file, date_format, times):
    content = "Sales\n\n" + csv_of("when", times.strftime(date_format)).replace(
        f",{99 + len(times)}\n", ",\n"
    )
    records = read_file(content, date_format=date_format)
    assert records.times.tolist() == list(times)
    np.testing.assert_array_equal(records.values["n"], [*range(100, 99 + len(times)), NAN])


def test_date_format_knows_quarters_and_offsets_and_names_a_misfit(read_file, table_of):
    assert_counts_up(read_file(PADDED_QUARTERS, date_format="%Y-%q"), QUARTERS)
    with pytest.raises(ForesailError, match=r"line 3.*'2018-05' does not fit"):
        read_file(PADDED_QUARTERS.replace("2018-03", "2018-05"), date_format="%Y-%q")
    zoned = read_file(csv_of("t", ["09h 2021-03-01 +0900"]), date_format="%Hh %Y-%m-%d %z")
    assert zoned.times[0].isoformat() == "2021-03-01T09:00:00+09:00"
    table = table_of({"date": WEEKS.strftime("%Y-%m-%d"), "n": 1.0}, horizon=0, date_format="%G-%V")
    assert table.frame["time"].tolist() == list(WEEKS)


RECORDS = [{"date": f"{day:%Y-%m-%d}", "n": 100 + row} for row, day in enumerate(DAYS)]
FRAME, CSV = pd.DataFrame(RECORDS), csv_of("date", DAYS.date)
ROWS = [["date", "n"], *FRAME.to_numpy().tolist()]
with zipfile.ZipFile(io.BytesIO(xlsx(ROWS))) as workbook:
    WORKBOOK = {name: workbook.read(name) for name in workbook.namelist()}
DAILY = {
    "zip": zipped({"export/sales.csv": CSV, "README.txt": "Sales", "__MACOSX/._sales.csv": ""}),
    "zipped workbook": zipped({"sales.xlsx": xlsx(ROWS)}),
    "workbook with odd archive headers": zipped(WORKBOOK, extra=b"UT\r\x00\x02" + 12 * b"\x01"),
    "bz2": bz2.compress(CSV.encode()),
    "records": json.dumps(RECORDS, indent=2),
    "wrapped records": json.dumps({"status": "ok", "result": {"count": 30, "rows": RECORDS}}),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json columns": FRAME.to_json(),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "json split": FRAME.to_json(orient="split"),
    "total below": CSV + f",{FRAME['n'].sum()}\n",
    "total above": CSV.replace("n\n", f"n\n,{FRAME['n'].sum()}\n", 1),
    "total of distinct visitors": CSV + ",2000\n",
    "subtotals": CSV.replace(",103\n", ",103\n,406\n").replace(",107\n", ",107\n,422\n"),
    "named subtotal": CSV.replace(",111\n", ",111\nDecember total,1266\n"),
    "footnotes": CSV.replace("101", "101 b")
    .replace("102", "102 ep")
    .replace("103", "103*")
    .replace("104", "104 (r)"),
    "break alone": CSV.replace("101", "101 b"),
}


@pytest.mark.parametrize("form", DAILY)
def test_containers_totals_and_footnotes(read_file, form):
    assert_counts_up(read_file(DAILY[form]), DAYS)


def test_years_and_quarters_above_months_are_skipped(read_file):
    facts = (
        "Title,Output\nPrefix,\nUnit,%\nReleased,14-02-2020\nNotes,\n2018,1\n2019,2\n2018 Q1,3\n2018 Q2,4\n"
    )
    records = read_file(facts + csv_of("", MONTHS.strftime("%Y %b")).split("\n", 1)[1])
    assert_counts_up(records, MONTHS)
    assert list(records.values) == ["Output"]
    assert "Skipped 4 row(s) for longer periods" in records.notes[0]


@pytest.mark.parametrize(
    ("cells", "options", "expected", "note"),
    [
        (["<1", "0", "1", "7"], {}, [0.5, 0, 1, 7], "half the limit in 1 cell"),
        (["12 p", ": c", "14"], {}, [12, NAN, 14], "footnote mark in 1 cell"),
        (["950000000", "1.2 b", "990000000"], {}, [9.5e8, 1.2e9, 9.9e8], None),
        ([-3.5, -999, 8, -9999], {}, [-3.5, NAN, 8, NAN], "Took -999 for a missing value in 2 cell"),
        ([52_000, -999, 91_000], {}, [52_000, NAN, 91_000], "line 3"),
        ([12.5, 9999.9, 9999.9, 20], {}, [12.5, NAN, NAN, 20], "Took 9999.9"),
        ([-800, -999, 700], {}, [-800, -999, 700], None),
        ([499, 999, 999], {}, [499, 999, 999], None),
        ([5, -999, 7], {"missing": []}, [5, -999, 7], None),
        (["5", "-1.0", "Closed", "7"], {"missing": [-1, "closed"]}, [5, NAN, NAN, 7], "Took -1"),
    ],
)
def test_marks_among_numbers(read_file, cells, options, expected, note):
    records = read_file(holding(cells), **options)
    np.testing.assert_array_equal(records.values["n"], expected)
    assert note in records.notes[0] if note else not records.notes


def test_the_new_settings_are_options_of_the_command(save):
    path = save("when,цена\n2021-07,-1\n2021-08,нет\n2021-09,3\n".encode("cp1251"))
    options = ["--encoding", "cp1251", "--date-format", "%G-%V", "--missing", "-1", "--missing", "нет"]
    lines = CliRunner().invoke(read, [str(path), *options]).stdout.splitlines()
    assert lines[1:] == ["цена,2021-02-15,", "цена,2021-02-22,", "цена,2021-03-01,3.0"]


def test_unused_settings_stay_out_of_dumps_and_wrong_ones_are_named(read_file):
    assert not {"date_format", "missing", "encoding"} & DataSettings().model_dump().keys()
    settings = DataSettings.parse({"missing": -999, "encoding": "Latin-1", "date_format": "%Y"})
    assert DataSettings.model_validate_json(settings.model_dump_json()) == settings
    for options, message in [
        ({"encoding": "rot13"}, "not an encoding"),
        ({"date_format": "YYYY-MM"}, "not a date format"),
        ({"encoding": "ascii"}, "line 2 is not text in ascii"),
    ]:
        with pytest.raises(ForesailError, match=message):
            read_file("date,n\n2024-01-01,1 €\n", **options)


def test_a_date_cell_among_text_is_read_unless_it_was_swapped(read_file):
    rows = [["date", "n"], *([f"{day:%d/%m/%Y}", 100 + row] for row, day in enumerate(DAYS))]
    rows[14][0] = dt.date(2022, 1, 2)
    assert_counts_up(read_file(xlsx(rows)), DAYS)
    rows[14][0] = dt.date(2022, 2, 1)
    with pytest.raises(ForesailError, match=r"row 15.*day and month swapped"):
        read_file(xlsx(rows))


def test_hour_endings_may_follow_one_clock_in_spring_and_the_other_in_autumn(read_file):
    cells = [*(f"2021-03-14 0{hour}:00" for hour in "134"), *(f"2021-11-07 0{hour}:00" for hour in "1223")]
    records = read_file(csv_of("ending", cells), timezone="America/New_York", stamps="end")
    spring, autumn = (
        pd.date_range(day, periods=count, freq="h", tz="America/New_York")
        for day, count in (("2021-03-14", 3), ("2021-11-07", 4))
    )
    assert_counts_up(records, [*spring, *autumn])


@pytest.mark.parametrize("weekdays", [[1, 3, 5], [0, 3], [5, 6]])
def test_a_stored_schema_takes_the_few_days_a_week_it_was_fitted_on(table_of, weekdays):
    days = pd.date_range("2023-01-01", periods=200)
    columns = {"date": days[days.day_of_week.isin(weekdays)], "y": 1.0}
    table = table_of(columns)
    assert table_of(columns, schema=table.schema).frame.equals(table.frame)


def mistyped(step, rows, years):
    times = pd.Series(pd.date_range(end="2024-10-01", periods=2000 if step == "h" else 200, freq=step))
    times.iloc[rows] += pd.DateOffset(years=years)
    return times


@pytest.mark.parametrize(
    ("step", "rows", "years"),
    [
        *((step, [-1], 1) for step in ("h", "D", "B", "W", "MS", "QS")),
        ("D", [-1], 18),
        ("D", [40], 1),
        ("D", [40], -20),
        ("D", list(range(-7, 0)), 1),
    ],
)
def test_a_mistyped_year_stops_with_its_line(save, step, rows, years):
    times = mistyped(step, rows, years)
    settings = DataSettings.parse({"path": save(pd.DataFrame({"date": times, "y": 1.0}))})
    with pytest.raises(ForesailError, match=rf"line {times.index[rows[0]] + 2}: .* like a mistyped year"):
        build_table(read_sources(settings), settings)


def test_the_advice_for_a_mistyped_year_works_and_the_series_stays_daily(table_of):
    columns = {"date": mistyped("D", [-1], 1), "y": 1.0}
    for options in ({"end": "2024-09-30"}, {"gate": {"accept_shifts": "2025-10-01"}}):
        assert table_of(columns, **options).schema.spacing.describe() == "daily"
    assert table_of(columns | {"y": [1] * 199 + [NAN]}).schema.spacing.describe() == "daily"


def test_one_row_after_a_real_gap_is_kept(table_of):
    days = pd.date_range("2022-01-01", periods=800).delete(range(679, 799))
    assert len(table_of({"date": days, "y": 1.0}, horizon=0).frame) == 800


def test_a_few_rows_over_many_years_are_refused_before_the_memory_is_spent(table_of):
    times = ["1930-01-01 00:00", "1930-01-01 00:01", "2020-01-01 00:00"]
    tracemalloc.start()
    try:
        with pytest.raises(ForesailError, match=r"to 2020-01-01 .the data, row 3"):
            table_of({"date": times, "y": 1.0})
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_request_is_read_as_its_file_is():
    def table(body):
        settings = DataSettings()
        return build_table(Sources.from_frame(read_request(body, settings), settings), settings, 0)

    assert table(f"Sales\n\n{CSV}".encode()).frame["n"].tolist() == FRAME["n"].tolist()
    with pytest.raises(ForesailError, match="the request, line 2 has more cells"):
        table(b"date,n\n2024-01-13,1,200\n2024-01-14,1,300\n")
    with pytest.raises(ForesailError, match=r"the request, line 2.*--decimal"):
        table(b"date;n\n2024-01-13;1.200\n2024-01-14;1.300\n")


def test_a_years_total_among_its_months_is_skipped(read_file):
    content = csv_of("year,month", MONTHS.strftime("%Y,%m")).replace(",111\n", ",111\n2018,Total,1266\n")
    assert_counts_up(read_file(content), MONTHS)


def test_the_command_prints_utf8_in_any_locale(save):
    result = CliRunner(charset="ascii").invoke(read, [str(save("date,Zürich\n2024-01-13,1\n"))])
    assert result.stdout_bytes.startswith("series,time,Zürich".encode())
