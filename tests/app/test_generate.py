"""Games to order."""

import json
import re
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import qhw
from qhw import limits
from qhw.app.loading import load
from qhw.games import author_of, compile_game, history_of, rules_named, tags_of
from qhw.games.chess.board import from_fen
from qhw.games.compiled import Options
from qhw.program.parts import Game
from tests.reference import Reference

RULES = "q3t", "qic-qac-qoe", "epr", "chess"


def programs_of(*sources):
    return load(sources, Options()).accepted(skip_invalid=False)


@pytest.mark.parametrize("outcomes", ["recorded", "open"])
@pytest.mark.parametrize("rules", RULES)
def test_the_games_are_legal_distinct_and_of_the_length_asked_for(rules, outcomes):
    games = qhw.generate(rules, 60, "2-5", 1, outcomes=outcomes)
    assert len({program.content for program in programs_of(*games)}) == len({game["name"] for game in games}) == 60
    assert {len(game["moves"]) for game in games} == {2, 3, 4, 5}


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(
    ("rules", "keys"),
    [*((rules, {}) for rules in RULES), ("q3t", {"hadamard": True, "phases": "random", "size": 4, "line": 3})],
)
def test_a_playout_never_makes_an_illegal_move(rules, keys, record):
    """The generator would drop such a game without a word, so this goes round it."""
    rng, recorded = Random(1), 0
    for _ in range(25):
        start = Game(rules, "", "", rules_named(rules).deal(keys, rng)[0], ())
        playout = rules_named(rules).playout(history_of(start), rng, record=record)
        moves = [playout.play_move(entangle=rng.random() < 0.3) for _ in range(30)]
        game = replace(start, moves=tuple(moves[: moves.index(None)] if None in moves else moves))
        compile_game(game, Options(needs_circuit=False))
        recorded += sum("=" in move for move in game.moves)
        assert not (record and history_of(game).is_undecided and rules in ("epr", "chess"))
        assert not (record and any(move.startswith(("measure", "teleport")) and "=" not in move for move in game.moves))
    assert bool(recorded) == record


@pytest.mark.parametrize("rules", RULES)
def test_checked_games_run_on_a_snapshot_and_can_show_an_error(rules):
    games = qhw.generate(rules, 6, "1-6", 1, checked=True)
    assert all(game.checks for game in qhw.run(games, backend="fake_kingston", shots=16, seed=1).games)
    assert not all(program.parts[0].checks for program in programs_of(*qhw.generate(rules, 30, "1-6", 1)))


