"""The `report` block of a study."""

from typing import Literal

from foresail.options import Options


class ReportSettings(Options):
    language: Literal["en", "ko"] = "en"
