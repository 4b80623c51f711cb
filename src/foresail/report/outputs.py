"""The files that a run leaves in its reporting folder."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from foresail.data.export import write_csv
from foresail.data.table import Schema
from foresail.files import replacing


@dataclass(frozen=True)
class Outputs:
    """`files` by name: tables become CSV, text and bytes are written as they are. `summary` is for the terminal."""

    files: dict[str, pd.DataFrame | str | bytes]
    schema: Schema
    summary: str
    tracked: dict[str, str] = field(default_factory=dict)
    """By name, lighter texts that MLflow keeps in place of some of `files`."""

    def save(self, folder: Path) -> None:
        """Write every file before any replaces its predecessor. Tables of simulated data say so in a last column."""
        with ExitStack() as drafts:
            for name, content in self.files.items():
                draft = drafts.enter_context(replacing(folder / name))
                if isinstance(content, pd.DataFrame):
                    write_csv(
                        content.assign(data="simulated") if self.schema.simulated else content,
                        draft,
                        self.schema.spacing,
                    )
                else:
                    draft.write_bytes(content.encode() if isinstance(content, str) else content)
