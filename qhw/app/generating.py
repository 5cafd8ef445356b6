"""Making games to order: play at random, and keep the games that are new and that meet the request."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, keyword, quoted, suggestion
from qhw.errors import InputError
from qhw.files.game_files import validate_room, write_games
from qhw.games import compile_game, history_of, rules_named
from qhw.games.compiled import Options
from qhw.games.playout import Playout
from qhw.games.position import Illegal
from qhw.games.rules import as_input_error
from qhw.program.parts import Game

Span = int | str | tuple[int, int] | range
"""A number, or a range with both ends included: 8, "4-12", (4, 12) or range(4, 13)."""

_OUTCOMES = ("recorded", "open")
_MOST_SEED = 2**63 - 1
_KEYS_OF_ONE_GAME = ("rules", "name", "moves", "final")

# The search is given up by the work that it has wasted, and not by the clock, so that a seed always gives the same
# answer. Work is counted in moves played. Each game that is kept wins some of the allowance back.
_MOST_WASTED_MOVES = 20_000
_MOVES_WON_BACK = 1_000
_COST_OF_STARTING = 4  # dealing and compiling a game take about as long as this many moves


class GeneratedGames(NamedTuple):
    games: list[Game]
    seed: int


@dataclass(frozen=True)
class _Request:
    template: Game  # the rules and the keys, before anything is dealt
    lengths: range
    entangled: range | None
    checked: bool
    record: bool


class _Rejected(Exception):
    """A random game does not meet the request. The message completes "most of the games ..."."""


def generate_games(
    rules: str,
    games: int,
    moves: Span,
    seed: int | None = None,
    *,
    entangled: Span | None = None,
    checked: bool = False,
    outcomes: str = "recorded",
    keys: Mapping[str, Any] | None = None,
    author: str | None = None,
    tags: object = None,
    out: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> GeneratedGames:
    """Make so many legal games with distinct content, and write them to `out` if it is given.

    `entangled` is the size of each game's largest entangled group. With `checked`, each game has a parity check, and
    so can show an error. `keys` are the games' own, as in live play. A seed is drawn if none is given.

    Raises InputError, with nothing written, if the request is malformed or cannot be met.
    """
    games = _parse_number("games", games, least=1, most=limits.GAMES)
    seed = secrets.randbelow(10**6) if seed is None else _parse_number("seed", seed, least=0, most=_MOST_SEED)
    outcomes = keyword(str(outcomes))
    if outcomes not in _OUTCOMES:
        raise InputError(f"{option('outcomes')}: {quoted(outcomes)} is unknown; {suggestion(outcomes, _OUTCOMES)}")
    request = _Request(
        template=Game(keyword(str(rules), "-"), "", "", _game_keys(keys, author=author, tags=tags), ()),
        lengths=_parse_span("moves", moves, most=limits.MOVES),
        entangled=None if entangled is None else _parse_span("entangled", entangled, most=limits.BOARD_SIZE**2),
        checked=checked,
        record=outcomes == "recorded",
    )
    with as_input_error():
        sample = _deal(request.template, Random(seed))
        compile_game(sample, Options())
        request = _narrow_lengths(
            request, rules_named(sample.rules).playout(history_of(sample), Random(seed), record=request.record)
        )
    if out is not None:
        validate_room(out, replace(sample, moves=("h 1",) * request.lengths[0]), copies=games)  # the shortest move
    found = _search(request, games, seed, progress)
    if out is not None:
        write_games(out, found)
    return GeneratedGames(found, seed)


def _search(request: _Request, wanted: int, seed: int, progress: Callable[[int, int], None]) -> list[Game]:
    rng = Random(seed)
    found: dict[str, Game] = {}  # by content hash
    rejections: Counter[str] = Counter()
    wasted = 0
    while len(found) < wanted:
        length = rng.choice(request.lengths)
        try:
            game = _play_game(request, length, rng)
            content = _compile_and_check(game, request)
            if content in found:
                raise _Rejected("were repeats")
        except _Rejected as rejection:
            rejections[str(rejection)] += 1
            wasted += length + _COST_OF_STARTING
            if wasted > _MOST_WASTED_MOVES:
                raise InputError(_explain_shortfall(len(found), wanted, rejections)) from None
            continue
        found[content] = replace(game, name=f"{game.rules}-{seed}-{len(found) + 1:04}")
        wasted = max(wasted - _MOVES_WON_BACK, 0)
        progress(len(found), wanted)
    return list(found.values())


def _explain_shortfall(found: int, wanted: int, rejections: Counter[str]) -> str:
    ((reason, _),) = rejections.most_common(1)
    tries = counted(found + rejections.total(), "random game")
    if not found:
        return f"none of {tries} met the request: most {reason}. Nothing was written"
    return (
        f"only {found:,} of {tries} met the request, and not the {wanted:,} asked for: most of the others {reason}. "
        "Nothing was written; ask for fewer games, or widen the request"
    )


def _play_game(request: _Request, length: int, rng: Random) -> Game:
    """Play up to `length` random moves. Raises _Rejected if the game is too short, or wrongly entangled."""
    start = _deal(request.template, rng)
    playout = rules_named(start.rules).playout(history_of(start), rng, record=request.record)
    sizes, goal, eagerness = request.entangled, 0, 0.0
    if sizes:
        _, most = playout.entangled_bounds(length)
        goal = rng.randint(sizes[0], min(sizes[-1], most))
        # A large group in few moves needs every move to build it. Less eager games have more variety.
        eagerness = rng.choice((0.5, 0.8, 1.0))

    moves: list[str] = []
    size = playout.entangled()
    while len(moves) < length:
        move = playout.play_move(entangle=size < goal and rng.random() < eagerness)
        if move is None:
            break
        moves.append(move)
        if sizes:
            size = playout.entangled()
            if size > sizes[-1]:
                raise _Rejected("had too large an entangled group")
    if len(moves) < request.lengths[0]:
        raise _Rejected(f"ended before move {request.lengths[0]}")
    if sizes and size < sizes[0]:
        raise _Rejected("had too small an entangled group")
    return replace(start, moves=tuple(moves))


def _compile_and_check(game: Game, request: _Request) -> str:
    """Return the game's content hash. Raises _Rejected if it passes a limit, or lacks a parity check that it needs."""
    try:
        program = compile_game(game, Options(needs_circuit=False))
    except Illegal as fault:
        raise _Rejected(f"were refused: {fault.reason}") from None
    if request.checked and not any(part.checks for part in program.parts):
        raise _Rejected("could not show an error")
    return program.content


