"""The `data` block of a study."""

from typing import Literal

from foresail.data.gate.settings import GateSettings
from foresail.options import Many, Options, Text


class DataSettings(Options):
    """Where a study's data is and what its columns mean."""

    path: Many[Text]
    time: Text | None = None
    target: Text | None = None
    series: Text | None = None
    past: Many[Text] = ()
    known: Many[Text] = ()
    holidays: Text | None = None
    extra_holidays: Many[str] = ()
    timezone: Text | None = None
    stamps: Literal["start", "end"] = "start"
    start: str | None = None
    end: str | None = None
    simulated: bool = False
    gate: GateSettings = GateSettings()
