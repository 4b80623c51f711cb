"""What Chronos does beyond the contract."""

import numpy as np
import pandas as pd
import pytest
from toys import actual_after, experiment_of, shop, study_of

from foresail.evaluation.experiment import Job, fit_model
from foresail.models import pretrained
from foresail.models.catalogue import build_model

pytest.importorskip("chronos", reason="the extra 'pretrained' is not installed")


def fitted(frame, **settings):
    study = study_of({"target": "sales", "series": "shop"}, horizon=7, models={"chronos": settings})
    experiment = experiment_of(frame, study)
    [fold] = experiment.numbers("test")
    return fit_model(experiment, Job("chronos", study.models["chronos"], fold, 0)), experiment.view(fold)


def shops(days=80):
    return pd.concat([shop(days, seed)[["date", "sales"]].assign(shop=f"s{seed}") for seed in range(4)])


def test_cross_learning_reads_other_series_but_no_later_origin():
    model, view = fitted(shops(), cross_learning=True)
    first = view.take(slice(4))
    assert len(view) > len(first)
    np.testing.assert_array_equal(model.forecast(view).median[:4], model.forecast(first).median)
    assert not np.allclose(model.forecast(first).median[:1], model.forecast(view.take(slice(1))).median)


@pytest.mark.parametrize("better", [True, False])
def test_cross_learning_is_used_where_it_rehearses_better(better, monkeypatch, tmp_path):
    def quantiles(_, tasks, horizon, together):
        last_week = np.array([task["target"][-horizon:] for task in tasks])
        return last_week[..., None] * (1 if together == better else 2) + pretrained.LEVELS

    monkeypatch.setattr(pretrained.Chronos, "_quantiles", quantiles)
    model, _ = fitted(shops())
    model.save(tmp_path)
    loaded = build_model(model.settings)
    loaded.load(tmp_path)
    assert model.cross_learning == loaded.cross_learning == better


def test_fine_tuning_changes_the_forecast_and_is_stored(tmp_path):
    plain, view = fitted(shops(), cross_learning=False)
    before = plain.forecast(view).median
    tuned, _ = fitted(shops(), cross_learning=False, fine_tune_steps=3, batch_size=4)
    tuned.save(tmp_path)
    loaded = build_model(tuned.settings)
    loaded.load(tmp_path)
    after = loaded.forecast(view).median
    np.testing.assert_array_equal(after, tuned.forecast(view).median)
    np.testing.assert_array_equal(before, plain.forecast(view).median)
    assert not np.allclose(before, after)
    assert np.nanmean(np.abs(after / actual_after(view) - 1)) < 0.2
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".safetensors"}


def test_chronos_keeps_its_newest_forecast_until_the_data_changes(tmp_path, monkeypatch):
    study = study_of({"target": "sales"}, horizon=7, models=["chronos"])

    def newest(frame):
        experiment = experiment_of(frame, study)
        return experiment, experiment.training(len(experiment.folds) - 1).newest

    experiment, view = newest(shop(100))
    fit_model(experiment, Job("chronos", study.models["chronos"], len(experiment.folds) - 1, 0)).save(
        tmp_path
    )
    loaded, unfitted = (build_model(study.models["chronos"]) for _ in range(2))
    loaded.load(tmp_path)
    revised = shop(100)
    revised.loc[98, "sales"] *= 2
    np.testing.assert_array_equal(
        loaded.forecast(newest(revised)[1]).median, unfitted.forecast(newest(revised)[1]).median
    )
    afresh = unfitted.forecast(view).median
    monkeypatch.delattr(pretrained, "_pipeline")
    np.testing.assert_array_equal(loaded.forecast(view).median, afresh)
