from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foresail.data.samples import SAMPLES, is_sample, write_samples

SHIPPED = Path(__file__).resolve().parents[2] / "data" / "01_raw"


def shipped(name):
    return pd.read_csv(SHIPPED / f"{name}_simulated.csv", index_col=0, parse_dates=True)


def as_frame(values):
    return pd.DataFrame({"series": "a", "time": values.index, "amount": values.to_numpy(float)})


def test_shipped_files_are_the_generators_output(tmp_path):
    write_samples(tmp_path)
    for name in SAMPLES:
        file = f"{name}_simulated.csv"
        assert (tmp_path / file).read_text("utf-8") == (SHIPPED / file).read_text("utf-8")


def test_bdi_is_the_mean_of_its_parts_and_its_changes_persist():
    bdi = shipped("bdi")
    assert (bdi["bdi"] - bdi[["bci", "bpi", "bsi", "bhsi"]].mean(axis=1)).abs().max() <= 0.5
    assert np.log(bdi["bdi"]).diff().autocorr() > 0.5
    assert bdi.columns[bdi.isna().any()].tolist() == ["brent", "bunker_hk180"]
    assert pd.Timestamp("2024-08-26") not in bdi.index  # the summer bank holiday


def test_load_and_claims_dip_at_chuseok():
    load, cold = shipped("load").sum(axis=1), shipped("claims")["cold"]
    assert load["2024-09-17"] < 0.9 * load["2024-09-10"]
    assert cold["2024-09-17"] < 0.3 * cold["2024-09-10"]


def test_stock_bars_are_consistent():
    bars = shipped("stock")
    assert (bars["High"] >= bars[["Open", "Close"]].max(axis=1)).all()
    assert (bars["Low"] <= bars[["Open", "Close"]].min(axis=1)).all()


@pytest.mark.parametrize(
    ("name", "column"), [("bdi", "bdi"), ("bdi", "brent"), ("claims", "eye"), ("stock", "Close")]
)
def test_a_renamed_or_trimmed_copy_is_recognised_and_other_values_are_not(name, column):
    values = shipped(name)[column]
    assert is_sample(as_frame(values), "amount")
    assert is_sample(as_frame(values[300:320]), "amount")
    assert not is_sample(as_frame(values * 1.01), "amount")
    assert not is_sample(as_frame(values.shift(-5000, freq="D")), "amount")


def test_hourly_load_is_recognised_in_a_time_zone():
    load = shipped("load")
    hours = pd.date_range(load.index[0], periods=load.size, freq="h", tz="Asia/Seoul")
    assert is_sample(as_frame(pd.Series(load.to_numpy().ravel(), hours)), "amount")


def test_real_claims_are_not_a_sample(real_data):
    claims = pd.read_csv(real_data / "claims" / "nhis_national.csv", index_col=0, parse_dates=True)
    assert not is_sample(as_frame(claims["cold"].shift(1461, freq="D")), "amount")
