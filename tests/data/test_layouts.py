"""Invented numbers in the shapes that exports have."""

import datetime as dt
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from foresail.errors import ForesailError

CLEAN = "date,sales\n2024-01-13,1200\n2024-01-14,980.5\n2024-01-15,1310\n"
DAYS = ["2024-01-13", "2024-01-14", "2024-01-15"]
SALES = [1200, 980.5, 1310]

SAME_AS_CLEAN = {
    "semicolons": "date;sales\n13.01.2024;1.200\n14.01.2024;980,5\n15.01.2024;1.310\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "newest first": "date,sales\n2024-01-15,1310\n2024-01-14,980.5\n2024-01-13,1200",
    "quoted thousands": 'date, sales\n01/13/2024, "1,200"\n01/14/2024, "980.5"\n01/15/2024, "1,310"\n',
    "title": "Sales, all branches\nCreated 2 February 2024\n\n" + CLEAN,
    "title against the header": "Sales report,\n" + CLEAN,
    "dated title": "2024/2/2 5:40 UPDATE\n\n" + CLEAN,
    "facts above": "Security,ABC Index\nStart Date,1/13/2024\nRows,3\n\n" + CLEAN,
    "facts against the header": "Security,ABC Index\nStart Date,1/13/2024\n" + CLEAN,
    "period above": "2024-01-13,2024-01-15\n" + CLEAN,
    "gap in the header": "date,sales\n,\n,(won)\n" + CLEAN.split("\n", 1)[1],
    "comments": "# unit: won, source: till\n# 3 rows\n" + CLEAN,
    "units row": CLEAN.replace("sales\n", "sales\n,$/day\n"),
    "rare unit": CLEAN.replace("sales\n", "sales\n,boxes\n"),
    "no unit": CLEAN.replace("sales\n", "sales\nday,-\n"),
    "code row": ",60351\n,sales\nDate,$/day\n" + CLEAN.split("\n", 1)[1],
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("0\n", "0,\n").replace("5\n", "5,\n"),
    "footnotes": CLEAN + "\nNote 1: provisional, as of 2024, may change\n© Someone 2024\n",
    "total": CLEAN + "Total,3490.5\n",
    "korean total": CLEAN + "합계,3490.5\n",
    "figures below": CLEAN + "\nHighest,1310\n",
    "header again": CLEAN + "date,sales\n",
    "pasted twice": CLEAN + CLEAN,
    "row numbers": ",date,sales\n0,2024-01-13,1200\n1,2024-01-14,980.5\n2,2024-01-15,1310\n",
    "date last": "sales,date\n1200,2024-01-13\n980.5,2024-01-14\n1310,2024-01-15\n",
    "date in parts": "Year,Month,Day,sales\n2024,1,13,1200\n2024,1,14,980.5\n2024,1,15,1310\n",
    "serial dates": "date,sales\n45304,1200\n45305,980.5\n45306,1310\n",
    "epoch seconds": "timestamp,sales\n1705104000,1200\n1705190400,980.5\n1705276800,1310\n",
    "local midnights": CLEAN.replace(",9", " 00:00:00-05:00,9").replace(",1", " 00:00:00-05:00,1"),
    "dates across": "item,unit,2024-01-13,2024-01-14,2024-01-15\nsales,won,1200,980.5,1310\n",
    "line break": 'date,sales,memo\n2024-01-13,1200,"a\nb"\n2024-01-14,980.5,\n2024-01-15,1310,\n',
    "export date": "run,date,sales\n" + "".join(f"2024-02-02,{row}\n" for row in CLEAN.splitlines()[1:]),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_resaved_file_reads_as_the_clean_one(read_file, form):
    frame = read_file(SAME_AS_CLEAN[form]).to_frame().drop(columns=["memo", "run"], errors="ignore")
    assert frame.to_dict("list") == {
        "series": ["sales"] * 3,
        "time": list(pd.to_datetime(DAYS)),
        "sales": SALES,
    }


REFUSED = {
    "": "is empty",
    "date,sales\n": "no rows",
    "name,city\nAnn,Seoul\n": "no rows",
    "price,sales\n1,2\n3,4\n": "no column of dates.*--time",
    "<html><table><tr><td>2024-01-13</td></tr></table></html>": "web page",
    CLEAN.replace("980.5", "about 980"): r"data.csv, line 3, column 'sales': 'about 980' is not a number",
    CLEAN.replace("1200", "lots"): "line 2, column 'sales': 'lots'",
    "title\n\n" + CLEAN.replace("\n2024-01-15,1310", "\n\n2024-01-15,inf"): "line 7, column 'sales'",
    CLEAN.replace("2024-01-13", "soon"): "line 2, column 'date': 'soon' is not a date",
    CLEAN.replace("2024-01-15", "today"): "line 4, column 'date': 'today'",
    CLEAN.replace("2024-01-14", "2024-02-30"): "line 3.*'2024-02-30' is not a date",
    CLEAN.replace("2024-01-14", ""): "line 3.*date is empty",
    CLEAN.replace("2024-01-14", "14/01/2024"): "line 3.*written like '2024-01-13'",
    CLEAN.replace("1310", "1,310"): "line 4 has more cells than the header",
    CLEAN.replace("980.5", '"980.5'): "line 3: a double quote is never closed",
    CLEAN + "2024-01-14,5\n": "line 3 and line 5.*2024-01-14, column 'sales' is 980.5 and 5",
    CLEAN + "\nday,returns\n2024-01-16,4\n": "line 6 starts a second table",
    CLEAN + "\n2024-01-45,4\n": "line 6.*'2024-01-45' is not a date",
    "date,sales,\n2024-01-13,900,\n2024-01-14,1,200\n": "line 3 has more cells",
    "date,a,b\n2024-01-13,1200,1\n2024-01-14,980,2\n2024-01-15,13": "line 4 stops in mid-row",
    "date,sales\nJan-13,1\nJan-14,2\nJan-15,3\n": "no year",
    "area,2023.09,2023.09,2023.10,2023.10\narea,m,f,m,f\nSeoul,1,2,3,4\n": "several columns for each",
    "date,sales\n01/02/2024,1\n01/03/2024,2\n": "2024-02-01 .day first. or 2024-01-02.*--date-order",
    "date;sales\n2024-01-13;1.200\n2024-01-14;1.310\n": "1.200 or 1200.*--decimal",
    "ordered,shipped,n\n2024-01-13,2024-01-19,1\n2024-01-14,2024-01-16,2\n": "'ordered', 'shipped'.*--time",
    "Date,a,Date,b\n2024-01-13,1,2024-01-13,2\n2024-01-14,1,2024-01-15,2\n": "line 3.*different dates",
    "date,shop,n\n2024-01-13,A,1\n2024-01-13,B,2\n2024-01-14,A,3\n2024-01-14,B,4\n": "'shop'.*--series",
}


@pytest.mark.parametrize("content", REFUSED, ids=range(len(REFUSED)))
def test_a_bad_file_is_refused_by_cause(read_file, content):
    with pytest.raises(ForesailError, match=REFUSED[content]):
        read_file(content)


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("날짜,판매 금액(원)", "cp949"),
        ("날짜,판매 금액(원)", "utf-8"),
        ("날짜,판매 금액(원)", "utf-8-sig"),
        ("年月日,売上の実績(万円)", "cp932"),
        ("Datum der Lieferung,Umsätze für Getränke", "cp1252"),
    ],
)
def test_encodings(read_file, header, encoding):
    records = read_file(CLEAN.replace("date,sales", header).encode(encoding))
    assert records.values.to_dict("list") == {header.split(",")[1]: SALES}


