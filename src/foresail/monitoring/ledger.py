"""Every forecast that was issued, and every override, each in a file of its own that is never changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from foresail.data.shards import actuals_since
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.messages import Message
from foresail.options import Options

Stamped = TypeVar("Stamped", bound=Options)

_OVERRIDES = "overrides"
_MAX_ISSUES_READ = 400
_MAX_ROWS_READ = 1_000_000
_FILES = "[0-9]" * 8 + ".parquet"


class Stamp(Options):
    format: Literal[1] = 1
    line: str
    version: str
    fingerprint: str
    origin: datetime
    """The newest time in the data."""
    issued: datetime
    overrides: int = Field(default=0, exclude_if=lambda count: not count)
    """How many entries of overrides there were."""


@dataclass(frozen=True)
class Issue:
    stamp: Stamp
    forecast: pd.DataFrame
    """The columns of forecast.csv."""

    def repeats(self, other: "Issue") -> bool:
        return self.stamp.model_copy(update={"issued": other.stamp.issued}) == other.stamp


class Entry(Options):
    format: Literal[1] = 1
    line: str
    reason: str
    entered: datetime


@dataclass(frozen=True)
class Override:
    entry: Entry
    rows: pd.DataFrame
    """The columns series, time and final, which is NaN to withdraw an earlier figure."""


@dataclass(frozen=True)
class Ledger:
    issues: list[Issue] = field(default_factory=list)
    """The latest, oldest first."""
    set_aside: list[Message] = field(default_factory=list)
    """A sentence for each file that did not belong, and was moved as the ledger was read."""
    overrides: list[Override] = field(default_factory=list)

    def standing(self, line: str) -> pd.DataFrame | None:
        """The last figure for each series and time, with its reason. None if the line never had an override."""
        entries = [
            each.rows.assign(reason=each.entry.reason) for each in self.overrides if each.entry.line == line
        ]
        return pd.concat(entries).drop_duplicates(["series", "time"], keep="last") if entries else None


def read_ledger(folder: Path, most: int = _MAX_ISSUES_READ) -> Ledger:
    """`most` issues, or fewer if they pass a million rows."""
    ledger, rows = read_entries(folder, tidying=True), 0
    for path in sorted(folder.glob("[!.]*"), reverse=True):
        enough = len(ledger.issues) >= most or (rows > _MAX_ROWS_READ and len(ledger.issues) >= 4)
        if path.is_dir() or (enough and path.match(_FILES)):
            continue
        if found := _read(path, Stamp, "forecast"):
            ledger.issues.insert(0, Issue(*found))
            rows += len(found[1])
        else:
            ledger.set_aside.append(_set_aside(path))
    return ledger


def read_entries(folder: Path, tidying: bool = False) -> Ledger:
    """A ledger without its issues. Only a run, which has the study's lock and can raise an alert, is `tidying`."""
    ledger = Ledger()
    for path in sorted(path for path in (folder / _OVERRIDES).glob("[!.]*") if path.is_file()):
        if entry := _read(path, Entry, "final"):
            ledger.overrides.append(Override(*entry))
        elif tidying:
            ledger.set_aside.append(_set_aside(path))
    return ledger


def first_from_last_origin(folder: Path) -> Stamp | None:
    """The stamp of the issue that first used the data of the latest one. Unlike `read_ledger`, it moves no file."""
    issues = (_read(path, Stamp, "forecast") for path in sorted(folder.glob(_FILES), reverse=True))
    first: Stamp | None = None
    for stamp, _ in filter(None, issues):
        if first and (stamp.line, stamp.origin) != (first.line, first.origin):
            break
        first = stamp
    return first


def append_issue(folder: Path, issue: Issue) -> None:
    """Add `issue`, unless it is the last one over again."""
    if not any(issue.repeats(last) for last in read_ledger(folder, 1).issues):
        _append(folder, issue.forecast, issue.stamp)


def append_override(folder: Path, override: Override) -> Path:
    return _append(folder / _OVERRIDES, override.rows, override.entry)


def _append(folder: Path, frame: pd.DataFrame, stamp: Options) -> Path:
    path = folder / f"{1 + max((int(each.stem) for each in folder.glob(_FILES)), default=0):08}.parquet"
    frame = frame.copy(deep=False)
    frame.attrs = stamp.model_dump(mode="json")
    with replacing(path) as draft:
        frame.to_parquet(draft)
    return path


def _read(path: Path, kind: type[Stamped], column: str) -> tuple[Stamped, pd.DataFrame] | None:
    """None for a stray or damaged file."""
    if not path.match(_FILES):
        return None
    try:
        frame = pd.read_parquet(path)
        if frame.attrs.get("format", 1) != 1:
            raise ForesailError(f"{path} was written by a newer Foresail. Upgrade to read it.")
        stamp, frame.attrs = kind.model_validate(frame.attrs), {}
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None
    return (stamp, frame) if {"series", "time", column} <= set(frame) else None


def _set_aside(path: Path) -> Message:
    place = path.parent / "set_aside" / f"{datetime.now():%Y%m%d-%H%M%S} {path.name}"
    place.parent.mkdir(exist_ok=True)
    path.rename(place)
    return Message("alerts.set_aside", file=path, place=place)


def issues_up_to(issue: Issue, ledger: Sequence[Issue]) -> list[Issue]:
    """Those of `issue`'s line, in order and ending with it. None saw newer data than it did."""
    ours = issue.stamp
    earlier = [each for each in ledger if each.stamp.line == ours.line and each.stamp.origin <= ours.origin]
    return earlier if earlier and earlier[-1].repeats(issue) else [*earlier, issue]


def with_actuals(issues: Sequence[Issue], table: Table) -> pd.DataFrame:
    """The rows of `issues` with their stamps and the actuals as they now stand; NaN where there is none yet."""
    stamps = pd.DataFrame([dict(each.stamp) for each in issues])[["version", "fingerprint", "issued"]]
    stamps = stamps.take(np.repeat(stamps.index, [len(each.forecast) for each in issues]))
    rows = pd.concat([each.forecast for each in issues], ignore_index=True).join(
        stamps.reset_index(drop=True)
    )
    if "final" in rows:
        rows = rows.fillna({"final": rows["forecast"], "reason": ""})
    rows = rows.merge(actuals_since(table, rows["time"].min()), how="left", on=["series", "time"])
    rows.insert(rows.columns.get_loc("forecast"), "actual", rows.pop("actual"))
    first = [*rows.loc[:, :"hi95"], *stamps]  # other columns come and go with the settings
    return rows[[*first, *rows.columns.drop(first)]]
