from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from foresail.report.plots import backtest_plot, loss_plot


def drawn(svg):
    """The picture's texts, and each line's values as read off its labelled grid."""
    root = ElementTree.fromstring(svg)
    grid = [(int(each.get("y")), float(each.text.replace(",", ""))) for each in root.findall("{*}text[@dy]")]
    heights, levels = zip(*sorted(grid), strict=True)
    lines = [
        np.interp([int(point.partition(",")[2]) for point in line.get("points").split()[1:]], heights, levels)
        for line in root.findall("{*}polyline")
    ]
    return " ".join(root.itertext()), lines


@pytest.mark.parametrize("actual", [[1200.0, 900, 4100], [-3e-7, 2e-7, 0], [5.0, 5, 5], [0.0]])
def test_the_lines_show_the_values_and_names_stay_text(actual):
    times = pd.date_range("2024-01-01", periods=len(actual), tz="Asia/Seoul")
    rows = pd.DataFrame({"time": times, "origin": times, "step": 1, "actual": actual})
    rows[["forecast", "lo80", "hi80"]] = np.outer(actual, [1.1, 0.5, 1.5])
    text, lines = drawn(backtest_plot(rows, "linear", "<매출> & co", "sales (원)"))
    for words in ("linear: backtest of <매출> & co", "2024-01-01", "sales (원)", "Asia/Seoul", "80% range"):
        assert words in text
    pixel = np.abs(actual).max() / 100
    assert np.array(lines) == pytest.approx(rows[["actual", "forecast"]].to_numpy().T, abs=pixel)


def test_a_loss_that_diverged_is_drawn_as_far_as_it_was_finite():
    text, lines = drawn(
        loss_plot({"training_loss": [3, 2, np.inf], "validation_loss": [np.nan]}, "gru", "Epoch")
    )
    assert "training loss" in text and "Epoch" in text
    assert [line.tolist() for line in lines] == [pytest.approx([3, 2], abs=0.01), []]
