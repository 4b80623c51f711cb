"""Real files, spoiled at random: no run may end with 0 and a total far from the clean file's."""

import shutil

import numpy as np
import pandas as pd
import pytest
from toys import foresail, output, write_study

from foresail import read

FILES = {
    "claims": ("claims/nhis_national.csv", {"target": "cold"}, {"holidays": "KR"}, "2016", "2018-11-18", 28),
    "provinces": (
        "claims/nhis_cold_by_province.csv",
        {"series": "시도지역코드"},
        {"holidays": "KR"},
        "2017",
        "2018-06-24",
        14,
    ),
    "load": ("load/kpx_demand_2013_2020.csv", {}, {"holidays": "KR"}, "2018", "2018-11-18 23:00", 168),
    "bdi": ("bdi/panel.csv", {"target": "bdi"}, {}, "2014", "2017-06-16", 20),
}


def spoil(frame, kind, random):
    frame, times = frame.copy(), frame["time"]
    days = times.dt.normalize()
    working = days[days.dt.day_of_week < 5].drop_duplicates().sort_values()
    day = working.iloc[-1 - int(random.choice([random.integers(6), random.integers(200)]))]
    largest = frame["series"] == frame.groupby("series")["value"].sum().idxmax()
    if kind == "spike":
        frame.loc[(days == day) & (largest | random.choice([True, False])), "value"] *= random.choice(
            [5, 10, 100]
        )
    elif kind == "zeros":
        frame.loc[days.between(day - pd.Timedelta(days=int(random.integers(4))), day), "value"] = 0
    elif kind == "units":
        frame.loc[days >= working.iloc[-int(random.integers(1, 50))], "value"] *= random.choice(
            [1e-3, 10, 1e3]
        )
    elif kind == "dates":
        frame.loc[days == working.iloc[-1], "time"] += pd.DateOffset(years=int(random.choice([1, 10, -10])))
    elif kind == "lost":
        return frame[~largest | (days < day - pd.Timedelta(days=int(random.choice([3, 9999]))))]
    elif kind == "truncated":
        return frame[days >= working.iloc[-int(random.integers(3, 60))]]
    return frame


@pytest.mark.parametrize("name", FILES)
def test_no_spoiled_file_gives_a_confident_wrong_total(real_data, tmp_path, name):
    path, reading, data, since, until, horizon = FILES[name]
    frame = read(real_data / path, **reading)
    frame = frame.set_axis([*frame.columns[:-1], "value"], axis=1).assign(series=frame.get("series", "all"))
    frame = frame[frame["time"].between(since, until)]

    def run(folder, command, rows):
        write_study(
            folder,
            rows,
            data={"series": "series", "target": "value", **data},
            horizon=horizon,
            models=["linear"],
        )
        return foresail(folder, command, "toy.yml").exit_code, output(folder, "forecast.csv")[
            "forecast"
        ].sum()

    run(tmp_path / "before", "run", frame[frame["time"] <= pd.Timestamp(until) - pd.Timedelta(days=7)])
    code, clean = run(shutil.copytree(tmp_path / "before", tmp_path / "clean"), "forecast", frame)
    assert code == 0
    random = np.random.default_rng(len(name))
    for number, kind in enumerate(["spike", "zeros", "units", "dates", "lost", "truncated"]):
        folder = shutil.copytree(tmp_path / "before", tmp_path / str(number))
        code, total = run(
            folder, "retrain" if number == len(name) % 6 else "forecast", spoil(frame, kind, random)
        )
        assert code == 1 or total == pytest.approx(clean, rel=0.05), (kind, code)