@pytest.mark.parametrize(("name", "encoding"), [("München", "cp1252"), ("서울", "cp949"), ("서울", "utf-16")])
def test_one_id_beyond_ascii_in_a_long_file(read_file, name, encoding):
    ids = [f"S{number:02}" for number in range(40)]
    ids[13] = name
    frame = pd.MultiIndex.from_product(
        [ids, pd.date_range("2023-01-01", periods=300)], names=["id", "date"]
    ).to_frame()
    records = read_file(frame.assign(sales=5).to_csv(index=False).encode(encoding), series="id")
    assert records.names.tolist() == sorted(ids)


@pytest.mark.parametrize("encoding", ["cp949", "utf-8", "utf-16"])
def test_a_korean_file_of_over_ten_megabytes(read_file, encoding):
    content = "날짜,id,매출\n" + "2024-01-01,강남점,1234.5\n" * 450_000
    assert read_file(content.encode(encoding), series="id").names.tolist() == ["강남점"]


def test_names_match_without_case_or_spaces_and_keep_the_studys_spelling(read_file):
    records = read_file(CLEAN.replace("date,sales", " DATE ,Net  Sales "), time="date", target="net sales")
    assert records.values.to_dict("list") == {"net sales": SALES}
    with pytest.raises(ForesailError, match="Did you mean 'sales'"):
        read_file(CLEAN, target="slaes")


