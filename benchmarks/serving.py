"""Hundreds of tables of Q3T at once, on a real server on loopback."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import psutil

from benchmarks.lines import Line

_MEAN_THINKING_SECONDS = 4
_SECONDS_BETWEEN_TABLES = 0.1
_TARGET_SECONDS = 0.2
_TARGET_CPU_SECONDS = 0.01
_SCENES = [
    (100, "simulated", "--no-bank", False),
    (300, "simulated", "--no-bank", False),
    (100, "banked", "--bank", False),
    (100, "simulated, beside a heavy game of chess", "--no-bank", True),
]


def many_tables(scratch: Path) -> Iterator[Line]:
    """The baseline is the same server with one table playing at a time."""
    qhw, environment = [sys.executable, "-m", "qhw"], os.environ | {"QHW_HOME": str(scratch / "served")}
    subprocess.run([*qhw, "bank", "--games", "200"], env=environment, check=True, stdout=subprocess.DEVNULL)
    for room, (tables, label, flag, with_chess) in enumerate(_SCENES):
        command = [*qhw, "serve", "--port", "0", "--seed", "1", "--room", str(room), flag]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = next(int(found[1]) for line in server.stdout if (found := re.search(r":(\d+)/", line)))
                alone = [seconds for seed in range(5) for seconds in asyncio.run(_play(port, seed, thinking=0))]
                cpu_before = _cpu_seconds(server.pid)
                together, chess = asyncio.run(_play_together(port, tables, with_chess=with_chess))
                cpu_each = (_cpu_seconds(server.pid) - cpu_before) / len(together)
            finally:
                server.terminate()
        share = sum(seconds <= _TARGET_SECONDS for seconds in together) / len(together)
        yield Line(
            f"A move at one of {tables} tables, {label}: median, and 95th percentile",
            _percentiles(alone),
            f"{_percentiles(together)}; {share:.1%} of {len(together)} within 200 ms",
            "95% within 200 ms",
            share >= 0.95,
        )
        if with_chess:
            yield Line("A hint, a move or an undo in that game of chess, meanwhile", "", _percentiles(chess))
        else:
            measure = "The CPU time of each of those moves, in the server and its workers together"
            yield Line(measure, "", f"{1000 * cpu_each:.1f} ms", "10 ms at most", cpu_each <= _TARGET_CPU_SECONDS)


def _cpu_seconds(pid: int) -> float:
    """That of the server and its workers."""
    server = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:2]) for process in [server, *server.children(recursive=True)])


def _percentiles(seconds: list[float]) -> str:
    return ", ".join(f"{1000 * each:.0f} ms" for each in np.percentile(seconds, [50, 95]))


async def _play_together(port: int, tables: int, *, with_chess: bool) -> tuple[list[float], list[float]]:
    """Return the times of the moves at the tables of Q3T, and those of the requests for chess."""
    chess_times: list[float] = []
    chess = asyncio.create_task(_keep_chess_busy(port, chess_times)) if with_chess else None
    # They sit down no faster than one address may make tables.
    arrivals = (
        _play(port, seed, thinking=_MEAN_THINKING_SECONDS, delay=seed * _SECONDS_BETWEEN_TABLES)
        for seed in range(tables)
    )
    games = await asyncio.gather(*arrivals)
    if chess and not chess.cancel():
        chess.result()  # it has ended, which it does only by failing
    return [seconds for game in games for seconds in game], chess_times


async def _keep_chess_busy(port: int, times: list[float]) -> None:
    """Split a game into 256 boards. Then ask for a hint, play it and take it back, for ever and without a pause."""
    made = await _request(port, "/api/tables", body={"rules": "chess", "mode": "shared"})
    path, token = f"/api/tables/{made['id']}", made["token"]
    table = await _request(port, path, token)
    for move in (f"q {file}{start}{file}{end}" for file in "abcd" for start, end in ("23", "76")):
        table = await _request(port, f"{path}/moves", token, {"move": move, "version": table["version"]})

    async def timed(action: str, body: object = None) -> Any:
        start = time.perf_counter()
        answer = await _request(port, f"{path}/{action}", token, body)
        times.append(time.perf_counter() - start)
        return answer

    while True:
        hint = await timed("hint")
        await timed("moves", {"move": hint["move"], "version": table["version"]})
        table = await timed("undo", {})


async def _play(port: int, seed: int, *, thinking: float, delay: float = 0) -> list[float]:
    """Play one random game. Return the time from sending each move to seeing the position with its outcome."""
    rng, times = Random(seed), []
    await asyncio.sleep(delay)
    made = await _request(port, "/api/tables", body={"rules": "q3t", "mode": "shared"})
    path, token = f"/api/tables/{made['id']}", made["token"]
    table = await _request(port, path, token)
    while table["status"] == "playing":
        await asyncio.sleep(rng.uniform(0.5 * thinking, 1.5 * thinking))
        move = {"move": rng.choice(table["position"]["legal"])["move"], "version": table["version"]}
        start = time.perf_counter()
        table = await _request(port, f"{path}/moves", token, move)
        while table["status"] == "waiting":
            table = await _request(port, f"{path}?after={table['version']}", token)
        times.append(time.perf_counter() - start)
    if table["status"] != "over":
        raise SystemExit(f"a table stopped: {table['message']}")
    return times


async def _request(port: int, path: str, token: str = "", body: object = None) -> Any:
    """Bare HTTP, because with this many connections a client library takes more of the machine than the server."""
    content = "" if body is None else json.dumps(body)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(
        f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(content)}\r\n\r\n{content}".encode()
    )
    answer = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
    writer.close()
    if "error" in answer:
        raise SystemExit(f"the server refused {path}: {answer['error']}")
    return answer
