"""A good Monday, then a bad file."""

import shutil

import numpy as np
import pandas as pd
import pytest
from toys import foresail, output, shop, with_future, write_study

import foresail as api
from foresail.errors import DataWarning, ForesailError

SETTINGS = {"horizon": 7, "models": ["linear"]}
DATA = {"target": "sales", "series": "branch", "known": ["temperature"]}


def branches(days):
    """Four branches, of which `d` is two fifths, with a week of temperatures ahead. The last day is in winter."""
    day = np.arange(430)
    temperature = 12 - 13 * np.cos(day / 58.1) + np.random.default_rng(0).normal(0, 1.5, 430)
    frames = [
        shop(430, k, 100 * (k + 1)).assign(branch=name, temperature=temperature)[: days + 7]
        for k, name in enumerate("abcd")
    ]
    return pd.concat([with_future(each, 7, "sales") for each in frames], ignore_index=True)


@pytest.fixture(scope="module")
def last_week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monday")
    assert foresail(folder, "run", write_study(folder, branches(400), data=DATA, **SETTINGS)).exit_code == 0
    return folder


@pytest.fixture
def folder(last_week, tmp_path):
    return shutil.copytree(last_week, tmp_path / "desk")


def ahead(frame):
    return frame["sales"].isna()


def one_temperature(value):
    return lambda f: f.assign(temperature=f["temperature"].mask(f["date"] == "2022-02-17", value))


def fahrenheit(rows):
    return lambda f: f.assign(temperature=f["temperature"].mask(rows(f), 32 + 1.8 * f["temperature"]))


def late(days):
    def spoil(frame):
        behind = (frame["branch"] == "d") & (
            frame["date"] > pd.Timestamp("2022-02-14") - pd.Timedelta(days=days)
        )
        return frame.assign(sales=frame["sales"].mask(behind))

    return spoil


