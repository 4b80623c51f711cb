"""The order of a trading study's nodes."""

from kedro.pipeline import Pipeline

from foresail.pipelines.trading import nodes
from foresail.pipelines.wiring import wire
from foresail.workflows.steps import Steps


def create_pipelines(study: str) -> dict[str, Pipeline]:
    steps: Steps = {
        nodes.ingest: "table",
        nodes.validate: "checks",
        nodes.split: "folds",
        nodes.scale: "scalers",
        nodes.tune: "agent_tuning",
        nodes.train: "ledgers",
        nodes.evaluate: "scores",
        nodes.fit: "agent",
        nodes.report: "outputs",
    }
    return {study: wire(study, steps), f"{study}.paper": wire(study, {nodes.paper: "outputs"})}
