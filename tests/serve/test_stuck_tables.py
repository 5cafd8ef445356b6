"""Tables whose outcome cannot be decided, and rooms that are restarted on another backend."""

from dataclasses import replace

import pytest
import yaml

import qhw
from qhw.backends.provider import JobStatus
from qhw.devices.snapshots import snapshot
from qhw.errors import BackendError, InputError, NotFinished
from qhw.live import decisions
from qhw.live.needs import Decision
from tests.memory_provider import DEVICE, refusal
from tests.serving import has_job, report_of

FAILURE = JobStatus("failed", "a fault in the fridge")
ON_DEVICE = {"backend": DEVICE, "origin": "hardware"}
SIMULATED = {"backend": "ideal", "origin": "simulated"}


def restart(serve, *seats, **settings):
    seats[0].client.stop()
    served = serve(**settings)
    for seat in seats:
        seat.client = served
    return served


def with_job_out(acme, seat, move):
    acme.hold = True
    seat.move(move)
    return seat.until(has_job)


def source_of(table):
    return {key: table[key] for key in ("backend", "origin")}


def test_a_job_that_was_out_decides_its_move_and_each_table_names_its_own_sources(acme, serve):
    served = serve(backend=DEVICE)
    mixed, old = served.new_table(), served.new_table()
    old.play("measure 9")
    with_job_out(acme, mixed, "measure 1")
    served = restart(serve, mixed, old)
    mixed.until(has_job)
    mixed.post("/undo", 409)
    assert served.new_table().play("measure 1")["sources"] == [SIMULATED | {"outcomes": 1}]
    acme.hold = False
    assert "job acme-job-2" in mixed.settled()["outcomes"][0]["sentence"]
    table = mixed.play("measure 2", "measure 4")
    assert table["sources"] == [ON_DEVICE | {"outcomes": 1}, SIMULATED | {"outcomes": 2}]
    assert (source_of(old.get().json()), old.get().json()["server"]) == (ON_DEVICE, SIMULATED)

    served = restart(serve, mixed, backend=DEVICE)
    assert mixed.play("measure 3")["sources"][0] == ON_DEVICE | {"outcomes": 2}
    assert [source_of(table) for table in served.host().json()["tables"]] == [SIMULATED, ON_DEVICE, SIMULATED]
    assert len(acme.jobs) == 3


def test_a_job_out_of_reach_pauses_its_table_alone_until_it_can_be_collected(acme, serve):
    seat = serve(backend=DEVICE).new_table()
    with_job_out(acme, seat, "measure 1")
    seat.client.stop()
    acme.hold, acme.broken["status"] = False, InputError("no account of Dr Host")
    served = seat.client = serve()
    assert f"still out on {DEVICE}, which cannot be reached" in seat.settled()["message"]
    assert "Dr Host" not in seat.get().text
    assert "Dr Host" in served.host().json()["problem"]
    assert served.new_table().play("measure 1")["status"] == "playing"
    served.host("/retry", "POST", 202)
    assert seat.settled()["status"] == "stopped"
    acme.broken.clear()
    served.host("/retry", "POST", 202)
    assert seat.settled()["sources"] == [ON_DEVICE | {"outcomes": 1}]
    assert len(acme.jobs) == 1


@pytest.mark.parametrize("fate", ["collected", "failed", "unsent"])
def test_a_game_resumed_on_a_simulator_uses_a_paid_job_and_sends_no_other(acme, fate):
    acme.hold, acme.endings = True, [FAILURE] * (fate == "failed")
    if fate == "unsent":
        acme.submit_faults = [(0, refusal())]
    game = qhw.Game(backend=DEVICE, yes=True, timeout=0)
    with pytest.raises((NotFinished, BackendError)):
        game.play("measure 5")
    game.save("game.yaml")
    acme.hold, sent = False, len(acme.jobs)
    resumed = qhw.Game.load("game.yaml", backend="ideal")
    resumed.decide(retry_failed=True)
    assert resumed.origins[1].startswith(f"on {DEVICE}" if fate == "collected" else "simulated on ideal")
    assert len(acme.jobs) == sent == (fate != "unsent")


def test_the_prompt_says_where_the_earlier_outcomes_came_from(acme, cli):
    game = qhw.Game(moves=["measure 5"], backend=DEVICE, yes=True)
    game.save("game.yaml")
    assert f"The outcomes so far: 1 on {DEVICE}." in cli("play", "game.yaml", "--backend", "ideal", code=3).out


