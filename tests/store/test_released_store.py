"""What the second release stored opens whole, and can be continued.

`fixtures/store-2/` was written by that release, and is never regenerated. Its "hardware" is the provider in memory.
`expected.json` has what the release said of it, and the jobs that were in the queue.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import qhw
from qhw.program.ops import Op
from qhw.store.bundle_checks import validate_run
from qhw.store.bundles import read_bundle
from tests.memory_provider import MemoryJob
from tests.serving import Seat
from tests.support import ROOT

FIXTURE = ROOT / "tests" / "fixtures" / "store-2"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


def _op(gate, qubits, move, bit, angles, when):
    return Op(gate, tuple(qubits), move, bit, tuple(angles), tuple(map(tuple, when)))


@pytest.fixture(autouse=True)
def _released(_isolated, acme, tmp_path, monkeypatch):
    # The trial of a file would also draw each run, which takes a process of its own and many seconds.
    monkeypatch.setattr("qhw.app.handing_over.rehearse", lambda data, _: list(map(validate_run, read_bundle(data))))
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    home = Path(os.environ["QHW_HOME"])
    home.mkdir()
    with closing(sqlite3.connect(shutil.move("runs.sqlite", home))) as store, store:
        folder = [str(tmp_path.resolve())]  # a match is stored under its folder
        store.execute("UPDATE decisions SET series = replace(series, 'FOLDER', ?)", folder)
        store.execute(
            "UPDATE live_games SET id = replace(id, 'FOLDER', ?1), state = replace(state, 'FOLDER', ?1)", folder
        )
    acme._made = EXPECTED["jobs_made"]
    for job_id, job in EXPECTED["jobs"].items():
        circuits = [[_op(*op) for op in circuit] for circuit in job["circuits"]]
        acme.jobs[job_id] = MemoryJob(SimpleNamespace(**job | {"circuits": circuits}), 0, None)


def within(found, expected):
    """Only the fields that were expected, since later versions may add some."""
    if isinstance(expected, list):
        return [within(*pair) for pair in zip(found, expected, strict=True)]
    if isinstance(expected, dict) and not {"name", "games", "arms", "run"}.isdisjoint(expected):
        return {key: within(found[key], value) for key, value in expected.items()}
    return found


def moves_in(file):
    return yaml.safe_load(Path(file).read_text())["moves"]


def new_jobs(acme):
    return acme.jobs.keys() - EXPECTED["jobs"].keys()


@pytest.mark.parametrize("source", ["store", "file"])
def test_finished_runs_and_a_study_give_the_same_results(cli, monkeypatch, tmp_path, source):
    if source == "file":
        monkeypatch.setenv("QHW_HOME", str(tmp_path / "colleague"))
        assert qhw.import_runs("runs.qhw") == list(EXPECTED["runs"])
    for run, expected in EXPECTED["runs"].items():
        assert within(cli("show", run, "--json").json, expected) == expected
    study = EXPECTED["study"]
    assert within(cli("study", study["study"], "--json").json, study) == study


def test_the_file_is_known_for_a_copy_of_the_stored_runs(cli):
    assert [(run["run"], run["is_new"]) for run in cli("import", "runs.qhw", "--json").json["runs"]] == [
        (run, False) for run in EXPECTED["runs"]
    ]


def test_a_queued_job_is_collected(cli, acme):
    games = cli("collect", EXPECTED["queued"], "--json").json["games"]
    assert [(game["shots"], game["impossible"]) for game in games] == [(20, 0)] * 4
    assert not new_jobs(acme)


def test_a_queued_study_is_resumed_by_its_own_command(cli, acme):
    study = cli("study", "study.yaml", "--json").json
    assert (study["study"], study["state"], study["games_ranked"]) == (EXPECTED["queued_study"], "done", 1)
    # Its arms differ in decoupling, which its one game cannot have.
    assert study["effects"] == []
    assert "no effect of dynamical_decoupling" in study["notes"][0]
    assert not new_jobs(acme)


@pytest.mark.parametrize(
    ("rules", "move", "decided"),
    [
        ("q3t", "measure 2", [1, 3, 4]),
        ("qic-qac-qoe", "measure 3", [3, 5]),
        ("epr", "look 3 4 number", [1, 3, 4]),
        ("chess", "a2a3", [3]),
    ],
)
def test_a_paused_game_goes_on(cli, typing, rules, move, decided):
    before = moves_in(f"{rules}.yaml")
    typing(move)
    cli("play", f"{rules}.yaml", code=3)
    *earlier, last = moves_in(f"{rules}.yaml")
    assert (earlier, last.partition(" = ")[0]) == (before, move)
    assert list(qhw.Game.load(f"{rules}.yaml").origins) == decided


def test_a_game_that_was_waiting_takes_the_job_that_is_out(cli, acme, typing):
    typing()
    cli("play", "waiting.yaml", "--yes", code=3)
    assert moves_in("waiting.yaml")[0].startswith("measure 5 = ")
    assert not new_jobs(acme)


def test_a_banked_game_ends_on_the_shots_that_are_left(cli, acme):
    assert within(cli("bank", "--json").json["deposits"], EXPECTED["bank"]) == EXPECTED["bank"]
    before = moves_in("banked.yaml")
    cli("play", "banked.yaml", "--computer", "all", "--strategy", "classical")
    after = moves_in("banked.yaml")
    assert after[: len(before)] == before
    drawn = sum("=" in move for move in after[len(before) :])
    assert 0 < drawn == EXPECTED["bank"][0]["left"] - qhw.bank().deposits[0].left
    assert not new_jobs(acme)


def test_a_paused_match_keeps_its_outcomes_and_its_runs(cli):
    runs = [run["run"] for run in reversed(qhw.runs("match"))]
    match = cli("match", "--white", "random", "--black", "entangler", "--games", 3, "--out", "match", "--json").json
    assert len(runs) == 2
    assert match["runs"][:2] == runs
    for file, so_far in zip(sorted(Path("match").iterdir()), EXPECTED["match"], strict=True):
        assert moves_in(file)[: len(so_far)] == so_far


def test_a_room_keeps_its_links_its_games_and_its_spending(serve):
    served = serve(backend="acme_one", max_qpu_seconds=200)
    assert served.host_token == EXPECTED["host_token"]
    assert served.host().json()["qpu_seconds"]["spent"] == EXPECTED["qpu_seconds_of_room"]
    assert [table["qpu_seconds"] for table in served.host().json()["tables"]] == [2, 2, 2, 2, 0]
    next_moves = {"q3t": "measure 1", "qic-qac-qoe": "h 3", "epr": "pass", "chess": "a7a6"}
    for name, table in EXPECTED["tables"].items():
        seat = Seat(served, table["id"], table["token"], table)
        shown = seat.get().json()
        assert (shown["position"]["moves"], shown["turn"]) == (table["moves"], table["turn"])
        if move := next_moves.get(name):
            mover = seat.invited("black") if table["invites"] else seat
            *earlier, last = mover.play(move)["position"]["moves"]
            assert (len(earlier), last.partition(" = ")[0]) == (len(table["moves"]), move)
            assert seat.watcher().get().json()["seats"] == []
