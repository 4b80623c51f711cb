"""The record of paper trading, in SQLite: a row for each day decided, and the agent as it has learned since."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from foresail.errors import ForesailError
from foresail.options import Options

_FORMAT = 1
_TABLES = f"""
BEGIN;
CREATE TABLE days (date TEXT PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE agent (origin TEXT NOT NULL, weights BLOB NOT NULL, learned_until TEXT NOT NULL);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""

Status = Literal[
    "no_order", "decided", "refused", "unconfirmed", "placed", "filled", "partial", "lapsed", "lost"
]
"""`decided` and `refused` have certainly not reached the broker. `unconfirmed` may have, and becomes `lost` if the
broker's day ends without a trace of it."""


class Entry(Options):
    """The account at the close of `date`, what was decided there, and what came of it."""

    date: str
    close: float
    cash: float
    shares: int
    paid: float
    equity: float
    action: Literal["hold", "buy", "sell"]
    status: Status
    quantity: int = 0
    sent_on: str = ""
    number: str = ""
    filled: int = 0
    price: float = 0.0
    earlier_orders: tuple[str, ...] = ()
    """The numbers that the broker had before this order was sent, which tell it from them."""


class Checkpoint(NamedTuple):
    origin: str
    """Identifies the trained agent that these `weights` started from."""
    weights: bytes
    learned_until: str
    """The date of the newest entry whose outcome has been learned from."""


class Journal:
    """Every write is one transaction, on the disk before it returns."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator["Journal"]:
        """For one process at a time."""
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "journal.db"
        try:
            with FileLock(folder / "journal.lock", timeout=0), closing(sqlite3.connect(path)) as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version == 0:
                    connection.executescript(_TABLES)
                elif version != _FORMAT:
                    raise ForesailError(f"{path} was written by a newer Foresail. Upgrade to use it.")
                yield cls(connection)
        except Timeout:
            raise ForesailError(f"Another paper step is using {folder}. Wait for it to finish.") from None
        except sqlite3.DatabaseError as error:
            raise ForesailError(
                f"Cannot use {path}: {error}. Restore it, or move its folder away to start again."
            ) from None

    def entries(self) -> list[Entry]:
        """Oldest first."""
        rows = self._connection.execute("SELECT entry FROM days ORDER BY date")
        return [Entry.model_validate_json(text) for (text,) in rows]

    def checkpoint(self) -> Checkpoint | None:
        row = self._connection.execute("SELECT origin, weights, learned_until FROM agent").fetchone()
        return row and Checkpoint(*row)

    def add(self, entry: Entry, checkpoint: Checkpoint) -> None:
        """A day's decision together with the agent that made it, so that no day is learned twice."""
        with self._connection as transaction:
            transaction.execute("INSERT INTO days VALUES (?, ?)", (entry.date, entry.model_dump_json()))
            transaction.execute("DELETE FROM agent")
            transaction.execute("INSERT INTO agent VALUES (?, ?, ?)", checkpoint)

    def amend(self, entry: Entry, **changes: object) -> Entry:
        entry = Entry.model_validate(entry.model_dump() | changes)
        with self._connection as transaction:
            transaction.execute(
                "UPDATE days SET entry = ? WHERE date = ?", (entry.model_dump_json(), entry.date)
            )
        return entry

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([entry.model_dump(exclude={"earlier_orders"}) for entry in self.entries()])
