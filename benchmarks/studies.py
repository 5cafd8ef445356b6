"""The time of a whole study, from no games to a ranked table and a PDF figure."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.lines import SHOTS, Line
from benchmarks.processes import command_cost

_GAMES = 240
_BACKENDS = ["fake_fez", "fake_kingston", "fake_marrakesh", "fake_torino"]
_TARGET_SECONDS = 120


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
