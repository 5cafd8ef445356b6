"""Measure qhw and a baseline for the rows of docs/reference/performance.md. A missed target gives code 1."""

import argparse
import json
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import bank, drift, faults, mitigation, probing, records, serving, speed
from benchmarks.lines import Games, Line
from qhw import QhwError


def sections(
    games: Games, scratch: Path, calibrations: Path, record_folder: Path
) -> dict[str, Callable[[], Iterator[Line]]]:
    return {
        "speed": lambda: speed.batches(games, scratch),
        "scale": lambda: speed.large_tasks(games, scratch),
        "chess": lambda: speed.wide_chess(scratch),
        "t-gates": lambda: speed.t_gates(scratch),
        "study": lambda: speed.from_nothing_to_a_figure(scratch),
        "bank": lambda: bank.banked_moves(scratch),
        "class": lambda: bank.class_on_one_account(scratch),
        "top-ups": lambda: bank.jobs_still_needed(scratch),
        "faults": lambda: faults.placed_alone(games),
        "packing": lambda: faults.packed(games),
        "rounds": lambda: faults.clean_shots(games),
        "mitigation": mitigation.distance_removed,
        "probe": probing.false_alarms,
        "serving": lambda: serving.many_tables(scratch),
        "drift": lambda: drift.on_later_days(games, calibrations),
        "combining": lambda: drift.ways_to_combine(games, calibrations),
        "records": lambda: records.against_records(record_folder, calibrations),
    }


def main() -> None:
    names = list(sections([], Path(), Path(), Path()))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("games", nargs="?", type=Path, default=Path(__file__).with_name("games.jsonl"))
    parser.add_argument("--only", nargs="+", choices=names, metavar="SECTION", help=f"of {', '.join(names)}")
    parser.add_argument("--calibrations", type=Path, metavar="DIR", help="a folder of IBM's calibration downloads")
    parser.add_argument("--records", type=Path, metavar="DIR", help="a folder of circuits with their real counts")
    arguments = parser.parse_args()
    for name, folder in ("drift", "calibrations"), ("combining", "calibrations"), ("records", "records"):
        if getattr(arguments, folder) is None:
            names.remove(name)
            if name in (arguments.only or ()):
                parser.error(f"{name} needs --{folder}")
    games = [json.loads(line) for line in arguments.games.read_text().splitlines()]

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Measure | Baseline | qhw | Target |\n|---|---|---|---|")
    missed = False
    with TemporaryDirectory() as scratch:
        os.environ["QHW_HOME"] = str(Path(scratch, "home"))  # so that no run lands in the user's store
        measure = sections(games, Path(scratch), arguments.calibrations, arguments.records)
        for name in arguments.only or names:
            for line in measure[name]():
                target = line.target if line.met else f"{line.target} MISSED"
                print(f"| {line.measure} | {line.baseline} | {line.ours} | {target} |", flush=True)
                missed = missed or not line.met
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    try:
        main()
    except QhwError as error:
        raise SystemExit(str(error)) from None
