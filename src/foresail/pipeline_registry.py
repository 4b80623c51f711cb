"""Each study in the configuration becomes pipelines."""

from pathlib import Path

from kedro.pipeline import Pipeline
from kedro.utils import find_kedro_project

from foresail.hooks import STUDY_HOOKS
from foresail.pipelines.config import StudyLoader
from foresail.pipelines.kinds import module_of


def register_pipelines() -> dict[str, Pipeline]:
    """The default pipeline is that of the first study by name."""
    # `kedro registry list` creates no context, so the hooks have seen no studies.
    studies = (
        STUDY_HOOKS.studies
        or StudyLoader(str((find_kedro_project(Path.cwd()) or Path.cwd()) / "conf")).studies
    )
    pipelines: dict[str, Pipeline] = {}
    for name, study in studies.items():
        pipelines |= module_of(study, "pipeline").create_pipelines(name)
    return pipelines | {"__default__": pipelines[min(studies)]}
