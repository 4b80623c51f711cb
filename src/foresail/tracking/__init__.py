"""The MLflow store, runs, registry and model wrapper."""
