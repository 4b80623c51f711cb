import pytest

from foresail.monitoring.contest import weigh


@pytest.mark.parametrize(
    ("metric", "loss", "p", "worse", "reason"),
    [
        ("mase", 0.9, 0.99, False, "its error was no higher"),
        ("mase", 0.9, None, False, "its error was no higher"),
        ("mase", 1.2, 0.3, False, "it was not measurably worse (its error was higher, but p = 0.300)"),
        ("mase", 1.03, 0.008, False, "measurably higher (p = 0.008), was higher by only 3.0%, and up to 5%"),
        ("rmse", 1.03, 0.008, False, "its mean squared error, although measurably higher"),
        ("mase", 1.06, 0.0001, True, "measurably worse (p < 0.001), and its error was higher by more than"),
        ("mase", 1.6, None, False, "too little evidence to test"),
        ("mase", 3, None, True, "far worse, with over 1.5 times the champion's error"),
        ("mase", 3, 0.2, True, "far worse"),
    ],
)
def test_each_ruling_gives_its_own_reason(metric, loss, p, worse, reason):
    found, clause = weigh(metric, loss, theirs=1, usual=1, p=p)
    assert found == worse and reason in clause


def test_any_measurable_loss_is_worse_than_none():
    assert weigh("mae", 0.1, theirs=0, usual=1, p=0.01)[0]
