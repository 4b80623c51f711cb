"""How the issued forecasts are faring, for the report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from foresail.messages import Message, Worded
from foresail.options import Options


class Alert(Worded):
    kind: str


class _Words(Options):
    format: Literal[1] = 1
    version: str
    alerts: tuple[Alert, ...]
    decision: Message | None
    figures: dict[str, float]


@dataclass(frozen=True)
class Status:
    version: str
    """Of the model that made this forecast."""
    previous: pd.DataFrame
    """The forecast issued from the origin before this one, with the columns of forecast.csv; empty if none was."""
    scored: pd.DataFrame
    """Issued forecasts whose actuals have arrived, with the columns of backtest.csv and `version`."""
    alerts: tuple[Alert, ...] = ()
    decision: Message | None = None
    """What the promotion gate did in this run, in a sentence."""
    figures: dict[str, float] = field(default_factory=dict)
    """The live error, bias and coverage that the alerts were judged on."""

    def save(self, folder: Path) -> None:
        words = _Words(version=self.version, alerts=self.alerts, decision=self.decision, figures=self.figures)
        (folder / "status.json").write_text(words.model_dump_json(), encoding="utf-8")
        self.previous.to_parquet(folder / "previous.parquet")
        self.scored.to_parquet(folder / "scored.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Status":
        words = _Words.model_validate_json((folder / "status.json").read_bytes())
        previous, scored = (pd.read_parquet(folder / f"{name}.parquet") for name in ("previous", "scored"))
        return cls(words.version, previous, scored, words.alerts, words.decision, words.figures)
