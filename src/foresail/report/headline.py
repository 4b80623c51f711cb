"""The first screen's answers: the forecast, what changed, how right we have been, and whether naive is beaten."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.evaluation.metrics import PERCENTAGES
from foresail.evaluation.significance import outcome
from foresail.report.accuracy import scores
from foresail.report.brief import Brief
from foresail.report.text import number, percent
from foresail.report.wording import change

_TONES = {"better": "good", "worse": "bad", "unsure": "warn", "none": "warn"}
_MOST_STRETCHES = 4
_SKILL_THROUGHOUT = 0.9


class Card(NamedTuple):
    label: str
    value: str
    note: str
    tone: str = ""


def cards(brief: Brief) -> list[Card]:
    return [*forecast_cards(brief), _change(brief), _record(brief), _trust(brief)]


def forecast_cards(brief: Brief) -> list[Card]:
    """A market is quoted at the first and last step, and anything else by its mean and peak."""
    words, t, ahead = brief.words, brief.words.t, brief.ahead(brief.focus)

    def card(label: str, row: pd.Series, more: str = "") -> Card:
        ranged = t("cards.range", range=words.interval(row["lo80"], row["hi80"]))
        return Card(label, number(row["forecast"]), f"{ranged}\n{more}".strip())

    if words.spacing.keeps_own_rows or brief.horizon == 1:
        ends = ahead[ahead["step"].isin([1, brief.horizon])]
        return [card(t("cards.at", time=words.moment(row["time"])), row) for _, row in ends.iterrows()]
    figures = brief.outlook.aggregates
    whole = figures[(figures["series"] == brief.focus) & (figures["period"] == "horizon")].set_index(
        "statistic"
    )
    total = t("cards.total", total=number(whole.loc["total", "forecast"]))
    return [
        card(t("cards.mean", span=words.span(brief.horizon)), whole.loc["mean"], total),
        card(
            t("cards.peak"),
            whole.loc["peak"],
            t("cards.when", time=words.moment(whole.loc["peak", "peak_time"])),
        ),
    ]


def metric_name(metric: str) -> str:
    name = {"smape": "sMAPE", "r2": "R²"}.get(metric, metric.upper())
    return f"{name} (%)" if metric in PERCENTAGES else name


def baseline_name(brief: Brief) -> str:
    if brief.findings.backtest.recipe.reference == "naive":
        return brief.words.t("cards.last_value")
    return brief.words.t("cards.season_before", span=brief.words.span(brief.scaled.panel.task.season))


def skill_by_step(brief: Brief) -> str:
    """How far ahead the forecast beats naive, in a sentence; empty for a horizon of one step."""
    t, by_step = brief.words.t, brief.findings.backtest.by_step
    keys = [outcome(*pair) for pair in zip(by_step["skill"], by_step["p_value"], strict=True)]
    if len(keys) == 1:
        return ""
    if len(set(keys)) == 1:
        return t("verdict.every_step", verdict=t(f"verdict.{keys[0]}"))
    runs = [
        (key, [step for step, _ in run]) for key, run in groupby(enumerate(keys, 1), lambda pair: pair[1])
    ]
    if len(runs) <= _MOST_STRETCHES:
        return " ".join(
            t(
                "verdict.steps" if len(steps) > 1 else "verdict.step",
                first=steps[0],
                last=steps[-1],
                verdict=t(f"verdict.{key}"),
            )
            for key, steps in runs
        )
    better = [step for step, key in enumerate(keys, 1) if key == "better"]
    sentences = [t("verdict.counts", lower=(by_step["skill"] > 0).sum(), count=len(keys))]
    if better:
        sentences.append(t("verdict.counts_better", better=len(better)))
    if "worse" in keys:
        sentences.append(t("verdict.counts_worse", worse=keys.count("worse")))
    if better and better[-1] < _SKILL_THROUGHOUT * len(keys):
        sentences.append(t("verdict.beyond", span=brief.words.span(better[-1])))
    return " ".join(sentences)


def _change(brief: Brief) -> Card:
    """Against the last forecast at the times that both cover, or else against the latest actuals."""
    t, words = brief.words.t, brief.words
    ahead, previous = brief.ahead(brief.focus).set_index("time")["forecast"], brief.previous(brief.focus)
    shared = ahead[ahead.index.isin(previous.index)]
    if len(shared):
        note = t("cards.revised_note", span=words.span(len(shared)))
        return Card(t("cards.revised"), change(shared.mean(), previous[shared.index].mean()), note)
    actual = brief.history(brief.focus)["actual"]
    earlier = t("cards.first")
    if len(previous):
        earlier = t("cards.previous_period", change=change(ahead.mean(), previous.mean()))
    if words.spacing.keeps_own_rows or brief.horizon == 1:
        label = t("cards.from_last", value=number(actual.iloc[-1]))
        return Card(label, change(ahead.iloc[-1], actual.iloc[-1]), earlier)
    # Series by series, so that one which is new or has a gap does not pass for growth of the total.
    history = brief.outlook.history
    recent = history[history["series"].isin(brief.members(brief.focus))].groupby("series").tail(brief.horizon)
    level = recent.groupby("series")["actual"].mean().sum()
    span = words.span(min(len(actual), brief.horizon))
    return Card(t("cards.from_recent", span=span), change(ahead.mean(), level), earlier)


def _record(brief: Brief) -> Card:
    """In percent whatever the study's metric, because that is what a reader can judge."""
    t, metric = brief.words.t, brief.scaled.panel.task.metric
    shown = metric if metric in PERCENTAGES else "wape"
    note = t("cards.inside", share=percent(brief.score["coverage80"], 0))
    if len(brief.scored):
        issued = scores(brief.scored, pd.Series(0, brief.scored.index)).iloc[0]
        note += "\n" + t(
            "cards.issued", error=percent(issued["error"]), share=percent(issued["coverage80"], 0)
        )
    label = "cards.record" if len(brief.sizes) == 1 else "cards.record_many"
    return Card(t(label, metric=metric_name(shown).removesuffix(" (%)")), percent(brief.score[shown]), note)


def _trust(brief: Brief) -> Card:
    t, skill = brief.words.t, np.nan_to_num(brief.score["skill"])
    key = "same" if abs(skill) < 0.05 else "less" if skill > 0 else "more"
    note = t(f"cards.{key}_error", share=percent(abs(skill)), naive=baseline_name(brief))
    return Card(t("cards.trust"), t(f"verdict.{brief.verdict}_title"), note, _TONES[brief.verdict])
