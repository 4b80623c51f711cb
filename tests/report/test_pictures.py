import numpy as np
import pandas as pd

from foresail.report.charts import axis
from foresail.report.figures import line, over_time
from foresail.report.pictures import Picture, grids


def test_a_long_line_keeps_its_spike_and_its_gap():
    times, values = pd.date_range("1500-01-01", periods=5000), np.ones(5000)
    values[1234], values[4000] = 9, np.nan
    picture = Picture({"data": [line(times, values, "y", "red")], "layout": over_time("y", times)})
    (mark,) = picture.marks
    assert mark.path.count("M") == 2 and " 962 " in mark.path and len(mark.path) < 3000
    assert [label[:4] for _, label in picture.x.ticks] == ["1501", "1506", "1512"]


def test_markers_stand_at_their_logarithms():
    trace = {"x": [0, 1, 2], "y": [1, 10, 100], "mode": "markers"}
    picture = Picture({"data": [trace], "layout": {"yaxis": {"type": "log"}}})
    assert picture.marks[0].path == "M19 19h0M500 500h0M981 981h0"


def test_a_heatmap_becomes_a_table_the_same_way_up():
    trace = {"z": [[1.2, np.nan], [30, 40]], "texttemplate": "%{z:.0f}%"}
    layout = {
        "xaxis": axis("move", ticktext=["fall", "rise"]),
        "yaxis": axis("gain", ticktext=["low", "high"]),
    }
    rows = [["high", "30%", "40%"], ["low", "1%", "–"]]
    assert grids({"data": [trace], "layout": layout}) == [("gain ↓ · move →", ["", "fall", "rise"], rows)]
