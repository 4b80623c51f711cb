import pytest

from foresail.errors import ForesailError
from foresail.pipelines.config import StudyLoader


def load(tmp_path, text, **params):
    (tmp_path / "study.yml").write_text(text)
    return StudyLoader(str(tmp_path / "study.yml"), runtime_params=params).studies


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s: {data: {path: a}, horizn: 3}", "s: unknown setting 'horizn'. Did you mean 'horizon'"),
        ("s: {data: {path: a, holidays: NO}}", "s.data.holidays: .*quotes"),
        ("s: {data: {path: a, target: 000660}}", "s.data.target: .*quotes"),
        ("s: {data: {path: a}, horizon: 0}", "s.horizon: .*from 1 to"),
        ("s: {data: {path: a}, models: [lsmt]}", "no model 'lsmt'. Did you mean 'lstm'"),
        (
            "s: {data: {path: a}, models: {lstm: {unit: 3}}}",
            "lstm: unknown setting 'unit'. Did you mean 'units'",
        ),
        ("s: {data: {path: a}, backtest: {refit: weekly}}", "s.backtest.refit: write 'never' or a number"),
        ("my-study: {data: {path: a}}", "my_study"),
        ("data: {path: a}", "'data' is not a study"),
        ("s: {data: {path: a}", "Cannot read the settings"),
        ("", "no study"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ForesailError, match=message):
        load(tmp_path, text)


def test_params_merge_softly(tmp_path):
    text = "s: {data: {path: a, target: y}, horizon: 3, models: [lstm, linear]}"
    study = load(tmp_path, text, s={"data": {"path": "b"}, "models": {"lstm": {"units": 5}}})["s"]
    assert (study.data.path, study.data.target, study.horizon) == (("b",), "y", 3)
    assert list(study.models) == ["naive", "seasonal_naive", "lstm", "linear"]
    assert study.models["lstm"].units == 5


def test_params_for_no_study_are_refused(tmp_path):
    with pytest.raises(ForesailError, match=r"no study 'sale'.*Did you mean 'sales'"):
        load(tmp_path, "sales: {data: {path: a}}", sale={"horizon": 2})


def test_default_stands_for_the_default_models_which_download_nothing(tmp_path):
    plain, added = load(
        tmp_path, "a: {data: {path: a}}\nb: {data: {path: a}, models: [default, chronos]}"
    ).values()
    assert list(added.models) == [*plain.models, "chronos"]