def test_a_file_without_a_header_keeps_its_first_row(read_file):
    assert read_file(CLEAN.split("\n", 1)[1]).values.to_dict("list") == {"column 2": SALES}


def test_a_long_file_with_empty_first_values_and_footnotes(read_file):
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=2000, freq="h"), "n": np.arange(2000.0)})
    frame.loc[:400, "n"] = np.nan
    content = frame.to_csv(index=False, date_format="%Y%m%d%H%M") + "\nSource: meter, by hand, unchecked\n"
    assert read_file(content).to_frame()[["time", "n"]].equals(frame)
    with pytest.raises(ForesailError, match="line 2001, column 'n'"):
        read_file(content.replace("1999.0", "lots"))


def test_a_header_may_be_a_number(read_file):
    assert read_file("Prices\n" + CLEAN.replace("sales", "005930")).values.to_dict("list") == {
        "005930": SALES
    }


def test_text_in_a_column_that_is_not_used_does_no_harm(read_file):
    content = "date,a,b\n2024-01-13,1,2\n2024-01-14,3,closed\n2024-01-15,5,6\n"
    assert read_file(content, target="a").values["a"].tolist() == [1, 3, 5]


def test_header_rows_of_fields_and_tickers(read_file):
    one = "Price,Close,High\nTicker,ABC,ABC\nDate,,\n2024-01-13,1,2\n2024-01-14,3,4\n"
    assert list(read_file(one, time="Date").values) == ["Close", "High"]
    two = "Price,Close,Close,High,High\nTicker,A,B,A,B\nDate,,,,\n2024-01-13,1,2,3,4\n2024-01-14,5,6,7,8\n"
    assert list(read_file(two).values) == ["Close A", "Close B", "High A", "High B"]
    with pytest.raises(ForesailError, match="could be any of 'Close A', 'Close B'"):
        read_file(two, target="close")


def test_merged_header_cells_span_their_columns(read_file):
    content = "date,Seoul,,Busan,\n,low,high,low,high\n2024-01-13,1,2,3,4\n2024-01-14,5,6,7,8\n"
    assert read_file(content).values.iloc[0].to_dict() == {
        "Seoul low": 1,
        "Seoul high": 2,
        "Busan low": 3,
        "Busan high": 4,
    }


