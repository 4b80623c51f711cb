"""Kedro's project settings."""

import warnings

from foresail.pipelines import hooks
from foresail.pipelines.config import StudyLoader
from foresail.pipelines.datasets import StudyCatalog
from foresail.pipelines.session import StudySession
from foresail.pipelines.tracking import TrackingHooks
from foresail.startup import prepare_process

# Kedro calls these from the last to the first, and then those marked `trylast` from the first to the last.
HOOKS = (
    hooks.ConsoleHooks(),
    hooks.ProvenanceHooks(),
    TrackingHooks(),
    hooks.SetupHooks(),
    hooks.LockHooks(),
    hooks.AlertHooks(),
)
DATA_CATALOG_CLASS = StudyCatalog
SESSION_CLASS = StudySession
CONFIG_LOADER_CLASS = StudyLoader
CONFIG_LOADER_ARGS: dict[str, str] = {}
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)

warnings.filterwarnings("ignore", message="Option '--pipeline' is deprecated")
prepare_process()
