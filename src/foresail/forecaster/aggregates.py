"""Totals, means and peaks by calendar period and over all series, read off a forecast's joint paths."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from foresail.data.hierarchy import SAME_TOTAL
from foresail.data.periods import Period, continues, period_start, periods_for
from foresail.data.times import wall_clock
from foresail.features.panel import Panel
from foresail.features.settings import Task
from foresail.forecaster.distribution import columns
from foresail.forecaster.forecast import Forecast

STATISTICS = ("total", "mean", "peak")

_KINDS = pd.Index(get_args(Period))
_FIRST_COLUMNS = ["series", "period", "start", "end", "statistic", "forecast", "lo80", "hi80", "lo95", "hi95"]
_FIRST_COLUMNS += ["steps", "actual_steps", "partial", "peak_time"]


@dataclass(frozen=True)
class Aggregates:
    table: pd.DataFrame
    """A row for each series, period and statistic. The total over series, if there is one, comes first."""
    total: pd.DataFrame | None
    """That total step by step, with the columns of forecast.csv; None for a lone series, or if one is the total."""
    summed: pd.Index
    """The series in the total: those with the commonest origin."""

    @property
    def total_name(self) -> str | None:
        return None if self.total is None else self.total["series"].iloc[0]

    def save(self, folder: Path) -> None:
        for name, frame in (
            ("table", self.table),
            ("total", self.total),
            ("summed", self.summed.to_frame(name="series")),
        ):
            if frame is not None:
                frame.to_parquet(folder / f"{name}.parquet", index=False)

    @classmethod
    def load(cls, folder: Path) -> "Aggregates":
        frames = {path.stem: pd.read_parquet(path) for path in folder.iterdir()}
        return cls(frames["table"], frames.get("total"), pd.Index(frames["summed"]["series"]))


def aggregate(forecast: Forecast) -> Aggregates:
    """A period that has begun is completed from its actuals. No value after a series' origin is read."""
    panel, origins, task = forecast.panel, forecast.origins, forecast.panel.task
    names = panel.names[panel.series[origins]]
    ticks = np.column_stack([panel.tick[origins], panel.tick[panel.ahead(origins)][:, [0, -1]]])
    _, group_of = np.unique(ticks, axis=0, return_inverse=True)
    groups = np.split(np.argsort(group_of, kind="stable"), np.bincount(group_of).cumsum()[:-1])
    periods = [_Periods(panel, origins[group]) for group in groups]
    commonest = max(range(len(groups)), key=lambda number: (len(groups[number]), number))
    summed, name = groups[commonest], "(total)"
    point, mean, whole = (
        forecast.distribution.point(task),
        forecast.distribution.mean,
        forecast.distribution.whole,
    )

    def read(number: int, series: np.ndarray, paths: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        past = periods[number].actuals(origins[series])
        figures = periods[number].figures(paths, point[series], mean[series], past, whole[series])
        return figures | {"position": series[:, None, None]}, paths.sum(axis=0, keepdims=True) * (
            number == commonest
        )

    parts, sums = [], np.zeros(1)
    for figures, added in forecast.over_paths(read, groups):
        parts.append(figures)
        sums = sums + added
    # Medians do not add up. They are summed only while that stays near the truth, as the sum of means always does.
    low, high = np.quantile(sums.sum(axis=1), [0.1, 0.9])
    adds_means = task.gives_mean or task.skewed or not low <= point[summed].sum() <= high

    total = None
    if forecast.adds_up and len(summed) > 1 and own_total(panel, panel.series[origins[summed]]) is None:
        while name in panel.names:
            name = f"({name})"
        points, means = (each[summed].sum(axis=0, keepdims=True) for each in (point, mean))
        past, counts = periods[commonest].actuals(origins[summed]), np.array([[whole[summed].all()]])
        past = np.where(np.isinf(past).all(axis=0), -np.inf, np.where(np.isinf(past), 0, past).sum(axis=0))[
            None
        ]
        parts.append(
            periods[commonest].figures(sums, points, means, past, counts) | {"position": np.array(-1)}
        )
        figures = _read(task, np.where(counts, sums.round(), sums), means if adds_means else points, means)
        total = panel.long_frame(origins[summed[:1]], figures).assign(series=name)
        total = total[panel.wanted(origins[summed[:1]])[0]].reset_index(drop=True)
    found = Aggregates(_table(parts, panel, [*names, name], adds_means), total, pd.Index(names[summed]))
    return found if forecast.overrides is None else _with_final(found, forecast.frame)


def _with_final(found: Aggregates, forecast: pd.DataFrame) -> Aggregates:
    """Each total and mean moves by what the overrides changed in it. A peak that they touch is left blank."""
    moved, total = (
        forecast[["series", "time"]].assign(change=forecast["final"] - forecast["forecast"]),
        found.total,
    )
    moved = moved[moved["change"] != 0]
    if total is not None:
        overall = moved[moved["series"].isin(found.summed)].groupby("time")["change"].sum()
        total = total.assign(
            final=total["forecast"] + overall.reindex(total["time"], fill_value=0).to_numpy()
        )
        moved = pd.concat([moved, overall.reset_index().assign(series=found.total_name)])
    table = found.table
    pairs = table[["series", "start", "end"]].reset_index().merge(moved, on="series")
    change = pairs[pairs["time"].between(pairs["start"], pairs["end"])].groupby("index")["change"].sum()
    change /= (
        table["steps"]
        .where(table["statistic"] == "mean", 1)
        .where(table["statistic"] != "peak")[change.index]
    )
    return replace(
        found,
        table=table.assign(final=table["forecast"] + change.reindex(table.index, fill_value=0)),
        total=total,
    )


def own_total(panel: Panel, series: np.ndarray) -> str | None:
    """The one of `series` that is the sum of several others, as a nation is among its provinces."""
    rows = np.flatnonzero(
        np.isin(np.arange(len(panel.names)), series)[panel.series] & np.isfinite(panel.target)
    )
    largest = np.bincount(panel.series[rows], np.abs(panel.target[rows])).argmax()
    own, others = (rows[which] for which in (panel.series[rows] == largest, panel.series[rows] != largest))
    parts = np.bincount(panel.tick[others], panel.target[others], len(panel.timeline))[panel.tick[own]]
    same = np.median(np.abs(panel.target[own] - parts)) < SAME_TOTAL * np.median(np.abs(panel.target[own]))
    return panel.names[largest] if len(series) > 2 and same else None


@dataclass(frozen=True)
class _Periods:
    """The G periods that the horizon reaches into, for series with the same `origins` in time."""

    panel: Panel
    origins: np.ndarray

    @cached_property
    def reach(self) -> int:
        """The last step that is issued."""
        return self.panel.task.lead + int(self.panel.wanted(self.origins[:1]).sum())

    @cached_property
    def kinds(self) -> list[Period]:
        return periods_for(self.panel.schema.spacing, self.panel.task.horizon - self.panel.task.lead)[:-1]

    @cached_property
    def ticks(self) -> np.ndarray:
        """The times from the start of the earliest period to the end of the horizon."""
        panel, wall = self.panel, wall_clock(pd.Series(self.panel.timeline))
        ahead = panel.tick[panel.ahead(self.origins[:1])[0, : self.reach]]
        since = np.searchsorted(
            wall, min((period_start(wall[ahead[:1]], kind)[0] for kind in self.kinds), default=wall[ahead[0]])
        )
        longest = self.origins[np.argmax(self.origins - panel.first[panel.series[self.origins]])]
        earlier = panel.tick[panel.first[panel.series[longest]] : longest + 1]
        return np.concatenate([earlier[earlier >= since], ahead])

    @cached_property
    def spans(self) -> pd.DataFrame:
        """For each period, its kind and its positions in `ticks`, and whether the data leaves part of it out."""
        spacing, wall = self.panel.schema.spacing, wall_clock(pd.Series(self.panel.timeline[self.ticks]))
        now, spans = len(wall) - self.reach + self.panel.task.lead, []
        for kind in self.kinds:
            stops = np.append(np.flatnonzero(np.diff(period_start(wall, kind))) + 1, len(wall))
            starts, stops = np.append(0, stops[:-1])[stops > now], stops[stops > now]
            cut = continues(wall[stops - 1], kind, spacing, 1) & (stops == len(wall))
            cut |= continues(wall[starts], kind, spacing, -1) & (starts == 0)
            spans += [(kind, *each) for each in zip(starts, stops, cut, strict=True)]
        return pd.DataFrame(
            [*spans, ("horizon", now, len(wall), False)], columns=["period", "start", "stop", "cut"]
        )

    def actuals(self, origins: np.ndarray) -> np.ndarray:
        """[series, steps] those of `ticks` that have passed: NaN in a gap, and -inf before a series began."""
        panel, earlier = self.panel, self.ticks[: -self.reach]
        rows = origins[:, None] - np.arange(len(earlier))[::-1]
        first = panel.first[panel.series[origins], None]
        return np.where(rows >= first, panel.target[np.maximum(rows, first)], -np.inf)

    def figures(
        self, paths: np.ndarray, point: np.ndarray, mean: np.ndarray, past: np.ndarray, whole: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Columns that broadcast to [series, G, STATISTICS], from [series, horizon, paths] and what has passed."""
        now, spans = past.shape[1], self.spans
        starts, stops = spans["start"].to_numpy(), spans["stop"].to_numpy()
        seen, ahead = (
            np.isfinite(past),
            [slice(max(start - now, 0), stop - now) for start, stop in zip(starts, stops, strict=True)],
        )
        actual = np.where(seen, past, -np.inf)

        def so_far(values: np.ndarray) -> np.ndarray:
            return np.stack([values[:, start:].sum(axis=1) for start in starts], axis=1)

        done, count = so_far(np.where(seen, past, 0))[..., None], so_far(seen)
        highest = np.stack([actual[:, start:].max(axis=1, initial=-np.inf) for start in starts], axis=1)[
            ..., None
        ]
        steps = count + stops - np.maximum(starts, now)

        def statistics(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
            total = np.stack([values[:, each].sum(axis=1) for each in ahead], axis=1) + done
            peak = np.maximum(np.stack([values[:, each].max(axis=1) for each in ahead], axis=1), highest)
            total, peak = (np.where(counts[..., None], each.round() + 0.0, each) for each in (total, peak))
            return np.stack([total, total / steps[..., None], peak], axis=2)

        sampled = np.sort(statistics(paths, whole))
        points, means = (statistics(each[..., None], np.zeros(1, bool))[..., 0] for each in (point, mean))
        # A line is smoother than what happens, so a peak is that of the paths.
        for line, peak in (
            (points, sampled[:, :, 2, sampled.shape[3] // 2]),
            (means, sampled[:, :, 2].mean(axis=2)),
        ):
            positive = (sampled[:, :, 2, 0] <= sampled[:, :, 0, 0]) & (line[..., 2] <= line[..., 0])
            peak = np.where(stops - starts > 1, np.maximum(peak, line[..., 2]), line[..., 2])
            line[..., 2] = np.where(positive, np.minimum(peak, line[..., 0]), peak)
        at_peak = np.stack([now + each.start + point[:, each].argmax(axis=1) for each in ahead], axis=1)
        for at in np.flatnonzero(starts < now):
            reached = highest[:, at, 0] >= points[:, at, 2]
            at_peak[reached, at] = starts[at] + actual[reached, starts[at] :].argmax(axis=1)
        return _read(self.panel.task, sampled, points, means, in_order=True) | {
            "period": _KINDS.get_indexer(spans["period"]).astype(np.int8)[:, None],
            "start": self.ticks[np.maximum(starts, np.isinf(past).sum(axis=1, keepdims=True))][..., None],
            "end": self.ticks[stops - 1, None],
            "statistic": np.arange(len(STATISTICS), dtype=np.int8),
            "steps": steps[..., None],
            "actual_steps": count[..., None],
            "partial": (spans["cut"].to_numpy() | (so_far(~seen) > 0))[..., None],
            "peak_time": self.ticks[at_peak][..., None],
        }


def _read(
    task: Task, sampled: np.ndarray, point: np.ndarray, mean: np.ndarray, in_order: bool = False
) -> dict[str, np.ndarray]:
    """The columns of a table from samples along the last axis."""
    ordered, count = sampled if in_order else np.sort(sampled), sampled.shape[-1]
    return columns(
        task,
        point,
        mean,
        lambda levels: ordered[..., (np.array(levels) * count).astype(int)],
        lambda level: (ordered > level).mean(axis=-1),
    )


def _table(
    parts: list[dict[str, np.ndarray]], panel: Panel, names: list[str], adds_means: bool
) -> pd.DataFrame:
    shapes = [part["mean"].shape for part in parts]

    def column(name: str) -> np.ndarray:
        """Taken out of the `parts`, so that a large table is not held twice."""
        return np.concatenate(
            [
                np.broadcast_to(part.pop(name), shape).ravel()
                for part, shape in zip(parts, shapes, strict=True)
            ]
        )

    positions = column("position")
    order = positions.argsort(kind="stable")
    table = pd.DataFrame({name: column(name)[order] for name in [*parts[0]]}, copy=False)
    table["series"] = pd.array(names, dtype="str").take(positions[order])
    for name, words in (("period", _KINDS), ("statistic", STATISTICS)):
        table[name] = pd.array(words, dtype="str").take(table[name].to_numpy())
    for name in ("start", "end", "peak_time"):
        table[name] = panel.timeline[table[name]]
    table["peak_time"] = table["peak_time"].where(table["statistic"] == "peak")
    table["forecast"] = table["mean" if adds_means else "forecast"]
    return table[[*_FIRST_COLUMNS, *table.columns.drop(_FIRST_COLUMNS)]]