@pytest.mark.parametrize(
    ("headers", "months"),
    [
        ("2023.09,2023.10,2023.11 p)", ["2023-09", "2023-10", "2023-11"]),
        ("2023/Q2,2023/Q3,2023/Q4", ["2023-04", "2023-07", "2023-10"]),
        ("2021,2022,2023", ["2021-01", "2022-01", "2023-01"]),
    ],
)
def test_dates_across_the_page(read_file, headers, months):
    content = f'지역,단위,{headers}\n서울,명,"1,200",-,3\n부산,명,4,5,6\n'
    wide, long = read_file(content), read_file(content, series="지역").to_frame()
    assert wide.times.dt.strftime("%Y-%m").tolist() == months
    np.testing.assert_array_equal(wide.values[["서울", "부산"]].T, [[1200, np.nan, 3], [4, 5, 6]])
    assert long["series"].tolist() == ["부산"] * 3 + ["서울"] * 3
    np.testing.assert_array_equal(long["value"], [4, 5, 6, 1200, np.nan, 3])


@pytest.mark.parametrize(
    "labels",
    [
        [f"{hour}시" for hour in range(1, 25)],
        [str(hour) for hour in range(1, 25)],
        [str(hour) for hour in range(24)],
        [f"HE{hour:02}" for hour in range(1, 25)],
        [f"{hour:02}:00" for hour in range(1, 25)],
        [f"{hour % 24}:00" for hour in range(1, 25)],
        [f"{hour}~{hour + 1}시" for hour in range(24)],
        [f"{half // 2}:{half % 2 * 30:02}" for half in range(1, 49)],
        [str(half) for half in range(1, 49)],
    ],
    ids=lambda labels: f"{labels[0]}..{labels[-1]}",
)
@pytest.mark.parametrize("stamps", ["start", "end"])
def test_hour_columns_become_one_series_stamped_at_the_start(read_file, labels, stamps):
    values = np.arange(2 * len(labels)).reshape(2, -1)
    frame = pd.DataFrame(values, columns=labels).assign(total=values.sum(axis=1))
    frame.insert(0, "date", DAYS[:2])
    records = read_file(frame, stamps=stamps)
    assert records.values.to_dict("list") == {"value": list(range(values.size))}
    assert records.times.tolist() == list(pd.date_range(DAYS[0], DAYS[2], periods=values.size + 1)[:-1])


