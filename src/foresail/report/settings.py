"""The `report` block of a study."""

from foresail.messages import Language
from foresail.options import Options


class ReportSettings(Options):
    language: Language = "en"
