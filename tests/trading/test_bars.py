import numpy as np
import pandas as pd
import pytest
from markets import settings_of, table_of

from foresail.data.sources import read_sources
from foresail.errors import ForesailError
from foresail.trading.bars import FIELDS, Bars, check_bars, read_bars

PRICES = list(FIELDS[:4])


def read(path, **settings):
    settings = settings_of(data={"path": str(path)}, **settings)
    table = read_bars(read_sources(settings.data), settings)
    check_bars(table, settings.data, settings.splits).raise_if_failed()
    return Bars.of(table)


def saved(frame, folder, **options):
    frame.to_csv(folder / "bars.csv", index=False, **options)
    return folder / "bars.csv"


def test_a_korean_export_reads_as_the_clean_file(frame, tmp_path):
    signs = np.where(frame["close"] < frame["open"], -1, 1)
    export = frame.assign(**{name: (signs * frame[name]).map("{:+,.0f}".format) for name in PRICES}, mark="▲")
    export.columns = ["일자", "시가", "고가", "저가", "종가", "거래량", "전일비"]
    bars = read(saved(export[::-1], tmp_path, encoding="cp949", date_format="%Y/%m/%d"))
    assert all(np.array_equal(getattr(bars, name), frame[name]) for name in FIELDS)


def test_other_headers_must_be_named(frame, tmp_path):
    path = saved(frame.rename(columns={"volume": "Stück", "close": "CLOSE"}), tmp_path)
    with pytest.raises(ForesailError, match=r"columns: \{volume: HEADER\}"):
        read(path)
    assert np.array_equal(read(path, columns={"volume": "Stück"}).volume, frame["volume"])


def test_a_halt_is_a_zero_or_a_blank_and_is_never_filled_in(frame):
    frame = frame.copy()
    frame.loc[10, ["open", "high", "low"]], frame.loc[20, "volume"] = 0, 0
    frame.loc[30, "open"], frame.loc[40, "volume"] = np.nan, np.nan
    assert np.flatnonzero(Bars.of(table_of(frame)).halted).tolist() == [10, 20, 30, 40]


@pytest.mark.parametrize("ratio", [50, 2, 0.2])
def test_an_unadjusted_split_stops_the_run_until_it_is_declared(frame, tmp_path, ratio):
    raw, date = frame.copy(), f"{frame['date'][100]:%Y-%m-%d}"
    raw.loc[:99, PRICES] *= ratio
    raw.loc[:99, "volume"] /= ratio
    with pytest.raises(ForesailError, match=rf"on {date}.*splits: \{{{date}: {ratio}\}}"):
        read(saved(raw, tmp_path))
    bars = read(saved(raw, tmp_path), splits={date: ratio})
    assert all(getattr(bars, name) == pytest.approx(frame[name].to_numpy()) for name in FIELDS)
    assert read(saved(raw, tmp_path), splits={date: 1}).close[0] == raw["close"][0]
    with pytest.raises(ForesailError, match="adjusted already"):
        read(saved(frame, tmp_path), splits={date: ratio})


def test_bars_that_make_no_sense_are_refused(frame, tmp_path):
    with pytest.raises(ForesailError, match="outside the day's low and high"):
        read(saved(frame.rename(columns={"high": "low", "low": "high"}), tmp_path))
    with pytest.raises(ForesailError, match="one bar a day"):
        table_of(frame[::5])
    with pytest.raises(ForesailError, match="follows one stock"):
        table_of(pd.concat([frame.assign(code="A"), frame.assign(code="B")]), data={"series": "code"})


def test_kiwooms_own_exports(real_data):
    raw = real_data / "stocks" / "kiwoom_hts_samsung.csv"
    with pytest.raises(ForesailError, match=r"splits: \{2018-05-04: 50\}"):
        read(raw)
    declared, adjusted = (
        read(raw, splits={"2018-05-04": 50}),
        read(real_data / "stocks" / "kiwoom_samsung.xlsx"),
    )
    shared = np.isin(declared.dates, adjusted.dates)
    assert declared.close[shared] == pytest.approx(adjusted.close)
    assert declared.halted[shared].tolist() == adjusted.halted.tolist() and adjusted.halted.sum() == 3
