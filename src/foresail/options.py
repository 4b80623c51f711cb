"""The base of every settings class: frozen, strict about keys, and plain about mistakes."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from foresail.errors import ForesailError, suggest

T = TypeVar("T")


def require_text(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        raise ValueError(
            f"YAML read this as {value!r}, not as text. Put it in quotes, as in 'NO' or '000660'."
        )
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(require_text)]
"""A name or code, which must not have been turned into a number or a boolean."""

Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list in which a lone value stands for a list of one."""


class Options(BaseModel):
    """A group of settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and cls.model_config["extra"] == "forbid":
            names = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in names:
                    raise ValueError(f"unknown setting '{key}'. {suggest(str(key), names)}")
        return values

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate `values`, reporting each mistake on one line under its dotted path from `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ForesailError("\n".join(_describe(each, where) for each in error.errors()[:5])) from None


def _describe(mistake: Mapping[str, Any], where: str) -> str:
    path = ".".join(str(part) for part in (where, *mistake["loc"]) if part != "") or "settings"
    if mistake["type"] == "value_error":
        return f"{path}: {mistake['ctx']['error']}"
    if mistake["type"] == "missing":
        return f"{path}: this setting is required."
    if re.search("monitor|webhook", f"{path} {mistake['input']}", re.IGNORECASE):  # it may be a secret
        return f"{path}: {mistake['msg']}."
    return f"{path}: {mistake['msg']}; found {mistake['input']!r}."
