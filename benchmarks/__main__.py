"""Measure both sides in one run, and print the table of `docs/performance.md`. A missed target gives exit code 1."""

import argparse
import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import qhw
from benchmarks import baseline
from benchmarks.processes import command_cost

SHOTS = 4096
DEVICE = "fake_kingston"
Games = list[dict[str, Any]]


class Line(NamedTuple):
    measure: str
    baseline: str
    ours: str
    target: str = ""
    met: bool = True


def speed_and_memory(games: Games, scratch: Path) -> Iterator[Line]:
    def run(name: str, batch: Games, *flags: object) -> Any:
        file = scratch / f"{name}.jsonl"
        file.write_text("".join(json.dumps(game | {"name": f"game-{n}"}) + "\n" for n, game in enumerate(batch)))
        return command_cost("run", file, "--backend", DEVICE, "--seed", 1, *flags, home=scratch / name)

    small = median(run(f"small-{attempt}", games, "--shots", SHOTS).seconds for attempt in range(3))
    large, deep = run("large", games * 10, "--shots", SHOTS), run("deep", games[1:2], "--shots", 10**7)
    ours, theirs = small / len(games), baseline.trimmed_aer_seconds(games[:20], shots=SHOTS)
    faster, growth = theirs / ours, large.seconds / small
    measure = f"Time a game, in {len(games)} games of {SHOTS:,} shots"
    yield Line(
        measure, f"{theirs:.2f} s", f"{1000 * ours:.1f} ms, {faster:.0f} times faster", "100 times", faster >= 100
    )
    figures = f"{large.seconds:.1f} s, {growth:.1f} times; {large.megabytes:.0f} MB"
    met = growth <= 11 and large.megabytes < 1000
    yield Line(f"{10 * len(games):,} games against {len(games)}", f"{small:.1f} s", figures, "11 times; 1 GB", met)
    yield Line(
        "One game, 10 million shots",
        "",
        f"{deep.seconds:.1f} s, {deep.megabytes:.0f} MB",
        "1 GB",
        deep.megabytes < 1000,
    )

    run("report", games * 5, "--shots", SHOTS)
    page = scratch / "report.html"
    seconds = command_cost("report", "latest", "--out", page, home=scratch / "report").seconds
    size = page.stat().st_size / 1e6
    yield Line(
        f"A report of {5 * len(games):,} games",
        "",
        f"{seconds:.0f} s, {size:.1f} MB",
        "60 s; 20 MB",
        seconds < 60 and size < 20,
    )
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


def faults(games: Games) -> Iterator[Line]:
    def ours(**settings: Any) -> float:
        return mean(baseline.fault_chances(list(qhw.compile(games, backend=DEVICE, **settings).values())))

    def compared(measure: str, theirs: float, own: float, most: float | None = None) -> Line:
        target = f"{most} of it" if most else ""
        return Line(
            measure, f"{theirs:.1%}", f"{own:.1%}, {own / theirs:.2f} of it", target, own <= (most or 9) * theirs
        )

    plain = mean(baseline.fault_chances(baseline.level_3([baseline.plain_circuit(game) for game in games])))
    same_readings = mean(baseline.fault_chances(baseline.level_3(list(qhw.compile(games).values()))))
    yield compared("Fault chance of a game placed alone", plain, alone := ours(), 0.7)
    yield compared("The same, without `measure_2`", plain, ours(measure_2=False))
    yield compared("The same, with level 3 given qhw's logical circuits", same_readings, alone)

    packed = qhw.estimate(games, backend=DEVICE)
    chances = list(packed.fault_chances.values())
    clean = sum(1 - chance for chance in chances) / packed.circuits
    gain = clean / (1 - plain)
    figures = f"{clean:.1f}, {gain:.1f} times"
    yield Line(
        "Shots without a fault for each execution, `pack: auto`", f"{1 - plain:.2f}", figures, "12 times", gain >= 12
    )
    met = mean(chances) <= 0.15 and max(chances) <= 0.3
    yield Line(
        "Fault chance when so packed: mean, and worst", "", f"{mean(chances):.1%}, {max(chances):.1%}", "15%, 30%", met
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="?", type=Path, default=Path(__file__).with_name("games.jsonl"))
    games = [json.loads(line) for line in parser.parse_args().games.read_text().splitlines()]
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Measure | Baseline | qhw | Target |\n|---|---|---|---|")
    missed = False
    with TemporaryDirectory() as scratch:
        for lines in speed_and_memory(games, Path(scratch)), wide_chess(Path(scratch)), faults(games):
            for line in lines:
                print(f"| {' | '.join(line[:4])}{'' if line.met else ' MISSED'} |", flush=True)
                missed |= not line.met
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
