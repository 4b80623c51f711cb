"""Turning functions into a study's pipeline."""

import inspect
from collections.abc import Callable

from kedro.pipeline import Node, Pipeline

Steps = dict[Callable, str | list[str]]


def wire(study: str, steps: Steps) -> Pipeline:
    """A node `STUDY.function` for each function, writing the dataset or datasets beside it.

    A function's arguments name the datasets that it reads, and `study` is the study's settings. An
    argument `credentials` receives Kedro's credentials, which are never stored or logged.
    """
    nodes = []
    for function, outputs in steps.items():
        arguments = inspect.signature(function).parameters
        inputs = [f"params:{study}" if name == "study" else f"{study}.{name}" for name in arguments]
        named = f"{study}.{outputs}" if isinstance(outputs, str) else [f"{study}.{name}" for name in outputs]
        nodes.append(Node(function, inputs, named, name=function.__name__, namespace=study))
    return Pipeline(nodes)
