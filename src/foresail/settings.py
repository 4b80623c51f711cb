"""Kedro's project settings."""

import warnings

from foresail.hooks import STUDY_HOOKS
from foresail.pipelines.config import StudyLoader
from foresail.session import StudySession
from foresail.startup import relax_garbage_collection

HOOKS = (STUDY_HOOKS,)
SESSION_CLASS = StudySession
CONFIG_LOADER_CLASS = StudyLoader
CONFIG_LOADER_ARGS: dict[str, str] = {}
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)

warnings.filterwarnings("ignore", message="Option '--pipeline' is deprecated")
relax_garbage_collection()
