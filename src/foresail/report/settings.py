"""The `report` block of a study."""

from foresail.options import Options
from foresail.report.text import Language


class ReportSettings(Options):
    language: Language = "en"
