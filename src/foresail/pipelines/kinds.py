"""Where each kind of study finds its pipelines and its MLflow records. Modules are imported only when needed."""

import importlib
from types import ModuleType

from foresail.study import BaseStudy


def module_of(study: BaseStudy, part: str) -> ModuleType:
    """`part` is "pipeline", which has `create_pipelines(name)`, or "records", which has `record(...)`."""
    return importlib.import_module(f"foresail.pipelines.{study.kind}.{part}")
