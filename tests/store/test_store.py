import json
import os
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from types import SimpleNamespace

import pytest

import qhw
from qhw.store.store import Store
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
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "from a later version"),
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
    monkeypatch.setattr("qhw.store.store.secrets", SimpleNamespace(token_hex=lambda _: next(draws)))
    monkeypatch.setattr(
        "qhw.planning.planner.datetime", SimpleNamespace(now=lambda zone: datetime(2030, 1, 2, tzinfo=zone))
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


def test_opening_reads_no_shots_and_damage_to_any_page_is_refused_when_it_is_met(cli, write):
    big = cli("run", write(q3t()), "--shots", 10_000, "--json").json
    path = Path(os.environ["QHW_HOME"], "runs.sqlite")
    sound, unseen_by_listing = path.read_bytes(), 0
    for start in range(4096, len(sound), 4096):
        path.write_bytes(sound[:start] + b"\xa5" * 4096 + sound[start + 4096 :])
        try:
            with Store() as store:
                assert [row.run for row in store.runs()] == [big["run"]]
        except qhw.InputError:
            continue
        try:
            assert qhw.show("latest").to_json() == big
        except qhw.InputError as error:
            assert "is damaged" in str(error)  # noqa: PT017
            unseen_by_listing += 1
    assert unseen_by_listing >= 4  # the pages of the shots, at least


def test_a_table_that_could_not_take_the_shots_stops_a_run_before_it_is_paid_for(cli, ibm):
    cli("run", SECOND_CHANCE, "--shots", 10)
    path = Path(os.environ["QHW_HOME"], "runs.sqlite")
    with Store() as store:
        ((page,),) = store.database.query("SELECT rootpage FROM sqlite_master WHERE name = 'shots'")
    with path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    assert "is damaged" in cli("run", SECOND_CHANCE, *SMALL_DEVICE, code=2).err
    assert not ibm.jobs


def test_a_run_with_unknown_rules_is_collected_and_then_refused_by_name(cli, ibm):
    run = cli("submit", SECOND_CHANCE, AUTHORS_SAMPLE, *SMALL_DEVICE, "--shots", 40, "--json").json["run"]
    with Store() as store:
        ((original,),) = store.database.query("SELECT plan FROM runs")
        plan = json.loads(zlib.decompress(original))
        plan["programs"][0]["game"]["rules"] = "go"
        store.database.query("UPDATE runs SET plan = ?", zlib.compress(json.dumps(plan).encode()))
    exports = (["export", "--out", "t.csv", "--per", per] for per in ("game", "board", "shot"))
    for arguments in (
        ["collect"],
        ["show"],
        ["show", "--predicted"],
        ["compare"],
        ["report", "--out", "r.html"],
        *exports,
    ):
        assert 'game "second-chance" has the unknown rules "go"' in cli(*arguments, run, code=2).err
    assert cli("status", run, "--json").json["state"] == cli("cancel", run, "--json").json["state"] == "done"
    assert cli("show", run, "--game", "authors-sample", "--json").json["games"][0]["shots"] == 40
    with Store() as store:
        store.database.query("UPDATE runs SET plan = ?", original)
    assert [game.shots for game in qhw.show(run).games] == [40, 40]


def test_no_statement_needs_more_than_the_oldest_sqlite_that_we_state(cli, monkeypatch):
    newer = r"sqlite_schema|ON CONFLICT \(|RETURNING|\bjson_[a-z]+\(|\bOVER\b|NULLS |\biif\(|(DROP|RENAME) COLUMN"
    assert not [path.name for path in (ROOT / "qhw" / "store").glob("*.py") if re.search(newer, path.read_text())]
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 15, 2))
    assert "needs 3.16 or later" in cli("runs", code=1).err
