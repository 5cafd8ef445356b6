"""The server's JSON API, as players use it."""

import io
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from zipfile import ZipFile

import psutil
import pytest
import yaml

import qhw
from qhw._util.paths import home
from qhw.serve import actions
from qhw.serve.server import addresses_of
from qhw.store.store import Store
from tests.serving import Seat, finish, report_of
from tests.support import CIRCUITS, q3t, qqq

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


@pytest.mark.parametrize("bank", [False, True])
def test_a_move_and_its_outcome_are_one_write_to_the_store(serve, cli, bank):
    def commits():
        """SQLite counts them in the file's header."""
        return int.from_bytes((home() / "runs.sqlite").read_bytes()[24:28])

    if bank:
        cli("bank", "--games", 1)
    seat = serve(bank=bank).new_table()
    before = commits()
    (outcome,) = seat.move("measure 5")["outcomes"]
    assert commits() == before + 1
    with Store() as store:
        (run,) = store.runs()
        assert run.run in outcome["sentence"]
        assert store.collected(run.run)


def test_an_undo_needs_the_other_sides_consent_and_is_marked_in_the_file(served):
    white = served.new_table(mode="invite")
    black = white.invited("black")
    white.post("/undo", 409)
    white.play("measure 5")
    black.play("measure 1")
    assert white.post("/undo").json()["proposal"] == {"kind": "undo", "by": "white"}
    white.post("/undo", 403, accept=True)
    declined = black.post("/undo", accept=False).json()
    assert (declined["proposal"], len(declined["position"]["moves"])) == (None, 2)
    assert declined["answer"] == {"kind": "undo", "asked_by": "white", "result": "refused", "by": "black"}
    white.post("/undo")
    assert white.post("/undo", accept=False).json()["answer"]["result"] == "withdrawn"
    black.post("/undo", 409, accept=True)
    white.post("/undo")
    undone = black.post("/undo", accept=True).json()
    assert (undone["turn"], undone["position"]["moves"], undone["outcomes"]) == ("white", [], [])
    assert len(yaml.safe_load(white.get("/file").text)["undone"]) == 2


def test_hints_need_the_consent_of_every_other_seat_and_then_serve_all(served):
    first = served.new_table("epr", "invite", settings={"players": 3})
    second, third = first.invited("player 2"), first.invited("player 3")
    assert "not agreed" in first.get("/hint", 403).json()["error"]
    assert first.post("/hints").json()["proposal"] == {"kind": "hints", "by": "player 1"}
    first.post("/hints", 403, accept=True)
    assert second.post("/hints", accept=True).json()["waits_for"] == ["player 3"]
    first.get("/hint", 403)
    assert third.post("/hints", accept=True).json()["hints"]
    first.play(first.get("/hint").json()["move"], "pass")
    assert second.get("/hint").json()["move"].startswith("look")
    assert served.new_table(mode="shared").get("/hint").json()["move"]


def test_a_request_lapses_with_a_move_and_a_rematch_moves_every_link_on_to_the_next_side(served):
    second = served.new_table("epr", "invite", side="player 2", settings={"players": 3, "cards": 4, "pairs": 1})
    first, third = second.invited("player 1"), second.invited("player 3")
    second.post("/rematch", 409)
    third.post("/hints")
    assert first.play("look 1 2 mark")["answer"]["result"] == "lapsed"
    assert first.play("pass")["answer"] is None
    first.post("/resign")
    third.post("/resign")
    assert third.post("/rematch").json()["rematch"] is None
    second.post("/rematch")  # to ask too is to agree
    links = [seat.get().json()["rematch"] for seat in (first, second, third, second.watcher())]
    tables = [Seat(served, link["id"], link["token"]).get().json() for link in links]
    assert [table["seats"] for table in tables] == [["player 2"], ["player 3"], ["player 1"], []]
    assert {(len(table["position"]["board"]["cards"]), table["note"]) for table in tables} == {(4, None)}
    assert second.post("/rematch").json()["rematch"] == links[1]


def test_the_computer_waits_before_it_moves_and_plays_as_it_was_asked_to(served, monkeypatch):
    monkeypatch.setattr("qhw.serve.lobby._COMPUTER_PAUSE_SECONDS", 3600)
    seat = served.new_table(mode="computer", side="black", strategy="lookahead", settings={"hadamard": True})
    table = seat.post("/hints").json()  # which comes after any move that was due
    assert (table["seats"], table["computers"], table["strength"]) == (["black"], ["white"], "Strong")
    assert table["position"]["moves"] == []
    monkeypatch.setattr("qhw.serve.lobby._COMPUTER_PAUSE_SECONDS", 0)
    seat.post("/hints")
    position = seat.until(lambda table: table["turn"] == "black")["position"]
    assert (position["moves"], position["movers"]) == (["h 5"], ["white"])
    refusals = {
        '"green" is no side of this game, which has white and black': {"side": "green"},
        "The computer cannot play at that strength": {"strategy": "optimal", "settings": {"size": 4}},
    }
    for reason, wrong in refusals.items():
        body = {"rules": "q3t", "mode": "computer", **wrong}
        assert reason in served.request("POST", "/api/tables", body=body, status=400).json()["error"]


