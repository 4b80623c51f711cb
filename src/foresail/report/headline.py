"""The first screen's answers: the forecast, what changed, how right we have been, and whether naive is beaten."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from foresail.data.horizon import parse_span
from foresail.evaluation.metrics import PERCENTAGES
from foresail.evaluation.significance import outcome
from foresail.report.accuracy import scores
from foresail.report.findings import Findings
from foresail.report.text import number, percent
from foresail.report.wording import change, instant

_TONES = {"better": "good", "worse": "bad", "unsure": "warn", "none": "warn"}
_MOST_STRETCHES = 4
_SKILL_THROUGHOUT = 0.9


class Card(NamedTuple):
    label: str
    value: str
    note: str
    tone: str = ""


def cards(findings: Findings) -> list[Card]:
    return [*forecast_cards(findings), _change(findings), _record(findings), _trust(findings)]


def forecast_cards(findings: Findings) -> list[Card]:
    """A market is quoted at the first and last step or month, and anything else by its mean and peak."""
    words, t, ahead = findings.words, findings.words.t, findings.ahead(findings.focus)

    def card(label: str, row: pd.Series, more: str = "") -> Card:
        ranged = t("cards.range", range=words.interval(row["lo80"], row["hi80"]))
        moved = pd.notna(row.get("final")) and row["final"] != row["forecast"]
        final = t("cards.final", value=number(row["final"])) if moved else ""
        return Card(label, words.in_unit(row["forecast"]), "\n".join(filter(None, (ranged, more, final))))

    span, months = (
        findings.panel.task.span,
        findings.periods(findings.focus).query("period == 'month' and statistic == 'mean' and not partial"),
    )
    if words.spacing.keeps_own_rows and span and parse_span(span)[0] and len(months):
        ends = months.iloc[sorted({0, len(months) - 1})]
        return [card(t("cards.month", month=f"{row['start']:%Y-%m}"), row) for _, row in ends.iterrows()]

    if not has_peak(findings):
        ends = ahead.iloc[sorted({0, len(ahead) - 1})]
        return [card(t("cards.at", time=words.moment(row["time"])), row) for _, row in ends.iterrows()]
    whole = findings.periods(findings.focus).query("period == 'horizon'").set_index("statistic")
    total = t("cards.total", total=number(whole.loc["total", "forecast"]))
    return [
        card(t("cards.mean", span=words.span(findings.horizon)), whole.loc["mean"], total),
        card(
            t("cards.peak", span=words.span(findings.horizon)),
            whole.loc["peak"],
            t("cards.when", time=words.moment(whole.loc["peak", "peak_time"])),
        ),
    ]


def has_peak(findings: Findings) -> bool:
    """Whether the first screen gives one."""
    return findings.horizon > 1 and not findings.words.spacing.keeps_own_rows


def override_record(findings: Findings) -> str:
    """Whether the overrides have helped, in a sentence; empty until the actual of one has come."""
    figures = findings.status.figures
    if "overrides" not in figures:
        return ""
    ours, models = figures["override_mae"], figures["model_mae"]
    key = "overrides.helped" if ours < models else "overrides.hurt"
    return findings.words.t(
        key, count=f"{figures['overrides']:,.0f}", ours=number(ours), model=number(models)
    )


def ended_note(findings: Findings) -> str:
    ended = [findings.label(name) for name in findings.table.ended]
    names = ", ".join(ended[:5]) + ", …" * (len(ended) > 5)
    return findings.words.t("series.ended", count=f"{len(ended):,}", names=names) if ended else ""


def metric_name(metric: str) -> str:
    name = {"smape": "sMAPE", "r2": "R²"}.get(metric, metric.upper())
    return f"{name} (%)" if metric in PERCENTAGES else name


def baseline_name(findings: Findings) -> str:
    if findings.backtest.ensemble.reference == "naive":
        return findings.words.t("cards.last_value")
    return findings.words.t("cards.season_before", span=findings.words.span(findings.panel.task.season))


def skill_by_step(findings: Findings) -> str:
    """How far ahead the forecast beats naive, in a sentence; empty for a horizon of one step."""
    t, by_step = findings.words.t, findings.backtest.by_step
    keys = [outcome(*pair) for pair in zip(by_step["skill"], by_step["p_value"], strict=True)]
    if len(keys) == 1:
        return ""
    if len(set(keys)) == 1:
        return t("verdict.every_step", verdict=t(f"verdict.{keys[0]}"))
    runs = [
        (key, [step for step, _ in run])
        for key, run in groupby(zip(by_step["step"], keys, strict=True), lambda pair: pair[1])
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
    better = [step for step, key in zip(by_step["step"], keys, strict=True) if key == "better"]
    sentences = [t("verdict.counts", lower=(by_step["skill"] > 0).sum(), count=len(keys))]
    if better:
        sentences.append(t("verdict.counts_better", better=len(better)))
    if "worse" in keys:
        sentences.append(t("verdict.counts_worse", worse=keys.count("worse")))
    if better and better[-1] < _SKILL_THROUGHOUT * by_step["step"].max():
        sentences.append(t("verdict.beyond", span=findings.words.span(better[-1])))
    return " ".join(sentences)


def _change(findings: Findings) -> Card:
    """Against what was issued last, at the times that both cover, or else against the latest actuals."""
    t, words, focus = findings.words.t, findings.words, findings.focus
    final, previous = (findings.issued(focus, rows) for rows in (findings.forecast, findings.status.previous))
    moved, since = _revision(final, previous), ""
    if moved:
        origin = words.moment(findings.status.previous["origin"].max())
        shared = words.span(len(final.index.intersection(previous.index)))
        since = t("cards.revised_note", time=origin, span=shared)
    overridden = [t("cards.with_overrides")] * ("final" in findings.forecast)
    if findings.replaced and (reissued := _revision(final, findings.issued(focus, findings.previous))):
        stamp = findings.replaced.stamp
        notes = [t("cards.reissued_note", version=stamp.version, time=instant(stamp.issued))]
        notes += [t("cards.also_revised", change=moved, time=origin)] if moved else []
        return Card(t("cards.reissued"), reissued, "\n".join(notes + overridden))
    if moved:
        return Card(t("cards.revised"), moved, "\n".join([since, *overridden]))
    ahead = findings.ahead(focus)["forecast"]
    actual = findings.history(findings.focus)["actual"].dropna()
    earlier = ""
    if len(previous):
        earlier = t("cards.previous_period", change=change(final.mean(), previous.mean()))
    if not has_peak(findings) and len(actual):
        label = t("cards.from_last", value=number(actual.iloc[-1]))
        return Card(label, change(ahead.iloc[-1], actual.iloc[-1]), earlier or t("cards.from_last_note"))
    span = words.span(min(len(actual), findings.horizon) or findings.horizon)
    return Card(
        t("cards.from_recent", span=span),
        change(ahead.mean(), findings.recent_level(findings.focus)),
        earlier or t("cards.from_recent_note"),
    )


def _revision(new: pd.Series, old: pd.Series) -> str:
    """The change over the times that both cover; empty if there are none."""
    shared = new.index.intersection(old.index)
    return change(new[shared].mean(), old[shared].mean()) if len(shared) else ""


def _record(findings: Findings) -> Card:
    """In percent whatever the study's metric, because that is what a reader can judge."""
    t, metric = findings.words.t, findings.panel.task.metric
    shown = metric if metric in PERCENTAGES else "wape"
    note = t("cards.inside", share=percent(findings.score["coverage80"], 0))
    if len(findings.status.scored):
        issued = scores(findings.status.scored, pd.Series(0, findings.status.scored.index)).iloc[0]
        note += "\n" + t(
            "cards.issued", error=percent(issued["error"]), share=percent(issued["coverage80"], 0)
        )
    label = "cards.record" if len(findings.sizes) == 1 else "cards.record_many"
    return Card(
        t(label, metric=metric_name(shown).removesuffix(" (%)")), percent(findings.score[shown]), note
    )


def _trust(findings: Findings) -> Card:
    t, skill = findings.words.t, np.nan_to_num(findings.score["skill"])
    key = "same" if abs(skill) < 0.05 else "less" if skill > 0 else "more"
    note = t(f"cards.{key}_error", share=percent(abs(skill)), naive=baseline_name(findings))
    return Card(t("cards.trust"), t(f"verdict.{findings.verdict}_title"), note, _TONES[findings.verdict])
