import numpy as np
import pytest
from statsmodels.tsa.stattools import diebold_mariano_test

from foresail.evaluation.significance import outcome, p_value


@pytest.mark.parametrize(
    ("count", "every", "lead", "overlap", "lags"), [(40, 7, 7, 1, 3), (200, 2, 19, 10, 18)]
)
def test_the_p_value_is_that_of_statsmodels(count, every, lead, overlap, lags):
    ours, theirs = np.random.default_rng(0).exponential([[[1.0]], [[1.1]]], (2, count, 3))
    ours[::5, 0] = theirs[::5, 0] = np.nan
    expected = diebold_mariano_test(
        np.zeros(count),
        np.nanmean(ours, axis=1),
        np.nanmean(theirs, axis=1),
        criterion="mae",
        lags=lags,
        harvey_adj=True,
        horizon=overlap,
    )
    assert p_value(ours, theirs, 3 + every * np.arange(count), lead) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("shared", "expected"), [(0, "better"), (5, "none")])
def test_many_series_tell_from_one_origin_unless_they_share_their_luck(shared, expected):
    random = np.random.default_rng(0)
    naive = np.abs(random.normal(size=(2000, 28)))
    ours = 0.75 * np.abs(random.normal(size=(2000, 28))) + shared * np.resize([1, -1], 28)
    assert outcome(25, p_value(ours, naive, np.zeros(2000, int), 28, np.arange(2000))) == expected


@pytest.mark.parametrize(
    ("skill", "p", "expected"),
    [
        (-100, np.nan, "worse"),
        (-100, 0.2, "worse"),
        (0.9, 0.01, "none"),
        (10, np.nan, "unsure"),
        (10, 0.01, "better"),
    ],
)
def test_a_verdict_weighs_the_size_of_a_difference_too(skill, p, expected):
    assert outcome(skill, p) == expected
