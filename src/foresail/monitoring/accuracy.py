"""Whether the issued forecasts are faring well outside what the backtest led one to expect."""

import numpy as np
import pandas as pd

from foresail.data.spacing import Spacing
from foresail.data.times import spell
from foresail.evaluation.backtest import Backtest
from foresail.messages import Message
from foresail.models.catalogue import SELECTED
from foresail.monitoring.status import Alert

_MIN_STEPS, _MAX_STEPS = 3, 336
_LONG = 4  # windows over which bias and coverage are judged
_QUANTILE = 0.95
_ERROR_MARGIN, _LEAST_ERROR = 1.25, 2.0
_BIAS_MARGIN, _LEAST_BIAS = 1.25, 1.5
_COVERAGE_SHARE = 0.6
_SHORT_RECORD = 12  # in windows; a backtest with fewer has not shown how bad an ordinary week can be
_NEGLIGIBLE = 1e-6


def window_steps(spacing: Spacing) -> int:
    """The steps in a week, within bounds."""
    days = len(spacing.weekdays) if spacing.keeps_own_rows else 7
    return int(np.clip(round(spacing.steps_per_day * days), _MIN_STEPS, _MAX_STEPS))


def judge_accuracy(
    scored: pd.DataFrame, backtest: Backtest, spacing: Spacing
) -> tuple[dict[str, float], list[Alert]]:
    """The live figures and their alerts, from the latest times in `scored`.

    A miss is measured in the backtest's usual misses at that step, relative to the size of the values. A window's
    figure is the median over its times, so that one odd day raises nothing.
    """
    short = window_steps(spacing)
    long, times = _LONG * short, scored["time"].drop_duplicates().sort_values()
    if len(times) < min(short, _MIN_STEPS * max(round(spacing.steps_per_day), 1)):
        return {}, []
    tested = backtest.forecasts[backtest.forecasts["model"] == SELECTED]
    record = pd.concat([backtest.validation, tested], join="inner", ignore_index=True).dropna(subset="actual")
    recent = scored[scored["time"] >= times.iloc[-long:].iloc[0]]
    # A retrained model's backtest includes the times being judged, which would then excuse themselves.
    before = record[record["time"] < recent["time"].min()]
    record = before if before["time"].nunique() >= long else record
    usual = (
        _miss(record).abs().groupby(record["step"]).sum() / _size(record).groupby(record["step"]).sum()
    ).fillna(0)
    usual = (
        usual.rolling(1 + 2 * (len(usual) // 8), center=True, min_periods=1).mean().clip(lower=_NEGLIGIBLE)
    )
    live, past = _by_time(recent, usual), _by_time(record, usual)
    caution = 1 if len(past) >= _SHORT_RECORD * short else 2

    def worst(column: str, steps: int) -> float:
        return float(past[column].rolling(min(steps, len(past))).median().abs().quantile(_QUANTILE))

    week = recent[recent["time"] >= times.iloc[-short:].iloc[0]]
    inside = recent["actual"].between(recent["lo95"], recent["hi95"])
    figures = {
        "error_ratio": float(live["error"].tail(short).median()),
        "bias_ratio": float(live["bias"].median()),
        "coverage80": 100 * float(recent["actual"].between(recent["lo80"], recent["hi80"]).mean()),
        "coverage95": 100 * float(inside.mean()),
    }
    alerts = []
    if figures["error_ratio"] > max(caution * _LEAST_ERROR, _ERROR_MARGIN * worst("error", short)):
        missed, expected = (_share(_miss(rows).abs(), rows) for rows in (week, tested))
        message = Message("alerts.error", **_span(week), live=missed, tested=expected)
        alerts.append(Alert(kind="error", message=message))
    if len(times) >= long:
        if abs(figures["bias_ratio"]) > max(caution * _LEAST_BIAS, _BIAS_MARGIN * worst("bias", long)):
            side = np.sign(figures["bias_ratio"])
            key = "alerts.too_high" if side > 0 else "alerts.too_low"
            message = Message(key, **_span(recent), bias=_share(side * _miss(recent), recent))
            alerts.append(Alert(kind="bias", message=message))
        promised = 100 * tested["actual"].between(tested["lo95"], tested["hi95"]).mean()
        if figures["coverage95"] < _COVERAGE_SHARE * promised:
            message = Message("alerts.coverage", **_span(recent), live=figures["coverage95"], tested=promised)
            alerts.append(Alert(kind="coverage", message=message))
    return {name: value for name, value in figures.items() if np.isfinite(value)}, alerts


def score_overrides(scored: pd.DataFrame) -> dict[str, float]:
    """The mean absolute error of the overrides whose actuals have come, and that of the model at the same steps."""
    rows = (
        scored[scored["reason"] != ""].drop_duplicates(["series", "time"], keep="last")
        if "reason" in scored
        else scored[:0]
    )
    if rows.empty:
        return {}
    errors = rows[["final", "forecast"]].sub(rows["actual"], axis=0).abs().mean()
    return {"overrides": len(rows), "override_mae": errors["final"], "model_mae": errors["forecast"]}


def _by_time(rows: pd.DataFrame, usual: pd.Series) -> pd.DataFrame:
    """Error and bias at each time, over its series and origins, as multiples of the usual miss."""
    miss = _miss(rows)
    parts = {
        "error": miss.abs(),
        "bias": miss,
        "usual": _size(rows) * rows["step"].map(usual).fillna(usual.max()),
    }
    sums = (
        pd.DataFrame({name: part.to_numpy() for name, part in parts.items()})
        .groupby(rows["time"].array)
        .sum()
    )
    return sums[["error", "bias"]].div(sums["usual"], axis=0).fillna(0)


def _miss(rows: pd.DataFrame) -> pd.Series:
    return rows["forecast"] - rows["actual"]


def _size(rows: pd.DataFrame) -> pd.Series:
    return (rows["forecast"].abs() + rows["actual"].abs()) / 2


def _share(misses: pd.Series, rows: pd.DataFrame) -> str:
    volume = rows["actual"].abs().sum()
    return f"{misses.sum() / volume:.1%}" if volume else f"{misses.mean():.4g}"


def _span(rows: pd.DataFrame) -> dict[str, str]:
    return {"first": spell(rows["time"].min()), "last": spell(rows["time"].max())}
