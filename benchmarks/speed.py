"""The time and memory of whole commands."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import yaml

import qhw
from benchmarks import baseline
from benchmarks.lines import DEVICE, SHOTS, Games, Line

_GAMES = 240
_BACKENDS = ["fake_fez", "fake_kingston", "fake_marrakesh", "fake_torino"]
_TARGET_SECONDS = 120
_T_GAMES = 50


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the resident memory of all its processes, with shared pages counted in each


def command_cost(*arguments: object, home: Path) -> Cost:
    command = [sys.executable, "-m", "qhw", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | {"QHW_HOME": str(home)}, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with code {process.returncode}")
    return Cost(time.perf_counter() - start, peak / 1e6)


def batches(games: Games, scratch: Path) -> Iterator[Line]:
    small = median(_run(games, scratch / f"small-{attempt}").seconds for attempt in range(3))
    ours, theirs = small / len(games), baseline.trimmed_aer_seconds(games[:20], shots=SHOTS)
    yield Line(
        f"Time a game, in {len(games)} games of {SHOTS:,} shots",
        f"{theirs:.2f} s",
        f"{1000 * ours:.1f} ms, {theirs / ours:.0f} times faster",
        "250 times",
        theirs / ours >= 250,
    )

    def describe(cost: Cost) -> str:
        return f"{cost.seconds:.1f} s, {cost.seconds / small:.1f} times; {cost.megabytes:.0f} MB"

    repeated = _run(games * 10, scratch / "repeated")
    met = repeated.seconds <= 6 * small and repeated.megabytes <= 580
    yield Line("The same games ten times over", f"{small:.1f} s", describe(repeated), "6 times; 580 MB", met)
    # Repeated games share their routes, which flatters the row above.
    fresh = [
        *qhw.generate("q3t", 5 * len(games), "12-24", seed=1),
        *qhw.generate("qic-qac-qoe", 5 * len(games), 20, seed=1, outcomes="open"),
    ]
    yield Line(f"{len(fresh):,} different games", f"{small:.1f} s", describe(_run(fresh, scratch / "different")))


def large_tasks(games: Games, scratch: Path) -> Iterator[Line]:
    deep = _run(games[1:2], scratch / "deep", shots=10**7)
    figures = f"{deep.seconds:.1f} s, {deep.megabytes:.0f} MB"
    yield Line("One game, 10 million shots", "", figures, "1 GB", deep.megabytes < 1000)

    _run(games * 5, scratch / "report")
    page = scratch / "report.html"
    seconds = command_cost("report", "latest", "--out", page, home=scratch / "report").seconds
    size = page.stat().st_size / 1e6
    met = seconds < 60 and size < 20
    yield Line(f"A report of {5 * len(games):,} games", "", f"{seconds:.0f} s, {size:.1f} MB", "60 s; 20 MB", met)

    solved = command_cost("solve", home=scratch / "solve")
    met = solved.seconds <= 120 and solved.megabytes <= 2000
    yield Line("`qhw solve`, first use", "", f"{solved.seconds:.0f} s, {solved.megabytes:.0f} MB", "120 s; 2 GB", met)


def wide_chess(scratch: Path) -> Iterator[Line]:
    file = Path(__file__).with_name("wide-chess.json")
    (circuit,) = qhw.compile(file, backend=DEVICE).values()
    theirs = SHOTS * baseline.aer_seconds_a_shot(circuit, shots=8)
    ours = command_cost("run", file, "--backend", DEVICE, "--seed", 1, "--shots", SHOTS, home=scratch / "chess").seconds
    measure = f"Noisy chess on 19 entangled qubits, {SHOTS:,} shots"
    yield Line(measure, f"{theirs:,.0f} s", f"{ours:.1f} s, {theirs / ours:,.0f} times faster", "60 s", ours <= 60)


def t_gates(scratch: Path) -> Iterator[Line]:
    games = list(islice(filter(_is_hard, _t_games()), _T_GAMES))
    cost = sorted(_run(games, scratch / f"t-{attempt}") for attempt in range(3))[1]
    ours, theirs = cost.seconds / len(games), baseline.trimmed_aer_seconds(games[:10], shots=SHOTS)
    yield Line(
        f"Time a game, in {len(games)} games with T gates on nine entangled squares, {SHOTS:,} shots",
        f"{theirs:.2f} s",
        f"{1000 * ours:.0f} ms, {theirs / ours:.0f} times faster; {cost.megabytes:.0f} MB",
        "10 times; 1 GB",
        theirs / ours >= 10 and cost.megabytes < 1000,
    )


def _t_games() -> Iterator[dict[str, Any]]:
    for seed in count(1):
        keys = {"gates": ["t"]}
        yield from qhw.generate("qic-qac-qoe", _T_GAMES, 20, seed=seed, outcomes="open", entangled=9, keys=keys)


def _is_hard(game: dict[str, Any]) -> bool:
    """Whether a teleport measures in mid-game, and a T gate is left in the placed circuit."""
    if not any(move.startswith("teleport") for move in game["moves"][:-1]):
        return False
    return qhw.run(game, backend=DEVICE, shots=1).simulator == "sparse"


def _run(games: Games, home: Path, *, shots: int = SHOTS) -> Cost:
    """Simulate the games in a new process, with a new store."""
    file = home.with_suffix(".jsonl")
    file.write_text("".join(json.dumps(game | {"name": f"game-{n}"}) + "\n" for n, game in enumerate(games)))
    return command_cost("run", file, "--backend", DEVICE, "--seed", 1, "--shots", shots, home=home)


def from_nothing_to_a_figure(scratch: Path) -> Iterator[Line]:
    """The baseline is a shell loop of `qhw run` over the same arms, which ranks and draws nothing."""
    folder = scratch / "study"
    folder.mkdir()
    games, study, figure = folder / "games.jsonl", folder / "study.yaml", folder / "ranking.pdf"
    vary = {"backend": _BACKENDS, "verify": [False, True]}
    study.write_text(yaml.safe_dump({"games": games.name, "settings": {"shots": SHOTS, "seed": 1}, "vary": vary}))
    wanted = "--rules", "q3t", "--games", _GAMES, "--moves", "4-12", "--seed", 1
    generating = command_cost("generate", *wanted, "--out", games, home=folder / "home")
    studying = command_cost("study", study, "--plot", figure, home=folder / "home")
    loop = [
        command_cost("run", games, "--backend", backend, verify, "--shots", SHOTS, home=folder / "loop")
        for backend in _BACKENDS
        for verify in ("--no-verify", "--verify")
    ]
    seconds = generating.seconds + studying.seconds
    yield Line(
        f"Generating {_GAMES} games, and a study of {len(loop)} arms with its table and PDF",
        f"{sum(cost.seconds for cost in loop):.0f} s for the runs alone",
        f"{seconds:.0f} s; {studying.megabytes:.0f} MB",
        f"{_TARGET_SECONDS} s",
        seconds <= _TARGET_SECONDS and figure.read_bytes().startswith(b"%PDF"),
    )
