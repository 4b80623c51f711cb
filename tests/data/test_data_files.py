import datetime as dt
import io

import pandas as pd
import pytest
from click.testing import CliRunner

from foresail.cli.read import read
from foresail.data.export import write_csv
from foresail.data.reading import files, sheet
from foresail.data.settings import DataSettings
from foresail.data.spacing import Spacing
from foresail.data.times import format_times, parse_bound
from foresail.errors import ForesailError


def test_the_later_of_overlapping_files_wins_and_says_so(read_file, save, tmp_path):
    save("date,Sales\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n", "week_9.csv")
    save("DATE;sales\n02.01.2024;\n03.01.2024;3,5\n04.01.2024;4\n", "week_10.csv")
    records = read_file(path=tmp_path / "week_*.csv")
    assert records.values.to_dict("list") == {"Sales": [1, 2, 3.5, 4]}
    assert "disagree on 1 value" in records.notes[0]
    assert read_file(path=[tmp_path / "week_10.csv", tmp_path / "week_9.csv"]).values["sales"][2] == 3


def test_identical_rows_collapse_with_a_note(read_file):
    records = read_file("date,n\n2024-01-01,1\n2024-01-02,2\n2024-01-01,1\n")
    assert records.values["n"].tolist() == [1, 2]
    assert "Dropped 1 row" in records.notes[0]


def test_a_short_export_takes_its_date_order_from_the_others(read_file, save):
    paths = [save("date,n\n31/01/2024,1\n", "a.csv"), save("date,n\n01/02/2024,2\n", "b.csv")]
    assert read_file(path=paths).times.diff().iloc[1] == pd.Timedelta(days=1)


def test_files_with_different_columns_do_not_merge(read_file, save):
    paths = [save("date,n\n2024-01-01,1\n", "a.csv"), save("date,m\n2024-01-02,2\n", "b.csv")]
    with pytest.raises(ForesailError, match="need the same columns"):
        read_file(path=paths)


def test_the_format_is_told_by_content(read_file, tmp_path):
    frame = pd.DataFrame({"id": ["007"], "n": [1.5]}, pd.to_datetime(["2024-01-01"]))
    frame.to_parquet(tmp_path / "export[1].dat")
    assert read_file(path=tmp_path / "export[1].dat", series="id").to_frame().iloc[0].tolist() == [
        "007",
        pd.Timestamp("2024-01-01"),
        1.5,
    ]


@pytest.mark.parametrize(
    "content", [b"PK\x03\x04 cut short", b"PAR1 cut short", b"\x1f\x8b\x08", bytes(range(256))]
)
def test_a_damaged_file_is_named(read_file, content):
    with pytest.raises(ForesailError, match=r"data\.csv"):
        read_file(content)


def test_paths_that_lead_nowhere(read_file, save, tmp_path):
    save("", "sales.csv")
    for path, message in [
        (tmp_path / "sale.csv", "Did you mean 'sales.csv'"),
        (tmp_path, "is a folder"),
        ("s3://bucket/sales.csv", "catalog"),
        ([], "data.path is required"),
    ]:
        with pytest.raises(ForesailError, match=message):
            read_file(path=path)


@pytest.mark.parametrize(
    ("module", "limit"), [(files, "MAX_BYTES"), (sheet, "MAX_ROWS"), (sheet, "MAX_COLUMNS")]
)
def test_data_past_a_limit_is_refused(read_file, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(ForesailError, match="limit"):
        read_file("date,n\n2024-01-01,1\n2024-01-02,2\n")


def test_the_read_command_prints_the_table(save):
    path = save(
        "shop,when,a,b,memo\n=x,2024-01-01 02:00,1,2,hi\n-5,2024-01-01 01:00,3,,\n-5,2024-01-01 02:00,5,6,\n"
    )
    options = [str(path), "--series", "shop", "--timezone", "Asia/Seoul", "--stamps", "end"]
    assert CliRunner().invoke(read, options).stdout.splitlines() == [
        "series,time,a,b,memo",
        "-5,2024-01-01T00:00:00+09:00,3.0,,",
        "-5,2024-01-01T01:00:00+09:00,5.0,6.0,",
        "'=x,2024-01-01T01:00:00+09:00,1.0,2.0,hi",
    ]
    assert CliRunner().invoke(read, [*options, "--target", "b"]).stdout.startswith("series,time,b\n")


def test_written_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"@id": ["=1+1", "-5", "-2+3", "+cmd", "a-b", None], "n": -1.5})
    write_csv(frame, tmp_path / "out" / "table.csv", None)
    written = pd.read_csv(tmp_path / "out" / "table.csv", dtype=str, keep_default_na=False)
    assert written.to_dict("list") == {
        "'@id": ["'=1+1", "-5", "'-2+3", "'+cmd", "a-b", ""],
        "n": ["-1.5"] * 6,
    }