def test_a_page_is_connected_until_it_leaves_or_falls_silent(served, monkeypatch):
    white = served.new_table(mode="invite")
    black, watcher = white.invited("black"), white.watcher()
    black.post("/presence", page="b")
    assert watcher.post("/presence", page="w").json() == {"connected": ["black"], "watchers": 1}
    black.post("/presence", page="b", is_leaving=True)
    monkeypatch.setattr("qhw.serve.lobby._ABSENCE_SECONDS", 0)
    assert white.post("/presence", page="a").json()["connected"] == ["white"]
    assert watcher.post("/presence", page="w").json()["connected"] == []


def test_chess_takes_a_draw_by_consent_and_runs_beside_tables_that_are_stuck(served, monkeypatch):
    """The stuck tables hold all the lanes, so this shows that chess is computed elsewhere."""
    quick = [served.new_table() for _ in served.server.lobby.workers.lanes]
    white = served.new_table("chess", "invite")
    black = white.invited("black")
    entered, release, play = threading.Semaphore(0), threading.Event(), actions.add_move

    def stick_unless_chess(history, move):
        if history.rules.name != "chess":
            entered.release()
            release.wait()
        return play(history, move)

    monkeypatch.setattr(actions, "add_move", stick_unless_chess)
    with ThreadPoolExecutor() as pool:
        for table in quick:
            pool.submit(table.move, "measure 5")
        try:
            assert all(entered.acquire(timeout=60) for _ in quick)
            white.post("/hints")
            black.post("/hints", accept=True)
            assert white.get("/hint").json()["move"] in [
                each["move"] for each in white.get().json()["position"]["legal"]
            ]
            for seat, move in [(white, "q e2e4"), (black, "d7d5"), (white, "e4d5")]:
                assert seat.play(move)["status"] == "playing"
            assert black.move("tie")["proposal"] == {"kind": "draw", "by": "black"}
            black.post("/draw", 403, accept=True)
            assert white.post("/draw", accept=True).json()["verdict"] == "draw"
        finally:
            release.set()


def test_an_uploaded_file_is_read_only_and_its_faults_name_no_folder(served):
    replay = served.upload(WON)
    assert replay.get().json()["status"] == "over"
    assert replay.get("/steps/1").json()["steps"] == 3
    replay.move("measure 4", 403)
    for text, fault in [
        ("rules: q3t\nmoves: [measure 10]", "Line 2 of the file has a fault. Move 1"),
        ("- {rules: q3t, moves: []}\n- {rules: q3t, moves: [measure 1]}", "The file cannot be used. It holds several"),
        ("", "The file cannot be used. It holds 0 games"),
        (b"\0\0\1", "The file cannot be used. This is not a text file"),
    ]:
        assert served.refusal_of_upload(text).startswith(fault)
    for text in (
        "shots: 5",
        "rules: epr\ncards: 6\nmoves: []",
        "- {rules: q3t, moves: []}\n- {rules: q3t, moves: [x]}",
    ):
        assert not re.search("qhw |config|skip", served.refusal_of_upload(text))
    unfinished = served.new_table("epr").get("/file").text
    refusal = served.refusal_of_upload(unfinished)
    assert refusal.endswith("is hidden while this game is being played.")


