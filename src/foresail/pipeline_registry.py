"""The pipelines of the studies in conf/, for commands that create no context, such as `kedro registry list`."""

from pathlib import Path

from kedro.pipeline import Pipeline
from kedro.utils import find_kedro_project

from foresail.pipelines.config import StudyLoader
from foresail.pipelines.wiring import pipelines_of


def register_pipelines() -> dict[str, Pipeline]:
    return pipelines_of(StudyLoader(str((find_kedro_project(Path.cwd()) or Path.cwd()) / "conf")).studies)
