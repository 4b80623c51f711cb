"""The models by name, and a study's choice among them. Nothing heavy is imported until a model is built."""

import pkgutil
import re
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BeforeValidator, SerializeAsAny

from foresail.errors import ForesailError, suggest
from foresail.models import settings as options
from foresail.models.settings import ModelSettings

if TYPE_CHECKING:
    from foresail.models.base import Model


class Entry(NamedTuple):
    path: str
    settings: type[ModelSettings]
    needs: tuple[str, ...] = ()
    """Slow modules that it imports only when it is used."""
    cost: int = 5
    """Its rank in running time, so that the longest jobs can start first."""
    by_origin: bool = False
    """Whether its time goes into each forecast, and not into a fit."""
    family: str = "own"
    """Models of one family err alike, so they share one weight before any error is known."""


_NETWORK = Entry(
    "foresail.models.network.Network",
    options.NetworkSettings,
    ("foresail.models.training",),
    family="network",
)
CATALOGUE = {
    "naive": Entry("foresail.models.baselines.Naive", ModelSettings, cost=0, family="baseline"),
    "seasonal_naive": Entry(
        "foresail.models.baselines.SeasonalNaive", ModelSettings, cost=0, family="baseline"
    ),
    "linear": Entry("foresail.models.linear.Linear", options.LinearSettings, cost=1, family="linear"),
    "xgboost": Entry("foresail.models.trees.Trees", options.TreeSettings, cost=4, family="trees"),
    "mlp": _NETWORK._replace(cost=1),
    "rnn": _NETWORK._replace(cost=2),
    "lstm": _NETWORK._replace(cost=3),
    "gru": _NETWORK._replace(cost=3),
    "ets": Entry("foresail.models.classical.Smoothing", ModelSettings, by_origin=True, family="statistical"),
    "chronos": Entry(
        "foresail.models.pretrained.Chronos",
        options.ChronosSettings,
        ("chronos",),
        by_origin=True,
        family="pretrained",
    ),
}
BASELINES = ("naive", "seasonal_naive")
DEFAULT = ("linear", "xgboost", "mlp", "rnn", "lstm", "gru")
SELECTED = "selected"

_FAMILY_WEIGHTS = {"pretrained": 2.5}


def build_model(settings: ModelSettings) -> "Model":
    return pkgutil.resolve_name(_entry(settings.kind).path)(settings)


def slow_imports(models: Mapping[str, ModelSettings]) -> list[str]:
    """Modules that a worker will need in order to fit `models`."""
    entries = [CATALOGUE[settings.kind] for settings in models.values() if settings.kind in CATALOGUE]
    return sorted({name for entry in entries for name in (entry.path.rpartition(".")[0], *entry.needs)})


def slowest_first(models: Mapping[str, ModelSettings]) -> list[tuple[str, ModelSettings]]:
    return sorted(models.items(), key=lambda model: -_entry(model[1].kind).cost)


def prior_weights(models: Mapping[str, ModelSettings], walks: bool) -> dict[str, float]:
    """Before any error is known. Where a series `walks` at random, the last value is hard to beat."""
    families = {name: _entry(settings.kind).family for name, settings in models.items()}
    sizes = Counter(families.values())
    weights = {name: _FAMILY_WEIGHTS.get(family, 1.0) / sizes[family] for name, family in families.items()}
    return weights | {"naive": 0.5 if walks else 0.01, "seasonal_naive": 0.01 if walks else 0.05}


def costs_by_origin(models: Mapping[str, ModelSettings]) -> bool:
    return any(_entry(settings.kind).by_origin for settings in models.values())


def as_mapping(choice: Any) -> dict[str, Any]:
    """Any spelling of `models` as a mapping of name to settings: a list, a mapping, or names and spaces."""
    if isinstance(choice, Mapping):
        return dict(choice)
    items = choice if isinstance(choice, list | tuple) else re.findall(r"[\w.]+", str(choice))
    pairs: Any = (item.items() if isinstance(item, Mapping) else [(item, {})] for item in items)
    return {name: settings for each in pairs for name, settings in each}


def _entry(kind: str) -> Entry:
    if kind in CATALOGUE:
        return CATALOGUE[kind]
    if "." not in kind:
        raise ValueError(f"there is no model '{kind}'. {suggest(kind, ['default', *CATALOGUE])}")
    try:
        return Entry(kind, pkgutil.resolve_name(kind).settings_class)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the model class '{kind}': {error}.") from None


def _resolve(choice: Any) -> dict[str, ModelSettings]:
    given = as_mapping(choice)
    implied = (*BASELINES, *(DEFAULT if "default" in given else ()))
    given.pop("default", None)
    given.pop(SELECTED, None)
    return {name: _parse(str(name), values) for name, values in (dict.fromkeys(implied) | given).items()}


def _parse(name: str, values: Any) -> ModelSettings:
    if isinstance(values, ModelSettings):
        return values
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise ValueError(f"the model name '{name}' may hold only letters, digits and underscores.")
    if not isinstance(values or {}, Mapping):
        raise ValueError(
            f"the settings of '{name}' should be a mapping, as in {{units: 32}}; found {values!r}."
        )
    values = {"kind": name, **(values or {})}
    if name in CATALOGUE and values["kind"] != name:
        raise ValueError(f"'{name}' is a model of its own. Give this {values['kind']} another name.")
    try:
        return _entry(str(values["kind"])).settings.parse(values, name)
    except ForesailError as error:
        raise ValueError(error.message) from None


Models = Annotated[dict[str, SerializeAsAny[ModelSettings]], BeforeValidator(_resolve)]
"""Settings by model name. The baselines are always there, and the name `default` stands for the default set."""
