"""Cases, and the checks that many tests share."""

import json
import os
import subprocess
import sys
from fractions import Fraction
from functools import cache
from pathlib import Path

from scipy import stats

ROOT = Path(__file__).parent.parent
CIRCUITS = ROOT / "circuits"
SECOND_CHANCE = CIRCUITS / "second-chance.yaml"
AUTHORS_SAMPLE = CIRCUITS / "authors-sample.yaml"
ALL_NINE = CIRCUITS / "all-nine-entangled.yaml"
CASE_FILES = ("tictactoe", "strategies", "q3t-extended", "epr", "chess")
KINGSTON = ("--backend", "ibm_kingston", "--yes", "--seed", 1)
# IBM's client is slow to parse a calibration, so tests of the service, rather than the chip, use one of 27 qubits.
SMALL_DEVICE = ("--backend", "ibm_hanoi", "--yes", "--seed", 1)
IN_MEMORY = ("--backend", "acme_one", "--yes", "--seed", 1)  # with the `acme` fixture
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def _lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@cache
def cases(name):
    return _lines(ROOT / "tests" / "cases" / f"{name}.jsonl")


def legal_cases(name):
    return [case for case in cases(name) if "boards" in case]


def case_game(name, file="tictactoe"):
    return next(case["game"] for case in cases(file) if case["game"]["name"] == name)


def benchmark_games(count=200):
    return _lines(ROOT / "benchmarks" / "games.jsonl")[:count]


def q3t(*moves, **keys):
    return {"rules": "q3t", **keys, "moves": list(moves)}


def qqq(*moves, **keys):
    return {"rules": "qic-qac-qoe", **keys, "moves": list(moves)}


def chess_position(moves):
    from qhw.games import history_of
    from qhw.program.parts import Game

    return history_of(Game("chess", "", "", {}, tuple(moves))).position


def chess(*moves, **keys):
    return {"rules": "chess", **keys, "moves": list(moves)}


def epr(*moves, cards=("pair a", "zero", "pair a", "minus"), **keys):
    return {"rules": "epr", "cards": list(cards), **keys, "moves": list(moves)}


def texts(chances):
    return {name: str(chance) for name, chance in chances.items()}


def assert_fits(counts, chances, label=""):
    """Nothing impossible, and chi-squared at p = 1e-6, with the rarest outcomes pooled until each cell expects five."""
    assert set(counts) <= set(chances), label
    total, cells = sum(counts.values()), [[0, 0.0]]
    assert total, label
    for name in sorted(chances, key=lambda name: Fraction(chances[name])):
        if cells[-1][1] >= 5:
            cells.append([0, 0.0])
        cells[-1][0] += counts.get(name, 0)
        cells[-1][1] += total * float(Fraction(chances[name]))
    if len(cells) > 1 and cells[-1][1] < 5:
        cells[-2:] = [[a + b for a, b in zip(*cells[-2:], strict=True)]]
    if len(cells) > 1:
        assert stats.chisquare(*zip(*cells, strict=True)).pvalue > 1e-6, label


def command(*arguments):
    return [sys.executable, "-m", "qhw", *map(str, arguments)]


def shell(redirection, *arguments, environment=None):
    words = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command(*arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(words, env=os.environ | (environment or {}), text=True, check=False, **pipes)


def spawn(*arguments, **keywords):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command(*arguments), text=True, **pipes | keywords)
