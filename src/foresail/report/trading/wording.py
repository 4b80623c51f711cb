"""The verdict, cards and tables of a trading report, as text."""

import math
from collections.abc import Callable

from foresail.report.text import BLANK, Text, percent
from foresail.report.trading.findings import Findings
from foresail.trading.performance import LEVEL, verdict
from foresail.trading.settings import BUY_AND_HOLD, THRESHOLD

Rows = tuple[list[str], list[list[str]]]
"""A header and the rows under it."""


def conclusion(findings: Findings, t: Text) -> tuple[str, str]:
    """A headline, and the sentences that back it."""
    outcome, board = verdict(findings.scores), findings.by_strategy
    name = board[f"p_vs_{BUY_AND_HOLD}"].idxmin() if outcome == "beats" else findings.best
    evidence = t(
        f"trading.{outcome}_detail",
        agent=t(f"trading.{name}"),
        own=_signed(board.loc[name, "annual_return"]),
        hold=_signed(board.loc[BUY_AND_HOLD, "annual_return"]),
        p=_chance(board.loc[name, f"p_vs_{BUY_AND_HOLD}"]),
    )
    profit = t("trading.profit" if (board["p_vs_cash"] < LEVEL).any() else "trading.no_profit")
    rule, best = board.loc[[THRESHOLD, findings.best], "annual_return"]
    if rule > best:
        evidence += f" {t('trading.rule_ahead', rule=_signed(rule))}"
    return t(f"trading.{outcome}"), f"{evidence} {profit}"


def cards(findings: Findings, t: Text) -> list[tuple[str, str, str]]:
    """The selected agent beside buy-and-hold."""
    own, hold = findings.by_strategy.loc[findings.selected], findings.by_strategy.loc[BUY_AND_HOLD]
    interval = t("trading.interval", low=_ratio(own["sharpe_lo95"]), high=_ratio(own["sharpe_hi95"]))
    costs = t(
        "trading.cost_note",
        trades=f"{own['trades']:,.0f}",
        share=percent(100 * own["costs"] / findings.settings.capital),
    )
    return [
        (t("trading.selected"), t(f"trading.{findings.selected}"), t("trading.selected_note")),
        (
            t("trading.annual"),
            _signed(own["annual_return"]),
            t("trading.hold", value=_signed(hold["annual_return"])),
        ),
        (
            t("trading.sharpe"),
            _ratio(own["sharpe"]),
            f"{t('trading.hold', value=_ratio(hold['sharpe']))}\n{interval}",
        ),
        (
            t("trading.drawdown"),
            percent(own["max_drawdown"]),
            t("trading.hold", value=percent(hold["max_drawdown"])),
        ),
        (t("trading.costs"), f"{own['costs']:,.0f}", costs),
    ]


def leaderboard(findings: Findings, t: Text, compact: bool = False) -> Rows:
    """`compact` leaves out the columns that a terminal has no room for."""
    board = findings.by_strategy

    def between(low: str, high: str, spell: Callable[[float], str]) -> list[str]:
        pairs = zip(board[low], board[high], strict=True)
        return [BLANK if a == b else t("trading.between", low=spell(a), high=spell(b)) for a, b in pairs]

    columns = {
        "strategy": [t(f"trading.{name}") for name in board.index],
        "annual": board["annual_return"].map(_signed),
        "total": board["total_return"].map(_whole),
        "seed_range": between("worst_seed", "best_seed", _whole),
        "sharpe": board["sharpe"].map(_ratio),
        "sharpe_range": between("sharpe_lo95", "sharpe_hi95", _ratio),
        "drawdown": [percent(value, 0) for value in board["max_drawdown"]],
        "exposure": [percent(value, 0) for value in board["exposure"]],
        "turnover": board["turnover"].map("{:,.1f}×".format),
        "costs": board["costs"].map("{:,.0f}".format),
        "p": board[f"p_vs_{BUY_AND_HOLD}"].map(_chance),
    }
    shown = [key for key in columns if not (compact and key in ("total", "seed_range", "exposure", "costs"))]
    rows = zip(*(columns[key] for key in shown), strict=True)
    return [t(f"trading.{key}") for key in shown], [list(row) for row in rows]


def folds(findings: Findings, t: Text) -> Rows:
    returns = findings.by_fold().loc[findings.by_strategy.index]
    spans = [
        t("trading.between", low=f"{first:%Y-%m}", high=f"{last:%Y-%m}") for first, last in returns.columns
    ]
    rows = [[t(f"trading.{name}"), *map(_signed, row)] for name, row in returns.iterrows()]
    return [t("trading.strategy"), *spans], rows


def method(findings: Findings, t: Text) -> list[str]:
    settings, rates = findings.settings, findings.exchange.tax[-len(findings.equity) :]
    low, high = (_rate(rate) for rate in (rates.min(), rates.max()))
    return [
        t("trading.method_orders", capital=f"{settings.capital:,}"),
        t(
            "trading.method_costs",
            commission=_rate(settings.costs.commission),
            slippage=_rate(settings.costs.slippage),
            tax=low if low == high else t("trading.between", low=low, high=high),
        ),
        t("trading.method_walk", folds=findings.test["fold"].nunique(), seeds=settings.seeds),
        t("trading.method_agents", encoder=settings.agent.encoder.upper()),
        t("trading.method_rule", buy=_rate(settings.threshold.buy), sell=_rate(settings.threshold.sell)),
        t("trading.method_limits"),
    ]


def _signed(value: float) -> str:
    return percent(value, signed=True)


def _whole(value: float) -> str:
    return percent(value, 0, signed=True)


def _ratio(value: float) -> str:
    return f"{round(value, 2) + 0.0:.2f}"


def _rate(share: float) -> str:
    return f"{100 * share:.4g}%"


def _chance(p: float) -> str:
    return BLANK if math.isnan(p) else f"{max(p, 0.001):.3f}" if p < 0.1 else f"{p:.2f}"
