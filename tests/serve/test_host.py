"""What the host pays for and is told: batches, the queue, failures and the budget."""

import hmac
import re
from dataclasses import replace

import pytest

from qhw.backends.provider import JobStatus
from qhw.devices.snapshots import snapshot
from qhw.errors import BackendError, InputError
from qhw.serve import dispatcher, lobby, reports
from qhw.store.series import Series
from qhw.store.store import Store
from tests.memory_provider import DEVICE, outage
from tests.serving import Seat, has_job, report_of
from tests.support import IN_MEMORY

FAILURE = JobStatus("failed", "a fault in the fridge")
SMALL = {"backend": DEVICE, "shots": 16}


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(dispatcher, "_LONGEST_POLL_SECONDS", 0.1)
    monkeypatch.setattr(reports, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(lobby, "RETRY_SECONDS", 0.1)


def resigned(served, *moves, **more):
    seat = served.new_table(**more)
    seat.play(*moves)
    seat.post("/resign")
    return seat


def charges(served, acme):
    """Those of the tables once no job is out. They must add up to the provider's bill."""
    room = served.until(lambda room: not room["jobs"] and not room["qpu_seconds"]["held"])
    found, seconds = [table["qpu_seconds"] for table in room["tables"]], room["qpu_seconds"]
    assert sum(found) + seconds["removed"] == pytest.approx(seconds["spent"])
    assert seconds["spent"] == sum(job.seconds for job in acme.jobs.values())
    return found


def cause_of(served):
    (problem,) = served.until(lambda room: room["problems"])["problems"]
    return problem["cause"]


def until_playing(seat):
    return seat.until(lambda table: table["status"] == "playing")


def test_each_batch_pays_for_the_new_games_that_can_run_and_keeps_its_links(acme, serve):
    served = serve(**SMALL)
    ada, twin = (resigned(served, "measure 1", name="Ada") for _ in range(2))
    wide = resigned(served, *(f"measure {n}" for n in (1, 3, 5, 7, 9, 11)), name="Wide", settings={"size": 6})
    unmeasured = served.new_table(name="Quitter")
    unmeasured.post("/resign")
    acme.device, jobs = lambda name: replace(snapshot("fake_manila"), name=name), len(acme.jobs)
    quote = served.host("/batch").json()
    assert (quote["tables"], quote["qpu_seconds"]) == ([ada.id, twin.id, unmeasured.id], 2)
    assert quote["skipped"] == {wide.id: f"It does not fit on the 5 usable qubits of {DEVICE}."}
    assert "you agreed to 1 s" in report_of(served, served.host("/batch", "POST", 202, qpu_seconds=1)).text
    assert len(acme.jobs) == jobs

    before = charges(served, acme)
    first, again = (served.host("/batch", "POST", 202) for _ in range(2))
    assert first.json() == again.json() == served.host("/batch", "POST", 202).json()
    assert "Wide" not in report_of(served, first).text
    assert [new - old for old, new in zip(before, charges(served, acme), strict=True)] == [1, 1, 0, 0]
    own = report_of(served, ada.post("/report", 202))
    assert ada.id in own.text
    assert not re.search(f"{twin.id}|Quitter", own.text)
    assert served.host("/batch", "POST", 202).json() == first.json()
    assert len(acme.jobs) == jobs + 1

    late = resigned(served, "measure 2")
    assert [served.host("/batch").json()[key] for key in ("tables", "earlier")] == [[late.id], 3]
    second = served.host("/batch", "POST", 202)
    assert ada.id not in report_of(served, second).text
    served.host(f"/tables/{late.id}/remove", "POST")
    assert "removed" in late.get(status=403).text
    served.stop()

    served = ada.client = late.client = serve()
    late.get(status=403)
    assert [each["url"] for each in served.host().json()["reports"]] == [first.json()["url"], second.json()["url"]]
    assert (ada.get().json()["report"], ada.get().json()["can_run"]) == (own.headers["content-location"], True)
    assert served.new_table().get().json()["name"] == "Table 6"
    assert len(charges(served, acme)) == 5


def test_the_queue_has_every_job_and_none_holds_up_another_or_passes_the_budget(acme, serve):
    served = serve(**SMALL, max_qpu_seconds=30, share=30)
    early, own = (resigned(served, "measure 1") for _ in range(2))
    moving = served.new_table()
    acme.hold = True
    moving.move("measure 2")
    moving.until(has_job)
    served.host("/batch", "POST", 202, tables=[early.id])
    started = own.post("/report", 202)
    room = served.until(lambda room: len(room["jobs"]) == 3)
    assert [(job["purpose"], job["tables"]) for job in room["jobs"]] == [
        ("moves", [moving.id]),
        ("batch", [early.id]),
        ("game", [own.id]),
    ]
    limits = sum(job.submission.max_seconds for job in acme.jobs.values() if job.status.status == "queued")
    assert (room["qpu_seconds"]["spent"], room["qpu_seconds"]["held"]) == (4, limits)
    refused = served.upload("rules: q3t\nmoves: [measure 1]").post("/report", 202)
    assert "budget" in report_of(served, refused).json()["error"]

    last = acme.jobs[room["jobs"][2]["job"]]
    last.seconds, last.status = 3, JobStatus("done")
    assert report_of(served, started).status_code == 200
    assert early.get().json()["report_status"] == "running"
    waiting = served.http.get(early.get().json()["report"], headers={"Accept": "text/html"})
    assert (waiting.status_code, waiting.headers["refresh"]) == (202, "2")
    moving.post("/resign")
    acme.hold = False
    assert charges(served, acme) == [4, 5, 2, 0]


def test_only_a_job_that_has_failed_is_sent_again_and_only_once(acme, serve):
    served = serve(**SMALL)
    first, second = served.new_table(), served.new_table()
    acme.hold, acme.endings = True, [FAILURE]
    first.move("measure 5")
    job_id = first.until(has_job)["waiting"]["job"]
    served.host("/retry", "POST", 202)  # too early, so it allows nothing

    acme.broken["status"] = outage()
    assert cause_of(served) == "outage"
    served.host("/retry", "POST", 202)
    job = acme.jobs.pop(job_id)
    acme.broken.clear()
    served.until(lambda room: [problem["cause"] for problem in room["problems"]] == ["lost"])
    served.host("/retry", "POST", 202)
    assert first.settled()["status"] == "stopped"
    job.seconds, acme.jobs[job_id], acme.hold = 1, job, False
    served.until(lambda room: [problem["cause"] for problem in room["problems"]] == ["job"])
    assert "fridge" not in first.get().text
    assert second.play("measure 5")["status"] == "stopped"
    assert (len(acme.jobs), charges(served, acme)) == (1, [1, 0])

    first.post("/undo")
    for _ in range(2):
        served.host("/retry", "POST", 202)
    until_playing(second)
    assert (len(acme.jobs), charges(served, acme)) == (2, [1, 2])


def test_a_batch_outlasts_an_outage_and_is_not_paid_for_twice_after_a_failure(acme, serve):
    served = serve(**SMALL)
    seat = resigned(served, "measure 1")
    acme.broken["quota"], acme.endings = outage(), [FAILURE, FAILURE]
    assert "cannot be planned" in served.host("/batch", status=409).text
    started = served.host("/batch", "POST", 202)
    assert cause_of(served) == "outage"
    acme.broken.clear()
    assert "fridge" in report_of(served, started).text
    assert "fridge" not in seat.get().text + seat.get("/report", 409).text

    served.host("/retry", "POST", 202)
    assert served.host("/batch", "POST", 202).json() == started.json()
    assert report_of(served, started).status_code == 409
    assert len(acme.jobs) == 3
    assert report_of(served, served.host("/batch", "POST", 202)).status_code == 200
    served.host("/retry", "POST", 202)
    assert [each["status"] for each in served.host().json()["reports"]] == ["ready"]
    assert (charges(served, acme), len(acme.jobs)) == ([4], 4)


def test_a_batch_of_two_jobs_keeps_the_shots_of_the_one_that_ran(acme, serve):
    served = serve(**SMALL, pack=1)
    lucky, unlucky = (resigned(served, "measure 1") for _ in range(2))
    acme.limits, acme.endings = replace(acme.limits, circuits=1), [None, FAILURE]
    served.host("/batch", "POST", 202)
    assert cause_of(served) == "job"
    assert [seat.get().json()["report_status"] for seat in (lucky, unlucky)] == ["ready", "failed"]
    assert served.host("/batch").json()["tables"] == [unlucky.id]
    assert charges(served, acme) == [4, 2]
    served.host("/retry", "POST", 202)
    assert report_of(served, unlucky.post("/report", 202)).status_code == 200
    assert (charges(served, acme), len(acme.jobs)) == ([4, 4], 5)


def test_a_simulation_of_a_live_device_outlasts_an_outage(acme, serve):
    seat = serve(backend=DEVICE, simulate=True).new_table()
    acme.broken["quota"] = outage()
    assert "by itself" in seat.play("measure 1")["message"]
    acme.broken.clear()
    assert until_playing(seat)["origin"] == "simulated"


def test_the_advice_fits_the_cause_and_the_budget_keeps_below_its_ceiling(acme, serve):
    terms = {**SMALL, "budget": 2, "share": 1, "max_qpu_seconds": 6}
    served = serve(**terms)
    seat, acme.seconds_used = served.new_table(), 599
    assert "quota" in seat.play("measure 1")["message"]
    assert not re.search("budget|max_qpu_seconds|share", served.host().json()["problem"])
    acme.seconds_used = 0
    assert "Raise the budget to 3 s" in served.until(lambda room: "budget" in (room["problem"] or ""))["problem"]
    for body in ({"budget": 6.01}, {"budget": 6, "share": 7}, {"budget": -1}, {"budget": "6"}, {"most": 9}):
        served.host("/budget", "POST", 400, **body)
    assert served.host().json()["qpu_seconds"]["budget"] == 2
    served.host("/budget", "POST", budget=6)
    assert cause_of(served) == "share"
    served.host("/budget", "POST", share=6)
    until_playing(seat)
    served.stop()

    served = seat.client = serve(**terms)
    assert seat.play("measure 2", "measure 4")["status"] == "stopped"
    assert "start it again with max_qpu_seconds=7" in served.host().json()["problem"]
    assert charges(served, acme) == [4]
    served.stop()
    assert serve(**terms | {"max_qpu_seconds": 5}).host().json()["qpu_seconds"]["budget"] == 5
    with pytest.raises(InputError, match="may not pass"):
        serve(**terms | {"budget": 7})


def test_a_job_for_the_bank_is_charged_to_the_tables_that_lacked_its_shots(acme, cli, serve):
    cli("bank", "--rules", "q3t", "--games", 1, *IN_MEMORY)
    acme.jobs.clear()
    acme.broken["quota"] = outage()
    with pytest.raises(BackendError):
        serve(backend=DEVICE)
    served = serve(bank=True)
    banked, *lacking = served.new_table(), served.new_table("epr"), served.new_table("epr")
    assert banked.play("measure 1")["status"] == "playing"
    assert {seat.play("look 1 2 number")["status"] for seat in lacking} == {"stopped"}

    def stop_at_once(job):
        served.server.lobby.dispatcher.sender.closing = served.server.should_exit = True
        job.seconds, job.status = 2, JobStatus("done")
        raise outage()

    acme.on_accept = stop_at_once  # before qhw hears of the job
    acme.broken.clear()
    served.wait()
    served = serve(bank=True)
    for seat in lacking:
        seat.client = served
        until_playing(seat)
    assert charges(served, acme) == [0, 1, 1]


def test_reports_that_release_b7b2cfc_stored_keep_their_links_and_get_one_for_each_table(acme, serve):
    served = serve(**SMALL)
    first, second = resigned(served, "measure 1", name="a (b)"), resigned(served, "measure 2")
    served.host("/batch", "POST", 202)
    served.until(lambda room: [each["status"] for each in room["reports"]] == ["ready"])
    served.stop()
    with Store() as store:
        series = Series.load(store, "room main")
        (batch,) = series.state["game_runs"]
        key = " ".join(["host", DEVICE, *batch["games"].values()])
        series.state = {"host_token": "made-up", "charges": {first.id: 9}, "reports": {key: batch["run"]}}
        series.save(store)
    served = serve(**SMALL)
    ticket = hmac.digest(b"made-up", key.encode(), "sha256")[:18].hex()
    assert served.host("/batch", "POST", 202).json() == {"url": f"/reports/{ticket}"}
    own = report_of(served, Seat(served, second.id, second.token).post("/report", 202)).text
    assert (second.id in own, first.id in own) == (True, False)
    assert charges(served, acme) == [3, 3]
