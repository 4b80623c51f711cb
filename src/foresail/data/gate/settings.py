"""The `data.gate` block of a study."""

from foresail.options import Options


class GateSettings(Options):
    """What the data gate lets through, and the user's own expectations."""
