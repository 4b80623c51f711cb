"""What each strategy earned, and whether that could be luck."""

from typing import Literal

import numpy as np
import pandas as pd

from foresail.trading.settings import BASELINES, BUY_AND_HOLD, CASH

YEAR = 250
"""Trading days."""
LEVEL = 0.05

Verdict = Literal["beats", "ahead", "behind"]

_DRAWS = 2000


def score(ledgers: pd.DataFrame, capital: float) -> pd.DataFrame:
    """A row for each `strategy` in the test, best first. A figure is the mean over the seeds of each seed's own.

    Returns, drawdown and exposure are in percent. `turnover` is the value traded in a year as a multiple of
    equity, and `sharpe` takes cash to earn nothing. The `selected` agent is the one that grew most in validation.
    """
    test = ledgers[ledgers["role"] == "test"]
    names = list(test["strategy"].unique())

    def cube(values: pd.Series) -> np.ndarray:
        """[strategies, seeds, days]"""
        parts = (values[test["strategy"] == name].to_numpy() for name in names)
        return np.stack([part.reshape(test["seed"].nunique(), -1) for part in parts])

    equity = np.insert(cube(test["equity"]), 0, capital, axis=2)
    growth = np.diff(np.log(equity))
    returns, years = np.expm1(growth), growth.shape[2] / YEAR
    total = 100 * (equity[..., -1] / capital - 1)
    bootstrap = _Bootstrap(growth.shape[2])
    sharpes = _sharpe(bootstrap.means(returns), bootstrap.means(returns**2)).mean(axis=1)
    by_seed = {
        "annual_return": 100 * np.expm1(growth.sum(axis=2) / years),
        "sharpe": _sharpe(returns.mean(axis=2), (returns**2).mean(axis=2)),
        "max_drawdown": 100 * (1 - equity / np.maximum.accumulate(equity, axis=2)).max(axis=2),
        "exposure": 100 * cube(test["held"] > 0).mean(axis=2),
        "trades": cube(test["shares"] != 0).sum(axis=2),
        "turnover": (cube(test["value"]) / equity[..., :-1]).sum(axis=2) / years,
        "costs": cube(test["slippage"] + test["commission"] + test["tax"]).sum(axis=2),
    }
    scores = pd.DataFrame(
        {"total_return": total.mean(axis=1), "worst_seed": total.min(axis=1), "best_seed": total.max(axis=1)}
        | {name: values.mean(axis=1) for name, values in by_seed.items()},
        pd.Index(names, name="strategy"),
    )
    for name, share in (("sharpe_hi95", 0.975), ("sharpe_lo95", 0.025)):
        scores.insert(scores.columns.get_loc("sharpe") + 1, name, np.quantile(sharpes, share, axis=1))
    is_agent, daily = ~scores.index.isin(BASELINES), growth.mean(axis=1)
    for rival in (BUY_AND_HOLD, CASH):
        scores.loc[is_agent, f"p_vs_{rival}"] = bootstrap.p_values(
            daily[is_agent] - daily[names.index(rival)]
        )
    scores["validation_return"] = _validation_returns(ledgers, capital)
    scores["selected"] = scores.index == scores["validation_return"].idxmax()
    return scores.sort_values("annual_return", ascending=False, kind="stable").reset_index()


def verdict(scores: pd.DataFrame) -> Verdict:
    """Whether some agent beats buy-and-hold beyond luck, is merely ahead of it, or none is."""
    if (scores[f"p_vs_{BUY_AND_HOLD}"] < LEVEL).any():
        return "beats"
    annual = scores.set_index("strategy")["annual_return"]
    return "ahead" if annual.drop(list(BASELINES)).max() > annual[BUY_AND_HOLD] else "behind"


def _validation_returns(ledgers: pd.DataFrame, capital: float) -> pd.Series:
    """By agent, in percent a year."""
    equity = ledgers[ledgers["role"] == "validation"].groupby(["strategy", "seed"])["equity"]
    annual = (equity.last() / capital) ** (YEAR / equity.size()) - 1
    return 100 * annual.groupby("strategy").mean()


def _sharpe(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    """0 for an account that never moves."""
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return np.sqrt(YEAR) * mean / np.where(spread > 1e-9, spread, np.inf)


class _Bootstrap:
    """The days resampled in circular blocks, which keep calm and stormy spells together. Every strategy gets the
    same draws."""

    def __init__(self, days: int) -> None:
        self.block = round(days ** (1 / 3))
        self.starts = np.random.default_rng(0).integers(days, size=(_DRAWS, round(days / self.block)))

    def means(self, values: np.ndarray) -> np.ndarray:
        """[..., draws] from [..., days]."""
        blocks = sum(np.roll(values, -shift, axis=-1) for shift in range(self.block)) / self.block
        return np.apply_along_axis(lambda each: each[self.starts].mean(axis=1), -1, blocks)

    def p_values(self, leads: np.ndarray) -> np.ndarray:
        """For each of [K, days] daily leads, the chance that the luckiest of K with no true lead looks as good."""
        mean, draws = leads.mean(axis=1, keepdims=True), self.means(leads)
        error = draws.std(axis=1, keepdims=True)
        error[error < 1e-12] = np.inf
        luckiest = ((draws - mean) / error).max(axis=0)
        return np.where(mean[:, 0] > 0, (1 + (luckiest >= mean / error).sum(axis=1)) / (1 + _DRAWS), 1.0)