FAULTS = {
    "a mark for no temperature": (one_temperature(-999), "'temperature' is missing at 4"),
    "a slipped temperature": (one_temperature(250), "'temperature' is 250 at 2022-02-17"),
    "next week in Fahrenheit": (fahrenheit(ahead), "at 2022-02-15 in series 'a', a jump"),
    "all in Fahrenheit": (fahrenheit(lambda f: f.index >= 0), "other units"),
    "a wrong year": (
        lambda f: f[~ahead(f)].replace({"date": {pd.Timestamp("2022-02-14"): pd.Timestamp("2023-02-14")}}),
        "mistyped year",
    ),
    "a day late": (late(1), "series 'd'"),
    "20 days late": (late(20), "series 'd'"),
    "half a year late": (late(180), "'d' ends at 2021-08-18"),
    "a lost series": (
        lambda f: f[f["branch"] != "d"],
        "'d' has ended, or is no longer in the data (1 of 4 series, 40%",
    ),
    "the last 3 rows": (lambda f: f[f["date"] > "2022-02-11"], "only 3 steps"),
    "the last 30 rows": (lambda f: f[f["date"] > "2022-01-15"], "only 30 steps"),
    "every seventh row": (lambda f: f[f["date"].dt.day_of_week == 0], "weekly"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_stops_the_run_and_changes_nothing(folder, fault):
    spoil, cause = FAULTS[fault]
    before = output(folder, "forecast.csv")
    write_study(folder, spoil(branches(407)), data=DATA, **SETTINGS)
    for command in (
        ("run", "retrain", "forecast") if fault in ("a lost series", "the last 30 rows") else ["retrain"]
    ):
        result = foresail(folder, command, "toy.yml")
        assert result.exit_code == 1 and cause in result.output, result.output
    pd.testing.assert_frame_equal(output(folder, "forecast.csv"), before)


@pytest.mark.parametrize(
    "fault", [name for name in FAULTS if name not in ("a lost series", "half a year late")]
)
def test_python_refuses_it_too(last_week, fault):
    spoil, cause = FAULTS[fault]
    with pytest.raises(ForesailError) as refusal:
        api.forecast(api.load_champion("toy", last_week), spoil(branches(407)))
    assert cause in refusal.value.message


def test_the_advice_works(folder):
    frame = branches(407).query("branch != 'd'")
    write_study(folder, frame, data=DATA, **SETTINGS)
    assert "add 2022-02-14 to data.gate.accept_shifts" in foresail(folder, "retrain", "toy.yml").output
    write_study(folder, frame, data=DATA | {"gate": {"accept_shifts": ["2022-02-14"]}}, **SETTINGS)
    assert foresail(folder, "retrain", "toy.yml").exit_code == 0
    hot = one_temperature(250)(frame)
    assert len(api.forecast(api.load_champion("toy", folder), hot, accept_shifts="2022-02-17")) == 21


@pytest.mark.parametrize("factor", [100, 0])
def test_a_wild_day_is_set_aside_with_an_alert(folder, factor):
    frame, model = branches(407), api.load_champion("toy", folder)
    clean = api.forecast(model, frame)["forecast"].sum()
    frame.loc[frame["date"] == "2022-02-11", "sales"] *= factor
    with pytest.warns(DataWarning, match="set aside"):
        assert api.forecast(model, frame)["forecast"].sum() == pytest.approx(clean, rel=0.03)
    write_study(folder, frame, data=DATA, **SETTINGS)
    result = foresail(folder, "retrain", "toy.yml")
    assert result.exit_code == 3 and "at 2022-02-11 in series 'd' (toy.csv, line" in result.output
    assert output(folder, "forecast.csv")["forecast"].sum() == pytest.approx(clean, rel=0.03)


def test_stray_and_damaged_files_in_the_ledger_are_named_and_set_aside(folder):
    ledger = folder / "data/09_ledger/toy"
    shutil.copy(ledger / "00000001.parquet", ledger / "00000001 (1).parquet")
    (ledger / "00000002.parquet").write_bytes((ledger / "00000001.parquet").read_bytes()[:500])
    pd.DataFrame({"a": [1]}).to_parquet(ledger / "00000003.parquet")
    write_study(folder, branches(407), data=DATA, **SETTINGS)
    result = foresail(folder, "forecast", "toy.yml")
    assert result.exit_code == 3 and "00000001 (1).parquet is damaged or" in result.output
    assert len([*(ledger / "set_aside").iterdir()]) == 3
    assert output(folder, "ledger.csv")["actual"].count() == 28
    assert foresail(folder, "forecast", "toy.yml").exit_code == 0


def test_other_files_and_targets_get_studies_of_their_own(tmp_path):
    folder = tmp_path / "q1%20x"
    for place, level in (("north", 100), ("south", 7)):
        (folder / place).mkdir(parents=True)
        shop(120, level=level).to_csv(folder / place / "sales.csv", index=False)
    runs = {"sales": "north sales", "south_sales_sales": "south sales", "north_sales_visits": "north visits"}
    for name, (place, target) in [(name, runs[name].split()) for name in (*runs, "south_sales_sales")]:
        quick = f"--params={name}.models=[],{name}.workers=1"
        assert foresail(folder, "run", f"{place}/sales.csv", "--target", target, quick).exit_code == 0
    means = [output(folder, "forecast.csv", name)["forecast"].mean() for name in runs]
    assert means == pytest.approx([105, 7.4, 50], rel=0.15)
    assert len([*folder.glob("*.yml")]) == 3 and [*tmp_path.iterdir()] == [folder]
    assert foresail(folder, "forecast", "sales.yml").exit_code == 0


@pytest.mark.parametrize(
    "line",
    [
        "monitor: https://hooks.example/T0/s3cr3t",
        "monitor: hooks.example/T0/s3cr3t",
        "monitor: {https://hooks.example/T0/s3cr3t}",
        "monitor: {webhook: [[https://hooks.example/T0/s3cr3t]]}",
        "monitor: {mailtos://me:s3cr3t@mail.example}",
        "monitor: {credentials: 'mailtos://me:s3cr3t@mail.example'}",
        "schedule: mailtos://me:s3cr3t@mail.example",
        "monitor: {webhook: 'https://hooks.example/T0/s3cr3t}",
        "monitor: {webhook: 'https://hooks.example/${s3cr3t'}",
        "monitor: [{webhook: hooks.example/T0/s3cr3t}]",
        "webhook: https://hooks.example/T0/s3cr3t",
    ],
)
def test_a_misplaced_webhook_is_not_repeated_in_the_error(tmp_path, line):
    (tmp_path / "toy.yml").write_text(f"toy:\n  data: {{path: toy.csv}}\n  {line}\n")
    result = foresail(tmp_path, "run", "toy.yml")
    assert result.exit_code == 1 and "s3cr3t" not in result.output
