"""The models by name, and a study's choice among them. Nothing heavy is imported until a model is built."""

import pkgutil
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BeforeValidator, SerializeAsAny

from foresail.errors import ForesailError, suggest
from foresail.models import settings as options
from foresail.models.own import load_class
from foresail.models.settings import ModelSettings

if TYPE_CHECKING:
    from foresail.models.base import Model


class Profile(NamedTuple):
    """What the data is like before the backtest, by which default models are chosen and first weighted."""

    steps_per_year: float
    years: float
    horizon: int
    horizons_held: float
    """Roughly the count of independent examples."""
    origins: int
    """How many forecasts validation and the backtest make, over all series."""
    walks: bool
    noisy: bool
    """Whether a long mean is the best guide."""
    skewed: bool
    known: bool
    """Whether it has known inputs."""
    upper_origins: int = 0
    """How many of the `origins` belong to the upper series of a hierarchy."""

    def affords(self, origins: int) -> bool:
        """Statistical models add most to coarse or short data, and take time for each of the `origins`."""
        few_examples = self.steps_per_year < 60 or (self.steps_per_year < 400 and self.years < 1)
        return few_examples and not (self.skewed or self.known) and self.origins <= origins


class Entry(NamedTuple):
    path: str
    settings: type[ModelSettings] = ModelSettings
    family: str = "own"
    """Models of one family err alike, so they share one weight before any error is known."""
    suits: Callable[[Profile], bool] | None = None
    """For a model of the default set, the data for which it is chosen."""
    cost: int = 5
    """Its rank in running time, so that the longest jobs can start first."""
    needs: tuple[str, ...] = ()
    """Slow modules that it imports only when it is used."""


def _ours(path: str, *arguments: Any, **named: Any) -> Entry:
    return Entry(f"foresail.models.{path}", *arguments, **named)


def _statistical(name: str, most_origins: int, fewest_years: int = 0) -> Entry:
    """`fewest_years` are needed to estimate a yearly season, if that is the only one."""

    def suits(data: Profile) -> bool:
        return data.affords(most_origins) and (data.years >= fewest_years or data.steps_per_year > 60)

    return _ours(f"statistical.{name}", family="statistical", suits=suits)


_NETWORK = _ours(
    "network.Network", options.NetworkSettings, "network", cost=3, needs=("foresail.models.training",)
)
CATALOGUE = {
    "naive": _ours("baselines.Naive", family="baseline", cost=0),
    "seasonal_naive": _ours("baselines.SeasonalNaive", family="baseline", cost=0),
    "last_year": _ours(
        "baselines.LastYear",
        family="last_year",
        suits=lambda data: 60 < data.steps_per_year < 13 * data.horizon and data.years > 1 and not data.walks,
        cost=0,
    ),
    "croston": _ours(
        "baselines.Croston", family="intermittent", suits=lambda data: data.skewed or data.noisy, cost=1
    ),
    "linear": _ours("linear.Linear", options.LinearSettings, "linear", lambda _: True, cost=1),
    "seasonal_ridge": _ours(
        "linear.SeasonalRidge",
        options.RidgeSettings,
        "ridge",
        lambda data: data.walks and 50 < data.steps_per_year <= 60 * data.horizon,
        cost=1,
    ),
    "regression": _ours(
        "regression.Regression",
        family="regression",
        suits=lambda data: (
            data.origins <= 30_000
            and (data.known or (data.steps_per_year > 50 and not (data.walks or data.skewed)))
        ),
        cost=2,
    ),
    "xgboost": _ours("trees.Trees", options.TreeSettings, "trees", lambda _: True, cost=4),
    "mlp": _NETWORK._replace(suits=lambda _: True),
    **dict.fromkeys(("rnn", "lstm", "gru"), _NETWORK),
    "theta": _statistical("Theta", 6000),
    "stl": _statistical("Decomposition", 2000),
    "ets": _statistical("Smoothing", 1000, fewest_years=3),
    "arima": _statistical("Arima", 60),
    "sums": _ours(
        "statistical.Sums",
        family="sums",
        suits=lambda data: 0 < data.upper_origins <= 6000 and data.steps_per_year < 60 and not data.known,
    ),
    "chronos": _ours("pretrained.Chronos", options.ChronosSettings, "pretrained", needs=("chronos",)),
}
BASELINES = ("naive", "seasonal_naive")
DEFAULT = tuple(name for name, entry in CATALOGUE.items() if entry.suits)
SELECTED = "selected"

