"""Which settings of each model or agent are searched, and how a point becomes settings."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from foresail.errors import ForesailError, suggest
from foresail.models.settings import ModelSettings
from foresail.options import Options
from foresail.search.settings import MAX_TRIALS, Dimension, Point, SearchSettings, Space

S = TypeVar("S", bound=Options)

_GRID_DIMENSIONS = 3


def default_space(kind: str) -> Space:
    """The settings that matter most come first."""
    network = {
        "learning_rate": Dimension(low=0.002, high=0.024, log=True),
        "units": Dimension(values=(16, 32, 64)),
        "dropout": Dimension(low=0.0, high=0.4),
        "weight_decay": Dimension(low=0.01, high=4.0, log=True),
        "layers": Dimension(low=1, high=2),
    }
    return {
        "linear": {"alpha": Dimension(low=0.1, high=10_000.0, log=True)},
        "xgboost": {
            "max_depth": Dimension(low=3, high=9, log=True),
            "learning_rate": Dimension(low=0.04, high=0.25, log=True),
            "min_child_weight": Dimension(low=2.0, high=200.0, log=True),
            "colsample_bytree": Dimension(low=0.15, high=0.9),
            "subsample": Dimension(low=0.5, high=1.0),
        },
        "chronos": {"context": Dimension(values=(512, 1024, 2048))},
        **dict.fromkeys(("mlp", "rnn", "lstm", "gru"), network),
    }.get(kind, {})


class Subject(NamedTuple):
    """A model or an agent. A study may give a space for all of one `kind`."""

    settings: Options
    kind: str
    default: Space


def spaces_for(models: Mapping[str, ModelSettings], search: SearchSettings) -> dict[str, Space]:
    for name, space in search.space.items():
        if "kind" in space:
            raise ForesailError(
                f"search.space.{name}: `kind` cannot be searched. List each kind under `models`."
            )
    subjects = {name: Subject(each, each.kind, default_space(each.kind)) for name, each in models.items()}
    for subject in subjects.values():
        if getattr(subject.settings, "feedback", None) == "output":  # Jordan's network has one layer
            subject.default.pop("layers", None)
    return choose_spaces(subjects, search)


def choose_spaces(subjects: Mapping[str, Subject], search: SearchSettings) -> dict[str, Space]:
    """The space of each that has one: that given for its name or kind, or else the default.

    A default space leaves alone whatever the study sets.
    """
    known = list(dict.fromkeys([*subjects, *(subject.kind for subject in subjects.values())]))
    for name in search.space:
        if name not in known:
            raise ForesailError(f"search.space: the study has no '{name}'. {suggest(name, known)}")
    spaces = {}
    for name, (settings, kind, default) in subjects.items():
        free = [pair for pair in default.items() if pair[0] not in settings.model_fields_set]
        key = name if name in search.space else kind
        spaces[name] = search.space.get(
            key, dict(free[:_GRID_DIMENSIONS] if search.method == "grid" else free)
        )
        _check_space(settings, spaces[name], search, f"search.space.{key}")
    return {name: space for name, space in spaces.items() if space and search.method != "none"}


def _check_space(settings: Options, space: Space, search: SearchSettings, where: str) -> None:
    """Refuse a value that `settings` cannot take, or a grid beyond the limit, before anything is fitted."""
    for name, dimension in space.items():
        for value in dimension.values or (dimension.low, *dimension.grid()[1:2], dimension.high):
            settings_at(settings, {name: value}, where)
        if not (dimension.choices() or dimension.whole):
            settings_at(settings, {name: dimension.low + (dimension.high - dimension.low) / math.pi}, where)
    if (
        search.method == "grid"
        and (size := math.prod(len(each.grid()) for each in space.values())) > MAX_TRIALS
    ):
        raise ForesailError(
            f"{where}: this grid has {size:,} points, and the limit is {MAX_TRIALS:,}. "
            "Take larger steps, or use `method: bayesian`."
        )


def settings_at(settings: S, point: Point, where: str = "") -> S:
    """`settings` with the values of `point`, validated."""
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    for name, value in point.items():
        group, _, inner = name.partition(".")
        before = values.get(group, getattr(settings, group, None))
        if inner and isinstance(before, Options):
            values[group] = settings_at(before, {inner: value}, f"{where}.{group}")
        else:
            values[name] = value
    return settings.parse(values, where)


def point_of(settings: Options, space: Space) -> Point:
    """The values that `settings` has for the names in `space`, as JSON holds them."""
    point: Point = {}
    dumped = settings.model_dump(mode="json")
    for name in space:
        value: Any = dumped
        for part in name.split("."):
            value = value[part]
        point[name] = value
    return point
