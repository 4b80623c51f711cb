"""Alerts, checks, notes and decisions as facts, which a page puts into its own language."""

import math
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from string import Formatter
from types import MappingProxyType
from typing import Annotated, Any, Literal, Self

from pydantic import (
    GetCoreSchemaHandler,
    PlainSerializer,
    PlainValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from foresail.options import Options

Language = Literal["en", "ko"]


@cache
def read_strings(package: str = "foresail") -> dict[str, dict[str, str]]:
    """Every `FILE.key` in the strings folder of `package`, by language. In a registered model it lies in a zip file."""
    return {
        f"{path.name.removesuffix('.toml')}.{key}": spellings
        for path in (files(package) / "strings").iterdir()
        if path.name.endswith(".toml")
        for key, spellings in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }


class Message(str):
    """An English sentence or clause that keeps its key and facts, so that it can be said in another language.

    `Message("models.untested_steps", step=3)` is the `untested_steps` entry of strings/models.toml. A fact is
    text, a number, another message, or a list of those. Joining or formatting a message leaves plain English, so
    a clause goes into a sentence as a fact. Messages are stored: an entry whose fields change needs a new key.
    """

    _key: str
    _facts: dict[str, Any]

    def __new__(cls, key: str, /, **facts: object) -> Self:
        plain = {name: _plain(fact) for name, fact in facts.items()}
        return cls._of(_Sayer("en").format(read_strings()[key]["en"], **plain), key, plain)

    @classmethod
    def _of(cls, english: str, key: str, facts: dict[str, Any]) -> Self:
        message = str.__new__(cls, english)
        message._key, message._facts = key, facts
        return message

    @property
    def key(self) -> str:
        """Empty for free text."""
        return self._key

    @property
    def facts(self) -> Mapping[str, Any]:
        return MappingProxyType(self._facts)

    def say(self, language: Language) -> str:
        """Free text stays as it is, and so does a stored message whose key this release lacks."""
        spellings = read_strings().get(self.key)
        return _Sayer(language).format(spellings[language], **self.facts) if spellings else str(self)

    def dump(self) -> dict[str, Any]:
        """For JSON: the English `message` and, unless it is free text, its `key` and `facts`."""
        facts = {name: _dumped(fact) for name, fact in self.facts.items()}
        return {"message": str(self)} | ({"key": self.key, "facts": facts} if self.key else {})

    @classmethod
    def load(cls, stored: str | Mapping[str, Any]) -> "Message":
        """From what `dump` gave, or from free text."""
        if isinstance(stored, str):
            return stored if isinstance(stored, Message) else cls._of(stored, "", {})
        facts = {name: _plain(fact) for name, fact in stored.get("facts", {}).items()}
        return cls._of(stored["message"], stored.get("key", ""), facts)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.load, (self.dump(),)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: type, schema_of: GetCoreSchemaHandler) -> Any:
        return schema_of(Annotated[Any, PlainValidator(cls.load), PlainSerializer(cls.dump)])


class Worded(Options):
    """A record whose JSON has the English `message`, with its `key` and `facts` beside it."""

    message: Message

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, values: Any) -> Any:
        if not (isinstance(values, Mapping) and "key" in values):
            return values
        rest = {name: value for name, value in values.items() if name not in ("key", "facts")}
        return rest | {"message": values}

    @model_serializer(mode="wrap")
    def _spread(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = dump(self)
        message = fields.pop("message", {})
        return fields | message


class _Sayer(Formatter):
    def __init__(self, language: Language) -> None:
        self.language = language

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            return ", ".join(self.format_field(each, format_spec) for each in value)
        if isinstance(value, Message):
            return value.say(self.language)
        return value if isinstance(value, str) else format(value, format_spec)


def _plain(fact: Any) -> Any:
    """As a type that JSON can hold, which has neither NumPy's numbers nor infinity."""
    if isinstance(fact, Mapping):
        return Message.load(fact)
    if isinstance(fact, list | tuple):
        return tuple(map(_plain, fact))
    fact = fact.item() if hasattr(fact, "item") else fact
    is_held = isinstance(fact, str | int) or (isinstance(fact, float) and math.isfinite(fact))
    return fact if is_held else str(fact)


def _dumped(fact: Any) -> Any:
    if isinstance(fact, tuple):
        return [_dumped(each) for each in fact]
    return fact.dump() if isinstance(fact, Message) else fact
