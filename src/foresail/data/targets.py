"""Several targets as series of one column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.reading.columns import VALUE
from foresail.data.reading.ids import SEPARATOR
from foresail.data.reading.records import Records

TARGET = "(target)"
"""The static input that says which target a series is."""

_MOST_INFORMING = 8


def informing(targets: tuple[str, ...]) -> tuple[str, ...]:
    """The targets that are past inputs of them all. Among very many, each would only be noise."""
    return targets if 1 < len(targets) <= _MOST_INFORMING else ()


def stacked(records: Records, targets: tuple[str, ...], has_ids: bool) -> tuple[Records, pd.Series]:
    """A series for each of `targets` and each series of `records`, and for each the name that it had there."""
    owners = records.names.repeat(len(targets))
    kinds = pd.Index(targets * len(records.names), dtype="str")
    names = owners + SEPARATOR + kinds if has_ids else kinds
    rows, kind = (
        np.tile(np.arange(len(records.codes)), len(targets)),
        np.arange(len(targets)).repeat(len(records.codes)),
    )
    codes = names.argsort().argsort()[records.codes[rows] * len(targets) + kind]
    order = np.argsort(codes, kind="stable")
    rows, kind = rows[order], kind[order]
    values = (
        records.values.drop(columns=[] if informing(targets) else list(targets))
        .take(rows)
        .reset_index(drop=True)
    )
    values.insert(
        0, f"({VALUE})" if VALUE in values else VALUE, records.values[list(targets)].to_numpy()[rows, kind]
    )
    return replace(
        records,
        names=names.sort_values(),
        codes=codes[order],
        times=records.times.take(rows).reset_index(drop=True),
        values=values.assign(**{TARGET: kind.astype(float)}),
        places=records.places[rows],
        labels=records.labels | {TARGET: pd.Index(targets, dtype="str")},
    ), pd.Series(owners, names)
