"""Live play from the bank, beside a job for each outcome."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median, quantiles
from typing import Any
from unittest import mock

import qhw
from benchmarks.lines import DEVICE, Line
from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.decisions import Decider
from qhw.live.forecast import CLASS_SIZE, moments_of_decision, random_game
from qhw.live.game import LiveGame, new_game
from qhw.live.needs import Need
from qhw.program.parts import Game
from qhw.store.series import Series
from qhw.store.store import Store


@contextmanager
def _own_store(home: Path) -> Iterator[Runner]:
    with mock.patch.dict(os.environ, QHW_HOME=str(home)), Store() as store:
        yield Runner(store, Watcher())


def banked_moves(scratch: Path) -> Iterator[Line]:
    """From a move that needs an outcome to the saved game. The baseline simulates its job, so it has no queue."""
    with _own_store(scratch / "moves") as runner:
        qhw.bank("q3t", CLASS_SIZE, backend=DEVICE, seed=1)
        banked = _time_decisions(runner, scratch, games=CLASS_SIZE, bank=True)
        baseline = _time_decisions(runner, scratch, games=3, bank=False)
    slow = quantiles(banked, n=20)[-1]
    yield Line(
        "Deciding a live move: median, and 95th percentile",
        f"{median(baseline):.0f} ms, {quantiles(baseline, n=20)[-1]:.0f} ms",
        f"{median(banked):.0f} ms, {slow:.0f} ms",
        "100 ms",
        slow < 100,
    )


def _time_decisions(runner: Runner, scratch: Path, *, games: int, bank: bool) -> list[float]:
    milliseconds = []
    for seed in range(games):
        path = scratch / "timed.yaml"
        live = LiveGame.new(runner, path, new_game("q3t", path, {}), Config(backend=DEVICE, seed=seed), blind=False)
        live.use_bank(bank)
        while not live.history.is_over:
            live.play(live.computer_move())
            if live.awaits_backend():
                start = time.perf_counter()
                live.decide(retry_failed=False)
                milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def class_on_one_account(scratch: Path) -> Iterator[Line]:
    """One `qhw bank`, and then all the tables at once, through IBM's client and the tests' stand-in for its service."""
    from tests.standin import StandIn

    for rules in "q3t", "epr":
        folder, service = scratch / f"class-{rules}", StandIn()
        folder.mkdir()
        own = {name: value for name, value in os.environ.items() if not name.startswith("QISKIT_IBM")}
        env = own | service.env() | {"HOME": str(folder), "QHW_HOME": str(folder / "store")}

        def start(*arguments: object, folder: Path = folder, env: dict[str, str] = env) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "qhw", *map(str, arguments)]
            quiet = subprocess.DEVNULL
            return subprocess.Popen(command, cwd=folder, env=env, stdin=quiet, stdout=quiet, stderr=quiet)

        try:
            start("bank", "--rules", rules, "--games", CLASS_SIZE, "--backend", "ibm_kingston", "--yes").wait()
            tables = [
                start("play", f"{seed}.yaml", "--rules", rules, "--bank", "--computer", "all", "--seed", seed, "--yes")
                for seed in range(CLASS_SIZE)
            ]
            finished = [table.wait() for table in tables].count(0)
        finally:
            service.stop()
        outcomes = sum(path.read_text().count(" was banked ") for path in folder.glob("*.yaml"))
        yield Line(
            f"Jobs for {CLASS_SIZE} games of {rules} at once",
            f"{outcomes}, one for each outcome",
            f"{len(service.jobs)}, billed {service.seconds_used:.0f} s; {finished} games finished",
            "1; 10 s",
            (len(service.jobs), finished) == (1, CLASS_SIZE) and service.seconds_used <= 10,
        )


def jobs_still_needed(scratch: Path) -> Iterator[Line]:
    """Random games whose states have a long tail, one after another, from a bank that was filled for them."""
    kinds: list[tuple[str, str, dict[str, Any]]] = [
        ("Qic Qac Qoe", "qic-qac-qoe", {"finish": False}),
        ("Q3T with Hadamards", "q3t", {"finish": False, "hadamard": True}),
        ("chess", "chess", {}),
    ]
    for name, rules, keys in kinds:
        with _own_store(scratch / name) as runner:
            qhw.bank(rules, CLASS_SIZE, keys=keys, seed=1)
            decider = Decider(runner, Series.new("class", Config(seed=1), {}), name="class", bank=True)
            rng = Random(1)  # not the seed of the bank's own forecast
            games = [random_game(Game(rules, name, "", keys, ()), rng) for _ in range(CLASS_SIZE)]
            waiting = [moment for game in games for moment in moments_of_decision(game)]
            for turn, moment in enumerate(waiting):
                decider.decide([Need("class", str(turn), moment)])
        jobs = len(decider.series.runs)
        yield Line(f"Further jobs for {CLASS_SIZE} banked games of {name}", str(len(waiting)), str(jobs))
