import pandas as pd
import pytest

from foresail.data.assembly import build_table
from foresail.data.settings import DataSettings
from foresail.data.sources import Sources, read_sources, understand


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a frame to a file, and return its path."""

    def save(content, name="data.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def read_file(save):
    """The records of a file's content, or of the files at `path`."""

    def read_file(content=None, **options):
        settings = DataSettings.parse(options if content is None else {"path": save(content), **options})
        return understand(read_sources(settings), settings)

    return read_file


@pytest.fixture(scope="session")
def table_of():
    """The table built from a frame, or from a mapping of its columns."""

    def table_of(columns, horizon=2, schema=None, **options):
        settings = DataSettings.parse(options)
        return build_table(Sources.from_frame(pd.DataFrame(columns), settings), settings, horizon, schema)

    return table_of
