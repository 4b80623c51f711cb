"""Where the backtest's errors fall: by weekday, on holidays, by series and over time."""

from dataclasses import dataclass

import pandas as pd

from foresail.evaluation.backtest import Backtest
from foresail.features.calendar import Calendar
from foresail.features.panel import Panel
from foresail.models.catalogue import SELECTED


@dataclass(frozen=True)
class Accuracy:
    """`rows` are those of `selected`, with the reference baseline's forecast as `naive`."""

    rows: pd.DataFrame
    panel: Panel

    @classmethod
    def of(cls, backtest: Backtest, panel: Panel) -> "Accuracy":
        forecasts = backtest.forecasts
        ours, theirs = (
            forecasts[forecasts["model"] == name] for name in (SELECTED, backtest.ensemble.reference)
        )
        # Every model is scored on the same rows, in the same order.
        return cls(ours.assign(naive=theirs["forecast"].to_numpy()).reset_index(drop=True), panel)

    def by_series(self) -> pd.DataFrame:
        return scores(self.rows, self.rows["series"])

    def by_day(self) -> pd.DataFrame:
        """Indexed by weekday from Monday, 0, with holidays apart as 7."""
        which, times = pd.factorize(self.rows["time"], sort=True)
        holiday = Calendar.of(times, self.panel.schema.spacing, self.panel.task).holiday
        return scores(self.rows, pd.Series(times.day_of_week.where(~holiday, 7)[which]))


def end_to_end(rows: pd.DataFrame) -> pd.DataFrame:
    """Those from origins a horizon apart, which forecast each time once."""
    ends = rows.groupby("origin")["time"].max()
    origins: list[pd.Timestamp] = []
    for origin in ends.index:
        if not origins or origin >= ends[origins[-1]]:
            origins.append(origin)
    return rows[rows["origin"].isin(origins)].drop_duplicates(["series", "time"])


def scores(rows: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """For each group, in percent: `error` and `naive_error` as WAPE (NaN if all actuals are 0) and `coverage80`."""
    actual = rows["actual"]
    parts = {
        "size": actual.abs(),
        "error": (rows["forecast"] - actual).abs(),
        "naive_error": (rows.get("naive", actual) - actual).abs(),
        "coverage80": 100.0 * actual.between(rows["lo80"], rows["hi80"]),
    }
    means = pd.DataFrame(parts).groupby(by).mean()
    size = means.pop("size")
    means[["error", "naive_error"]] = 100 * means[["error", "naive_error"]].div(size.where(size > 0), axis=0)
    return means
