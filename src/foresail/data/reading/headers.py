"""Naming columns that have several header rows."""

import re

from foresail.data.reading.axes import hour_columns
from foresail.data.reading.numbers import is_number
from foresail.data.reading.spellings import plain

_UNIT = re.compile(
    r"-|[(\[].*[)\]]|.{0,8}[$€£¥₩%°/].{0,8}|[kmgt]?wh?|usd|eur|krw|jpy|no\.?|units?|index|count|tons?|tonnes|mm|kg"
    r"|[천만억]?[원명건톤개]|백만원"
)


def name_columns(rows: list[list[str]], key: int) -> tuple[list[str], list[tuple[str, ...]]]:
    """A name for each column under header `rows` of one length, and its other names. Column `key` has the
    dates.

    The names come from the lowest row that tells the columns apart, preferring one that labels the dates. If
    there is none, the rows are joined.
    """
    if len(rows) == 1:
        return rows[0], [()] * len(rows[0])
    spread = [*(_spread(row, key) for row in rows[:-1]), rows[-1]]
    stacks = [list(dict.fromkeys(filter(None, stack))) for stack in zip(*spread, strict=True)]
    joined = [" ".join(stack) for stack in stacks]
    aliases = [(*stack, whole) for stack, whole in zip(stacks, joined, strict=True)]
    ranked = sorted(rows, key=lambda row: bool(row[key]))
    for row in reversed(ranked):
        if hour_columns(row) or _tells_apart([*row[:key], *row[key + 1 :]]):
            lowest = [stack[-1] if stack else "" for stack in stacks]
            names = [own or other for own, other in zip(row, lowest, strict=True)]
            names[key] = lowest[key]
            return names, aliases
    return joined, aliases


def _spread(row: list[str], key: int) -> list[str]:
    """A merged cell stands over the empty ones to its right, unless it heads the dates."""
    filled, carried = [], ""
    for place, cell in enumerate(row):
        carried = "" if place == key else cell or carried
        filled.append(cell or carried)
    return filled


def _tells_apart(cells: list[str]) -> bool:
    """Whether most cells have a label, all different, and not merely units or codes."""
    labels = [cell for cell in cells if cell]
    if len(set(labels)) < len(labels) or 3 * len(labels) < 2 * len(cells):
        return False
    return not all(_UNIT.fullmatch(plain(label)) or is_number(label) for label in labels)
