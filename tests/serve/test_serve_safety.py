"""Each seat is refused what is not its own, and the server refuses what is past its limits."""

import io
from zipfile import ZipFile

import pytest

from qhw import limits
from qhw.serve import guard
from tests.serving import Seat

PLAYERS_ONLY = [
    ("POST", "/moves", {"move": "measure 5", "version": 0}),
    ("POST", "/undo", {}),
    ("POST", "/undo", {"accept": True}),
    ("POST", "/draw", {"accept": True}),
    ("POST", "/report", None),
    ("GET", "/hint", None),
    ("POST", "/hints", {}),
    ("POST", "/hints", {"accept": True}),
    ("POST", "/rematch", {}),
    ("POST", "/why-not", {"verb": "measure", "squares": []}),
]
AT_THE_TABLE = ["", "/file", "/steps/0", "/report"]
HOST_ONLY = [("GET", ""), ("GET", "/report"), ("GET", "/games"), ("POST", "/batch"), ("POST", "/retry")]
HOST_ONLY += [("GET", "/batch"), ("POST", "/budget"), ("POST", "/tables/any/remove")]


def test_each_token_opens_only_what_is_its_own(served):
    white, elsewhere = served.new_table(mode="invite"), served.new_table()
    black, watcher, path = white.invited("black"), white.watcher(), f"/api/tables/{white.id}"
    strangers = [None, "made-up", elsewhere.token]
    for method, action, body in PLAYERS_ONLY:
        for token in (*strangers, watcher.token, served.host_token):
            served.request(method, path + action, token, body, 403)
    for token in strangers:
        for action in AT_THE_TABLE:
            served.request("GET", path + action, token, status=403)
    for method, action in HOST_ONLY:
        for token in (None, "made-up", white.token, watcher.token):
            served.request(method, f"/api/host{action}", token, status=403)
    black.move("measure 5", 403)
    black.get("/hint", 403)
    for seat in (black, watcher, Seat(served, white.id, served.host_token)):
        seen = seat.get().text
        assert not any(token in seen for token in (white.token, black.token, watcher.token, served.host_token))
    assert white.token not in served.host().text
    assert white.get().json()["position"]["moves"] == []


def everything_shown(seat):
    """All that a token can fetch, without what differs between any two tables."""
    table = seat.get().json()
    outcomes = [outcome["source"] for outcome in table["outcomes"]]
    for key in ("id", "version", "invites", "watch_token", "outcomes"):
        table.pop(key, None)
    steps = [seat.get(f"/steps/{n}?as_seen=true").json() for n in range(len(table["position"]["moves"]) + 1)]
    return table, outcomes, steps, seat.get("/file").text, seat.get("/steps/0", 409).text, seat.get("/report", 404).text


def test_hidden_phases_leave_no_trace_in_what_is_shown(served):
    made = [served.new_table(name="t", settings={"hadamard": True, "phases": "random"}) for _ in range(2)]
    phases = [served.server.lobby.tables[seat.id].snapshot.game.settings["phases"] for seat in made]
    assert phases[0] != phases[1]
    assert everything_shown(made[0]) == everything_shown(made[1])
    archive = ZipFile(io.BytesIO(served.host("/games").content))
    assert all(b"phases: hidden" in archive.read(name) for name in archive.namelist())


def test_hidden_cards_and_a_missed_extra_answer_leave_no_trace_for_the_others(served):
    """The two tables differ in their deal, and in that player 2 misses at one and passes at the other."""
    deals = (
        ["pair a", "pair a", "pair b", "pair b", "pair c", "pair c", "zero", "zero"],
        ["pair a", "pair a", "pair b", "pair c", "pair b", "pair c", "zero", "zero"],
    )
    made = [served.new_table("epr", "invite", name="t", settings={"cards": deal}) for deal in deals]
    for first, last_move in zip(made, ("extra 3 5", "pass"), strict=True):
        first.play("look 7 8 number", "answer")
        second = first.invited("player 2")
        assert second.play(last_move)["position"]["moves"][-1] == last_move
    assert everything_shown(made[0]) == everything_shown(made[1])
    assert everything_shown(made[0].watcher()) == everything_shown(made[1].watcher())


def test_a_restart_never_deals_an_earlier_tables_secrets_again(serve):
    keys, served = {"hadamard": True, "phases": "random"}, serve()
    served.request("POST", "/api/tables", body={"rules": "q3t", "mode": "shared", "settings": {"size": 0}}, status=400)
    served.new_table(settings=keys)
    served.stop()
    served = serve()
    served.new_table(settings=keys)
    assert len({table.snapshot.game.settings["phases"] for table in served.server.lobby.tables.values()}) == 2


def test_a_foreign_host_or_origin_is_refused(serve):
    served = serve(url="https://games.example.org")

    def status(**headers):
        return served.http.get("/api/games", headers=headers).status_code

    assert status(host="games.example.org", origin="https://games.example.org") == status(origin=served.url) == 200
    for host in ("example.org", "localhost.example.org", "[", ""):
        assert status(host=host) == 403
    for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
        assert status(origin=origin) == 403
    assert "default-src 'self'" in served.http.get("/nothing").headers["content-security-policy"]


def test_no_request_names_a_file_or_a_setting_of_the_server(served):
    for more in ({"strategy": "mine.py:play"}, {"rules": "../q3t"}, {"mode": "replay"}, {"name": "x" * 201}):
        assert served.request("POST", "/api/tables", body={"rules": "q3t", "mode": "shared"} | more, status=400).json()
    assert served.http.post("/api/tables", content="{").status_code == 400
    served.request("GET", "/static/%2e%2e/room.py", status=404)
    assert served.host().json()["tables"] == []


@pytest.mark.parametrize("rules", ["q3t", "epr"])
def test_a_bad_key_is_explained_and_makes_no_table(served, rules):
    for settings in ({"backend": "ibm_kingston"}, {"size": 99}, {"cards": ["x"]}, {"cards": "²"}, {"moves": ["x"]}):
        body = {"rules": rules, "mode": "shared", "settings": settings}
        assert served.request("POST", "/api/tables", body=body, status=400).json()["error"]
    assert served.host().json()["tables"] == []


def test_requests_past_a_limit_are_refused(serve, monkeypatch):
    for name, most in {"TABLES": 2, "NEW_TABLES": 4, "REQUESTS_OF_A_LINK": 2, "REQUESTS_OF_AN_ADDRESS": 7}.items():
        monkeypatch.setattr(limits, name, most)
    monkeypatch.setattr(guard, "_WINDOW_SECONDS", 1000)
    served = serve()
    chunks = iter([b" " * limits.REQUEST_BYTES, b"{}"])  # so that no length is declared
    assert served.http.post("/api/replays", content=chunks).status_code == 413
    first, second = served.new_table(), served.new_table()
    body = {"rules": "q3t", "mode": "shared"}
    errors = [served.request("POST", "/api/tables", body=body, status=429).json()["error"] for _ in range(3)]
    assert ["is full" in error for error in errors] == [True, True, False]
    for status in (200, 200, 429):
        first.get(status=status)
    for status in (200, 429):
        served.request("GET", "/api/games", status=status)
    second.get()
    monkeypatch.setattr(guard, "_WINDOW_SECONDS", 0)
    first.get()
