"""The files and the summary of a what-if."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from foresail.data.periods import period_start, periods_for
from foresail.data.table import Table
from foresail.report import figures
from foresail.report.charts import BLUE, ORANGE, Figure
from foresail.report.headline import Card
from foresail.report.outputs import Outputs
from foresail.report.shell import render
from foresail.report.text import Text, number
from foresail.report.wording import Wording, change, instant, short

_MOST_SERIES = 10


@dataclass(frozen=True)
class WhatIf:
    forecast: pd.DataFrame
    """series, origin, time, step, base, what_if, difference, and the what-if's bounds, mean, quantiles and chances."""
    base: Table
    scenario: Table
    changes: dict[str, pd.Series]
    """For each input that was changed, whether it was in each row of the tables."""
    unseen: tuple[str, ...]
    """The changed inputs that leave the range of the training data."""
    total: str | None
    """The series that is the sum of the others, if one is."""
    trained_until: datetime


def what_if_outputs(result: WhatIf, name: str, version: str, words: Wording) -> Outputs:
    """what_if.html and what_if.csv. Several series are shown by their sum, and by those that move most."""
    schema, rows = result.base.schema, result.forecast
    t, changes, count = words.t, result.changes, rows["series"].nunique()
    whole, target = result.total, words.with_unit(schema.target)
    # Series that end at other times cover other steps, so their sum would jump.
    parts = rows[rows["series"] == whole] if whole else rows[rows["origin"] == rows["origin"].mode().max()]
    summed = parts.groupby("time")[["base", "what_if"]].sum()
    cards = [
        _card(t(f"what_if.{key}"), summed.agg(how), words)
        for key, how in (("mean", "mean"), ("highest", "max"))
    ]
    changed = int(sum(each.sum() for each in changes.values()))
    of = t("what_if.changed_note", count=f"{len(rows) * len(schema.known):,}")
    cards.append(Card(t("what_if.changed"), f"{changed:,}", of))
    warnings = [t("what_if.unseen", name=column) for column in result.unseen]
    warnings += [] if rows["difference"].any() else [t("what_if.unmoved")]
    movers = rows["difference"].abs().groupby(rows["series"]).sum().nlargest(_MOST_SERIES).index
    means = rows.groupby("series")[["base", "what_if"]].mean().loc[movers]
    page = render(
        "what_if.html",
        t,
        t("what_if.title", name=name),
        schema.simulated,
        subtitle=t(
            "what_if.subtitle",
            target=target,
            time=words.moment(parts["origin"].max()),
            span=words.span(rows["step"].max()),
            inputs=", ".join(changes),
        ),
        source=t(
            "what_if.source",
            made=instant(datetime.now(UTC)),
            version=version,
            trained=f"{result.trained_until:%Y-%m-%d}",
            fingerprint=result.base.fingerprint(),
        ),
        warnings=warnings,
        cards=cards,
        total=words.label(whole)
        if whole
        else t("series.total", count=f"{parts['series'].nunique():,}") * (count > 1),
        overall=_beside(summed, target, t),
        movers=[(words.label(series), _fan_chart(result, series, words)) for series in movers],
        series_rows=[_row(short(words.label(series)), pair) for series, pair in means.iterrows()],
        periods=_periods(summed, words),
        inputs=[(column, _input(result, column, changed, t)) for column, changed in changes.items()],
    )
    summary = [f"{card.label}: {card.value} ({card.note})" for card in cards] + warnings
    return Outputs({"what_if.csv": rows, "what_if.html": page}, schema, "\n".join(summary))


def _card(label: str, pair: pd.Series, words: Wording) -> Card:
    note = words.t("what_if.versus", change=change(pair["what_if"], pair["base"]), base=number(pair["base"]))
    return Card(label, words.in_unit(pair["what_if"]), note)


def _row(label: str, pair: pd.Series) -> list[str]:
    return [label, number(pair["base"]), number(pair["what_if"]), change(pair["what_if"], pair["base"])]


def _periods(summed: pd.DataFrame, words: Wording) -> list[list[str]]:
    """Means by the shortest period."""
    period = periods_for(words.spacing, len(summed))[0]
    if period == "horizon":
        return []
    parts = summed.groupby(period_start(summed.index.tz_localize(None).to_numpy(), period))
    return [_row(words.between(part.index[0], part.index[-1]), part.mean()) for _, part in parts]


def _fan_chart(result: WhatIf, series: str, words: Wording) -> Figure:
    ahead = result.forecast[result.forecast["series"] == series].rename(columns={"what_if": "forecast"})
    history = figures.history_before(result.base, ahead)
    figure = figures.fan_chart(history, ahead, words.with_unit(result.base.schema.target), words)
    figure["data"][-1]["name"] = words.t("what_if.scenario")
    base = figures.line(ahead["time"], ahead["base"], words.t("what_if.base"), ORANGE, width=1.5)
    figure["data"].append(base | {"legendrank": 3})
    return figure


def _input(result: WhatIf, column: str, changed: pd.Series, t: Text) -> Figure:
    """Over the times forecast; of several series, the mean of those that were changed."""
    frame, ahead = result.base.frame, result.forecast[["series", "time"]]
    both = frame[["series", "time"]].assign(base=frame[column], what_if=result.scenario.frame[column])
    both = both[both["time"] >= ahead["time"].min()].merge(ahead)
    both = both[both["series"].isin(frame.loc[changed, "series"].unique())]
    return _beside(both.groupby("time")[["base", "what_if"]].mean(), column, t)


def _beside(by_time: pd.DataFrame, title: str, t: Text) -> Figure:
    traces = [
        figures.line(by_time.index, by_time["what_if"], t("what_if.scenario"), BLUE),
        figures.line(by_time.index, by_time["base"], t("what_if.base"), ORANGE, width=1.5),
    ]
    return {"data": traces, "layout": figures.over_time(title, by_time.index)}
