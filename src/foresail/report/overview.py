"""Every study of a folder at a glance, as a page and as lines for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

import pandas as pd
from rich.cells import cell_len, set_cell_size

from foresail.data.times import spell
from foresail.monitoring.score import Score
from foresail.monitoring.status import Alert
from foresail.report.shell import render
from foresail.report.text import BLANK, Text, with_zone

_COLUMNS = ("study", "state", "newest", "champion", "score", "last_run", "next_run")
_STATES = ("unreadable", "failed", "never_run", "overdue", "stale")
"""The kinds of concern that are named. The others are counted."""
_OLD_DAYS = 30


@dataclass(frozen=True)
class Standing:
    """Where one study stands. It needs attention if it has `concerns`."""

    name: str
    concerns: tuple[Alert, ...] = ()
    running: bool = False
    simulated: bool = False
    has_report: bool = False
    newest: pd.Timestamp | None = None
    champion: str | None = None
    score: Score | None = None
    last_run: datetime | None = None
    next_run: datetime | None = None

    @property
    def link(self) -> str:
        return f"{quote(self.name)}/report.html"


@dataclass(frozen=True)
class Overview:
    standings: Sequence[Standing]
    now: datetime
    t: Text

    @property
    def troubled(self) -> list[Standing]:
        return [each for each in self.standings if each.concerns]

    @property
    def verdict(self) -> str:
        key = "overview.some" if self.troubled else "overview.none"
        return self.t(key, count=len(self.troubled), total=len(self.standings))

    @property
    def footnote(self) -> str:
        """Why old data can be in order; empty unless a study that needs no attention has some."""
        ages = (self._age(each.newest) for each in self.standings if each.newest and not each.concerns)
        return self.t("overview.old_data") if any(days > _OLD_DAYS for days in ages) else ""

    @property
    def header(self) -> list[str]:
        return [self.t(f"overview.{column}") for column in _COLUMNS]

    def cells(self, study: Standing) -> list[str]:
        t = self.t
        unscored = t("overview.not_scored") if study.champion else BLANK
        return [
            t("overview.simulated", name=study.name) if study.simulated else study.name,
            self._state(study),
            self._aged(study.newest) if study.newest else BLANK,
            t.say(study.champion or BLANK),
            t.say(study.score.brief) if study.score else unscored,
            *(with_zone(time) if time else BLANK for time in (study.last_run, study.next_run)),
        ]

    def html(self) -> str:
        simulated = all(each.simulated for each in self.standings)
        title, made = self.t("overview.title"), with_zone(self.now)
        return render("overview.html", self.t, title, simulated, still=True, overview=self, made=made)

    def table(self) -> str:
        """Padded by width on the screen, where a Korean letter takes two cells."""
        rows = [self.header, *map(self.cells, self.standings)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        table = "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
        return f"{table}\n\n{self.footnote}" if self.footnote else table

    def concerns(self) -> str:
        said = (
            f"{each.name}: {self.t.say(alert.message)}" for each in self.troubled for alert in each.concerns
        )
        return "\n".join([self.verdict, *said])

    def _state(self, study: Standing) -> str:
        kinds = [each.kind for each in study.concerns]
        words = [self.t("overview.running")] * study.running
        words += [self.t(f"overview.{kind}") for kind in _STATES if kind in kinds]
        if count := sum(kind not in _STATES for kind in kinds):
            words.append(self.t("overview.alerts", count=count))
        return ", ".join(words) or self.t("overview.ok")

    def _age(self, newest: pd.Timestamp) -> int:
        return (self.now.astimezone(newest.tzinfo).date() - newest.date()).days

    def _aged(self, newest: pd.Timestamp) -> str:
        days = self._age(newest)
        return self.t("overview.aged", time=spell(newest), days=days) if days > 0 else spell(newest)
