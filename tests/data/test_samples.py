from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foresail.data.samples import SAMPLES, _earlier_bdi, is_sample, write_samples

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


def test_bdi_is_the_mean_of_its_parts():
    bdi = shipped("bdi")
    assert (bdi["bdi"] - bdi[["bci", "bpi", "bsi", "bhsi"]].mean(axis=1)).abs().max() <= 0.5
    assert (len(bdi), bdi.index[-1]) == (5000, pd.Timestamp("2024-11-29"))
    assert bdi.columns[bdi.isna().any()].tolist() == ["brent", "bunker_hk180"]
    assert pd.Timestamp("2024-08-26") not in bdi.index  # the summer bank holiday


def freight_statistics(index):
    logs = np.log(index)
    changes = logs.diff()
    by_month = (logs - logs.rolling(250, center=True).mean()).groupby(logs.index.month).mean()
    return {
        "daily volatility": changes.std(),
        "momentum after a day": changes.autocorr(1),
        "momentum after two": changes.autocorr(2),
        "momentum after five": changes.autocorr(5),
        "momentum after twenty": changes.autocorr(20),
        "clustering after twenty": changes.abs().autocorr(20),
        "spread of levels": logs.std(),
        "level after a year": logs.autocorr(250),
        "february": by_month[2],
        "lowest month": by_month.idxmin(),
        "highest month": by_month.idxmax(),
    }


# What the real index shows from 2000 to 2019, and how far one simulated history of that length may differ.
FREIGHT = {
    "daily volatility": (0.021, 0.004),
    "momentum after a day": (0.765, 0.04),
    "momentum after two": (0.512, 0.05),
    "momentum after five": (0.203, 0.1),
    "momentum after twenty": (0.008, 0.05),
    "clustering after twenty": (0.185, 0.08),
    "spread of levels": (0.729, 0.25),
    "level after a year": (0.599, 0.2),
    "february": (-0.184, 0.06),
    "lowest month": (2, 0),
    "highest month": (10, 1),
}


@pytest.mark.parametrize("name", FREIGHT)
def test_bdi_moves_as_the_real_index_does(name):
    real, slack = FREIGHT[name]
    assert freight_statistics(shipped("bdi")["bdi"])[name] == pytest.approx(real, abs=slack)


def test_those_figures_are_the_real_index_which_is_no_sample(real_data):
    index = pd.read_csv(real_data / "bdi" / "investing_bdi.csv", index_col=0, parse_dates=True, thousands=",")
    prices = index["Price"].sort_index()
    expected = {name: real for name, (real, _) in FREIGHT.items()}
    assert freight_statistics(prices) == pytest.approx(expected, abs=1e-3)
    assert not is_sample(as_frame(prices), "amount")


def test_each_sub_index_leads_the_index_and_the_larger_ships_most():
    changes = np.log(shipped("bdi")).diff()
    leads = [changes["bdi"].corr(changes[name].shift()) for name in ("bci", "bpi", "bsi", "bhsi")]
    assert leads == sorted(leads, reverse=True)
    assert leads == pytest.approx([0.55, 0.46, 0.35, 0.29], abs=0.15)


def test_a_copy_of_the_earlier_freight_sample_is_still_recognised():
    earlier = _earlier_bdi().set_index("date")
    assert earlier.loc["2024-11-29", "bdi"] == 1427
    assert is_sample(as_frame(earlier["bdi"]), "amount")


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
