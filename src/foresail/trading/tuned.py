"""What a search leaves for training. Reading it needs neither torch nor Optuna."""

from typing import Literal

from foresail.options import Options
from foresail.search.history import History
from foresail.trading.settings import AgentSettings


class AgentTuning(Options):
    """Each agent's settings after the search, by the name of its design."""

    format: Literal[1] = 1
    agents: dict[str, AgentSettings]
    searches: dict[str, History]
