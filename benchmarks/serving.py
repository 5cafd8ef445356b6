"""A hundred tables of Q3T at once, on a real server on loopback."""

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

_TABLES = 100
_MEAN_THINKING_SECONDS = 4
_TARGET_SECONDS = 0.2


def many_tables(scratch: Path) -> Iterator[Line]:
    """The baseline is the same server with one table playing at a time."""
    qhw, environment = [sys.executable, "-m", "qhw"], os.environ | {"QHW_HOME": str(scratch / "served")}
    subprocess.run([*qhw, "bank", "--games", str(2 * _TABLES)], env=environment, check=True, stdout=subprocess.DEVNULL)
    for label, flag in (("simulated", "--no-bank"), ("banked", "--bank")):
        command = [*qhw, "serve", "--port", "0", "--seed", "1", "--room", label, flag]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = next(int(found[1]) for line in server.stdout if (found := re.search(r":(\d+)/", line)))
                alone = [seconds for seed in range(5) for seconds in asyncio.run(_play(port, seed, thinking=0))]
                cpu_before = _cpu_seconds(server.pid)
                together = asyncio.run(_play_together(port))
                cpu_each = (_cpu_seconds(server.pid) - cpu_before) / len(together)
            finally:
                server.terminate()
        share = np.mean(np.array(together) <= _TARGET_SECONDS)
        yield Line(
            f"A move at one of {_TABLES} tables, {label}: median, and 95th percentile",
            _percentiles(alone),
            f"{_percentiles(together)}; {share:.1%} of {len(together)} within 200 ms",
            "95% within 200 ms",
            share >= 0.95,
        )
        yield Line(f"The server's CPU time for each of those moves, {label}", "", f"{1000 * cpu_each:.0f} ms")


def _cpu_seconds(pid: int) -> float:
    used = psutil.Process(pid).cpu_times()
    return used.user + used.system


def _percentiles(seconds: list[float]) -> str:
    return ", ".join(f"{1000 * each:.0f} ms" for each in np.percentile(seconds, [50, 95]))


async def _play_together(port: int) -> list[float]:
    games = await asyncio.gather(*(_play(port, seed, thinking=_MEAN_THINKING_SECONDS) for seed in range(_TABLES)))
    return [seconds for game in games for seconds in game]


async def _play(port: int, seed: int, *, thinking: float) -> list[float]:
    """Play one random game. Return the time from sending each move to seeing the position with its outcome."""
    rng, times = Random(seed), []
    await asyncio.sleep(rng.uniform(0, thinking))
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