def test_a_failed_job_stops_only_its_tables_and_their_moves_can_be_taken_back(acme, serve):
    served = serve(backend=DEVICE)
    white, other = served.new_table(mode="invite"), served.new_table()
    black, acme.endings = white.invited("black"), [FAILURE]
    assert not with_job_out(acme, white, "measure 5")["can_undo"]
    white.post("/undo", 409)
    acme.hold = False
    assert white.settled()["can_undo"]
    assert other.play("measure 1")["status"] == "playing"
    assert white.post("/undo").json()["status"] == "stopped"
    table = black.post("/undo", accept=True).json()
    assert (table["status"], table["turn"], table["position"]["undone"]) == ("playing", "white", ["move 1, measure 5"])
    assert served.host().json()["problem"] is None
    assert other.play("measure 2")["status"] == served.new_table().play("measure 5")["status"] == "playing"


def impossible_shots(decider, plan, index, needs):
    return (Decision(None, (), 32) for _ in needs)


@pytest.mark.parametrize(
    ("settings", "every_shot_is_impossible"),
    [
        ({"backend": DEVICE, "share": 0}, False),
        ({"backend": DEVICE, "max_qpu_seconds": 0, "share": 9}, False),
        ({"backend": DEVICE, "shots": 1}, True),
        ({}, True),
    ],
    ids=["share", "budget", "impossible on a device", "impossible on a simulator"],
)
def test_an_outcome_that_cannot_be_decided_is_undone_or_resigned(
    acme, serve, monkeypatch, settings, every_shot_is_impossible
):
    if every_shot_is_impossible:
        monkeypatch.setattr(decisions.Decider, "_decisions_from", impossible_shots)
    seat = serve(**settings).new_table("epr", "computer")
    assert seat.play("look 1 2 number")["status"] == "stopped"
    assert seat.post("/undo").json()["turn"] == "player 1"
    seat.move("look 1 3 number")
    assert seat.post("/resign").json()["verdict"] == "player 2"


@pytest.mark.parametrize("backend", ["fake_manila", DEVICE])
def test_a_position_too_large_for_the_backend_is_taken_back(acme, serve, backend):
    seat = serve(backend=backend).new_table("qic-qac-qoe")
    if backend == DEVICE:
        acme.device = lambda name: replace(snapshot("fake_manila"), name=name)
    table = seat.play(*(f"cnot {square} {square + 1}" for square in range(1, 7)), "measure 7")
    assert (table["status"], table["can_undo"]) == ("stopped", True)
    assert seat.post("/undo").json()["position"]["undone"] == ["move 7, measure 7"]


def test_the_computer_does_not_repeat_a_move_that_got_no_outcome(acme, serve):
    seat, acme.endings = serve(backend=DEVICE).new_table("epr", "computer"), [None, FAILURE]
    seat.play("look 1 2 number", "pass")
    look, _, undecided = seat.until(lambda table: table["status"] == "stopped")["position"]["moves"]
    assert seat.post("/undo").json()["position"]["moves"] == [look]
    acme.hold = True
    seat.move("pass")
    assert seat.until(has_job)["position"]["moves"][2] != undecided


@pytest.mark.parametrize("rules", ["q3t", "qic-qac-qoe", "epr", "chess"])
def test_a_side_resigns_out_of_turn_and_the_game_can_be_stepped_through(served, rules):
    first = served.new_table(rules, "invite")
    winner, loser = first.get().json()["sides"]
    second = first.invited(loser)
    first.watcher().post("/resign", 403)
    second.post("/resign", 403, side=winner)
    for _ in range(2):
        table = first.get().json()
        (first if table["turn"] == winner else second).play(table["position"]["legal"][-1]["move"])
    table = second.post("/resign").json()
    assert (table["status"], table["verdict"], table["resigned"], table["can_undo"]) == ("over", winner, [loser], False)
    assert yaml.safe_load(first.get("/file").text)["resigned"] == [loser]
    steps = [first.get(f"/steps/{step}").json()["position"] for step in (0, 2)]
    assert [(step["to_move"], step["verdict"]) for step in steps] == [(winner, "unfinished"), (None, winner)]
    first.post("/resign", 409)
    first.post("/undo", 409)


def test_the_computer_sits_in_for_one_of_three_who_resigns(served):
    first = served.new_table("epr", "invite", settings={"players": 3})
    assert first.post("/resign").json()["status"] != "over"
    assert first.until(lambda table: table["turn"] in ("player 2", "player 3") or table["verdict"])["seats"] == []


def test_capitulating_frees_a_stuck_game_of_chess_which_can_then_be_run(acme, serve):
    seat = serve(backend=DEVICE, share=0).new_table("chess")
    assert seat.play("q e2e4", "e7e5", "g1f3", "e5e4")["status"] == "stopped"
    assert seat.move("capitulate")["verdict"] == "white"
    assert seat.get("/steps/4").json()["position"]["verdict"] == "white"
    served = restart(serve, seat, shots=16)
    assert report_of(served, seat.post("/report", 202)).status_code == 200