_FAMILY_WEIGHTS = {
    "pretrained": 2.5,
    "sums": 8.0,
    "ridge": 2.0,
    "last_year": 0.3,
    "statistical": 0.7,
    "linear": 0.6,
    "intermittent": 1.0,
    "regression": 0.8,
}
_FLEXIBLE = ("linear", "trees", "network")
_MANY_WALKS, _MANY_HORIZONS, _MANY_STEPS = 300, 10, 100


def build_model(settings: ModelSettings) -> "Model":
    try:
        return pkgutil.resolve_name(_entry(settings.kind).path)(settings)
    except ValueError as error:
        if "libomp" not in str(error):
            raise
        raise ForesailError(
            "XGBoost cannot be loaded, most likely for lack of OpenMP. On macOS, run `brew install libomp`; on "
            "Debian or Ubuntu, install libgomp1; on Windows, the Visual C++ Redistributable."
        ) from None


def slow_imports(models: Mapping[str, ModelSettings]) -> list[str]:
    """Modules that a worker will need in order to fit `models`."""
    entries = [CATALOGUE[settings.kind] for settings in models.values() if settings.kind in CATALOGUE]
    entries = [
        each for each in entries if each.family not in ("statistical", "sums") or costs_by_origin(models)
    ]
    return sorted({name for entry in entries for name in (entry.path.rpartition(".")[0], *entry.needs)})


def slowest_first(models: Mapping[str, ModelSettings]) -> list[tuple[str, ModelSettings]]:
    return sorted(models.items(), key=lambda model: -_entry(model[1].kind).cost)


def suited(models: Mapping[str, ModelSettings], data: Profile) -> dict[str, ModelSettings]:
    """`models` without those of the default set that do not suit the data."""
    return {
        name: each
        for name, each in models.items()
        if not each.if_suited or (_entry(each.kind).suits or bool)(data)
    }


def prior_weights(models: Mapping[str, ModelSettings], data: Profile) -> dict[str, float]:
    """Each model's weight before any error is known."""
    families = {name: _entry(settings.kind).family for name, settings in models.items()}
    weights, sizes = (
        _FAMILY_WEIGHTS | ({"last_year": 0.01} if data.walks or data.noisy else {}),
        Counter(families.values()),
    )
    # With few examples a flexible model finds false patterns, above all in a random walk or in noise.
    caution = data.horizons_held / (_MANY_WALKS if data.walks or data.noisy else _MANY_HORIZONS) + 0.05
    if data.known:  # series share their inputs' history, so it takes many steps to tell their effects apart
        caution = min(caution, data.years * data.steps_per_year / _MANY_STEPS)
    weights |= {family: weights.get(family, 1.0) * min(caution, 1) for family in _FLEXIBLE}
    baselines = {
        "naive": 0.3 if data.walks else 0.01,
        "seasonal_naive": 0.01 if data.walks or data.noisy else 0.3 - 0.25 * min(caution, 1),
    }
    return {name: weights.get(family, 1.0) / sizes[family] for name, family in families.items()} | baselines


def learns_at_origin(settings: ModelSettings) -> bool:
    """Whether it learns from all the history that it is given, and not only from what it was fitted on."""
    return _entry(settings.kind).family in ("regression", "statistical", "sums", "pretrained")


def costs_by_origin(models: Mapping[str, ModelSettings]) -> bool:
    """Whether the study names a model whose time goes into each forecast, and not into a fit."""
    return any(
        _entry(each.kind).family in ("statistical", "pretrained")
        for each in models.values()
        if not each.if_suited
    )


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
    found = load_class(kind)
    if hasattr(found, "get_params") and hasattr(found, "predict"):
        return _ours("regressor.Regressor", options.RegressorSettings)
    if not hasattr(found, "settings_class"):
        raise ValueError(f"'{kind}' is neither a subclass of foresail.models.base.Model nor a regressor.")
    return Entry(kind, found.settings_class)


def _resolve(choice: Any) -> dict[str, ModelSettings]:
    given = as_mapping(choice)
    implied = dict.fromkeys(BASELINES) | {name: {"if_suited": True} for name in DEFAULT if "default" in given}
    given.pop("default", None)
    given.pop(SELECTED, None)
    for path in [name for name in given if "." in str(name) and not given[name]]:  # named after its class
        given[path.rpartition(".")[2]] = {"kind": path}
        del given[path]
    return {name: _parse(str(name), values) for name, values in (implied | given).items()}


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
