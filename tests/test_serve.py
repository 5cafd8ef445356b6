"""The server's JSON API, as players use it."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import yaml

from qhw.live.game import LiveGame
from qhw.serve import reports
from qhw.serve.workers import Thread
from qhw.store.store import Store
from tests.serving import Seat, finish, report_of

WON = "rules: q3t\nmoves: [measure 1 = white, measure 2 = white, measure 3 = white]\n"


def test_a_game_against_the_computer_ends_in_a_file_that_checks_and_can_be_stepped_through(served, cli, write):
    seat = served.new_table(mode="computer", name="<b>Ada</b>/../x")
    table = finish(seat)
    moves = table["position"]["moves"]
    assert table["name"] == "<b>Ada</b>/../x"
    assert table["verdict"] in ("white", "black", "draw")
    assert {outcome["source"] for outcome in table["outcomes"]} == {"simulated"}
    assert "simulated on ideal" in table["outcomes"][0]["sentence"]
    file = seat.get("/file")
    assert not set("/<") & set(file.headers["content-disposition"])
    assert yaml.safe_load(file.text)["moves"] == moves
    cli("check", write(file.text))
    assert [seat.get(f"/steps/{n}").json()["position"]["moves"] for n in (0, 2)] == [[], moves[:2]]
    seat.get(f"/steps/{len(moves) + 1}", 404)
    seat.get("/steps/-1", 404)
    assert seat.move("measure 1", 409) == {"error": "The game is over."}


def test_a_watcher_is_told_of_a_move_and_a_stale_or_illegal_move_changes_nothing(served):
    seat = served.new_table()
    version = seat.get().json()["version"]
    assert "not legal" in seat.move("measure 5 = white", 400)["error"]
    with ThreadPoolExecutor() as pool:
        told = pool.submit(seat.watcher().get, f"?after={version}")
        table = seat.play("measure 5")
        assert told.result().json()["position"]["moves"][0].startswith("measure 5")
    seat.post("/moves", 409, move="measure 1", version=version)
    assert seat.get().json() == table


def test_an_undo_needs_the_other_sides_consent_and_is_marked_in_the_file(served):
    white = served.new_table(mode="invite")
    black = white.invited("black")
    white.post("/undo", 409)
    white.play("measure 5")
    black.play("measure 1")
    assert white.post("/undo").json()["undo_asked_by"] == "white"
    white.post("/undo", 403, accept=True)
    declined = black.post("/undo", accept=False).json()
    assert (declined["undo_asked_by"], len(declined["position"]["moves"])) == (None, 2)
    black.post("/undo", 409, accept=True)
    white.post("/undo")
    undone = black.post("/undo", accept=True).json()
    assert (undone["turn"], undone["position"]["moves"], undone["outcomes"]) == ("white", [], [])
    assert len(yaml.safe_load(white.get("/file").text)["undone"]) == 2


def test_chess_takes_a_draw_by_consent_and_runs_beside_a_table_that_is_stuck(served, monkeypatch):
    """The stuck table holds the thread that light games share, so this shows that chess is computed elsewhere."""
    light, white = served.new_table(), served.new_table("chess", "invite")
    black = white.invited("black")
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setattr(LiveGame, "play", lambda *_: entered.set() or release.wait())
    with ThreadPoolExecutor() as pool:
        pool.submit(light.move, "measure 5")
        try:
            assert entered.wait(60)
            assert white.get("/hint").json()["move"] in [
                each["move"] for each in white.get().json()["position"]["legal"]
            ]
            for seat, move in [(white, "q e2e4"), (black, "d7d5"), (white, "e4d5")]:
                assert seat.play(move)["status"] == "playing"
            assert black.move("tie")["draw_offered_by"] == "black"
            black.post("/draw", 403, accept=True)
            assert white.post("/draw", accept=True).json()["verdict"] == "draw"
        finally:
            release.set()


def test_an_uploaded_file_is_read_only_and_its_faults_name_no_folder(served):
    made = served.request("POST", "/api/replays", body={"text": WON}).json()
    replay = Seat(served, made["id"], made["token"])
    assert replay.get().json()["status"] == "over"
    assert replay.get("/steps/1").json()["steps"] == 3
    replay.move("measure 4", 403)
    for text, fault in [
        ("rules: q3t\nmoves: [measure 10]", "the file:2: move 1"),
        ("rules: q3t\nmoves: [measure 1, measure 2]", "the file: move 1 leaves an outcome open"),
        ("", "the file"),
    ]:
        assert served.request("POST", "/api/replays", body={"text": text}, status=400).json()["error"].startswith(fault)


def test_the_host_lists_runs_and_downloads_the_games_and_a_player_runs_one(serve, monkeypatch):
    monkeypatch.setattr(reports, "Processes", lambda _: Thread())  # which saves starting a process
    served = serve(shots=64)
    served.host("/batch", "POST", 409)
    first, second, unfinished = (served.new_table(name="same") for _ in range(3))
    first.get("/report", 404)
    first.post("/report", 409)
    finish(first)
    finish(second)
    assert [table["status"] for table in served.host().json()["tables"]] == ["over", "over", "playing"]
    names = ZipFile(io.BytesIO(served.host("/games").content)).namelist()
    assert sorted(name.partition("/")[0] for name in set(names)) == ["finished", "finished", "unfinished"]
    batch = report_of(served, served.host("/batch", "POST", 202))
    assert [seat.id in batch.text for seat in (first, second, unfinished)] == [True, True, False]
    page = report_of(served, first.post("/report", 202))
    assert page.headers["content-security-policy"].startswith("sandbox")
    assert first.watcher().get("/report").text == page.text
    with Store() as store:
        runs = len(store.runs())
        first.post("/report", 202)
        assert first.get("/report").text == page.text
        assert len(store.runs()) == runs


def test_the_command_refuses_a_busy_port_and_bad_settings(served, cli):
    assert f"cannot listen on port {served.port}" in cli("serve", "--port", served.port, code=2).err
    assert "nowhere" in cli("serve", "--port", 0, "--backend", "nowhere", code=2).err
    assert "--url" in cli("serve", "--port", 0, "--url", "games", code=2).err
    assert "no name for a room" in cli("serve", "--port", 0, "--room", "a b", code=2).err
