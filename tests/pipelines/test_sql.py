import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import yaml
from toys import foresail, output, shop, with_future

from foresail.data.settings import DataSettings
from foresail.data.sources import read_sources
from foresail.errors import ForesailError
from foresail.pipelines.config import StudyLoader

SECRET = "hunter2"
AWKWARD = 'sales"; drop table other; --'


@pytest.fixture
def database(tmp_path):
    path = tmp_path / f"{SECRET}.db"
    with closing(sqlite3.connect(path)) as connection:
        frame = with_future(shop(120), 7, "sales").drop(columns="visits").sample(frac=1, random_state=0)
        for name in (AWKWARD, "other"):
            frame.to_sql(name, connection, index=False)
    return f"sqlite:///{path}"


def read(con, **sql):
    settings = DataSettings.parse({"sql": {"credentials": "warehouse", **sql}})
    return read_sources(settings.with_credentials({"warehouse": {"con": con}})).main[0].cells


def test_a_study_runs_on_a_table_and_stores_nothing_of_the_connection(tmp_path, database, monkeypatch):
    folder = tmp_path / "desk"
    (folder / "conf" / "local").mkdir(parents=True)
    (folder / "conf" / "local" / "credentials.yml").write_text("warehouse: {con: '${oc.env:WAREHOUSE}'}")
    monkeypatch.setenv("WAREHOUSE", database)
    data = {"sql": {"credentials": "warehouse", "table": AWKWARD}, "target": "sales", "known": "promotion"}
    (folder / "toy.yml").write_text(yaml.safe_dump({"toy": {"data": data, "models": "linear", "workers": 1}}))
    pd.DataFrame({"date": ["2021-04-28"], "promotion": [0.5]}).to_csv(folder / "plan.csv", index=False)

    for arguments in (["run", "toy.yml"], ["retrain", "toy.yml"], ["what-if", "toy.yml", "plan.csv"]):
        result = foresail(folder, *arguments)
        assert result.exit_code == 0, result.output
    assert output(folder, "forecast.csv")["time"].iloc[0] == "2021-04-27"
    assert output(folder, "what_if.csv")["difference"].abs().max() > 5
    assert not [each for each in folder.rglob("*") if each.is_file() and SECRET.encode() in each.read_bytes()]


def test_a_name_is_quoted_and_a_query_is_sent_as_written(database):
    assert len(read(database, table=AWKWARD)) == len(read(database, table="main.other")) == 120
    assert len(read(database, query="select * from other where date like '2021-02%' and ':a' = ':a'")) == 28
    with pytest.raises(ForesailError, match="no such table: other where 1"):
        read(database, table="other where 1")


def test_a_query_changes_nothing(database):
    with pytest.raises(ForesailError, match="does not return rows"):
        read(database, query="delete from other")
    assert len(read(database, table="other")) == 120


@pytest.mark.parametrize(
    ("con", "message"),
    [
        (f"host=db password={SECRET}", "not a connection string"),
        (f"postgresql://me:x@db:{SECRET}/sales", "not a connection string"),
        (f"{SECRET}://me", "not a connection string"),
        (f"mssql+pymssql://me:{SECRET}@/sales", "driver .* is not installed.*pymssql"),
        (f"sqlite:///{SECRET}.db", "SQLite file .* does not exist"),
        (f"sqlite:///file:{SECRET}.db?mode={SECRET}&uri=true", r"Cannot connect .* mode: \*\*\*"),
        (None, "no credentials 'warehouse'.*conf/local/credentials.yml"),
    ],
)
def test_a_bad_connection_is_explained_without_being_repeated(con, message):
    with pytest.raises(ForesailError, match=message) as refusal:
        read(con, table="sales")
    assert SECRET not in refusal.value.message


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"sql": f"mysql://me:{SECRET}@db"}, "credentials.yml"),
        ({"sql": {"credentials": f"mysql://me:{SECRET}@db", "table": "a"}}, "credentials.yml"),
        ({"sql": {"credentials": {"con": SECRET}, "table": "a"}}, "credentials.yml"),
        ({"sql": {"credentials": "db", "table": "a", "query": "b"}}, "either `table` or `query`"),
        ({"sql": {"credentials": "db", "table": "a"}, "path": "a.csv"}, "either `path` or `sql`"),
    ],
)
def test_a_mistake_in_the_study_is_named(data, message):
    with pytest.raises(ForesailError, match=message) as refusal:
        DataSettings.parse(data)
    assert SECRET not in refusal.value.message


@pytest.mark.parametrize("value", [f"@{SECRET}", f"a: {SECRET}: b", f"'${{{SECRET}}}'", f"'${{{SECRET}'"])
def test_unreadable_credentials_are_not_quoted(tmp_path, value):
    (tmp_path / "local").mkdir()
    (tmp_path / "local" / "credentials.yml").write_text(f"warehouse:\n  con: {value}")
    with pytest.raises(ForesailError, match="Cannot read the credentials") as refusal:
        StudyLoader(str(tmp_path))["credentials"]
    assert SECRET not in refusal.value.message
