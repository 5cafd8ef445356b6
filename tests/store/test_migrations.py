"""Bringing a store of format 1 up to date: whole or not at all, and once."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Barrier

import pytest

from qhw.store.database import FORMAT, Database
from tests.support import ROOT, SECOND_CHANCE

FIXTURE = ROOT / "tests" / "fixtures" / "store-1.sqlite"


@pytest.fixture
def old_store():
    path = Path(os.environ["QHW_HOME"], "runs.sqlite")
    path.parent.mkdir()
    return Path(shutil.copy(FIXTURE, path))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_every_row_survives(old_store):
    Database().close()
    assert sql(old_store, "PRAGMA user_version") == [(FORMAT,)]
    for (table,) in sql(FIXTURE, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        before, after = (sql(path, f"SELECT * FROM {table}") for path in (FIXTURE, old_store))
        assert before
        assert [row[: len(before[0])] for row in after] == before


def test_a_kill_at_the_last_statement_leaves_format_1(cli, old_store):
    script = """
import os
from qhw.store.database import Database
query = Database.query
def query_or_die(self, sql, *values):
    if sql == "COMMIT":
        query(self, "PRAGMA cache_size = 0")
        query(self, "UPDATE shots SET bits = bits || zeroblob(100000)")  # so that changed pages reach the file
        os._exit(9)
    return query(self, sql, *values)
Database.query = query_or_die
Database()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert old_store.read_bytes() != FIXTURE.read_bytes()
    assert sql(old_store, "PRAGMA user_version") == [(1,)]
    assert old_store.read_bytes() == FIXTURE.read_bytes()
    cli("show", "latest")


def test_of_several_that_open_it_at_once_only_one_migrates(old_store, monkeypatch):
    together, migrate = Barrier(4, timeout=60), Database._migrate

    def migrate_once_all_have_seen_format_1(self):
        together.wait()
        migrate(self)

    def columns(_):
        with closing(Database()) as database:
            return database.query("SELECT count(bill) FROM remote_jobs")

    monkeypatch.setattr(Database, "_migrate", migrate_once_all_have_seen_format_1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(columns, range(4))) == [sql(FIXTURE, "SELECT count(*) FROM remote_jobs")] * 4
    assert sql(old_store, "PRAGMA user_version") == [(FORMAT,)]


def test_an_old_store_that_cannot_be_written_is_still_read(cli, old_store, monkeypatch):
    connect = sqlite3.connect

    def read_only(path, **keywords):
        return connect(f"file:{path}?mode=ro", uri=True, **keywords) if path else connect(path, **keywords)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    assert [run["run"] for run in cli("runs", "--json").json["runs"]] == [run["run"] for run in expected]
    assert "can be written" in cli("run", SECOND_CHANCE, code=1).err
    assert old_store.read_bytes() == FIXTURE.read_bytes()


def test_a_bill_that_was_wrongly_stored_as_zero_is_no_longer_final(cli, old_store):
    sql(old_store, "UPDATE remote_jobs SET seconds = 0")
    assert {run["bill"] for run in cli("runs", "--json").json["runs"] if run["origin"] == "hardware"} == {"pending"}
