import numpy as np
import pytest
from statsmodels.tsa.stattools import diebold_mariano_test

from foresail.evaluation.significance import p_value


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