@pytest.mark.parametrize(
    ("header", "spell", "options"),
    [
        ("date,hour", lambda day, hour: f"{day},{hour + 1}", {}),
        ("date,hour", lambda day, hour: f"{day},{hour + 1}", {"stamps": "end"}),
        ("date,hour", lambda day, hour: f"{day},{hour}", {"time": "date"}),
        ("거래일,시간", lambda day, hour: f"{day},{hour + 1}시", {}),
        ("DATE,TIME", lambda day, hour: f"{day},{hour}:00", {"time": "TIME"}),
        ("date,at", lambda day, hour: f"{day},{hour + 1:02}:00", {"stamps": "end"}),
        ("date,time", lambda day, hour: f"{day},{hour:02}00", {}),
        ("date,slot", lambda day, hour: f"{day},{hour:02}:00-{hour + 1:02}:00", {}),
        ("date,hour", lambda day, hour: f"{'' if hour else day},{hour}", {}),
        ("year,month,day,hour", lambda day, hour: f"{day.replace('-', ',')},{hour}", {}),
        ("time", lambda day, hour: f"{day} {hour + 1:02}:00", {"stamps": "end"}),
        ("time", lambda day, hour: f"{day.replace('-', '')}{hour + 1:02}", {"stamps": "end"}),
        ("period", lambda day, hour: f"{day}T{hour:02}", {}),
        ("MTU", lambda day, hour: f"{day} {hour:02}:00 - {day} {hour + 1:02}:00 (CET/CEST)", {}),
        ("from,to", lambda day, hour: f"{day} {hour:02}:00,{day} {hour + 1:02}:00", {}),
        ("from,to", lambda day, hour: f"{day} {hour:02}:00,{day} {hour + 1:02}:00", {"stamps": "end"}),
        ("date,time", lambda day, hour: f"{day},{day} {hour:02}:00", {}),
    ],
)
def test_ways_to_give_the_hour(read_file, header, spell, options):
    rows = [f"{spell(DAYS[row // 24], row % 24)},{row + 100}" for row in range(48)]
    records = read_file("\n".join([f"{header},load", *rows]), **options)
    assert records.values.to_dict("list") == {"load": list(range(100, 148))}
    assert records.times.tolist() == list(pd.date_range(DAYS[0], periods=48, freq="h"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def dated(name, days, values):
    return [
        ["date", name],
        *([dt.date(2024, 1, day), value] for day, value in zip(days, values, strict=True)),
    ]


def test_a_workbook_with_notes_titles_and_numbers_stored_as_text(read_file, tmp_path):
    table = [
        [],
        ["Sales report"],
        [],
        *dated("sales", [13, 14, 15], ["1,200", 980.5, "1310"]),
        [],
        ["Source: till"],
    ]
    notes = [["Contents"], ["Series", 1], ["Released", dt.date(2024, 2, 2)], ["Rows", 3]]
    records = read_file(path=workbook(tmp_path / "book.xlsx", notes=notes, data=table))
    assert records.values.to_dict("list") == {"sales": SALES}
    assert records.times.tolist() == list(pd.to_datetime(DAYS))


def test_like_worksheets_merge_and_unlike_ones_need_a_choice(read_file, tmp_path):
    path = workbook(tmp_path / "years.xlsx", a=dated("n", [1, 2], [1, 2]), b=dated("n", [3, 4], [3, 4]))
    assert read_file(path=path).values["n"].tolist() == [1, 2, 3, 4]
    path = workbook(tmp_path / "shops.xlsx", a=dated("n", [1, 2], [1, 2]), b=dated("n", [1, 2], [3, 4]))
    with pytest.raises(ForesailError, match=r"sheet 'a', row 2 and .*sheet 'b', row 2.*--sheet"):
        read_file(path=path)
    assert read_file(path=path, sheet="B").values["n"].tolist() == [3, 4]
    path = workbook(tmp_path / "kinds.xlsx", a=dated("n", [1, 2], [1, 2]), b=dated("m", [1, 2], [3, 4]))
    with pytest.raises(ForesailError, match="different tables in 'a', 'b'"):
        read_file(path=path)
    assert read_file(path=path, target="m").values["m"].tolist() == [3, 4]


def test_a_workbook_holds_24_00_as_a_duration(read_file, tmp_path):
    clocks = [dt.time(22), dt.time(23), dt.timedelta(hours=24)]
    rows = [["date", "time", "n"], *([dt.date(2024, 1, 13), clock, 1] for clock in clocks)]
    records = read_file(path=workbook(tmp_path / "book.xlsx", a=rows), stamps="end")
    assert records.times.dt.hour.tolist() == [21, 22, 23]


@pytest.mark.parametrize(
    "months",
    ["Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", "1월 2월 3월 4월 5월 6월 7월 8월 9월 10월 11월 12월"],
)
def test_month_columns_become_one_series(read_file, months):
    rows = [["Year", *months.split(), "Annual"], [2023, *range(12), 66], [2024, 12, 13, *[""] * 11]]
    records = read_file("\n".join(",".join(map(str, row)) for row in rows))
    assert records.values.to_dict("list") == {"value": list(range(14))}
    assert records.times.tolist() == list(pd.date_range("2023-01-01", periods=14, freq="MS"))


def test_the_months_of_a_fiscal_year_are_refused(read_file):
    rows = [
        ["연도", *(f"{month}월" for month in (*range(4, 13), 1, 2, 3))],
        [2022, *range(12)],
        [2023, *range(12)],
    ]
    with pytest.raises(ForesailError, match="from '4월' into the next calendar year"):
        read_file("\n".join(",".join(map(str, row)) for row in rows))
