"""Deleting a run loses nothing else, and frees no budget."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import qhw
from qhw.backends.provider import DeviceSchedule, JobStatus
from qhw.store.schedules import schedule_tables
from qhw.store.store import Store
from tests.memory_provider import outage, refusal
from tests.serving import Seat, report_of
from tests.store.test_sharing import row_counts
from tests.support import AUTHORS_SAMPLE, IN_MEMORY, SECOND_CHANCE


def test_delete_asks_first_and_removes_every_record(cli, acme, monkeypatch):
    kept = cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10, "--json").json
    before = row_counts()
    run = cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10, "--json").json["run"]

    def answer(text):
        monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=lambda: text))

    assert "--yes" in cli("delete", run, code=2).err
    with pytest.raises(qhw.InputError, match="yes=True"):
        qhw.delete(run, yes="no")
    answer("\n")
    assert "nothing was deleted" in cli("delete", run, code=2).err
    answer("y\n")
    assert f"Deleted run {run}" in cli("delete", run).out
    assert (row_counts(), cli("show", "latest", "--json").json) == (before, kept)
    assert qhw.delete("latest", yes=True) == kept["run"]
    assert not any(row_counts().values())


@pytest.mark.parametrize("job", ["queued", "unconfirmed", "unknown"])
def test_delete_refuses_a_run_whose_job_may_still_run(cli, acme, job):
    acme.hold = True
    if job == "unconfirmed":
        acme.submit_faults, acme.broken = [(1, outage())], {"find_by_tag": outage()}
    cli("submit", SECOND_CHANCE, *IN_MEMORY, code=1 if job == "unconfirmed" else 0)
    if job == "unknown":
        acme.jobs.clear()
    assert "may still run" in cli("delete", "latest", "--yes", code=2).err
    acme.broken = {}
    cli("cancel", "latest")
    cli("delete", "latest", "--yes")
    assert set(acme.statuses) <= {"cancelled"}


def test_delete_keeps_the_runs_of_a_live_game_until_it_is_over(cli, typing):
    typing("measure 5")
    cli("play", "game.yaml", "--rules", "q3t", "--computer", "none", "--seed", 1, code=3)
    first = cli("runs", "--json").json["runs"][0]["run"]
    assert "needed by the live game in game.yaml" in cli("delete", first, "--yes", code=2).err
    cli("play", "game.yaml", "--computer", "all", "--strategy", "classical")
    cli("delete", first, "--yes")
    cli("play", "game.yaml")


def test_delete_keeps_the_runs_of_an_unfinished_match(cli, acme):
    match = "match", "--white", "classical", "--black", "classical", "--games", 2, "--out", "m", *IN_MEMORY
    acme.endings = [None, JobStatus("failed", "no")]
    cli(*match, code=1)
    first = cli("runs", "--json").json["runs"][-1]["run"]
    assert "needed by the unfinished match" in cli("delete", first, "--yes", code=2).err
    cli(*match, "--retry-failed")
    cli("delete", first, "--yes")


def test_a_stopped_room_keeps_its_links_and_its_spending(cli, acme, serve):
    terms = {"backend": "acme_one", "max_qpu_seconds": 6, "share": 6}
    served = serve(**terms)
    seat = served.new_table()
    moves = seat.play("measure 5", "measure 1")["position"]["moves"]
    served.stop()
    for run in qhw.runs():
        cli("delete", run["run"], "--yes")
    assert not qhw.runs()

    again = serve(**terms)
    assert (again.host_token, again.host().json()["qpu_seconds"]["spent"]) == (served.host_token, 4)
    seat = Seat(again, seat.id, seat.token)
    assert seat.get().json()["position"]["moves"] == moves
    seat.move("measure 2")
    seat.until(lambda table: table["message"])
    assert acme.seconds_used == 4


def test_a_room_forgets_a_report_whose_run_is_deleted(cli, serve):
    served = serve(shots=10)
    seat = served.upload(SECOND_CHANCE.read_bytes())
    report_of(served, seat.post("/report", 202))
    served.stop()
    cli("delete", "latest", "--yes")
    assert Seat(serve(shots=10), seat.id, seat.token).get().json()["report"] is None


def test_shots_that_a_table_waits_for_cannot_be_deleted_and_drawn_again(cli, acme, serve):
    acme.hold = True
    served = serve(backend="acme_one")
    seat = served.new_table()
    seat.move("measure 5")
    seat.until(lambda table: table["waiting"] and table["waiting"]["job"])
    served.stop()
    acme.hold = False
    cli("collect", "latest")
    assert "needed by the unfinished room" in cli("delete", "latest", "--yes", code=2).err


def test_a_game_that_is_taken_up_again_still_counts_its_deleted_runs(cli, acme, monkeypatch):
    game = qhw.Game("q3t", size=2, backend="acme_one", yes=True, max_qpu_seconds=20, seed=1)
    while game.to_move:
        game.play(game.hint())
    game.save("game.yaml")
    run = qhw.runs()[0]["run"]
    cli("export", run, "--out", "run.qhw")
    qhw.delete(run, yes=True)
    assert f"{acme.seconds_used:.1f} s" in cli("play", "game.yaml").out
    assert not Path("game-played.yaml").exists()
    monkeypatch.setattr("qhw.app.handing_over.rehearse", lambda *_: None)
    assert qhw.show(*qhw.import_runs("run.qhw")).state == "done"
    game.undo()
    game.play(game.hint())


def test_a_bank_that_is_deleted_and_filled_with_the_same_seed_has_new_shots():
    def shots():
        run = qhw.bank(games=1, seed=1).run
        with Store() as store:
            found = store.database.query("SELECT shots FROM bank WHERE run = ?", run)
        qhw.delete(run, yes=True)
        return set(found)

    assert shots().isdisjoint(shots())


@pytest.mark.parametrize("stop", ["unsent", "failed", "cancelled"])
@pytest.mark.parametrize("vary", [{"verify": [False, True]}, {"shots": [10, 20]}], ids=["one job", "two jobs"])
def test_a_deleted_arm_is_never_sent(cli, acme, write, stop, vary):
    file = write({"games": str(AUTHORS_SAMPLE), "settings": {"backend": "acme_one", "shots": 10}, "vary": vary})
    if stop == "unsent":
        acme.submit_faults = [(0, refusal())]
    acme.hold, acme.endings = stop == "cancelled", [JobStatus("failed", "no")] * 2 * (stop == "failed")
    study = cli("study", file, "--yes", "--json", "--timeout", 60, code=3 if acme.hold else 1).json
    if stop == "cancelled":
        cli("cancel", study["study"])
    deleted, kept = (arm["run"] for arm in study["arms"])
    cli("delete", deleted, "--yes")

    acme.hold, acme.endings, before = False, [], len(acme.jobs)
    result = cli("collect", study["study"], "--retry-failed", "--yes", "--json").json
    assert [len(job.submission.circuits) for job in acme.jobs.values()][before:] == [1]
    assert ([arm["run"] for arm in result["arms"]], result["qpu_seconds"]) == ([kept], acme.seconds_used)
    (game,) = qhw.show(kept).games
    assert (game.shots, game.impossible) == (20 if "shots" in vary else 10, 0)
    cli("delete", kept, "--yes")
    assert not any(row_counts().values())


def test_a_retry_that_was_agreed_to_after_an_arm_was_deleted_sends_nothing(cli, acme, write, monkeypatch):
    file = write({"games": str(AUTHORS_SAMPLE), "settings": {"backend": "acme_one"}, "vary": {"verify": [False, True]}})
    acme.endings = [JobStatus("failed", "no")]
    cli("study", file, "--yes", code=1)
    answer = SimpleNamespace(isatty=lambda: True, readline=lambda: qhw.delete("latest", yes=True) and "y")
    monkeypatch.setattr("sys.stdin", answer)
    assert "To resume" in cli("study", file, "--retry-failed", code=2).err
    assert len(acme.jobs) == 1


def test_deleting_an_arm_keeps_the_schedules_of_the_others(cli, acme, write, monkeypatch):
    monkeypatch.setattr(acme, "schedules", lambda _: [DeviceSchedule(1e-6, "a table")])
    file = write({"games": str(AUTHORS_SAMPLE), "settings": {"backend": "acme_one"}, "vary": {"shots": [10, 20]}})
    acme.endings = [None, JobStatus("failed", "no")]
    done, failed = (arm["run"] for arm in cli("study", file, "--yes", "--json", code=1).json["arms"])
    cli("delete", failed, "--yes")
    with Store() as store:
        assert schedule_tables(store, done) == {0: ["a table"]}
