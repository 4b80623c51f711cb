"""A workflow is its steps in order, each with the name or names of what it makes.

A step's arguments name what it reads, and `study` is the study's settings. An argument with a default is read
only in a workflow that makes it. A step with nothing to do returns None, and those that need its result are skipped.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Steps = dict[Callable[..., Any], str | list[str]]


def inputs_of(step: Callable[..., Any], steps: Steps) -> list[str]:
    made = {name for names in steps.values() for name in ([names] if isinstance(names, str) else names)}
    arguments = inspect.signature(step).parameters
    return [name for name, each in arguments.items() if each.default is each.empty or name in made]


def skippable(step: Callable[..., Any]) -> Callable[..., Any]:
    """`step`, taking keywords, and giving None without running if an argument that has no default is None."""
    needed = inputs_of(step, {})

    @wraps(step)
    def run(**inputs: Any) -> Any:
        return None if any(inputs[name] is None for name in needed) else step(**inputs)

    return run


def run_steps(steps: Steps, **given: Any) -> dict[str, Any]:
    """Run all of `steps` in memory. Returns what was given and what was made, by name."""
    for step, names in steps.items():
        made = step(**{name: given[name] for name in inputs_of(step, steps)})
        given |= {names: made} if isinstance(names, str) else dict(zip(names, made, strict=True))
    return given
