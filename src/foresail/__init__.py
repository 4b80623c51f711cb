"""Foresail: forecasts that are tested without leaks, tracked in MLflow and kept fresh."""

import os

__version__ = "0.1.0"

# Kedro, MLflow and Great Expectations send telemetry unless these are set before they are imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
