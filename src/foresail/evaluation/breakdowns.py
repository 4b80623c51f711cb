"""The backtest of `selected` against naive: by step, by calendar period, and by level of a hierarchy."""

import numpy as np
import pandas as pd

from foresail.data.hierarchy import level_of
from foresail.data.periods import continues, period_start, periods_for
from foresail.data.times import wall_clock
from foresail.evaluation.metrics import Truth
from foresail.evaluation.significance import p_value, verdict
from foresail.features.panel import Panel
from foresail.features.settings import Metric

_MOST_AHEAD = 24
_MOSTLY = 0.8


def against_naive(
    metric: Metric, truth: Truth, forecast: np.ndarray, reference: np.ndarray, issued: np.ndarray, lead: int
) -> dict[str, float]:
    return {
        "skill": truth.skill(metric, forecast, reference),
        "p_value": p_value(
            truth.losses(metric, forecast), truth.losses(metric, reference), issued, lead, truth.series
        ),
    }


def by_step(
    panel: Panel,
    origins: np.ndarray,
    truth: Truth,
    forecast: np.ndarray,
    reference: np.ndarray,
    numbers: dict[str, np.ndarray],
) -> pd.DataFrame:
    rows, task = [], panel.task
    for step in range(task.lead + 1, task.horizon + 1):
        at = slice(step - 1, step)
        part = truth.take(slice(None), at)
        if task.span is None or np.isfinite(part.actual).any():
            rows.append(
                {"step": step}
                | _compared(task.metric, part, forecast[:, at], reference[:, at], panel.tick[origins], step)
                | part.interval_scores(
                    numbers["forecast"][:, at], {name: v[:, at] for name, v in numbers.items()}
                )
            )
    return pd.DataFrame(rows)


def by_period(
    panel: Panel, origins: np.ndarray, truth: Truth, forecast: np.ndarray, reference: np.ndarray
) -> pd.DataFrame:
    """The WAPE of the mean over each period that ends within the horizon. `ahead` is 1 for that of the first step.

    A period that has begun is completed from its actuals, as in aggregates.csv.
    """
    spacing, wall, rows = panel.schema.spacing, wall_clock(pd.Series(panel.timeline)), panel.ahead(origins)
    actual, wanted, found = panel.target[rows], panel.wanted(origins), []
    sums, counts = (np.append(0, np.nancumsum(each)) for each in (panel.target, ~np.isnan(panel.target)))
    for kind in periods_for(spacing, panel.task.horizon - panel.task.lead)[:-1]:
        number = np.unique(period_start(wall, kind), return_inverse=True)[1]
        is_last = np.append(np.diff(number) != 0, ~continues(wall[-1:], kind, spacing, 1))
        period = number[panel.tick[rows]]
        order = panel.series * len(wall) + number[panel.tick]
        for ahead in range(min(np.ptp(period[:, panel.task.lead :], axis=1).max() + 1, _MOST_AHEAD)):
            which = period[:, panel.task.lead] + ahead
            inside = period == which[:, None]
            seen, ends = inside & np.isfinite(actual), inside & wanted & is_last[panel.tick[rows]]
            whole = ends.any(axis=1) & (seen.sum(axis=1) >= _MOSTLY * inside.sum(axis=1))
            begun = np.minimum(np.searchsorted(order, panel.series[origins] * len(wall) + which), origins + 1)
            so_far, count = (
                sums[origins + 1] - sums[begun],
                counts[origins + 1] - counts[begun] + seen.sum(axis=1),
            )
            if whole.any():
                true, ours, theirs = (
                    ((so_far + np.where(seen, each, 0).sum(axis=1))[whole] / count[whole])[:, None]
                    for each in (actual, forecast, reference)
                )
                part, issued = (
                    Truth(true, *[*vars(truth.take(whole)).values()][1:]),
                    panel.tick[origins[whole]],
                )
                reach = int(ends[whole].argmax(axis=1).max()) + 1
                found.append(
                    {"period": kind, "ahead": ahead + 1, "origins": len(np.unique(issued))}
                    | _compared("wape", part, ours, theirs, issued, reach)
                )
    return pd.DataFrame(found)


def by_level(
    panel: Panel,
    origins: np.ndarray,
    truth: Truth,
    forecast: np.ndarray,
    reference: np.ndarray,
    numbers: dict[str, np.ndarray],
    unreconciled: np.ndarray,
) -> pd.DataFrame:
    levels, task, rows = level_of(panel.parents, panel.names), panel.task, []
    for level in dict.fromkeys(levels) if panel.parents else ():
        if (at := levels[truth.series] == level).any():
            part, point = truth.take(at), numbers["forecast"][at]
            rows.append(
                {"level": level, "series": int((levels == level).sum())}
                | _compared(
                    task.metric, part, forecast[at], reference[at], panel.tick[origins[at]], task.horizon
                )
                | {
                    "wape": part.score("wape", point),
                    "unreconciled_wape": part.score("wape", unreconciled[at]),
                }
                | part.interval_scores(point, {name: values[at] for name, values in numbers.items()})
            )
    return pd.DataFrame(rows)


def _compared(
    metric: Metric, truth: Truth, ours: np.ndarray, theirs: np.ndarray, issued: np.ndarray, lead: int
) -> dict[str, float | str]:
    compared = against_naive(metric, truth, ours, theirs, issued, lead)
    errors = {"error": truth.score(metric, ours), "naive_error": truth.score(metric, theirs)}
    return {**errors, **compared, "verdict": verdict(compared["skill"], compared["p_value"])}
