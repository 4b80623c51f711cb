"""What a statistical check hands to the suite."""

from dataclasses import dataclass

from foresail.data.gate.settings import Severity


@dataclass(frozen=True)
class Measure:
    """A figure that the suite expects to be at most `limit`, and the sentence that describes it."""

    name: str
    column: str
    value: float
    limit: float
    message: str
    severity: Severity = "stop"
