"""A forecasting study's pipelines."""

from kedro.pipeline import Pipeline

from foresail.pipelines.wiring import wire
from foresail.workflows.forecast import FORECASTING
from foresail.workflows.retrain import ASSESSING, PROMOTING
from foresail.workflows.train import READING, TRAINING


def create_pipelines(study: str) -> dict[str, Pipeline]:
    return {
        study: wire(study, READING | TRAINING | PROMOTING | FORECASTING),
        f"{study}.retrain": wire(study, READING | ASSESSING | TRAINING | PROMOTING | FORECASTING),
        f"{study}.forecast": wire(study, READING | FORECASTING),
    }
