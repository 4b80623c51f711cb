"""A database's table or query as rows. The connection string is a secret, so no message repeats any of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from foresail.data.reading.sheet import Sheet
from foresail.data.settings import SqlSettings
from foresail.errors import ForesailError
from foresail.messages import Message


def read_sql(settings: SqlSettings) -> Sheet:
    """The transaction is rolled back, never committed."""
    source, statement = Message("reading.sql_query"), settings.query
    if settings.table:
        schema, _, name = settings.table.rpartition(".")
        source = Message("reading.sql_table", name=settings.table)
        statement = sqlalchemy.select(sqlalchemy.text("*")).select_from(  # type: ignore[assignment]
            sqlalchemy.table(name, schema=schema or None)
        )
    with _connected(settings) as connection:
        if settings.query:  # or a driver would take the % of a LIKE for a parameter
            connection.execution_options(no_parameters=True)
        try:
            frame = pd.read_sql_query(statement, connection)
        except (SQLAlchemyError, pd.errors.DatabaseError) as error:
            reason = _reason(error, [connection.engine.url.password])
            raise ForesailError(f"data.sql: {source} cannot be read: {reason}.") from None
    return Sheet.from_frame(frame, source)


@contextmanager
def _connected(settings: SqlSettings) -> Iterator[sqlalchemy.Connection]:
    where = f"the credentials '{settings.credentials}'"
    try:
        url = sqlalchemy.make_url(settings.connection_string)
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except (SQLAlchemyError, ValueError):
        raise ForesailError(
            f"`con` of {where} is not a connection string for a kind of database that is installed. It should "
            "be an SQLAlchemy URL, which starts like postgresql+psycopg or sqlite."
        ) from None
    except ImportError as error:
        raise ForesailError(f"The driver for {where} is not installed: {error}.") from None
    # SQLite would create an empty database.
    if url.get_backend_name() == "sqlite" and not (url.query or Path(url.database or "").is_file()):
        raise ForesailError(
            f"The SQLite file of {where} does not exist. A relative path starts from {Path.cwd()}."
        )
    try:
        connection = engine.connect()
    except Exception as error:  # a driver raises what it likes, and may quote the address
        options = (value for values in url.normalized_query.values() for value in values)
        reason = _reason(error, [url.password, url.username, url.host, url.database, *options])
        raise ForesailError(f"Cannot connect to the database of {where}: {reason}.") from None
    with connection:
        yield connection


def _reason(error: BaseException, secrets: Iterable[str | None]) -> str:
    """The first line of the driver's own message."""
    while error.__cause__:
        error = error.__cause__
    text = str(error)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text.strip().partition("\n")[0].rstrip(".")
