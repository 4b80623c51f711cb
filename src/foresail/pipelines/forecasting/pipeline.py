"""The order of a forecasting study's nodes."""

from kedro.pipeline import Pipeline

from foresail.pipelines.forecasting import issuing, nodes, retraining
from foresail.pipelines.wiring import Steps, wire


def create_pipelines(study: str) -> dict[str, Pipeline]:
    reading: Steps = {nodes.ingest: "table", nodes.validate: "checks"}
    whole: Steps = {
        nodes.split: "plan",
        nodes.scale: "scalers",
        nodes.window: "windows",
        nodes.tune: "tuning",
        nodes.train: "predictions",
        nodes.evaluate: "backtest",
        nodes.fit: "forecaster",
        retraining.judge: "decision",
        retraining.register: "champion",
        issuing.forecast: "forecasts",
        issuing.monitor: ["issue", "status"],
        issuing.report: "outputs",
    }
    forecast: Steps = {
        issuing.forecast: "forecasts",
        issuing.monitor_forecast: ["issue", "status"],
        issuing.report_forecast: "outputs",
    }
    retrain: Steps = {
        retraining.challenge: "challenger",
        retraining.judge_challenger: "decision",
        retraining.register_challenger: "champion",
        issuing.forecast: "forecasts",
        issuing.monitor: ["issue", "status"],
        issuing.report_retraining: "outputs",
    }
    return {
        study: wire(study, reading | whole),
        f"{study}.forecast": wire(study, reading | forecast),
        f"{study}.retrain": wire(study, reading | retrain),
    }