@pytest.mark.parametrize("path", sorted(CIRCUITS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_is_stepped_through_and_downloads_as_the_game_that_was_sent(served, path, write):
    replay = served.upload(path.read_text())
    table = replay.get().json()
    moves = table["position"]["moves"]
    assert [replay.get(f"/steps/{n}").json()["position"]["moves"] for n in range(len(moves))] == [
        moves[:n] for n in range(len(moves))
    ]
    assert table["position"]["why"]
    assert "?" not in [square["mark"] for square in table["position"]["board"].get("squares", [])]
    assert qhw.exact(write(replay.get("/file").text))[0].boards == qhw.exact(path)[0].boards


def test_open_outcomes_of_a_file_are_drawn_and_said_to_be_but_its_report_leaves_them_open(serve):
    served = serve(shots=64)
    recorded, unnamed = served.upload(WON), served.upload("rules: q3t\nmoves: [measure 1, measure 2]", name="a.b")
    recorded, drawn = recorded.get().json(), unnamed.get().json()
    assert (recorded["name"], recorded["note"], drawn["name"]) == ("A game file", None, "a.b")
    assert "one way that they can fall" in drawn["note"]
    assert "measures every square that is left" in drawn["note"]
    report_of(served, unnamed.post("/report", 202))
    with Store() as store:
        assert store.plan("latest").programs[0].game.moves == ("measure 1", "measure 2")


@pytest.mark.parametrize("game", [q3t("measure 5", final="WBW/WBB/BWW"), qqq("h 1", final="OXO/OXX/XOO")])
def test_a_file_that_records_its_closing_readout_ends_on_that_board(served, game):
    table = served.upload(yaml.safe_dump(game)).get().json()
    assert "".join(square["mark"] for square in table["position"]["board"]["squares"]) == game["final"].replace("/", "")
    assert table["verdict"] == "draw"


def test_a_move_that_a_log_writes_as_two_entries_is_one_step(served, cli, write):
    log = "rules: qic-qac-qoe\nfirst_square: 0\nmoves: [('sigmaz', 2), ('hadamard', 2), ('measure', 0), ('cnot', 1, 4)]"
    replay = served.upload(log)
    first, _, last = replay.get().json()["position"]["moves"]
    assert (first, last) == ("sigmaz 2; hadamard 2", "cnot 1 4")
    steps = [replay.get(f"/steps/{step}").json() for step in range(4)]
    assert [(len(step["position"]["moves"]), step["steps"]) for step in steps] == [(0, 3), (1, 3), (2, 3), (3, 3)]
    replay.get("/steps/4", 404)
    assert "--seed" in cli("replay", write(log), code=2).err
    shown = cli("replay", write(log), "--seed", 1).out
    assert "one way that they can fall" in shown
    assert "3. x: cnot 1 4" in shown


@pytest.mark.parametrize(
    ("rules", "key", "value"),
    [
        ("q3t", "final", "WWW/BBW/BWB"),
        ("qic-qac-qoe", "Final", "OXO/OXX/XOO"),
        ("chess", "verdict", "white"),
        ("chess", "resigned", "black"),
        ("epr", "undone", "move 1, pass"),
    ],
)
def test_no_new_game_takes_a_key_that_records_how_a_game_went(served, cli, rules, key, value):
    body, refusal = {"rules": rules, "mode": "shared", "settings": {key: value}}, f"{key.lower()}: this key records how"
    assert refusal in served.request("POST", "/api/tables", body=body, status=400).json()["error"]
    assert refusal in cli("play", "--rules", rules, "--set", f"{key}={value}", code=2).err
    with pytest.raises(qhw.InputError, match=refusal):
        qhw.Game(rules, **{key: value})


def test_the_pages_have_their_types_whatever_the_system_says(served, monkeypatch):
    monkeypatch.setattr("starlette.responses.guess_type", lambda _: ("text/plain", None))
    types = {"/": "text/html", "main.js": "text/javascript", "page.css": "text/css", "icon.svg": "image/svg+xml"}
    for name, wanted in types.items():
        assert (
            served.request("GET", name if name == "/" else f"/static/{name}").headers["content-type"].startswith(wanted)
        )


def test_the_other_seats_are_told_if_the_maker_chose_the_cards(served):
    dealt = served.new_table("epr", "invite")
    chosen = served.new_table("epr", "invite", settings={"cards": ["pair a", "pair a", "zero", "one"]})
    assert dealt.invited("player 2").get().json()["note"] is None
    assert "chose the cards" in chosen.invited("player 2").get().json()["note"]


def test_the_host_is_warned_of_another_backend_and_of_an_empty_bank(serve, caplog):
    serve(backend="fake_manila").stop()
    assert not caplog.messages
    serve(bank=True)
    changed, empty = caplog.messages
    assert "last played on fake_manila" in changed
    assert "no shots of ideal" in empty


def test_a_refused_table_takes_no_number(served):
    served.request("POST", "/api/tables", body={"rules": "q3t", "mode": "shared", "settings": {"size": 0}}, status=400)
    assert served.new_table().get().json()["name"] == "Table 1"


def test_the_host_lists_runs_and_downloads_the_games_and_a_player_runs_one(serve):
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
        assert [row.games for row in store.runs() if "whole games" in row.label] == [2]


def test_the_command_refuses_a_busy_port_and_bad_settings(served, cli):
    assert f"cannot listen on port {served.port}" in cli("serve", "--port", served.port, code=2).err
    assert "nowhere" in cli("serve", "--port", 0, "--backend", "nowhere", code=2).err
    assert "--url" in cli("serve", "--port", 0, "--url", "games", code=2).err
    assert "no name for a room" in cli("serve", "--port", 0, "--room", "a b", code=2).err


def test_a_server_on_every_address_lists_this_computers_numbers_before_its_name(monkeypatch):
    def interface(address):
        return [SimpleNamespace(family=socket.AF_INET6 if ":" in address else socket.AF_INET, address=address)]

    numbers = {"lo": "127.0.0.1", "down": "192.0.2.1", "wifi": "192.0.2.7", "six": "2001:db8::1", "bare": "169.254.0.9"}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {name: interface(each) for name, each in numbers.items()})
    monkeypatch.setattr(
        psutil, "net_if_stats", lambda: {name: SimpleNamespace(isup=name != "down") for name in numbers}
    )
    monkeypatch.setattr(socket, "gethostname", lambda: "laptop")
    listener = SimpleNamespace(family=socket.AF_INET, getsockname=lambda: ("0.0.0.0", 80))
    assert addresses_of(listener, "0.0.0.0") == ["http://192.0.2.7:80", "http://laptop:80", "http://laptop.local:80"]
    listener.getsockname = lambda: ("::1", 80, 0, 0)
    assert addresses_of(listener, "::1") == ["http://[::1]:80"]
