"""The error a user can act on."""

import difflib
import re
from collections.abc import Iterable
from typing import IO, Any

import click

_AFTER_HOST = re.compile(r"(\w://[^/\s'\"]+)/[^\s'\"]+")


class ForesailError(click.ClickException):
    """Bad input or settings. The message says where and what to do; both command lines show it alone."""

    def __init__(self, message: str) -> None:
        # The path of an address may be the secret, as a webhook's is.
        super().__init__(_AFTER_HOST.sub(r"\1/***", message))


class DataWarning(UserWarning):
    """What a run would raise as an alert, from a function that goes on to give its forecast."""


class AlertsRaised(ForesailError):
    """A run that succeeded and wrote everything, and whose alerts someone should read."""

    exit_code = 3

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(self.message, file, err=True)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to `word`, or the choices when none is near."""
    names = list(choices)
    nearest = difflib.get_close_matches(word, names, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
