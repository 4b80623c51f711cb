"""Searching each agent's settings on the validation stretch."""

from functools import partial
from pathlib import Path
from typing import Literal

from foresail.execution.workers import Workers
from foresail.options import Options
from foresail.search.history import History
from foresail.search.problem import Problem
from foresail.search.spaces import settings_at
from foresail.trading.folds import Experiment
from foresail.trading.settings import AgentSettings


class AgentTuning(Options):
    """Each agent's settings after the search, by the name of its design."""

    format: Literal[1] = 1
    agents: dict[str, AgentSettings]
    searches: dict[str, History]


def tune_agents(
    experiment: Experiment, seed: int, workers: Workers, fingerprint: str, folder: Path | None = None
) -> AgentTuning:
    """With a `folder`, an interrupted search of the data with this `fingerprint` resumes."""
    settings, spaces = experiment.settings, experiment.settings.spaces()
    agents = {design.name: settings.agent for design in settings.designs}
    if not spaces:
        return AgentTuning(agents=agents, searches={})
    from foresail.search.optimise import optimise  # only a search needs Optuna and torch here
    from foresail.trading.walk_forward import validation_growth

    fold = experiment.folds.all[experiment.folds.numbers("validation")[0]]
    identity = f"{fingerprint} {fold} {settings.model_dump_json(include={'costs', 'capital'})}"
    problems = {
        design.name: Problem(
            settings.agent,
            spaces[design.name],
            partial(validation_growth, design, seed),
            metric="growth",
            maximise=True,
            identity=f"{design.name} {identity}",
        )
        for design in settings.designs
        if design.name in spaces
    }
    with workers.sharing(experiment) as pool:
        searches = optimise(problems, pool, settings.search, seed, folder)
    tuned = {name: settings_at(settings.agent, each.best_point) for name, each in searches.items()}
    return AgentTuning(agents=agents | tuned, searches=searches)
