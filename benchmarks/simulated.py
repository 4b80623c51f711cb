"""Simulated panels for the benchmarks."""

import numpy as np
import pandas as pd


def simulated_panel(series: int, steps: int, step: str = "D") -> pd.DataFrame:
    """Series of different sizes, each with its own short cycle, a wandering level and noise."""
    random = np.random.default_rng(0)
    cycle = random.normal(0, 0.2, (series, 7 if step == "D" else 24))
    logs = cycle[:, np.arange(steps) % cycle.shape[1]] + random.normal(6, 1, (series, 1))
    logs += random.normal(0, 0.002, logs.shape).cumsum(axis=1) + random.normal(0, 0.05, logs.shape)
    return pd.DataFrame(
        {
            "id": np.repeat([f"S{number:05}" for number in range(series)], steps),
            "time": np.tile(pd.date_range("2015-01-01", periods=steps, freq=step), series),
            "value": np.exp(logs).round(2).ravel(),
        }
    )


def retail_panel(series: int, days: int, first: int = 0) -> pd.DataFrame:
    """Sparse daily unit sales, about two thirds zeros, with weekly and yearly seasons and wandering levels.

    The series are numbered from `first`, so that a panel too large for memory can be made in parts.
    """
    random, dates = np.random.default_rng(first), pd.date_range(end="2024-06-30", periods=days)
    week = np.log([0.9, 0.85, 0.85, 0.9, 1.05, 1.3, 1.25]) + random.normal(0, 0.08, (series, 7))
    logs = week[:, dates.day_of_week] + random.normal(-0.9, 1.2, (series, 1))
    phase = 2 * np.pi * dates.day_of_year.to_numpy() / 365.25 + random.normal(0, 1, (series, 1))
    logs += random.uniform(0, 0.3, (series, 1)) * np.sin(phase)
    logs += random.normal(0, 0.012, logs.shape).cumsum(axis=1)
    names = pd.array([f"item_{number:06}" for number in range(first, first + series)], dtype="str")
    return pd.DataFrame(
        {
            "id": names.take(np.arange(series).repeat(days)),
            "date": np.tile(dates, series),
            "sales": random.poisson(np.exp(logs) * random.gamma(4, 0.25, logs.shape)).ravel(),
        }
    )
