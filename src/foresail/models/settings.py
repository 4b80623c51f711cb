"""Each model's settings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from foresail.options import Many, Options

Share = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]


class ModelSettings(Options):
    """`kind` is the model's name in the catalogue, or the dotted path of a class of your own."""

    kind: str = ""
    seeds: PositiveInt = 1


class LearnerSettings(ModelSettings):
    loss: Literal["auto", "absolute", "squared"] = "auto"


class LinearSettings(LearnerSettings):
    alpha: PositiveFloat = 100.0


class TreeSettings(LearnerSettings):
    n_estimators: PositiveInt = 300
    learning_rate: PositiveFloat = 0.08
    max_depth: PositiveInt = 5
    min_child_weight: NonNegativeFloat = 40.0
    subsample: Fraction = 1.0
    colsample_bytree: Fraction = 0.25
    gamma: NonNegativeFloat = 0.0
    reg_lambda: NonNegativeFloat = 1.0
    max_bin: Annotated[int, Field(ge=2)] = 64
    holdout: Share = 0.08
    patience: PositiveInt = 30


class EncoderSettings(Options):
    units: PositiveInt = 32
    layers: PositiveInt = 1
    dropout: Share = 0.1


class TrainingSettings(Options):
    learning_rate: PositiveFloat = 0.004
    weight_decay: NonNegativeFloat | None = None
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 20
    max_steps: PositiveInt | None = 1200
    patience: PositiveInt = 10


class NetworkSettings(LearnerSettings, EncoderSettings, TrainingSettings):
    head: Many[PositiveInt] = (64, 32)
    holdout: Share = 0.08
    holdout_at: Literal["spread", "end"] = "spread"


class ChronosSettings(ModelSettings):
    """`source` is a model on the Hugging Face hub or a local folder."""

    source: str = "amazon/chronos-2"
    context: PositiveInt = 2048
