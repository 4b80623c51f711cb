"""Every forecast that was issued, in a file of its own that is never changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from foresail.data.table import Table
from foresail.files import replacing
from foresail.monitoring.lines import observed
from foresail.options import Options

_MAX_ISSUES_READ = 400
_MAX_ROWS_READ = 1_000_000
_FILES = "[0-9]*.parquet"


class Stamp(Options):
    format: Literal[1] = 1
    line: str
    version: str
    fingerprint: str
    origin: datetime
    """The newest time in the data."""
    issued: datetime


@dataclass(frozen=True)
class Issue:
    stamp: Stamp
    forecast: pd.DataFrame
    """The columns of forecast.csv."""

    def repeats(self, other: "Issue") -> bool:
        return self.stamp.model_copy(update={"issued": other.stamp.issued}) == other.stamp


def read_ledger(folder: Path, most: int = _MAX_ISSUES_READ) -> list[Issue]:
    """The latest issues, oldest first: `most` of them, or fewer if they pass a million rows."""
    issues, rows = [], 0
    for path in sorted(folder.glob(_FILES), reverse=True)[:most]:
        frame = pd.read_parquet(path)
        stamp, frame.attrs = Stamp.parse(frame.attrs, str(path)), {}
        issues.append(Issue(stamp, frame))
        rows += len(frame)
        if rows > _MAX_ROWS_READ and len(issues) >= 4:
            break
    return issues[::-1]


def append_issue(folder: Path, issue: Issue) -> None:
    """Add `issue`, unless it is the last one over again."""
    if any(issue.repeats(last) for last in read_ledger(folder, 1)):
        return
    number = 1 + max((int(path.stem) for path in folder.glob(_FILES)), default=0)
    frame = issue.forecast.copy(deep=False)
    frame.attrs = issue.stamp.model_dump(mode="json")
    with replacing(folder / f"{number:08}.parquet") as draft:
        frame.to_parquet(draft)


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
    actuals = observed(table)
    rows = rows.merge(actuals[actuals["time"] >= rows["time"].min()], how="left", on=["series", "time"])
    rows.insert(rows.columns.get_loc("forecast"), "actual", rows.pop("actual"))
    first = [*rows.loc[:, :"hi95"], *stamps]  # other columns come and go with the settings
    return rows[[*first, *rows.columns.drop(first)]]
