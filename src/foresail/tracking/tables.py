"""The data of a run and the period of its backtest, as parameters and as MLflow datasets."""

from datetime import datetime

import pandas as pd

from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.data.times import spell
from foresail.tracking.runs import Run

_LONGEST_NAME = 100


def log_table(run: Run, table: Table, data: DataSettings) -> None:
    schema, last = table.schema, spell(table.newest)
    found = {
        "last_time": last,
        "target": schema.target,
        "spacing": schema.spacing.describe(),
        "timezone": schema.timezone,
        "simulated": schema.simulated,
    }
    run.log(params={"data": found}, tags=table_tags(table))
    run.extend_name(f"to {last}")
    profile = ({} if table.shards else {"num_rows": len(table.frame)}) | {
        "series": len(table.origins),
        "last_time": last,
    }
    name = f"{schema.target[:_LONGEST_NAME]} to {last}"
    run.log_dataset(name, "input", table.fingerprint(), _source(data), profile)


def log_backtest_period(run: Run, first: datetime, last: datetime, digest: str, data: DataSettings) -> None:
    """`first` and `last` are times that were forecast or traded, and `digest` is the fingerprint of their data."""
    period = {"start": spell(pd.Timestamp(first)), "end": spell(pd.Timestamp(last))}
    run.log(params={"backtest": period})
    run.log_dataset("backtest {start} to {end}".format(**period), "evaluation", digest, _source(data), period)


def table_tags(table: Table) -> dict[str, str]:
    return {"fingerprint": table.fingerprint(), "data": table.schema.nature}


def _source(data: DataSettings) -> str:
    """Its files, or the name of its database's credentials, which is no secret."""
    return f"sql:{data.sql.credentials}" if data.sql else ", ".join(data.path)
