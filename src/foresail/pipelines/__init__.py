"""Kedro wiring: configuration, datasets, and thin nodes."""
