"""Score reconciled forecasts: the suite's hierarchy of Australian tourism, and claims in Korea's provinces.

    python benchmarks/hierarchy.py [--earlier N]

`--earlier` cuts the tests, and N - 1 more stretches as long, off first. It is for choosing among ideas.
"""

import argparse

import numpy as np
import pandas as pd
from harness import SHARED, header, row

import foresail

LEVELS = [["State"], ["Purpose"], ["State", "Purpose"], ["State", "Region"]]
HORIZON, WINDOWS, SEASON = 8, 2, 4


def tourism(earlier: int) -> None:
    """MASE within each level, then over levels and windows, from one model fitted before the first."""
    frame = pd.read_parquet(SHARED / "suite" / "aus_tourism_regions.parquet").astype({"series": "str"})
    times = np.sort(frame["time"].unique())[: -WINDOWS * HORIZON * earlier or None]
    names = {"(total)": pd.Series("(total)", frame.index), "(bottom)": frame["series"]}
    for level in LEVELS:
        first, *others = (f"{name}=" + frame[name].astype("str") for name in level)
        names["/".join(level)] = first.str.cat(others, "/") if others else first
    actuals = {level: frame.pivot_table("value", "time", each, "sum") for level, each in names.items()}
    histories = [frame[frame["time"] < times[-held * HORIZON]] for held in range(WINDOWS, 0, -1)]
    model = foresail.fit(
        histories[0], target="value", static=["State", "Region", "Purpose"], hierarchy=LEVELS, horizon=HORIZON
    )
    scores = []
    for history in histories:
        rows = foresail.forecast(model, history)
        forecast, low, high = (
            rows.pivot(index="time", columns="series", values=name) for name in ("forecast", "lo80", "hi80")
        )
        for level, actual in actuals.items():
            scale, then = (
                actual[: history["time"].max()].diff(SEASON).abs().mean(),
                actual.loc[forecast.index],
            )
            scores.append(
                {
                    "level": level,
                    "mase": ((forecast[then.columns] - then).abs().mean() / scale).mean(),
                    "inside": 100
                    * (then.ge(low[then.columns]) & then.le(high[then.columns])).mean(axis=None),
                    "gap": (forecast[then.columns].sum(axis=1) - forecast["(total)"]).abs().max(),
                }
            )
    by_level = pd.DataFrame(scores).groupby("level").mean()
    header("Tourism", "MASE", "In the 80% range", "Largest gap to the total")
    for level, (mase, inside, gap) in (*by_level.iterrows(), ("Mean", by_level.mean())):
        row(str(level), f"{mase:.3f}", f"{inside:.0f}%", f"{gap:.1g}")


def provinces(earlier: int) -> None:
    """Four weeks of daily claims for colds, through a year."""
    frame = foresail.read(SHARED / "data" / "claims" / "nhis_cold_by_province.csv", series="시도지역코드")
    year = 2019 - earlier
    frame = frame[frame["time"] < f"{year + 1}-01-01"]
    settings = {"holidays": "KR", "horizon": 28, "metric": "wape", "backtest": {"start": f"{year}-01-01"}}
    plain = (
        foresail.backtest(frame.query("series != '99'"), **settings)
        .leaderboard.set_index("model")
        .loc["selected", "wape"]
    )
    header("Provinces", "WAPE", "Before reconciling", "Without a hierarchy", "In the 80% range")
    for each in foresail.backtest(frame, hierarchy=[], **settings).by_level.itertuples():
        alone = f"{plain:.2f}" if each.level == "(bottom)" else ""
        row(each.level, f"{each.wape:.2f}", f"{each.unreconciled_wape:.2f}", alone, f"{each.coverage80:.0f}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=int, default=0)
    options = parser.parse_args()
    tourism(options.earlier)
    provinces(options.earlier)
