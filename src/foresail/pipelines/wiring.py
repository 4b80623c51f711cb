"""Turning studies and their steps into pipelines."""

import importlib
from collections.abc import Mapping
from types import ModuleType

from kedro.pipeline import Node, Pipeline

from foresail.study import BaseStudy
from foresail.workflows.steps import Steps, inputs_of, skippable


def pipelines_of(studies: Mapping[str, BaseStudy]) -> dict[str, Pipeline]:
    """The default pipeline is that of the first study by name."""
    pipelines: dict[str, Pipeline] = {}
    for name, study in studies.items():
        pipelines |= module_of(study, "pipeline").create_pipelines(name)
    return pipelines | {"__default__": pipelines[min(studies)]}


def module_of(study: BaseStudy, part: str) -> ModuleType:
    """Imported only when needed: "pipeline" has `create_pipelines(name)`, and "records" has `record(...)`."""
    return importlib.import_module(f"foresail.pipelines.{study.kind}.{part}")


def wire(study: str, steps: Steps) -> Pipeline:
    """A node `STUDY.step` for each step, on the datasets `STUDY.name`.

    An argument `credentials` receives Kedro's credentials, which are never stored or logged.
    """
    nodes = []
    for step, made in steps.items():
        inputs = {
            name: f"params:{study}" if name == "study" else f"{study}.{name}"
            for name in inputs_of(step, steps)
        }
        outputs = f"{study}.{made}" if isinstance(made, str) else [f"{study}.{name}" for name in made]
        confirms = inputs.get("unreported")  # Kedro confirms a dataset once the node's outputs are saved
        nodes.append(
            Node(skippable(step), inputs, outputs, name=step.__name__, namespace=study, confirms=confirms)
        )
    return Pipeline(nodes)
