"""Each model's settings."""

import pkgutil
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from foresail.options import Many, Options, Text

Share = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Importance = Literal["weight", "gain", "cover"]
Activation = Literal["tanh", "relu", "sigmoid"]

SAFE_STEPS = 500
SAFE_ROUNDS = 80


class ModelSettings(Options):
    """`kind` is the model's name in the catalogue, or the dotted path of a class of your own."""

    kind: str = ""
    seeds: PositiveInt = 1
    if_suited: bool = False
    """Use it only for the data for which the default set would."""


class LearnerSettings(ModelSettings):
    loss: Literal["auto", "absolute", "squared"] = "auto"


class LinearSettings(LearnerSettings):
    alpha: PositiveFloat | None = None


class RidgeSettings(LinearSettings):
    alpha: PositiveFloat | None = 1000.0


class TreeSettings(LearnerSettings):
    n_estimators: PositiveInt = SAFE_ROUNDS
    learning_rate: PositiveFloat = 0.13
    max_depth: PositiveInt = 7
    min_child_weight: NonNegativeFloat = 100.0
    subsample: Fraction = 0.7
    colsample_bytree: Fraction = 0.4
    gamma: NonNegativeFloat = 0.0
    reg_lambda: NonNegativeFloat = 1.0
    max_bin: Annotated[int, Field(ge=2)] = 64
    holdout: Share | None = None
    patience: PositiveInt = 15
    top_features: PositiveInt | None = None
    """Learn from only this many features, the first by `rank_by`, besides those in `keep_features`."""
    rank_by: Importance = "gain"
    keep_features: Many[Text] = ()
    scaled_target: bool = True
    """If false the trees learn the target in its own units, in which `gamma` is then measured."""

    @model_validator(mode="after")
    def _check_loss(self) -> Self:
        if not self.scaled_target and self.loss != "squared":
            raise ValueError("`scaled_target: false` needs `loss: squared`.")
        return self


class EncoderSettings(Options):
    units: PositiveInt = 32
    layers: PositiveInt = 1
    dropout: Share = 0.2
    activation: Activation | None = None
    """By default ReLU in an MLP and tanh in the others."""
    input_gate: Literal["sigmoid", "hard_sigmoid"] = "sigmoid"
    recurrent_dropout: Share = 0.0
    truncate: PositiveInt | None = None
    """Gradients go back through only this many of the window's newest steps."""
    lookback: PositiveInt | None = None
    """Read only this many of the window's newest steps."""


class TrainingSettings(Options):
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: PositiveFloat = 0.007
    schedule: Literal["cosine", "constant", "linear"] = "cosine"
    weight_decay: NonNegativeFloat | None = None
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 20
    max_steps: PositiveInt | None = SAFE_STEPS
    patience: PositiveInt = 10


class NetworkSettings(LearnerSettings, EncoderSettings, TrainingSettings):
    head: Many[PositiveInt] = (64, 32)
    holdout: Share | None = None
    holdout_at: Literal["spread", "end"] = "spread"
    feedback: Literal["state", "output"] = "state"
    """What an `rnn` carries from step to step: its state (Elman's) or its output (Jordan's)."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        recurrent = ("rnn", "lstm", "gru")
        only = {
            "input_gate": ("lstm",),
            "feedback": ("rnn",),
            "recurrent_dropout": recurrent,
            "truncate": recurrent,
        }
        for name, kinds in only.items():
            if self.kind not in kinds and getattr(self, name) != NetworkSettings.model_fields[name].default:
                raise ValueError(f"`{name}` is a setting of {', '.join(kinds)}, not of {self.kind}.")
        if self.feedback == "output" and (self.layers > 1 or self.recurrent_dropout):
            raise ValueError("`feedback: output` has one layer and no `recurrent_dropout`.")
        return self


class ChronosSettings(ModelSettings):
    """`source` is a model on the Hugging Face hub or a local folder."""

    source: str = "amazon/chronos-2"
    context: PositiveInt = 2048
    cross_learning: bool | None = None
    """Whether series at one origin inform each other. By default, if that did better on the training data."""
    fine_tune_steps: NonNegativeInt = 0
    learning_rate: PositiveFloat = 1e-5
    batch_size: PositiveInt = 32


class RegressorSettings(ModelSettings):
    """`kind` is the dotted path of a scikit-learn regressor, and any further settings are its parameters."""

    model_config = ConfigDict(extra="allow")

    def regressor(self) -> Any:
        return pkgutil.resolve_name(self.kind)(**self.model_extra or {})

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        try:
            self.regressor()
        except TypeError as error:
            raise ValueError(f"{error}.") from None
        return self