def test_an_empty_table_is_written_as_its_header():
    buffer = io.StringIO()
    write_csv(pd.DataFrame({"series": ["a"], "time": [pd.Timestamp(0, tz="UTC")]})[:0], buffer, None)
    assert buffer.getvalue() == "series,time\n"


@pytest.mark.parametrize("zone", [None, "UTC", "America/St_Johns", "Asia/Seoul"])
def test_times_are_spelled_as_isoformat_spells_them(zone):
    times = pd.Series(pd.date_range("2023-11-04", periods=60, freq="h", tz=zone))[::-1]
    assert format_times(times, Spacing(unit="minute", count=60)).equals(times.map(pd.Timestamp.isoformat))


def test_midnight_is_a_date_only_in_daily_data():
    times = pd.Series(pd.to_datetime(["2024-01-01"]))
    assert format_times(times, Spacing(unit="day")).tolist() == ["2024-01-01"]
    assert format_times(times, Spacing(unit="minute")).tolist() == ["2024-01-01T00:00:00"]


def test_a_date_as_a_bound_means_the_whole_day():
    assert (
        parse_bound("2023-11-05", "America/Chicago", end=True).isoformat()
        == "2023-11-05T23:59:59.999999-06:00"
    )
    assert parse_bound("2023-11-05", None, end=False) == pd.Timestamp("2023-11-05")
    assert parse_bound("2023-11-05T00:00:00+00:00", "Asia/Seoul", end=True).hour == 9


@pytest.mark.parametrize("given", [20140101, dt.date(2014, 1, 1), "2014.1.1", "2014-01-01"])
def test_moments_become_iso_text(given):
    assert DataSettings.parse({"start": given}).start == "2014-01-01"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"start": "2014-13-01"}, "start: '2014-13-01' is not a date"),
        ({"closures": [True]}, "not a date"),
        ({"start": 20150101, "end": 20140101}, "after end"),
        ({"timezone": "Seoul"}, "Did you mean 'Asia/Seoul'"),
        ({"join": {"path": "a.csv", "columns": "x", "delay": 3}}, "with a unit"),
        ({"join": {"columns": "x"}}, "needs its path"),
    ],
)
def test_settings_mistakes(values, message):
    with pytest.raises(ForesailError, match=message):
        DataSettings.parse(values)


@pytest.mark.parametrize(
    ("name", "options", "rows", "first_time"),
    [
        ("bdi/panel.csv", {}, 2580, "2009-04-01"),
        ("bdi/clarksons_clarksea_weekly.xlsx", {}, 1826, "1990-01-05"),
        ("bdi/clarksons_fleet_monthly.csv", {}, 650, "1970-01-01"),
        ("bdi/investing_bdi.csv", {}, 5000, "2000-01-04"),
        ("load/kpx_demand_*.csv", {}, 78_888, "2013-01-01"),
        ("load/korea_temperature.csv", {}, 78_888, "2013-01-01"),
        ("load/pjm_comed.csv", {"timezone": "America/Chicago", "stamps": "end"}, 66_497, "2011-01-01"),
        ("load/smard_2024.csv", {"timezone": "Europe/Berlin"}, 35_136, "2024-01-01"),
        ("load/victoria.csv", {"timezone": "Australia/Melbourne"}, 52_608, "2012-01-01"),
        ("claims/nhis_national.csv", {}, 2465, "2014-01-01"),
        ("claims/nhis_cold_by_province.csv", {"series": "시도지역코드"}, 17 * 2465, "2014-01-01"),
        ("stocks/005930_samsung.csv", {}, 6000, "2000-08-25"),
        ("stocks/005380_hyundai_motor.csv", {}, 6000, "2000-08-25"),
        ("stocks/069500_kodex200.csv", {}, 5243, "2002-10-14"),
        ("stocks/kiwoom_hts_samsung.csv", {}, 3040, "2010-03-24"),
        ("stocks/kiwoom_samsung.xlsx", {}, 600, "2017-11-21"),
        ("panel/m4_hourly.parquet", {"series": "series"}, 373_372, "2017-01-30 20:00"),
    ],
)
def test_real_files(read_file, real_data, name, options, rows, first_time):
    records = read_file(path=real_data / name, **options)
    assert len(records.times) == rows
    assert records.times[0].tz_localize(None) == pd.Timestamp(first_time)
    assert records.values.iloc[:, 0].notna().all()


def test_written_values_read_back_unchanged():
    frame = pd.DataFrame(
        {
            "text, quoted": ['say "hi", twice', "a\nb", "서울", "x"],
            "float": [1.0, 0.1 + 0.2, 123_456_789_012.0, None],
            "odd": [-1e-9, float("inf"), 1e300, -2.0],
            "count": [1, -2, 3, 4],
            "flag": [True, False, True, True],
        },
        index=[7, 7, 2, 1],
    )
    buffer = io.StringIO()
    write_csv(frame, buffer, None)
    assert ",123456789012.0," in buffer.getvalue()
    written = pd.read_csv(io.StringIO(buffer.getvalue()))
    assert written.equals(frame.reset_index(drop=True))
