import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import AUTHORS_SAMPLE, ROOT, SECOND_CHANCE, SMALL_DEVICE, q3t

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def stored():
    """A copy of a store of format 1. Its "hardware" runs come from the stand-in."""
    path = Path(os.environ["QHW_HOME"], "runs.sqlite")
    path.parent.mkdir()
    return Path(shutil.copy(FIXTURES / "store-1.sqlite", path))


def within(found, expected):
    """Only the fields that were expected, since later versions may add some."""
    return {key: found[key] for key in expected}


def test_a_store_of_format_1_opens_whole_and_offline(cli, stored):
    expected = json.loads((FIXTURES / "store-1.json").read_text())
    assert [run["run"] for run in cli("runs", "--json").json["runs"]] == [run["run"] for run in expected]
    for run in expected:
        shown = cli("show", run["run"], "--json").json
        shown["games"] = [within(*pair) for pair in zip(shown["games"], run["games"], strict=True)]
        assert within(shown, run) == run
        cli("status", run["run"])
        cli("report", run["run"], "--out", "report.html")
    assert stored.read_bytes() == (FIXTURES / "store-1.sqlite").read_bytes()


def test_a_live_game_of_format_1_resumes(cli, stored):
    shutil.copy(FIXTURES / "store-1-live.yaml", "live.yaml")
    cli("play", "live.yaml", "--computer", "all")
    assert "pair a" in Path("live.yaml").read_text()


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "from a later version"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "not a qhw store"),
        (lambda path: path.write_bytes(b"shopping list\n" * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "is damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:4096] + bytes(4096) + path.read_bytes()[8192:]),
            "is damaged",
        ),
    ],
)
def test_a_damaged_or_later_store_is_refused_and_left_untouched(cli, stored, spoil, said):
    spoil(stored)
    before = stored.read_bytes()
    for arguments in ["runs"], ["show", "latest"], ["collect", "latest"], ["run", SECOND_CHANCE]:
        assert said in cli(*arguments, code=2).err
    assert stored.read_bytes() == before


@pytest.mark.parametrize("sql", ["UPDATE shots SET bits = x'00'", "UPDATE runs SET plan = x'00'", "DELETE FROM shots"])
def test_damage_within_a_run_is_never_read_as_a_result(cli, stored, sql):
    run_sql(stored, sql)
    assert "is damaged" in cli("show", "latest", code=2).err


def test_a_run_is_found_by_prefix_and_by_label(cli):
    ids = [cli("run", SECOND_CHANCE, "--label", label, "--json").json["run"] for label in ("50% o'clock", "other")]
    assert [run["run"] for run in cli("runs", "--label", "% O'", "--json").json["runs"]] == ids[:1]
    assert "starts 2 runs" in cli("show", ids[0][:2], code=2).err
    for reference in "%", "' OR 1=1 --", "":
        assert "no stored run" in cli("show", reference, code=2).err


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", SECOND_CHANCE, "--json"),
        ("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 40, "--json"),
        ("reconcile", "game.yaml", "counts.json", "--json"),
        ("match", "--white", "classical", "--black", "classical", "--games", 2, "--json"),
    ],
)
def test_an_id_that_is_taken_is_drawn_again(cli, ibm, write, monkeypatch, arguments):
    write(q3t("measure 1", finish=False))
    write('{"0": 3, "1": 4}', "counts.json")
    draws = chain(["aaaaaa"] * 3, (f"{number:06x}" for number in count()))
    monkeypatch.setattr("qhw.runs.store.secrets", SimpleNamespace(token_hex=lambda _: next(draws)))
    monkeypatch.setattr(
        "qhw.runs.planner.datetime", SimpleNamespace(now=lambda zone: datetime(2030, 1, 2, tzinfo=zone))
    )

    first = cli("run", AUTHORS_SAMPLE, "--json").json
    second = cli(*arguments).json
    assert (first["run"], second.get("run") or second["runs"][0]) == ("20300102-aaaaaa", "20300102-000000")
    assert cli("show", "20300102-aaaaaa", "--json").json == first
    assert cli("show", "20300102-000000", "--json").json["run"] == "20300102-000000"
    assert all("qhw-20300102-000000" in job["tags"] for job in ibm.jobs.values())


def test_a_record_that_is_refused_is_not_called_damage(cli, stored):
    run_sql(stored, "CREATE UNIQUE INDEX once ON runs (label) WHERE label = 'twice'")
    cli("run", SECOND_CHANCE, "--label", "twice")
    message = cli("run", SECOND_CHANCE, "--label", "twice", code=1).err
    assert "what it holds is intact" in message
    assert "restore" not in message
