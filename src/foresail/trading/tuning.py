"""Searching each agent's settings on the validation stretch."""

import math
from functools import partial
from pathlib import Path

from foresail.errors import ForesailError, suggest
from foresail.parallel import Workers
from foresail.search.optimise import Problem, optimise
from foresail.search.settings import Dimension, Space
from foresail.search.spaces import check_space, settings_at
from foresail.trading.course import Course
from foresail.trading.market import follow
from foresail.trading.performance import YEAR
from foresail.trading.settings import AgentSettings, Design, TradingSettings
from foresail.trading.tuned import AgentTuning
from foresail.trading.walk_forward import Term

_SPACE = {
    "weight_decay": Dimension(low=0.25, high=4.0, log=True),
    "learning_rate": Dimension(low=0.004, high=0.025, log=True),
    "window": Dimension(values=(10, 20, 40)),
}


def tune_agents(
    course: Course, seed: int, workers: Workers, fingerprint: str, folder: Path | None = None
) -> AgentTuning:
    """With a `folder`, an interrupted search of the data with this `fingerprint` resumes."""
    settings, searches = course.settings, {}
    spaces = _spaces(settings)
    if settings.search.method != "none":
        fold = course.folds.all[course.folds.numbers("validation")[0]]
        identity = f"{fingerprint} {fold} {settings.model_dump_json(include={'costs', 'capital'})}"
        problems = {
            design.name: Problem(
                settings.agent,
                spaces[design.name],
                partial(_validation_growth, design, seed),
                folds=1,
                metric="growth",
                maximise=True,
                identity=f"{design.name} {identity}",
            )
            for design in settings.designs
            if spaces[design.name]
        }
        with workers.sharing(course) as crew:
            searches = optimise(problems, crew, settings.search, seed, folder=folder)
    agents = {
        name: settings_at(settings.agent, searches[name].best_point) if name in searches else settings.agent
        for name in spaces
    }
    return AgentTuning(agents=agents, searches=searches)


def _spaces(settings: TradingSettings) -> dict[str, Space]:
    """An agent's own space, or that given for `agent`, or the default less whatever the study sets."""
    given, names = settings.search.space, [design.name for design in settings.designs]
    for name, space in given.items():
        if name not in ("agent", *names):
            raise ForesailError(f"search.space: '{name}' is not an agent. {suggest(name, ['agent', *names])}")
        check_space(settings.agent, space, settings.search, f"search.space.{name}")
    default = {name: each for name, each in _SPACE.items() if name not in settings.agent.model_fields_set}
    return {name: given.get(name, given.get("agent", default)) for name in names}


def _validation_growth(
    design: Design, seed: int, course: Course, settings: AgentSettings, fold: int
) -> float:
    """The yearly change in log equity, in percent."""
    term = Term(course, course.folds.numbers("validation")[fold], seed)
    ledger = follow(term.policy(term.train(design, settings)[0]), term.market())
    return 100 * math.log(ledger["equity"].iloc[-1] / course.settings.capital) * YEAR / len(ledger)
