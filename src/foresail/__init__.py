"""Foresail: forecasts that are tested without leaks, tracked in MLflow and kept fresh."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foresail.api import aggregates, backtest, fit, forecast, load_champion, plot, read, what_if

__all__ = ["aggregates", "backtest", "fit", "forecast", "load_champion", "plot", "read", "what_if"]
__version__ = "0.3.0.dev0"

# Kedro, MLflow and Great Expectations send telemetry unless these are set before they are imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'foresail' has no attribute '{name}'")
    return getattr(importlib.import_module("foresail.api"), name)