def _deal(template: Game, rng: Random) -> Game:
    settings, _ = rules_named(template.rules).deal(template.settings, rng)
    return replace(template, settings=settings)


def _narrow_lengths(request: _Request, playout: Playout) -> _Request:
    """Leave out the lengths that the rules, or the size of group, rule out. Raises InputError if none is left."""
    rules, lengths, sizes = request.template.rules, request.lengths, request.entangled
    longest = playout.most_moves()
    if longest is not None:
        if longest < lengths[0]:
            raise InputError(f"{option('moves')}: a game of {rules} with these keys has {longest} moves at most")
        lengths = range(lengths[0], min(lengths[-1], longest) + 1)
    if sizes:
        least, most = playout.entangled_bounds(lengths[-1])
        if sizes[-1] < least:
            raise InputError(f"{option('entangled')}: every game of {rules} has an entangled group of {least}")
        enough = [
            moves for moves in range(lengths[0], limits.MOVES + 1) if playout.entangled_bounds(moves)[1] >= sizes[0]
        ]
        if not enough:
            _, largest = playout.entangled_bounds(limits.MOVES)
            raise InputError(f"{option('entangled')}: a generated game of {rules} has a group of {largest} at most")
        if sizes[0] > most:
            raise InputError(
                f"{option('entangled')}: a group of {sizes[0]} takes at least {counted(enough[0], 'move')} of {rules}; "
                f"raise {option('moves')}, or ask for a group of {most} at most"
            )
        lengths = range(enough[0], lengths[-1] + 1)
    return replace(request, lengths=lengths)


def _game_keys(keys: Mapping[str, Any] | None, *, author: str | None, tags: object) -> dict[str, Any]:
    """Merge the user's keys and labels into settings that are plain JSON."""
    if not isinstance(keys, Mapping | None):
        raise InputError(f"{option('keys')} is a dict of a game's keys, not {type(keys).__name__}")
    settings = {keyword(str(key)): value for key, value in (keys or {}).items()}
    for key in _KEYS_OF_ONE_GAME:
        if key in settings:
            raise InputError(f"the key {quoted(key)} cannot be set for generated games")
    if author is not None:
        settings["author"] = author
    if tags is not None:
        settings["tags"] = sorted(tags, key=str) if isinstance(tags, set | frozenset) else tags
    try:
        plain: dict[str, Any] = json.loads(json.dumps(settings, default=str))
    except (TypeError, ValueError, RecursionError):
        raise InputError("a game's keys and tags must be text, numbers, or lists or dicts of those") from None
    return plain


def _parse_number(name: str, value: object, *, least: int, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", str(value)) or not least <= int(str(value)) <= most:
        raise InputError(f"{option(name)}: {quoted(value)} must be a whole number from {least} to {most:,}")
    return int(str(value))


def _parse_span(name: str, value: object, *, most: int) -> range:
    if isinstance(value, range) and value.step == 1:
        text = f"{value.start}-{value.stop - 1}"
    elif isinstance(value, tuple | list):
        text = "-".join(map(str, value))
    else:
        text = str(value)
    found = re.fullmatch(r"([0-9]{1,9})(?:\s*(?:[-:\u2013]|\.\.|to)\s*([0-9]{1,9}))?", text.strip())
    if found:
        low, high = int(found[1]), int(found[2] or found[1])
        if 1 <= low <= high <= most:
            return range(low, high + 1)
    raise InputError(
        f"{option(name)}: {quoted(text)} must be a number from 1 to {most:,}, or a rising range of them such as 4-9"
    )
