"""A real server on a loopback port, in a thread of the test's own process."""

import threading
import time

import httpx

from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.serve.room import open_room
from qhw.serve.server import Server, listen
from qhw.serve.workers import Thread, Workers
from qhw.store.store import Store


class Client:
    """Speaks the JSON API to the server at `url`."""

    def __init__(self, url, host_token):
        self.url, self.host_token = url, host_token
        self.http = httpx.Client(base_url=url, timeout=90, trust_env=False, verify=False)

    def request(self, method, path, token=None, body=None, status=200):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = self.http.request(method, path, headers=headers, json=body)
        assert status is None or response.status_code == status, response.text
        return response

    def new_table(self, rules="q3t", mode="shared", **more):
        made = self.request("POST", "/api/tables", body={"rules": rules, "mode": mode, **more}).json()
        return Seat(self, made["id"], made["token"], made)

    def upload(self, contents, **query):
        made = self.http.post("/api/replays", content=contents, params=query).raise_for_status().json()
        return Seat(self, made["id"], made["token"])

    def refusal_of_upload(self, contents):
        response = self.http.post("/api/replays", content=contents)
        assert response.status_code == 400, response.text
        return response.json()["error"]

    def host(self, path="", method="GET", status=200, **body):
        return self.request(method, f"/api/host{path}", self.host_token, body or None, status)

    def until(self, condition):
        """Read the host's view of the room until it meets the condition."""
        give_up = time.monotonic() + 60
        while not condition(room := self.host().json()):
            assert time.monotonic() < give_up, room
            time.sleep(0.05)
        return room


class Seat:
    """One token at one table."""

    def __init__(self, client, table_id, token, links=None):
        self.client, self.id, self.token, self.links = client, table_id, token, links

    def invited(self, side):
        return Seat(self.client, self.id, self.links["invites"][side])

    def watcher(self):
        return Seat(self.client, self.id, self.links["watch_token"])

    def get(self, path="", status=200):
        return self.client.request("GET", f"/api/tables/{self.id}{path}", self.token, status=status)

    def post(self, path, status=200, **body):
        return self.client.request("POST", f"/api/tables/{self.id}{path}", self.token, body, status)

    def move(self, move, status=200):
        return self.post("/moves", status, move=move, version=self.get().json()["version"]).json()

    def until(self, condition):
        """Follow the table's updates until one meets the condition."""
        table, give_up = self.get().json(), time.monotonic() + 60
        while not condition(table):
            assert time.monotonic() < give_up, table
            table = self.get(f"?after={table['version']}").json()
        return table

    def settled(self):
        return self.until(lambda table: table["status"] != "waiting")

    def play(self, *moves):
        for move in moves:
            self.move(move)
            table = self.settled()
        return table


class Served(Client):
    """Takes the keys of a config, such as backend="ibm_kingston". Threads do the work, unless it has `processes`."""

    def __init__(self, *, port=0, bank=False, share=None, budget=None, url=None, processes=False, **settings):
        with Store() as store:
            config = Config.model_validate({"seed": 1, **settings})
            room = open_room(Runner(store, Watcher(yes=True)), "main", config, bank=bank, share=share, budget=budget)
        listener = listen("127.0.0.1", port)
        self.port = listener.getsockname()[1]
        super().__init__(f"http://127.0.0.1:{self.port}", room.host_token)
        workers = Workers() if processes else Workers(lambda *_, **__: Thread())
        self.server = Server(room, addresses=[url or self.url], workers=workers)
        self._thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self.http.close()
        self.server.should_exit = True
        self.wait()

    def wait(self):
        self._thread.join()


def has_job(table):
    return table["waiting"] and table["waiting"]["job"]


def finish(seat):
    """Measure the first grey square whenever it is the seat's turn, until the game of Q3T is over."""
    while True:
        table = seat.until(lambda table: table["status"] in ("over", "stopped") or table["turn"] in table["seats"])
        if table["status"] != "playing":
            return table
        move = next(each["move"] for each in table["position"]["legal"] if each["verb"] == "measure")
        seat.post("/moves", move=move, version=table["version"])


def report_of(client, started):
    """Wait for the page of a report that has been asked for."""
    while (page := client.request("GET", started.json()["url"], status=None)).status_code == 202:
        time.sleep(0.1)
    return page
