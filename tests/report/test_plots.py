import pandas as pd
import pytest

from foresail.report.plots import backtest_plot


@pytest.mark.filterwarnings("error:Glyph")
def test_korean_names_are_drawn_without_a_warning():
    values = dict.fromkeys(["actual", "forecast", "lo80", "hi80"], 1.0)
    rows = pd.DataFrame({"series": "매출", "time": pd.date_range("2024-01-01", periods=3), **values})
    assert "매출" in backtest_plot(rows, "linear")
