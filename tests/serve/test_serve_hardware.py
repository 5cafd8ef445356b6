"""A class on one account, through IBM's real client and the stand-in."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from qhw.serve.dispatcher import Dispatcher
from tests.serving import finish, has_job, report_of
from tests.support import IN_MEMORY

DEVICE = "ibm_hanoi"


def finish_together(seats):
    with ThreadPoolExecutor(len(seats)) as pool:
        return list(pool.map(finish, seats))


def test_fifteen_banked_tables_finish_with_no_job(ibm, cli, serve):
    cli("bank", "--rules", "q3t", "--games", 15, "--backend", DEVICE, "--yes")
    jobs = len(ibm.jobs)
    served = serve(bank=True, max_qpu_seconds=0)
    ended = finish_together([served.new_table(mode="computer") for _ in range(15)])
    assert {table["status"] for table in ended} == {"over"}
    assert {outcome["source"] for table in ended for outcome in table["outcomes"]} == {"banked"}
    assert len(ibm.jobs) == jobs
    assert served.host().json()["bank"][0]["backend"] == DEVICE


def test_fifteen_tables_share_jobs_and_wait_out_the_rate_limit(ibm, serve, monkeypatch):
    ibm.jobs_per_minute = 5
    served = serve(backend=DEVICE, max_qpu_seconds=200)
    first, *others = seats = [served.new_table() for _ in range(15)]
    ibm.hold = True
    first.move("measure 5")
    first.until(has_job)
    for seat in others:
        seat.move("measure 5")
    ibm.hold = False
    assert {seat.settled()["status"] for seat in seats} == {"playing"}
    assert len(ibm.jobs) == 2  # all that came up during the first job went into the second

    tables = served.server.lobby.tables.values()

    async def wait_for_all(self):
        """The stand-in has no queue for the tables to gather in, and each job takes a while to compute."""
        while not all(table.id in self.waiting or table.snapshot.is_over for table in tables):
            await asyncio.sleep(0.02)

    monkeypatch.setattr(Dispatcher, "_gather_needs", wait_for_all)
    ended = finish_together(seats)
    assert {table["status"] for table in ended} == {"over"}
    outcomes = [outcome for table in ended for outcome in table["outcomes"]]
    assert {outcome["source"] for outcome in outcomes} == {"job"}
    assert ibm.jobs_per_minute < len(ibm.jobs) <= 10
    assert ibm.refusals_for_rate
    room = served.host().json()
    assert room["qpu_seconds"]["spent"] == sum(job["_seconds"] for job in ibm.jobs.values())
    assert all(table["qpu_seconds"] > 0 for table in room["tables"])


@pytest.mark.parametrize("cards", ["1 2", "1 3", "3 4"])
def test_whether_a_look_has_to_wait_tells_nothing_of_the_cards(acme, cli, serve, cards):
    """A bank for Q3T holds the state of a whole pair and of a coin, and not that of a certain card."""
    cli("bank", "--rules", "q3t", "--games", 1, *IN_MEMORY)
    served = serve(bank=True, max_qpu_seconds=0)
    seat = served.new_table("epr", settings={"cards": ["pair a", "pair a", "zero", "plus"]})
    assert seat.move(f"look {cards} number")["status"] == "waiting"


def test_the_players_runs_of_whole_games_take_one_share_between_them(acme, serve):
    served = serve(backend="acme_one", share=3, shots=16)
    first, second = (served.upload(f"rules: q3t\nmoves: [measure {square}]") for square in (1, 2))
    page = report_of(served, first.post("/report", 202))
    assert page.status_code == 200
    assert "cannot show how often" not in page.text
    assert "one batch" in report_of(served, second.post("/report", 202)).json()["error"]
    assert len(acme.jobs) == 1


def test_a_waiting_table_is_told_its_place_which_later_jobs_do_not_worsen(ibm, serve):
    served = serve(backend=DEVICE)
    first, second = served.new_table(), served.new_table()
    ibm.hold, ibm.queues[DEVICE] = True, 12
    first.move("measure 5")
    assert first.until(has_job)["waiting"]["place"] == 12
    ibm.queues[DEVICE] = 7
    wait = first.until(lambda table: table["waiting"]["place"] != 12)["waiting"]
    assert wait == {"job": next(iter(ibm.jobs)), "place": 7, "serves": True}
    assert second.move("measure 1")["waiting"] == wait | {"serves": False}

    asked = threading.Semaphore(0)
    ibm.queues[DEVICE], ibm.on_request = 40, lambda route: route == "GET /backends/{id}/status" and asked.release()
    assert all(asked.acquire(timeout=60) for _ in range(2))
    assert served.host().json()["queue"] == wait | {"tables": [first.id, second.id]}
    ibm.hold = False
    assert second.settled()["status"] == "playing"