def largest_factor(tensor):
    """The most axes in a factor of the tensor that is no product itself, found by trying every way to cut it."""
    axes = range(tensor.ndim)
    for count in range(1, tensor.ndim // 2 + 1):
        for part in combinations(axes, count):
            moved = np.moveaxis(tensor, part, range(count))
            matrix = moved.reshape(np.prod(moved.shape[:count]), -1)
            row, column = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
            if np.allclose(matrix * matrix[row, column], np.outer(matrix[:, column], matrix[row]), atol=1e-12):
                return max(count, largest_factor(matrix[row].reshape(moved.shape[count:])))
    return max(tensor.ndim, 1)


def largest_group(game):
    if game["rules"] == "chess":
        boards = {from_fen(fen): float(chance) for fen, chance in qhw.exact(game)[0].boards.items()}
        columns = [np.unique(pieces, return_inverse=True)[1] for pieces in zip(*boards, strict=True)]
        columns = [column for column in columns if column.any()] or columns[:1]
        amplitudes = np.zeros([column.max() + 1 for column in columns])
        amplitudes[tuple(columns)] = np.sqrt(list(boards.values()))
        return largest_factor(amplitudes)
    reference, sizes = Reference(game["rules"]), []
    for move in game["moves"]:
        spoken, _, outcome = move.partition(" = ")
        verb, *squares = spoken.split()
        reference.play(verb, [int(square) - 1 for square in squares], {})
        if outcome:
            reference.record(reference.sides.index(outcome))
        del reference.branches[1:]  # they differ only by Pauli gates
        sizes.append(largest_factor(reference.branches[0].state))
    return max(sizes)


@pytest.mark.parametrize(
    ("rules", "keys", "moves", "sizes"),
    [
        ("q3t", {}, "4-8", (1, 1)),
        ("q3t", {"hadamard": True}, "6-12", (2, 4)),
        ("q3t", {}, 16, (9, 9)),
        ("qic-qac-qoe", {}, "8-12", (1, 1)),
        ("qic-qac-qoe", {}, "8-12", (3, 4)),
        ("qic-qac-qoe", {}, 9, (9, 9)),
        ("chess", {}, "2-4", (1, 1)),
        ("chess", {}, "6-12", (3, 5)),
    ],
)
def test_the_largest_group_is_as_the_state_vector_says(rules, keys, moves, sizes):
    low, high = sizes
    games = qhw.generate(rules, 2 if low == 9 else 6 * (high - low + 1), moves, 1, entangled=sizes, keys=keys)
    assert set(map(largest_group, games)) == set(range(low, high + 1))


def test_recorded_outcomes_are_fair():
    outcomes = Counter(game["moves"][0].split()[-1] for game in qhw.generate("q3t", 200, 5, 1))
    assert 70 < outcomes["white"] == 200 - outcomes["black"] < 130


def test_a_small_space_is_found_whole():
    moves = {game["moves"][0] for game in qhw.generate("q3t", 9, 1, 1, outcomes="open")}
    assert moves == {f"measure {square}" for square in range(1, 10)}


@pytest.mark.parametrize("name", ["g.yaml", "g.JSON", "g.jsonl"])
def test_the_command_writes_what_the_function_returns(cli, monkeypatch, name):
    monkeypatch.setattr("qhw.app.generating.secrets", SimpleNamespace(randbelow=Random(name).randrange))
    author = 'a: "b"\n\x1b[2J\x85c'
    flags = "--rules", "EPR", "--games", 5, "--set", "Players=3", "--author", author, "--tag", "007", "--tag", "a=b"
    said = cli("generate", *flags, "--out", name, "--json").json
    first = Path(name).read_bytes()
    games = qhw.generate("epr", 5, seed=said["seed"], keys={"players": 3}, author=author, tags=["007", "a=b"], out=name)
    assert Path(name).read_bytes() == first
    assert [game["moves"] for game in said["games"]] == [game["moves"] for game in games]
    written = programs_of(name)
    assert [program.content for program in written] == [program.content for program in programs_of(*games)]
    assert {(author_of(p.game), tags_of(p.game), p.game.settings["players"]) for p in written} == {
        (author, ("007", "a=b"), "3")
    }
    if name == "g.JSON":
        assert json.loads(first) == games
    assert "Wrote 5 games of epr" in cli("generate", *flags, "--out", name, "--seed", said["seed"] + 1).out
    assert [program.content for program in programs_of(name)] != [program.content for program in written]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--rules q3", 'did you mean "q3t"'),
        ("--games 0", "--games: .0. must be a whole number from 1"),
        ("--seed -1", "--seed"),
        ("--moves 12-4", "--moves: .12-4. must be"),
        ("--moves 46", "45 moves at most"),
        ("--moves 44", "none of .* ended before move 44"),
        ("--rules qic-qac-qoe --moves 21-30", "20 moves at most"),
        ("--entangled 9", "a group of 9 takes at least 16 moves"),
        ("--entangled 10", "a group of 9 at most"),
        ("--rules epr --entangled 1", "has an entangled group of 2"),
        ("--moves 2 --entangled 1 --checked", "none of .* met the request"),
        ("--moves 1 --games 19", "only 18 of .* were repeats"),
        ("--set sise=4", 'did you mean "size"'),
        ("--set size", "KEY=VALUE"),
        ("--set final=WWWWWWWWW", "cannot be set"),
        ("--rules epr --set pairs=4", "do not fit in 6 cards"),
        (f"--tag {'t' * 201}", "more than 200 characters"),
        ("--games 50000", "name a .jsonl file"),
        ("--out new/g.csv", "must end in .yaml"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_and_writes_nothing(cli, write, monkeypatch, flags, said):
    monkeypatch.setattr("qhw.app.generating._MOST_WASTED_MOVES", 2_000)
    write("mine", "g.yaml")
    out = [] if "--out" in flags else ["--out", "g.yaml"]
    seed = [] if "--seed" in flags else ["--seed", 1]
    assert re.search(said, cli("generate", *out, *seed, *flags.split(), code=2).err)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("g.yaml", "mine")]


@pytest.mark.parametrize("name", ["g.yaml", "g.json"])
def test_no_file_is_written_that_is_too_large_to_read(monkeypatch, name):
    values = 10 * (7 + 4)  # for each game: itself, three keys with their values, and four moves
    monkeypatch.setattr(limits, "FILE_VALUES", values + 1)
    qhw.generate("q3t", 10, 4, 1, out=name)
    assert len(qhw.check(name)) == 10
    with pytest.raises(qhw.InputError, match="values"):
        qhw.generate("q3t", 10, "4-9", 1, out=name)
