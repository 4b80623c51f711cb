"""The order of a forecasting study's nodes."""

from kedro.pipeline import Pipeline

from foresail.pipelines.forecasting import nodes, tuning
from foresail.pipelines.wiring import wire


def create_pipelines(study: str) -> dict[str, Pipeline]:
    steps = {
        nodes.ingest: "table",
        nodes.validate: "checks",
        nodes.split: "plan",
        nodes.scale: "scalers",
        nodes.window: "windows",
        tuning.tune: "tuning",
        nodes.train: "predictions",
        nodes.evaluate: "backtest",
        nodes.fit: "forecaster",
        nodes.register: "champion",
        nodes.forecast: "forecasts",
        nodes.report: "outputs",
    }
    return {study: wire(study, steps)}  # type: ignore[arg-type]
