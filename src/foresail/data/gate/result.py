"""What the data gate found, in a form that can be stored as JSON."""

from dataclasses import dataclass
from typing import Literal

from foresail.data.gate.settings import Severity
from foresail.errors import ForesailError
from foresail.messages import Message, Worded
from foresail.options import Options

_MOST_SHOWN = 5
_MATERIAL, _NOTABLE = 0.05, 0.02


def severity_of(volume: float, count: float) -> Severity:
    """What follows from a fault in such shares of a panel's volume and of its series."""
    share = max(volume, count / 2)
    return "stop" if share > _MATERIAL else "alert" if share > _NOTABLE else "note"


@dataclass(frozen=True)
class Measure:
    """A figure that the suite expects to be at most `limit`, and the sentence that describes it."""

    name: str
    column: str
    value: float
    limit: float
    message: Message
    severity: Severity = "stop"


class Check(Worded):
    """One check of one column, or of the table. `severity` is what follows if it has not passed."""

    name: str
    column: str | None = None
    passed: bool
    severity: Severity = "stop"


class GateResult(Options):
    """Every check that was made, passed or not."""

    format: Literal[1] = 1
    checks: tuple[Check, ...] = ()

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that stop the run."""
        return self._failed("stop")

    @property
    def alerts(self) -> tuple[Check, ...]:
        """The checks that someone should hear of while the run goes on, such as a sustained shift."""
        return self._failed("alert")

    @property
    def notes(self) -> tuple[Check, ...]:
        """The checks that earn a line in the report and no more, such as one odd series among many."""
        return self._failed("note")

    def raise_if_failed(self) -> None:
        messages: list[str] = [check.message for check in self.failures]
        if len(messages) > _MOST_SHOWN:
            messages[_MOST_SHOWN:] = [f"And {len(messages) - _MOST_SHOWN} more."]
        if messages:
            raise ForesailError("\n- ".join(["The data gate stopped the run:", *messages]))

    def _failed(self, severity: Severity) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.passed and check.severity == severity)
