"""Keeping a result for as long as the object that it was made from."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_MADE: dict[int, dict[str, tuple[Any, Any]]] = {}


def remembered(source: object, what: str, recipe: object, make: Callable[[], T]) -> T:
    """The last `what` made from `source`, if by an equal `recipe`. The result must not refer back to `source`."""
    if id(source) not in _MADE:
        weakref.finalize(source, _MADE.pop, id(source), None)
    made = _MADE.setdefault(id(source), {})
    last = made.get(what)
    if last is None or last[0] != recipe:
        last = made[what] = recipe, make()
    return last[1]
