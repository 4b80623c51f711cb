"""The words and number formats of every page, in English or Korean."""

import math
from dataclasses import dataclass
from datetime import datetime

from foresail.messages import Language, Message, read_strings

BLANK = "–"


def strings() -> dict[str, dict[str, str]]:
    """Every `FILE.key` in the package's strings folder, by language. A new page brings its own file."""
    return read_strings("foresail.report")


@dataclass(frozen=True)
class Text:
    """`Text("ko")("shell.checks")` is the `checks` entry of strings/shell.toml, with its {fields} filled in."""

    language: Language = "en"

    def __call__(self, key: str, /, **fields: object) -> str:
        return strings()[key][self.language].format(**fields)

    def say(self, message: object) -> str:
        """An alert, check, note or decision in this language."""
        return message.say(self.language) if isinstance(message, Message) else str(message)


def number(value: float, digits: int = 4, signed: bool = False) -> str:
    """At least `digits` significant figures, with thousands marked and no exponent for everyday sizes."""
    if not math.isfinite(value):
        return BLANK
    sign = "+" if signed and value else ""
    if value and not 1e-6 <= abs(value) < 1e18:
        return f"{value:{sign}.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value + 0.0:{sign},.{decimals}f}"


def percent(value: float, decimals: int = 1, signed: bool = False) -> str:
    """`value` is already in percent."""
    if not math.isfinite(value):
        return BLANK
    rounded = round(value, decimals) + 0.0  # never "-0.0%"
    return f"{rounded:{'+' if signed and rounded else ''},.{decimals}f}%"


def with_zone(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M %Z}"
